"""The head: a score for each step from its context, then a probability, and then bouts."""

from itertools import compress

import numpy as np
from scipy.special import expit

from hotpool.datasets.bouts import Bout
from hotpool.learning.timeline import decoding, likeness, ridge, temporal
from hotpool.learning.timeline.context import Context
from hotpool.learning.timeline.recordings import Steps, blocks, unit_rows
from hotpool.store.result import Arrays


class Head:
    """`fit` is from `fitting.fit_head` or `fitting.fit_baseline`."""

    def __init__(self, fit: Arrays) -> None:
        self._fit = fit
        self.behaviours: tuple[str, ...] = tuple(fit["classes"].tolist())
        self.instants = frozenset(compress(self.behaviours, fit["is_instant"]))
        self.thresholds = fit["thresholds"]

    def probabilities(self, steps: Steps) -> np.ndarray:
        """(steps, behaviours), smoothed."""
        columns = zip(self._unsmoothed(steps), self._fit["smoothing"], strict=True)
        smoothed = [decoding.smoothed(steps.edges, *column) for column in columns]
        return np.column_stack(smoothed).astype(np.float32)

    def bouts(self, edges: np.ndarray, probabilities: np.ndarray) -> tuple[Bout, ...]:
        """In the order of their starts, with times in whole milliseconds."""
        found, edge_share = [], float(self._fit.get("edge_share", 0))
        hysteresis = float(self._fit.get("hysteresis", 1))
        for n, (name, column) in enumerate(zip(self.behaviours, probabilities.T, strict=True)):
            curve = decoding.curve_of(edges, column)
            above = decoding.stretches_above(curve, self.thresholds[n], edge_share, hysteresis)
            times = decoding.kept(above.round(3), self._fit["shortest"][n], name in self.instants)
            chances = decoding.mean_probabilities(edges, column, times)
            rows = zip(times.round(3).tolist(), chances.tolist(), strict=True)
            found += [Bout(name, start, end, chance) for (start, end), chance in rows]
        return tuple(sorted(found, key=lambda bout: (bout.start_seconds, bout.label)))

    def _unsmoothed(self, steps: Steps) -> list[np.ndarray]:
        """For each behaviour, its probability at each time step before smoothing."""
        fit, weights = self._fit, self._fit["weights"]
        if "temporal" not in fit:
            logits = [ridge.apply(weights, unit_rows(steps, *b)) for b in blocks(len(steps))]
            return list(expit(np.concatenate(logits)).T)
        context, alike = Context.from_arrays(fit), None
        scores = np.concatenate([ridge.apply(weights, rows) for rows in context.blocks(steps)])
        if "likeness_scale" in fit:
            alike = likeness.weights(
                likeness.distances(steps, context), float(fit["likeness_scale"])
            )
        of_behaviours = enumerate(fit["temporal"])
        return [temporal.probabilities(scores, n, alike, own) for n, own in of_behaviours]
