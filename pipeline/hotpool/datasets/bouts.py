"""A bout: one stretch of a recording in which one behaviour goes on."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

# Undoes the rounding of a time to the millisecond.
ROUNDING_SECONDS = 0.0005


@dataclass(frozen=True)
class Bout:
    """Times are those that a player shows. An instant is a bout that ends where it starts.

    `probability` is the model's, and None for a bout that a person marked.
    """

    label: str
    start_seconds: float
    end_seconds: float
    probability: float | None = None

    @property
    def seconds(self) -> float:
        return self.end_seconds - self.start_seconds


def frames_of(bouts: Iterable[Bout], edges: np.ndarray) -> Iterator[slice]:
    """For each bout, the frames whose middles it covers, or else the one in which it starts.

    Frame n lasts from `edges[n]` to `edges[n + 1]`. Time steps are taken in the same way.
    """
    middles = (edges[:-1] + edges[1:]) / 2
    for bout in bouts:
        first, stop = middles.searchsorted([bout.start_seconds, bout.end_seconds])
        if first == stop:
            first = edges[1:-1].searchsorted(bout.start_seconds + ROUNDING_SECONDS, "right")
            stop = first + 1
        yield slice(first, stop)
