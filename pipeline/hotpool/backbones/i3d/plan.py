"""Which runs of frames go through the network, and where each window finds its time steps."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hotpool.backbones.i3d.architecture import FRAMES_PER_STEP, WHOLE_CLIP_FRAMES, strided
from hotpool.video.windows import window_frames


class Span(NamedTuple):
    """Frame numbers that make one pass, and the row at which its steps start."""

    frames: Sequence[int]
    aligned: bool
    row: int

    @property
    def last_frame(self) -> int:
        return self.frames[-1] if isinstance(self.frames, range) else max(self.frames)


class Rows(NamedTuple):
    """Computed steps, from row `first` on.

    `features` is float32 (steps, views, 1024), and then any peaks. `maps`, where they were asked
    for, is the first view's input to the last block: float16 (steps, height, width, 832).
    """

    first: int
    features: np.ndarray
    maps: np.ndarray | None


def frames_needed(spans: Sequence[Span]) -> int:
    return 1 + max(span.last_frame for span in spans)


class PassPlan:
    """The steps of all the spans, one span after another, are the rows of one table.

    `window_rows` has each window's start and stop in that table. The first `map_count` rows
    are those that windows use.
    """

    def __init__(self, frame_count: int, windows: np.ndarray, mode: str) -> None:
        self.frame_count = frame_count
        self.windows = windows
        self.spans: list[Span] = []
        self._row_count = 0
        self._sequences: dict[tuple[int, int], int] = {}
        place = self._add_window if mode == "exact" else self._share_window
        starts = np.fromiter((place(*map(int, window)) for window in windows), np.int64)
        counts = np.ceil(windows[:, 1] / FRAMES_PER_STEP).astype(np.int64)
        self.window_rows = np.column_stack([starts, starts + counts])
        self.map_count = self._row_count

    def add_time_steps(self) -> list[tuple[int, np.ndarray]]:
        """For each rate: the first row of its steps, and their (first frame, frames, rate)."""
        found = []
        for rate in map(int, np.unique(self.windows[:, 2])):
            length = strided(self.frame_count, rate)
            starts = np.arange(0, length, FRAMES_PER_STEP)
            lengths = np.minimum(length - starts, FRAMES_PER_STEP)
            positions = np.column_stack([starts * rate, lengths, np.full_like(starts, rate)])
            found.append((self._sequence(0, rate), positions.astype(self.windows.dtype)))
        return found

    def add_whole_clip(self) -> tuple[int, int]:
        """Start and stop of the rows of the clip, resampled to a fixed length."""
        frames = np.linspace(0, self.frame_count - 1, WHOLE_CLIP_FRAMES).round().astype(int)
        return self._add(frames.tolist(), aligned=False), self._row_count

    def _add(self, frames: Sequence[int], aligned: bool) -> int:
        self.spans.append(Span(frames, aligned, self._row_count))
        self._row_count += strided(len(frames), FRAMES_PER_STEP)
        return self.spans[-1].row

    def _frames(self, first: int, length: int, rate: int) -> Sequence[int]:
        frames = range(first, first + length * rate, rate)
        if frames[-1] < self.frame_count:
            return frames
        return window_frames(np.array([first, length, rate]), self.frame_count).tolist()

    def _add_window(self, first: int, length: int, rate: int) -> int:
        return self._add(self._frames(first, length, rate), aligned=False)

    def _share_window(self, first: int, length: int, rate: int) -> int:
        # A window that starts between two steps needs a pass that is shifted to match.
        step, phase = divmod(first, FRAMES_PER_STEP * rate)
        return self._sequence(phase, rate) + step

    def _sequence(self, first: int, rate: int) -> int:
        """First row of the pass over every `rate`-th frame, looped if a window is longer."""
        if (first, rate) not in self._sequences:
            longest = int(self.windows[self.windows[:, 2] == rate, 1].max())
            length = len(range(first, self.frame_count, rate))
            frames = self._frames(first, length if first else max(length, longest), rate)
            self._sequences[first, rate] = self._add(frames, aligned=True)
        return self._sequences[first, rate]
