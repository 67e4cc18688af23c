from typing import Any

import numpy as np

from hotpool.datasets.catalog import Video
from hotpool.settings import Settings
from hotpool.steps.base import Compute, Cost, Inputs, Machine, Step, VideoStep, Workload
from hotpool.steps.decode import clip_identity, open_clip


class Brightness(VideoStep):
    name = stage = "brightness"
    public = "brightness.h5"
    reads_frames = True

    def inputs(self) -> tuple[str, ...]:
        return ("decode",)

    def identity(self) -> dict[str, Any]:
        return clip_identity(self.settings)

    def cost(self, video: Workload, device: str) -> Cost:
        return Cost(seconds=0.001 * video.frames, bytes=8 * video.frames)

    def load(self, fits: Inputs, machine: Machine) -> Compute:
        def compute(video: Video, inputs: Inputs) -> dict[str, np.ndarray]:
            frames = open_clip(video, inputs, self.settings).frames(grey=True)
            return {"mean": np.array([frame.mean() for frame in frames])}

        return compute


def steps(settings: Settings) -> list[Step]:
    return [Brightness(settings)]
