"""Runs that live in memory, and drawn clips."""

from dataclasses import dataclass, field

import av
import cv2
import numpy as np

from hotpool.datasets.catalog import Video
from hotpool.runs.state import State
from hotpool.settings import Settings
from hotpool.store.result import Result
from hotpool.video.probe import probe

CLASSES = ["dig", "eat", "rest", "run"]


@dataclass
class MemoryRun:
    """`features` has a vector for each video, or one for each of its windows."""

    videos: list
    features: np.ndarray
    folds: dict = field(default_factory=dict)
    task: str = "classify"
    failed: tuple = ()
    steps: tuple = ()
    untrained_folds: dict = field(default_factory=dict)
    splits = State.splits

    def __post_init__(self):
        self.settings = Settings(source="features", task=self.task)
        self.stored = {
            ("imported", video.id): {"pooled": np.atleast_2d(rows)}
            for video, rows in zip(self.videos, self.features, strict=True)
        }
        for video in self.videos if "decode" in self.steps else ():
            self.stored["decode", video.id] = probe(video.path).to_arrays()

    def failures(self):
        return dict.fromkeys(self.failed)

    def locate(self, name, video, fold=None):
        return (name, video.path) if (name, video.id) in self.stored else None

    def result(self, name, video, fold=None):
        return Result(self.stored[name, video.id])


def videos_with(labels, groups=None):
    """Their ids are their places."""
    groups = groups or [None] * len(labels)
    return [
        Video(str(n), f"/{n}.npy", label, group=group)
        for n, (label, group) in enumerate(zip(labels, groups, strict=True))
    ]


def clusters(count, width=24, noise=0.7):
    """Labels, and features around a centre for each. Video n is of class n % 4."""
    random = np.random.default_rng(0)
    centres = random.normal(size=(len(CLASSES), width))
    kinds = np.arange(count) % len(CLASSES)
    return [CLASSES[n] for n in kinds], centres[kinds] + noise * random.normal(size=(count, width))


def arena_frames(seed, count=40):
    """A fixed camera: the same floor in every clip, and a small animal that goes its own way."""
    floor = np.random.default_rng(0).integers(60, 200, (9, 12, 3), np.uint8)
    floor = cv2.resize(floor, (160, 120), interpolation=cv2.INTER_CUBIC)
    random = np.random.default_rng(seed)
    turns = random.uniform((15, 15), (145, 105), (count // 10 + 2, 2))
    path = [np.interp(np.arange(count) / 10, range(len(turns)), axis) for axis in turns.T]
    return [
        cv2.circle(floor.copy(), (round(x), round(y)), 7, (0, 0, 0), -1)
        for x, y in zip(*path, strict=True)
    ]


def write_clip(path, frames, size=(160, 120), codec="mpeg4", rate=25):
    with av.open(str(path), "w") as file:
        stream = file.add_stream(codec, rate=rate)
        stream.codec_context.width, stream.codec_context.height = size
        for frame in frames:
            resized = cv2.resize(np.ascontiguousarray(frame), size, interpolation=cv2.INTER_AREA)
            file.mux(stream.encode(av.VideoFrame.from_ndarray(resized, format="rgb24")))
        file.mux(stream.encode())
    return path
