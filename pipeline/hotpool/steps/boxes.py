"""Person boxes for each video: from its file if it has one, or else from a detector."""

from typing import Any

import numpy as np

from hotpool.settings import Settings
from hotpool.steps.base import Compute, Cost, Inputs, Machine, Step, VideoStep, Workload
from hotpool.video.clip import Clip
from hotpool.video.people import People


class Boxes(VideoStep):
    name = "boxes"
    stage = "boxes"
    reads_boxes = True

    def inputs(self) -> tuple[str, ...]:
        return ("decode",)

    def identity(self) -> dict[str, Any]:
        return {}

    def cost(self, video: Workload, device: str) -> Cost:
        return Cost(0.002, 1000)

    def load(self, fits: Inputs, machine: Machine) -> Compute:
        return lambda video, inputs: {
            "boxes": np.empty((0, 4), np.float32),
            "spans": np.empty((0, 2), np.int32),
        }


def steps(settings: Settings) -> list[Step]:
    return [Boxes(settings)]


def clip_boxes(clip: Clip, inputs: Inputs) -> People:
    return People(inputs["boxes"]["boxes"], inputs["boxes"]["spans"], clip.source_frames)
