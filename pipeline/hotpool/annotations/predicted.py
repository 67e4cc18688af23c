"""The bouts that were predicted for one recording, and the tables that are made of them."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from hotpool.datasets.bouts import Bout, frames_of

Row = tuple[object, ...]

BOUT_COLUMNS = ("video", "label", "start", "end", "probability")
SUMMARY_COLUMNS = ("video", "label", "count", "total_seconds", "mean_seconds", "latency_seconds")
FRAME_COLUMNS = ("video", "frame", "seconds")


@dataclass(frozen=True, eq=False)
class Predicted:
    # The recording's name, as the user gave it.
    name: str
    # What an annotation file calls it. No other recording of the same command has this key.
    key: str
    path: str
    behaviours: tuple[str, ...]
    instants: frozenset[str]
    # In the order of their starts, to the millisecond.
    bouts: tuple[Bout, ...]
    # When each frame of the file begins, and then when the last one ends.
    frame_edges: np.ndarray
    # The start and end of what was predicted, if that is not the whole file.
    stretch: tuple[float, float] | None = None
    # Each frame's number, if not simply its place: images keep theirs when others are lost.
    frame_numbers: np.ndarray | None = None
    # The rate that it was read at in place of its own.
    given_fps: float | None = None

    @property
    def file_seconds(self) -> float:
        return float(self.frame_edges[-1])

    @property
    def fps(self) -> float:
        return (len(self.frame_edges) - 1) / float(self.frame_edges[-1] - self.frame_edges[0])

    def bout_rows(self) -> Iterator[Row]:
        for bout in self.bouts:
            yield self.name, bout.label, bout.start_seconds, bout.end_seconds, bout.probability

    def summary_rows(self) -> Iterator[Row]:
        """A behaviour with no bout has neither a mean length nor a latency."""
        begin = self.stretch[0] if self.stretch else 0
        for behaviour in self.behaviours:
            own = [bout for bout in self.bouts if bout.label == behaviour]
            total = float(sum(bout.seconds for bout in own))
            mean, latency = (
                (total / len(own), max(own[0].start_seconds - begin, 0.0)) if own else (None, None)
            )
            yield self.name, behaviour, len(own), total, mean, latency

    def frame_rows(self) -> Iterator[Row]:
        """A row for each frame, with a 1 for each behaviour in it. A bout has a frame or more."""
        starts = self.frame_edges[:-1]
        middles = (starts + self.frame_edges[1:]) / 2
        shown = np.zeros((len(starts), len(self.behaviours)), np.uint8)
        for bout, frames in zip(self.bouts, frames_of(self.bouts, self.frame_edges), strict=True):
            shown[frames, self.behaviours.index(bout.label)] = 1
        for frame in range(*np.searchsorted(middles, self.stretch or (0, np.inf))):
            number = frame if self.frame_numbers is None else int(self.frame_numbers[frame])
            yield self.name, number, float(starts[frame]), *shown[frame].tolist()
