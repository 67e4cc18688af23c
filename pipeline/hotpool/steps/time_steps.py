"""A recording as a sequence of time steps, from the result of any backbone."""

from collections.abc import Sequence

import numpy as np

from hotpool.backbones.i3d.architecture import PEAK_BLOCKS
from hotpool.errors import VideoError
from hotpool.store.result import Result


class TimeSteps:
    """Each time step is one of the shortest windows at the lowest rate.

    `results` are those of some backbones for one video, which all have the same windows.
    `edges` (steps + 1,) are a player's seconds, with no gap: where windows overlap, each step has
    the middle of its own. The last frames may fill no window, and `end_seconds` gives them to the
    last step. With `peaks`, those that I3D has stored follow its features, a part for each block.
    """

    def __init__(
        self, results: Sequence[Result], end_seconds: float | None = None, peaks: bool = False
    ) -> None:
        names = ("pooled", "peaks") if peaks else ("pooled",)
        self._arrays = [(result, name) for result in results for name in names if name in result]
        if "seconds" not in results[0]:
            raise VideoError("a timeline needs videos: your own features have no times")
        # Windows are sorted by rate, then length, then first frame.
        shapes = results[0]["windows"][:, 1:]
        count = int((shapes == shapes[0]).all(1).sum())
        starts, ends = results[0].rows("seconds", 0, count).T
        last = ends[-1] if end_seconds is None else end_seconds
        self.edges: np.ndarray = np.r_[starts[0], (ends[:-1] + starts[1:]) / 2, last]

    def __len__(self) -> int:
        return len(self.edges) - 1

    @property
    def widths(self) -> list[int]:
        """How many columns of `rows` each part has."""
        widths: list[int] = []
        for result, name in self._arrays:
            widths += PEAK_BLOCKS.values() if name == "peaks" else result.shape(name)[1:]
        return widths

    def rows(self, start: int = 0, stop: int | None = None) -> np.ndarray:
        """float32 (steps, d): the backbones' features side by side. Only these rows are read."""
        start, stop, _ = slice(start, stop).indices(len(self))
        return np.hstack([result.rows(name, start, stop) for result, name in self._arrays])
