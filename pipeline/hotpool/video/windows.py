"""The stretches of a clip that a network sees, as rows of (first frame, length, rate)."""

from collections.abc import Iterable, Sequence

import numpy as np


def plan_windows(
    frame_count: int, lengths: Sequence[int], rates: Iterable[int], stride: int | None = None
) -> np.ndarray:
    """All windows of a clip, (N, 3), sorted by rate, length and first frame.

    At rate r the sequence is `frames[::r]`, and windows lie wholly inside it, `stride` of its
    frames apart (half a window by default). A sequence that is shorter than every length gives
    one looped window, so that a short clip is not counted once for each length.
    """
    rows = []
    for rate in sorted(set(rates)):
        available = len(range(0, frame_count, rate))
        if available < min(lengths):
            rows.append((0, min(lengths), rate))
        for length in sorted(set(lengths)):
            starts = range(0, available - length + 1, stride or max(length // 2, 1))
            rows.extend((start * rate, length, rate) for start in starts)
    return np.array(rows, dtype=np.int64)


def window_frames(window: Sequence[int] | np.ndarray, frame_count: int) -> np.ndarray:
    """The clip's frame numbers in a window. One that runs past the end loops its sequence."""
    first, length, rate = window
    available = len(range(0, frame_count, rate))
    return (first // rate + np.arange(length)) % available * rate
