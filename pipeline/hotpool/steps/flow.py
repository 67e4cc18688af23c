"""The `flow` stage: optical flow for the flow stream, in eight bits."""

from collections.abc import Iterator
from itertools import islice
from typing import TYPE_CHECKING, Any

import numpy as np

from hotpool.datasets.catalog import Video
from hotpool.settings import Settings
from hotpool.steps.base import Compute, Cost, Inputs, Machine, Step, VideoStep, Workload
from hotpool.steps.decode import clip_identity, open_clip
from hotpool.store.result import Arrays, Result
from hotpool.video.flow.quantize import quantize

if TYPE_CHECKING:
    from hotpool.video.clip import Clip

# Fields written or read at a time.
PIECE_FRAMES = 16

# Measured on HMDB-51 clips, on one core.
CPU_SECONDS_PER_PIXEL = {"tvl1": 4.6e-7, "dis": 1e-7}
STORED_BYTES_PER_PIXEL = 0.25
# An assumption, not a measurement: about 200 pairs a second at 340x256.
CUDA_SECONDS_PER_PIXEL = 6e-8


class Flow(VideoStep):
    name = "flow"
    stage = "flow"
    public = "flow.h5"
    compressed = ("flow",)

    def inputs(self) -> tuple[str, ...]:
        return ("decode",)

    def identity(self) -> dict[str, Any]:
        return {
            **clip_identity(self.settings),
            "short_side": self.settings.video.short_side,
            "method": self.settings.flow.method,
        }

    def uses_gpu(self) -> bool:
        return self.settings.flow.method == "tvl1"

    def videos_at_once(self, machine: Machine) -> int:
        # TV-L1 spreads one video's pairs over the cores; DIS is too quick to gain from that.
        return machine.threads if self.settings.flow.method == "dis" else 1

    def cost(self, video: Workload, device: str) -> Cost:
        frames, side = video.frames_at(self.settings.video.fps), self.settings.video.short_side
        aspect = max(video.width, video.height) / min(video.width, video.height)
        pixels = frames * side * side * aspect
        pace = CPU_SECONDS_PER_PIXEL[self.settings.flow.method]
        if device != "cpu" and self.uses_gpu():
            pace = CUDA_SECONDS_PER_PIXEL
        return Cost(pixels * pace, pixels * STORED_BYTES_PER_PIXEL)

    def load(self, fits: Inputs, machine: Machine) -> Compute:
        def compute(video: Video, inputs: Inputs) -> Iterator[Arrays]:
            fields = flow_fields(open_clip(video, inputs, self.settings), self.settings, machine)
            while piece := list(islice(fields, PIECE_FRAMES)):
                yield {"flow": np.stack(piece)}

        return compute


def flow_fields(clip: "Clip", settings: Settings, machine: Machine) -> Iterator[np.ndarray]:
    """One int8 (H, W, 2) field for each resized frame; ±127 is ±20 px.

    The last frame has no successor, so it repeats the field before it, or has no motion.
    """
    width, height = clip.resized(settings.video.short_side)
    frames = clip.frames((width, height), grey=True)
    field = np.zeros((height, width, 2), np.int8)
    for field in map(quantize, _estimate(frames, settings.flow.method, machine)):
        yield field
    yield field


def _estimate(frames: Iterator[np.ndarray], method: str, machine: Machine) -> Iterator[np.ndarray]:
    if method == "dis":
        from hotpool.video.flow.dis import dis_fields

        return dis_fields(frames)
    if machine.device == "cpu":
        from hotpool.video.flow.tvl1 import tvl1_fields

        return tvl1_fields(frames, machine.threads)
    from hotpool.video.flow.tvl1_batched import batched_tvl1_fields

    return batched_tvl1_fields(frames, machine.device)


def stored_fields(result: Result) -> Iterator[np.ndarray]:
    """The fields of `flow_fields`, streamed from this step's result."""
    for start in range(0, result.shape("flow")[0], PIECE_FRAMES):
        yield from result.rows("flow", start, start + PIECE_FRAMES)


def steps(settings: Settings) -> list[Step]:
    return [Flow(settings)] if settings.source == "videos" else []
