"""What is predicted for one recording."""

from dataclasses import dataclass
from itertools import compress
from typing import Self

import numpy as np

from hotpool.datasets.bouts import Bout
from hotpool.store.result import Arrays
from hotpool.tasks.timeline.labels import bouts_in, in_picture


@dataclass(frozen=True, eq=False)
class Timeline:
    """Times are those that a player shows, in seconds.

    Time step n lasts from `edges[n]` to `edges[n + 1]`. `probabilities` is (steps, behaviours),
    already smoothed, and a behaviour's bouts are where it reaches its entry in `thresholds`, less
    those that are too short. `bouts` are in the order of their starts, and may begin or end inside
    a step. Those of different behaviours may overlap, and an instant ends where it starts.
    """

    behaviours: tuple[str, ...]
    edges: np.ndarray
    probabilities: np.ndarray
    thresholds: np.ndarray
    bouts: tuple[Bout, ...]
    # The behaviours whose training bouts were all instants, and so are predicted as instants.
    instants: frozenset[str] = frozenset()

    @property
    def start_seconds(self) -> float:
        return float(self.edges[0])

    @property
    def end_seconds(self) -> float:
        return float(self.edges[-1])

    def marked(self, label: str) -> list[Bout]:
        """The true bouts in a recording's label, as far as they lie in the time predicted here."""
        return in_picture(bouts_in(label), self.start_seconds, self.end_seconds)

    def to_arrays(self) -> Arrays:
        numbers = [self.behaviours.index(bout.label) for bout in self.bouts]
        seconds = [(bout.start_seconds, bout.end_seconds) for bout in self.bouts]
        return {
            "classes": np.array(self.behaviours),
            "edges": self.edges,
            "probabilities": self.probabilities,
            "thresholds": self.thresholds,
            "is_instant": np.array([name in self.instants for name in self.behaviours]),
            "bout_classes": np.array(numbers, np.int64),
            "bout_seconds": np.array(seconds, np.float64).reshape(-1, 2),
            "bout_probabilities": np.array([bout.probability for bout in self.bouts], np.float64),
        }

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        behaviours = tuple(arrays["classes"].tolist())
        names = ("bout_classes", "bout_seconds", "bout_probabilities")
        rows = zip(*(arrays[name].tolist() for name in names), strict=True)
        bouts = tuple(Bout(behaviours[n], start, end, chance) for n, (start, end), chance in rows)
        edges, probabilities = arrays["edges"], arrays["probabilities"]
        instants = frozenset(compress(behaviours, arrays["is_instant"]))
        return cls(behaviours, edges, probabilities, arrays["thresholds"], bouts, instants)
