"""The `flow` stage: optical flow for the flow stream, in eight bits."""

from collections.abc import Iterator
from itertools import chain, islice
from typing import TYPE_CHECKING, Any

import numpy as np

from hotpool.datasets.catalog import Video
from hotpool.settings import Settings
from hotpool.steps.base import Cost, Inputs, Machine, Step, Workload
from hotpool.steps.decode import clip_identity, open_clip
from hotpool.steps.feeding import feeding_mb
from hotpool.steps.pieces import ComputePiece, PiecewiseStep, ReadPiece
from hotpool.store.result import Arrays, Result
from hotpool.video.flow.quantize import quantize

if TYPE_CHECKING:
    from hotpool.video.clip import Clip

# Fields written at a time.
BLOCK_FRAMES = 16
# On a GPU a video's thread mostly waits, and more videos make larger batches. Each has a decoder.
GPU_VIDEOS_PER_CORE = 2
MOST_GPU_VIDEOS = 16

# Measured on HMDB-51 clips, on one core.
CPU_SECONDS_PER_PIXEL = {"tvl1": 4.6e-7, "dis": 1e-7}
STORED_BYTES_PER_PIXEL = 0.22
# An assumption: about 200 pairs a second at 340x256. An H100's kernels do 2,650, but a cluster's
# time limits follow from this, and must suit slower cards too.
CUDA_SECONDS_PER_PIXEL = 6e-8


class Flow(PiecewiseStep):
    name = "flow"
    stage = section = "flow"
    public = "flow.h5"
    compressed = ("flow",)

    def inputs(self) -> tuple[str, ...]:
        return ("decode",)

    def identity(self) -> dict[str, Any]:
        return {
            **super().identity(),
            **clip_identity(self.settings),
            "short_side": self.settings.video.short_side,
        }

    def uses_gpu(self) -> bool:
        return self.settings.flow.method == "tvl1"

    def memory_mb(self) -> int:
        return super().memory_mb() + feeding_mb(self)

    def videos_at_once(self, machine: Machine) -> int:
        if _on_gpu(self.settings, machine):
            return min(GPU_VIDEOS_PER_CORE * machine.threads, MOST_GPU_VIDEOS)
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

    def load(self, fits: Inputs, machine: Machine) -> ComputePiece:
        if _on_gpu(self.settings, machine):
            from hotpool.video.flow.kernels import kernels_for

            # The kernels are compiled now, so that it does not count towards the first videos'
            # times.
            kernels_for(machine.device)

        def compute(video: Video, inputs: Inputs, piece: range | None = None) -> Iterator[Arrays]:
            clip = open_clip(video, inputs, self.settings)
            is_last = piece is None or piece.stop == len(clip)
            if piece:
                # The piece takes the next one's first frame too, to which its last field leads.
                clip = clip.take(np.arange(piece.start, min(piece.stop + 1, len(clip))))
            blocks = _flow_blocks(clip, self.settings, machine, repeat_last=is_last)
            return ({"flow": block} for block in blocks)

        return compute

    def join(self, read: ReadPiece, count: int) -> Iterator[Arrays]:
        for number in range(count):
            yield from ({"flow": block} for block in read(number).blocks("flow"))


def flow_fields(clip: "Clip", settings: Settings, machine: Machine) -> Iterator[np.ndarray]:
    """One int8 (H, W, 2) field for each resized frame; ±127 is ±20 px.

    The last frame has no successor, so it repeats the field before it, or has no motion.
    """
    for block in _flow_blocks(clip, settings, machine):
        yield from block


def _flow_blocks(
    clip: "Clip", settings: Settings, machine: Machine, repeat_last: bool = True
) -> Iterator[np.ndarray]:
    width, height = clip.resized(settings.video.short_side)
    block = np.zeros((1, height, width, 2), np.int8)
    for block in _estimate(clip, (width, height), settings, machine):
        yield block
    if repeat_last:
        yield block[-1:]


def _estimate(
    clip: "Clip", size: tuple[int, int], settings: Settings, machine: Machine
) -> Iterator[np.ndarray]:
    if _on_gpu(settings, machine):
        from hotpool.video.flow.tvl1_batched import quantized_tvl1_pieces

        clip = clip.for_device(machine.device)
        blocks = clip.blocks() if clip.is_near(size) else clip.blocks(size, grey=True)
        return quantized_tvl1_pieces(chain.from_iterable(blocks), machine.device, size=size)
    frames = clip.frames(size, grey=True)
    if settings.flow.method == "dis":
        from hotpool.video.flow.dis import dis_fields

        return _quantized_blocks(dis_fields(frames))
    from hotpool.video.flow.tvl1 import tvl1_fields

    return _quantized_blocks(tvl1_fields(frames, machine.threads))


def _quantized_blocks(fields: Iterator[np.ndarray]) -> Iterator[np.ndarray]:
    while block := [quantize(field) for field in islice(fields, BLOCK_FRAMES)]:
        yield np.stack(block)


def _on_gpu(settings: Settings, machine: Machine) -> bool:
    return settings.flow.method == "tvl1" and machine.device != "cpu"


def stored_fields(result: Result, first: int = 0) -> Iterator[np.ndarray]:
    """The fields of `flow_fields` from frame `first` on, streamed from this step's result."""
    return chain.from_iterable(result.blocks("flow", first))


def steps(settings: Settings) -> list[Step]:
    return [Flow(settings)] if settings.source == "videos" else []
