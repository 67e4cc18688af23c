"""Whether two clips show the same footage, judged from tiny grey frames."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from hotpool.video.clip import Clip
from hotpool.video.skimming import frames_at, spread
from hotpool.video.timing import is_even

# Frames of this side keep little of a codec's noise, and nothing of a file's size or shape.
SIDE = 16
# Each of their pixels is the mean of a square of this side. The decoder's resizing is coarser.
CELL = 4
# Two clips are compared at this many moments.
MOMENTS = 16
# A longer clip is read at its moments alone, so a trimmed copy of it is not recognised.
MOST_FRAMES = 750
# The nearest frame stands for a moment, unless it follows a pause: it then comes later by more than
# this, and by more than the briefest frame lasts.
EARLY_SECONDS = 0.1
# The variance, in grey levels, that re-encoding alone gives such frames.
NOISE = 0.25
# Two pictures differ in a spot by this many grey levels, beyond this multiple of what is usual.
SPOT_LEVELS, SPOT_FACTOR = 3, 4
# Grey levels: a black bar never exceeds `BLACK`, and above `BRIGHT` a brighter copy may be clipped.
BLACK, BRIGHT = 24, 200
# The least share of the shorter clip that the other must have too.
SHARED = 0.75


class Footage(NamedTuple):
    """`frames` (N, SIDE, SIDE) are shown at `times`, which count from the clip's start."""

    frames: np.ndarray
    times: np.ndarray
    seconds: float
    is_whole: bool
    # The times of `MOMENTS` frames whose numbers are evenly apart.
    numbered: np.ndarray
    # The frames without the black bars round them, if there are any.
    inside_bars: np.ndarray | None = None

    @classmethod
    def of(cls, clip: Clip) -> "Footage":
        """Raises `VideoError` if the file cannot be read."""
        is_whole = len(clip) <= MOST_FRAMES
        edges, moments = clip.edges - clip.edges[0], spread(MOMENTS, len(clip))
        times = edges[:-1] if is_whole else edges[moments]
        if not (is_whole or is_even(edges[:-1])):
            # A steady copy is read at even times, which here are other frames.
            times = np.union1d(times, (np.arange(MOMENTS) + 0.5) / MOMENTS * edges[-1])
        numbers = np.arange(len(clip)) if is_whole else edges.searchsorted(times, "right") - 1
        decoded = np.stack(list(frames_at(clip, numbers, (SIDE * CELL,) * 2, grey=True)))
        frames = decoded.reshape(-1, SIDE, CELL, SIDE, CELL).mean((2, 4), dtype=np.float32)
        return cls(frames, times, float(edges[-1]), is_whole, edges[moments], _inside_bars(decoded))

    def without_bars(self) -> "Footage":
        return self if self.inside_bars is None else self._replace(frames=self.inside_bars)

    def at(self, times: np.ndarray) -> np.ndarray:
        changes = (self.times[:-1] + self.times[1:]) / 2
        if self.is_whole:
            early = max(EARLY_SECONDS, np.diff(self.times).min(initial=self.seconds))
            changes = np.maximum(changes, self.times[1:] - early)
        return self.frames[np.searchsorted(changes, times)]


def _inside_bars(decoded: np.ndarray) -> np.ndarray | None:
    import cv2

    left, top, width, height = cv2.boundingRect((decoded.max(0) > BLACK).astype(np.uint8))
    side = SIDE * CELL
    # Bars come in equal pairs, unlike the dark floor round an animal's path.
    is_centred = max(abs(2 * left + width - side), abs(2 * top + height - side)) <= CELL
    if not (is_centred and side // 3 <= min(width, height) < side):
        return None
    inside = decoded[:, top : top + height, left : left + width].astype(np.float32)
    return np.stack([cv2.resize(f, (SIDE, SIDE), interpolation=cv2.INTER_AREA) for f in inside])


def likeness(first: Footage, second: Footage) -> float:
    """1 for the same footage, also mirrored, trimmed or at another speed, and about 0 for other.

    Both the scene and its changes must agree, since clips from a fixed camera share the scene.
    """
    found = _likeness(first, second)
    if first.inside_bars is None and second.inside_bars is None:
        return found
    # Both ways are tried, since a brighter copy's bars are no longer black.
    return max(found, _likeness(first.without_bars(), second.without_bars()))


def _likeness(first: Footage, second: Footage) -> float:
    # Moments are chosen in the one with fewer frames, since the other has a frame near each.
    sparse, dense = sorted((first, second), key=lambda footage: len(footage.frames))
    best = 0.0
    for own_times, other_times in _alignments(sparse, dense):
        own, other = sparse.at(own_times), dense.at(other_times)
        for shown in (other, other[..., ::-1]):
            scene = _agreement(own - own.mean(), shown - shown.mean())
            if scene <= best:
                continue
            changes = _changes(own), _changes(shown)
            motion = _agreement(*changes)
            # Two still clips suggest a copy only if everything in them is in the same place.
            if motion > best and _differ_in_a_spot(own.mean(0), shown.mean(0)):
                motion = _agreement(*changes, noise_agrees=False)
            best = max(best, min(scene, motion))
    return best


def _alignments(sparse: Footage, dense: Footage) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Times in each that may show the same: end to end, or shifted with most of one in common."""
    times = sparse.times[spread(MOMENTS, len(sparse.times))]
    yield times, times * dense.seconds / sparse.seconds
    # A copy may keep the frames and lose their uneven timestamps.
    yield sparse.numbered, dense.numbered
    if sparse.is_whole and dense.is_whole:
        # Fewer frames will do if the other is shorter, but not so few that chance matches them.
        usual = SHARED * len(sparse.times)
        least = min(usual, max(usual * dense.seconds / sparse.seconds, MOMENTS / 2))
        for shift in np.union1d(dense.times, -sparse.times):
            shared = sparse.times[(sparse.times >= -shift) & (sparse.times < dense.seconds - shift)]
            if len(shared) >= least:
                moments = shared[spread(MOMENTS, len(shared))]
                yield moments, moments + shift


def _differ_in_a_spot(first: np.ndarray, second: np.ndarray) -> bool:
    """Whether two pictures differ in one small spot, as when an animal rests somewhere else.

    Resizing and other lighting do not count, since they change much of the picture.
    """
    own, other = first.ravel(), second.ravel()
    light = np.column_stack([other, np.ones_like(other)])
    apart = np.abs(own - light @ np.linalg.lstsq(light, own, rcond=None)[0])
    apart[np.minimum(own, other) > BRIGHT] = 0
    return bool(apart.max() > SPOT_LEVELS + SPOT_FACTOR * np.quantile(apart, 0.9))


def _changes(frames: np.ndarray) -> np.ndarray:
    """What changes in the frames: each less the mean picture, and less its own mean brightness.

    The brightness is taken out because two unrelated fades would share it.
    """
    frames = frames - frames.mean(0)
    return frames - frames.mean((1, 2), keepdims=True)


def _agreement(first: np.ndarray, second: np.ndarray, noise_agrees: bool = True) -> float:
    """Like a correlation, but two that hold only noise get 1 if `noise_agrees`, and else 0."""
    power = np.mean(first * first) + np.mean(second * second)
    return float(2 * (np.mean(first * second) + NOISE * noise_agrees) / (power + 2 * NOISE))
