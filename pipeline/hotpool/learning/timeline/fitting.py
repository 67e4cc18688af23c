"""Fitting the head, and the baseline that it is compared with."""

from collections.abc import Sequence
from math import ceil

import numpy as np

from hotpool.errors import InputError
from hotpool.learning.timeline import likeness, temporal
from hotpool.learning.timeline.context import Context
from hotpool.learning.timeline.decoding import Decoding
from hotpool.learning.timeline.intervals import intervals_of
from hotpool.learning.timeline.recordings import Labelled, balancing, unit_rows
from hotpool.learning.timeline.scoring import fit_scorer
from hotpool.learning.timeline.tuning import Candidates, Track, choose, tally
from hotpool.settings.timeline import TimelineSettings
from hotpool.store.result import Arrays

# Training recordings tend to share subjects and scenes, so a new one's scores come out fainter
# than the held-out ones. A decoding must suit the scores at each of these strengths.
STRENGTHS = (1.0, 0.75)
# The weights that suit all behaviours are learned from at most about this many rows.
SAMPLED_ROWS = 200_000


def fit_head(recordings: Sequence[Labelled], settings: TimelineSettings, seed: int) -> Arrays:
    names, is_instant = _behaviours(recordings)
    targets = [recording.targets(names) for recording in recordings]
    context = Context.fit(recordings, settings.spans, settings.pooling == "order2", seed)
    scorer = fit_scorer(recordings, targets, context, settings.folds, settings.second_order_weight)
    scores = np.split(scorer.held_out, np.cumsum([len(r) for r in recordings])[:-1])
    alike, about_likeness = _likeness(recordings, context, settings.likeness)
    listed = settings.smoothing, settings.thresholds, settings.shortest
    candidates = Candidates(*(sorted(set(values)) for values in listed))
    pairs = list(zip(scores, alike, strict=True))
    weights = _temporal_weights(pairs, np.concatenate(targets), settings.borrow)
    edge_rule, tallies = (settings.edge_share, settings.hysteresis), []
    for n, name in enumerate(names):
        true = [intervals_of(recording.bouts, name) for recording in recordings]
        trials = [
            [
                Track(r.edges, temporal.probabilities(strength * own, n, near, weights[n]), bouts)
                for r, (own, near), bouts in zip(recordings, pairs, true, strict=True)
            ]
            for strength in STRENGTHS
        ]
        tallies.append([tally(tracks, candidates, is_instant[n], *edge_rule) for tracks in trials])
    return {
        **_described(names, is_instant, choose(np.array(tallies), candidates)),
        **context.to_arrays(),
        "weights": scorer.weights.astype(np.float32),
        "uses_second_order": scorer.uses_second_order,
        "temporal": np.array(weights),
        "edge_share": np.array(settings.edge_share),
        "hysteresis": np.array(settings.hysteresis),
        **about_likeness,
    }


def fit_baseline(recordings: Sequence[Labelled], c: float) -> Arrays:
    """Logistic regression on each step alone, all in memory. A bout is where it gives a half."""
    names, is_instant = _behaviours(recordings)
    rows = np.concatenate([unit_rows(r.open(), 0, len(r)) for r in recordings])
    targets = np.concatenate([recording.targets(names) for recording in recordings])
    factors = balancing(rows, recordings[0].open().widths)
    rows *= factors
    weights = np.column_stack([temporal.fit_logistic(rows, shares, c) for shares in targets.T])
    weights[1:] *= factors[:, None]
    return {
        **_described(names, is_instant, [Decoding()] * len(names)),
        "weights": weights,
        "uses_second_order": np.zeros(len(names), bool),
    }


def _temporal_weights(
    pairs: Sequence[tuple[np.ndarray, np.ndarray | None]], targets: np.ndarray, borrow: bool
) -> list[np.ndarray]:
    """For each behaviour, the weights that turn its scores into probabilities.

    `pairs` has each recording's held-out scores and `likeness.weights`. A few dozen bouts say
    little about how to read the scores, so with `borrow` the other behaviours' bouts help.
    """

    def rows(n: int) -> np.ndarray:
        return np.concatenate([temporal.surroundings(own, n, near) for own, near in pairs])

    if not borrow:
        return [temporal.fit_logistic(rows(n), shares) for n, shares in enumerate(targets.T)]
    every = ceil(targets.size / SAMPLED_ROWS)
    sampled = np.concatenate([rows(n)[::every].copy() for n in range(targets.shape[1])])
    usual = temporal.fit_logistic(sampled, targets[::every].T.ravel())
    return [temporal.fit_near(rows(n), shares, usual) for n, shares in enumerate(targets.T)]


def _likeness(
    recordings: Sequence[Labelled], context: Context, is_wanted: bool
) -> tuple[Sequence[np.ndarray | None], Arrays]:
    """Each recording's `likeness.weights`, and what the head needs to make another's."""
    if not is_wanted:
        return [None] * len(recordings), {}
    distances = [likeness.distances(recording.open(), context) for recording in recordings]
    scale = likeness.usual_scale(distances)
    weights = [likeness.weights(of_one, scale) for of_one in distances]
    return weights, {"likeness_scale": np.array(scale)}


def _behaviours(recordings: Sequence[Labelled]) -> tuple[list[str], list[bool]]:
    """The behaviours' names, and whether each is only ever an instant."""
    bouts = [bout for recording in recordings for bout in recording.bouts]
    if not bouts:
        raise InputError("no readable training recording has a bout, so there is nothing to learn")
    lasting = {bout.label for bout in bouts if bout.seconds}
    names = sorted({bout.label for bout in bouts})
    return names, [name not in lasting for name in names]


def _described(
    names: Sequence[str], is_instant: Sequence[bool], decodings: Sequence[Decoding]
) -> dict[str, np.ndarray]:
    smoothing, thresholds, shortest = np.array(decodings).T.copy()
    return {
        "classes": np.array(names),
        "is_instant": np.array(is_instant),
        "smoothing": smoothing,
        "thresholds": thresholds,
        "shortest": shortest,
    }
