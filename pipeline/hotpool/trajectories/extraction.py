"""From a stream of grey frames to a stream of trajectories."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import repeat
from typing import NamedTuple, Protocol

import numpy as np

from hotpool.trajectories.camera import Landmarks, estimate_camera, find_landmarks, undo_camera
from hotpool.trajectories.dis import DisFlow
from hotpool.trajectories.farneback import FarnebackFlow
from hotpool.trajectories.layout import DESCRIPTOR_SIZE, INFO_SIZE, STEPS
from hotpool.trajectories.scales import Level, plan_levels, pyramid
from hotpool.trajectories.tracking import Tracker, Tracks


class PyramidFlow(Protocol):
    def prepare(self, frame: np.ndarray) -> list[np.ndarray]:
        """The work on one frame that all its pairs share."""

    def between(self, first: list[np.ndarray], second: list[np.ndarray]) -> list[np.ndarray]:
        """A (2, H, W) field for each level, in that level's pixels."""


FLOWS: dict[str, Callable[[Sequence[Level]], PyramidFlow]] = {
    "farneback": FarnebackFlow,
    "dis": DisFlow,
}


class Trajectories(NamedTuple):
    # (N, 10) float32: last frame; mean x, y; deviation in x, y; length; scale; x, y, t fractions.
    info: np.ndarray
    # (N, 16, 2) float16: x and y in each frame, as fractions of the frame.
    points: np.ndarray
    # (N, 426) float16, laid out as `layout.PARTS`.
    descriptors: np.ndarray

    @classmethod
    def empty(cls) -> "Trajectories":
        return cls(
            np.empty((0, INFO_SIZE), np.float32),
            np.empty((0, STEPS + 1, 2), np.float16),
            np.empty((0, DESCRIPTOR_SIZE), np.float16),
        )

    @classmethod
    def join(cls, batches: Iterable["Trajectories"]) -> "Trajectories":
        return cls(*map(np.concatenate, zip(cls.empty(), *batches, strict=True)))

    def select(self, rows: np.ndarray) -> "Trajectories":
        return Trajectories(*(array[rows] for array in self))


class _Frame(NamedTuple):
    images: list[np.ndarray]
    prepared: list[np.ndarray]
    landmarks: Landmarks


def extract_trajectories(
    frames: Iterable[np.ndarray],
    size: tuple[int, int],
    frame_count: int,
    flow: str = "farneback",
    boxes: Iterable[np.ndarray] | None = None,
) -> Iterator[Trajectories]:
    """Give trajectories in batches, one for each frame at which some end.

    `frames` are `frame_count` uint8 images of `size` (width, height). `boxes` has the people of
    each frame, (K, 4) as fractions, who are kept out of the estimate of the camera's motion.
    """
    levels = plan_levels(*size)
    if not levels or frame_count <= STEPS:
        return
    estimator = FLOWS[flow](levels)
    trackers = [Tracker(level) for level in levels]
    boxes = repeat(np.empty((0, 4))) if boxes is None else boxes
    previous = None
    for number, (grey, people) in enumerate(zip(frames, boxes, strict=False)):
        grey = np.ascontiguousarray(grey)
        frame = _Frame(pyramid(grey, levels), estimator.prepare(grey), find_landmarks(grey, people))
        if previous is not None:
            raw, warped = _flows(estimator, previous, frame)
            finished = list(map(Tracker.advance, trackers, previous.images, raw, warped))
            if any(len(tracks.points) for tracks in finished):
                yield _describe(finished, levels, number, frame_count)
        # A track that starts any later cannot finish.
        if number + STEPS < frame_count:
            for tracker, image in zip(trackers, frame.images, strict=True):
                tracker.seed(image)
        previous = frame


def _flows(
    estimator: PyramidFlow, first: _Frame, second: _Frame
) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """The flow at each level, with and without the camera's motion."""
    raw = estimator.between(first.prepared, second.prepared)
    camera = estimate_camera(first.landmarks, second.landmarks, raw[0])
    if camera is None:
        return raw, raw
    steadied = undo_camera(first.images[0], second.images[0], camera)
    return raw, estimator.between(first.prepared, estimator.prepare(steadied))


def _describe(
    finished: Sequence[Tracks], levels: Sequence[Level], last_frame: int, frame_count: int
) -> Trajectories:
    points, shifts, histograms = map(np.concatenate, zip(*finished, strict=True))
    size = np.array(levels[0].size, np.float32)
    mean = points.mean(axis=1)
    info = np.column_stack(
        [
            np.full(len(points), last_frame),
            mean,
            points.std(axis=1),
            _length(np.diff(points, axis=1)),
            np.repeat([level.scale for level in levels], [len(t.points) for t in finished]),
            mean / size,
            np.full(len(points), (last_frame - STEPS / 2) / frame_count),
        ]
    )
    shape = shifts.reshape(-1, 2 * STEPS) / _length(shifts)[:, None]
    return Trajectories(
        info.astype(np.float32),
        (points / size).astype(np.float16),
        np.concatenate([shape, histograms], axis=1, dtype=np.float16),
    )


def _length(steps: np.ndarray) -> np.ndarray:
    return np.sqrt(steps[..., 0] ** 2 + steps[..., 1] ** 2).sum(axis=1)
