"""The `i3d` stage: frozen I3D features of each window, for the RGB and flow streams."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from hotpool.backbones import weights
from hotpool.backbones.i3d import architecture
from hotpool.backbones.read_ahead import read_ahead
from hotpool.datasets.catalog import Video
from hotpool.settings import Settings
from hotpool.steps.base import Cost, Inputs, Machine, Step, Workload
from hotpool.steps.decode import open_clip
from hotpool.steps.feeding import feeding_mb
from hotpool.steps.flow import Flow, flow_fields, stored_fields
from hotpool.steps.pieces import ComputePiece, PiecewiseStep, starts_in, trimmed
from hotpool.steps.views import clip_views, view_count, view_identity, view_inputs, windows_of
from hotpool.store.result import Arrays, Output, Result
from hotpool.video.view_blocks import frames_for

if TYPE_CHECKING:
    from hotpool.video.clip import Clip
    from hotpool.video.on_device import DeviceViews

# For one 224 × 224 frame, on one Zen 5 core while the others are busy too.
CPU_SECONDS_PER_FRAME = {"float32": 0.04, "bfloat16": 0.02, "float16": 0.45, "int8": 0.012}
# An assumption, not a measurement: decoding limits a GPU to about 1,000 frames a second.
CUDA_SECONDS_PER_FRAME = 0.001
# What `exact` spends on a frame that another window has already seen, as a share of a new one.
OVERLAP_COST = 0.25
# More videos than this would need more memory than a job asks for.
MOST_VIDEOS_AT_ONCE = 8


class I3D(PiecewiseStep):
    stage = section = "i3d"

    def __init__(self, settings: Settings, stream: str) -> None:
        super().__init__(settings)
        self.stream = stream
        self.name = f"i3d_{stream}"
        self.public = f"{self.name}.h5"
        self._reads_flow = stream == "flow" and settings.flow.keep
        self._computes_flow = stream == "flow" and not settings.flow.keep
        self.reads_frames = not self._reads_flow
        # `whole_clip` needs frames from all over the video, and the maps that `finetune` stores
        # have rows that windows share. So neither can be computed in pieces.
        self.cuts_videos = not (settings.i3d.whole_clip or settings.adapt.finetune)

    def inputs(self) -> tuple[str, ...]:
        return view_inputs(self.settings) + (("flow",) if self._reads_flow else ())

    def derives_from(self) -> tuple[str, ...]:
        return view_inputs(self.settings) + (("flow",) if self.stream == "flow" else ())

    def identity(self) -> dict[str, Any]:
        return {
            **view_identity(self.settings),
            **super().identity(),
            "maps": self.settings.adapt.finetune,
        }

    def model_files(self, download: bool) -> list[Path]:
        return [weights.locate(self.stream, download)]

    def uses_gpu(self) -> bool:
        return True

    def memory_mb(self) -> int:
        # Flow that is computed on the way has buffers of its own.
        return 4000 + feeding_mb(self) * (2 if self._computes_flow else 1)

    def videos_at_once(self, machine: Machine) -> int:
        # Cores scale better over videos than inside one; on a GPU the videos share batches.
        return min(machine.threads, MOST_VIDEOS_AT_ONCE)

    def cost(self, video: Workload, device: str) -> Cost:
        seen, i3d = self.settings.video, self.settings.i3d
        count = video.frames_at(seen.fps)
        windows = windows_of(count, self.settings)
        views = view_count(self.settings)
        shortest = min(self.settings.windows.lengths)
        once = sum(max(count / rate, shortest) for rate in set(self.settings.windows.rates))
        in_windows = int(windows[:, 1].sum())
        exact = i3d.mode == "exact"

        frames = once + exact * OVERLAP_COST * max(in_windows - once, 0)
        frames += i3d.whole_clip * architecture.WHOLE_CLIP_FRAMES
        pace = CPU_SECONDS_PER_FRAME[i3d.precision] if device == "cpu" else CUDA_SECONDS_PER_FRAME
        seconds = frames * views * pace * (seen.crop / 224) ** 2
        if self._computes_flow:
            seconds += Flow(self.settings).cost(video, device).seconds

        vectors = 1 + (views if views > 1 else 0)
        size: float = 4 * len(windows) * (vectors * architecture.FEATURES + architecture.CLASSES)
        size += i3d.peaks * 2 * len(windows) * sum(architecture.PEAK_BLOCKS.values())
        size += i3d.time_steps * 2 * architecture.FEATURES * once / architecture.FRAMES_PER_STEP
        if self.settings.adapt.finetune:
            cells = architecture.strided(seen.crop, architecture.PIXELS_PER_CELL) ** 2
            rows = (in_windows if exact else once) / architecture.FRAMES_PER_STEP
            size += 2 * rows * cells * architecture.MAP_CHANNELS
        return Cost(seconds, size)

    def load(self, fits: Inputs, machine: Machine) -> ComputePiece:
        from hotpool.backbones.i3d.extraction import Extractor
        from hotpool.backbones.i3d.hardware import choose_kernels

        settings = self.settings
        kernels = choose_kernels(settings.i3d.precision, machine.device)
        state = weights.load(weights.locate(self.stream, download=False), self.stream)
        extractor = Extractor(state, kernels, settings.video.crop, settings.i3d.peaks)
        share = Machine(machine.device, machine.threads // self.videos_at_once(machine))

        def features(
            clip: "Clip", inputs: Inputs, seen: range, windows: np.ndarray
        ) -> Iterator[Arrays]:
            frames, finish = self._frames(clip, seen, inputs, share)
            # Computing flow ahead would take more threads than the job has. For a GPU, the
            # extractor reads ahead by itself.
            if machine.device == "cpu" and not self._computes_flow:
                frames = read_ahead(frames, extractor.frames_in_a_round)
            to_clip = np.array([seen.start, 0, 0])
            for arrays in extractor.features(
                frames,
                len(seen),
                windows - to_clip,
                settings.i3d.mode,
                time_steps=settings.i3d.time_steps,
                whole_clip=settings.i3d.whole_clip,
                maps=settings.adapt.finetune,
                finish=finish,
            ):
                yield {n: a + to_clip if n == "step_windows" else a for n, a in arrays.items()}
            yield {"windows": windows, "seconds": clip.seconds(windows)}

        def compute(video: Video, inputs: Inputs, piece: range | None = None) -> Output:
            clip = open_clip(video, inputs, settings)
            windows = windows_of(len(clip), settings)
            if piece is None:
                return features(clip, inputs, range(len(clip)), windows)
            windows = windows[starts_in(windows, piece)]
            seen = _frames_seen(piece, windows, len(clip))
            return trimmed(Result.gather(features(clip, inputs, seen, windows)), piece)

        return compute

    def _frames(
        self, clip: "Clip", seen: range, inputs: Inputs, machine: Machine
    ) -> tuple[Iterator[np.ndarray], "DeviceViews | None"]:
        views = clip_views(clip, inputs, self.settings)
        if self._reads_flow:
            return map(views.flow, stored_fields(inputs["flow"], seen.start)), None
        clip = clip.take(np.arange(seen.start, seen.stop))
        if self._computes_flow:
            return map(views.flow, flow_fields(clip, self.settings, machine)), None
        return frames_for(machine.device, clip, clip.resized(self.settings.video.short_side), views)


def _frames_seen(piece: range, windows: np.ndarray, frame_count: int) -> range:
    """All that a piece's windows and time steps depend on.

    It starts where a time step does at every rate, so that its steps are the whole video's.
    """
    first, length, rate = windows.T
    reach = architecture.REACH_FRAMES * int(rate.max())
    period = architecture.FRAMES_PER_STEP * math.lcm(*set(rate.tolist()))
    last = max(piece[-1], int((first + (length - 1) * rate).max())) + reach
    # The last frame's flow needs the frame after it.
    return range(max(piece.start - reach, 0) // period * period, min(last + 2, frame_count))


def steps(settings: Settings) -> list[Step]:
    if settings.source != "videos":
        return []
    return [I3D(settings, stream) for stream in ("rgb", "flow") if stream in settings.i3d.streams]
