"""Cutting a long video into pieces, and joining their results again.

A piece is a range of the clip's frames. It has the rows that start in it, and may read frames
beyond it, so the joined result is that of an uncut video and has the same key.
"""

import math
from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from itertools import islice, pairwise
from typing import Protocol

import numpy as np

from hotpool.datasets.catalog import Video
from hotpool.errors import VideoError
from hotpool.steps.base import Inputs, Machine, VideoStep, Workload
from hotpool.steps.decode import open_clip
from hotpool.store.result import Arrays, Output, Result
from hotpool.video.clip import Clip
from hotpool.video.record import FOLDER, STACK

# The array that says where in the clip each row of another lies, where that is not `windows`.
PLACES = {"steps": "step_windows", "step_windows": "step_windows"}

# Rows that are read or written at a time.
BLOCK_ROWS = 256

# From a piece's number to its result. Few are open at once, so that memory stays flat.
ReadPiece = Callable[[int], Result]


class ComputePiece(Protocol):
    def __call__(self, video: Video, inputs: Inputs, piece: range | None = None) -> Output:
        """The arrays of one piece, or of the whole video."""


class PiecewiseStep(VideoStep):
    """A step that can compute a video a piece at a time."""

    cuts_videos = reads_frames = True
    # Arrays that have no row for each window, and that only some pieces may have.
    notes: tuple[str, ...] = ()

    @abstractmethod
    def load(self, fits: Inputs, machine: Machine) -> ComputePiece: ...

    def join(self, read: ReadPiece, count: int) -> Iterator[Arrays]:
        """The arrays of pieces 0 to `count` - 1, in the order of an uncut video's rows."""
        by_places: dict[str, list[str]] = {}
        for name in read(0):
            if name not in self.notes:
                by_places.setdefault(_places(name), []).append(name)
        for places, names in by_places.items():
            series = [_series(read(number), places) for number in range(count)]
            for wanted in np.unique(np.concatenate(series)):
                for number, found in enumerate(series):
                    start, stop = (int(found.searchsorted(wanted + n)) for n in (0, 1))
                    yield from _blocks(read(number), names, start, stop)
        for name in self.notes:
            noted = (piece for piece in map(read, range(count)) if name in piece)
            yield from ({name: piece[name]} for piece in islice(noted, 1))

    def piece_count(self, video: Workload) -> int:
        return self._count(video.frames_at(self.settings.video.fps), video.seconds)

    def pieces(self, video: Video, inputs: Inputs) -> list[range]:
        """The video's pieces, of equal length. A short video has none, nor has an unusable one."""
        # Most videos are short, and this spares reading all that is known of them.
        has_own_rate = video.fps is None and "clock" not in inputs["decode"]
        if has_own_rate and inputs["decode"]["duration_seconds"] < self.settings.jobs.piece_seconds:
            return []
        try:
            clip = open_clip(video, inputs, self.settings)
        except VideoError:
            return []
        count = self._count(len(clip), len(clip) / clip.fps)
        while count > 1:
            edges = np.arange(count + 1) * len(clip) // count
            if _extra_decoding(clip, edges[1:-1]) < 1:
                return [range(start, stop) for start, stop in pairwise(edges.tolist())]
            count //= 2
        return []

    def _count(self, frames: int, seconds: float) -> int:
        """How many pieces: a power of two, so that two, four or eight cores finish together."""
        windows = self.settings.windows
        # A piece must be so long that a window of every length and rate starts in it.
        least_frames = 2 * max(*windows.lengths, windows.stride or 0) * max(windows.rates)
        most = min(math.sqrt(2) * seconds / self.settings.jobs.piece_seconds, frames / least_frames)
        return 2 ** int(math.log2(most)) if self.cuts_videos and most > 1 else 1


def starts_in(windows: np.ndarray, piece: range) -> np.ndarray:
    """Whether each row of (first frame, length, rate) belongs to the piece."""
    return (piece.start <= windows[:, 0]) & (windows[:, 0] < piece.stop)


def trimmed(arrays: Arrays, piece: range) -> Arrays:
    """The arrays without the windows and time steps that belong to other pieces."""
    return {name: arrays[name][starts_in(arrays[_places(name)], piece)] for name in arrays}


def _extra_decoding(clip: Clip, cuts: np.ndarray) -> float:
    """How many times the clip's length is decoded only to reach these frames of it.

    Decoding starts at a keyframe, or at the file's first frame where it cannot seek.
    """
    record, wanted = clip.record, clip.source_frames[cuts]
    if record.container in (FOLDER, STACK):
        return 0
    seeks = clip.decoder != "decord" and record.can_seek
    entries = np.append(0, record.keyframes[:, 0] if seeks else [])
    passed = wanted - entries[entries.searchsorted(wanted, side="right") - 1]
    return passed.sum() / (np.ptp(clip.source_frames) + 1)


def _blocks(piece: Result, names: Sequence[str], start: int, stop: int) -> Iterator[Arrays]:
    for first in range(start, stop, BLOCK_ROWS):
        yield {name: piece.rows(name, first, min(first + BLOCK_ROWS, stop)) for name in names}


def _places(name: str) -> str:
    return PLACES.get(name, "windows")


def _series(piece: Result, places: str) -> np.ndarray:
    """A number for each row that rises as rows are sorted: by rate, and windows then by length."""
    _, length, rate = piece[places].T
    return (rate << 32) + (length if places == "windows" else 0)
