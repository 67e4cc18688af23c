"""Improved dense trajectories of each video, at its own frame rate."""

import zlib
from collections.abc import Iterator
from itertools import chain
from typing import Any

import numpy as np

from hotpool.datasets.catalog import Video
from hotpool.settings import Settings
from hotpool.steps.base import Compute, Cost, Inputs, Machine, Step, VideoStep, Workload
from hotpool.steps.boxes import clip_boxes
from hotpool.steps.decode import clip_identity, open_clip
from hotpool.store.result import Arrays, Result

# Measured on HMDB-51 clips, with every core busy.
SECONDS_PER_PIXEL = {"farneback": 5.8e-7, "dis": 3.4e-7}
# The trajectories for each pixel of each frame. This varies tenfold with how much of the scene
# moves.
TRAJECTORIES_PER_PIXEL = 1e-3
TRAJECTORY_BYTES = 956
NONE_FOUND = (
    "has no trajectories. It may be short, tiny or still, or move under a pixel a frame, as at a "
    "high frame rate. A subject on a plain background is taken for the camera, unless it has boxes."
)


class Idt(VideoStep):
    name = stage = section = "idt"
    public = "idt.h5"
    reads_frames = warns = True

    def inputs(self) -> tuple[str, ...]:
        return ("decode", "boxes")

    def identity(self) -> dict[str, Any]:
        # `video.fps` says which frames of an image folder a segment's seconds mean.
        return super().identity() | clip_identity(self.settings)

    def cost(self, video: Workload, device: str) -> Cost:
        seconds = self._pixels(video) * SECONDS_PER_PIXEL[self.settings.idt.flow]
        return Cost(seconds, self.trajectories(video) * TRAJECTORY_BYTES)

    def trajectories(self, video: Workload) -> float:
        """How many trajectories are kept of such a video, on average.

        The limit applies gradually, since some videos stay below it even when the mean is above.
        """
        found = self._pixels(video) * TRAJECTORIES_PER_PIXEL
        return found / (1 + found / (self.settings.idt.max_trajectories or np.inf))

    def _pixels(self, video: Workload) -> float:
        shrink = min(1, self.settings.idt.short_side / min(video.width, video.height))
        return video.frames * video.width * video.height * shrink**2

    def warnings(self, video: Video, result: Result) -> list[str]:
        return [] if result["count"] else [NONE_FOUND]

    def videos_at_once(self, machine: Machine) -> int:
        return machine.threads

    def load(self, fits: Inputs, machine: Machine) -> Compute:
        from hotpool.trajectories.extraction import Trajectories, extract_trajectories
        from hotpool.trajectories.sampling import Reservoir

        idt = self.settings.idt

        def compute(video: Video, inputs: Inputs) -> Iterator[Arrays]:
            clip = open_clip(video, inputs, self.settings, native=True)
            size = clip.resized(idt.short_side) if min(clip.size) > idt.short_side else clip.size
            people = clip_boxes(clip, inputs)
            frames = clip.frames(size, grey=True)
            first = next(frames)
            boxes = (people[number] for number in range(len(clip)))
            batches = extract_trajectories(chain([first], frames), size, len(clip), idt.flow, boxes)
            count = 0
            if idt.max_trajectories is None:
                for batch in chain([Trajectories.empty()], batches):
                    count += len(batch.info)
                    yield batch._asdict()
            else:
                # Seeded by pixels, so that a renamed or copied video keeps its sample.
                reservoir = Reservoir(idt.max_trajectories, seed=zlib.crc32(first.tobytes()))
                for batch in batches:
                    count += len(batch.info)
                    reservoir.add(batch)
                yield reservoir.sample()._asdict()
            yield {"count": np.array(count)}

        return compute


def steps(settings: Settings) -> list[Step]:
    return [Idt(settings)] if settings.idt.enabled and settings.source != "features" else []
