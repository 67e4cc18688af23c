"""From one reading of a video's frames to the features of its windows."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from itertools import islice

import numpy as np
import torch
from torch import Tensor

from hotpool.backbones.batching import require_finite
from hotpool.backbones.i3d.architecture import FEATURES
from hotpool.backbones.i3d.folding import State
from hotpool.backbones.i3d.gpu_engine import GpuEngine
from hotpool.backbones.i3d.hardware import batch_size
from hotpool.backbones.i3d.kernels import Kernels
from hotpool.backbones.i3d.last_block import mean_over_time
from hotpool.backbones.i3d.network import Network, NetworkLayer, TimeStep, logit_layer
from hotpool.backbones.i3d.passes import Feed, Pass, PassRunner
from hotpool.backbones.i3d.plan import PassPlan, Rows, Span, frames_needed
from hotpool.backbones.i3d.spool import Spool
from hotpool.video.on_device import DeviceViews
from hotpool.video.stacking import stacked

Piece = dict[str, np.ndarray]

_ROWS_IN_A_PIECE = 64


class Extractor:
    """One stream of I3D. Threads may call `features` together; a GPU batches their work."""

    def __init__(self, state: State, kernels: Kernels, crop: int, peaks: bool = False) -> None:
        size, self._keeps_peaks = batch_size(kernels, crop), peaks
        self._logits, self._dtype = logit_layer(state), kernels.dtype
        if kernels.device.type == "cpu":
            self.network = Network(state, kernels, peaks)
            self.engine = PassRunner(self.network.layers, size)
            # Longer rounds hold more steps at once, and are no quicker.
            self.frames_in_a_round = 32 // kernels.dtype.itemsize
            self._stream = self._stream_on_cpu
        else:
            self.gpu = GpuEngine(state, kernels.dtype, kernels.device, size, peaks)
            self.frames_in_a_round = size
            self._stream = self.gpu.stream

    def features(
        self,
        frames: Iterable[np.ndarray],
        frame_count: int,
        windows: np.ndarray,
        mode: str,
        *,
        time_steps: bool = False,
        whole_clip: bool = False,
        maps: bool = False,
        finish: DeviceViews | None = None,
    ) -> Iterator[Piece]:
        """Arrays in pieces, to be joined by name.

        Each frame is (views, height, width, channels): uint8 pixels, int8 flow, or floats in
        [-1, 1]. On a GPU it may be what `finish` makes those of. `windows` is (N, 3): first frame,
        length and rate.

        `logits` (N, 400) and `pooled` (N, 1024) are means over the views; if there are several,
        `view_pooled` (N, views, 1024) has each. `time_steps` adds `steps` (S, 1024) and
        `step_windows` (S, 3), from one pass for each rate in either mode. `whole_clip` adds
        `whole_clip` (1024,). `maps` adds `maps` (T, h, w, 832), the first view's input to the last
        block, and `map_rows` (N, 2), each window's start and stop in it. An extractor with `peaks`
        adds `peaks` (N, 1824), the largest in each window and any view.
        """
        plan = PassPlan(frame_count, windows, mode)
        sequences = plan.add_time_steps() if time_steps else []
        clip_rows = plan.add_whole_clip() if whole_clip else None
        with closing(Spool()) as step_table, closing(Spool()) as map_table:
            for found in self._stream(frames, plan.spans, plan.map_count if maps else 0, finish):
                require_finite(found.features, "I3D", self._dtype, "i3d.precision")
                step_table.write(found.first, found.features)
                if found.maps is not None:
                    map_table.write(found.first, found.maps)

            for start, stop in _pieces(0, len(windows)):
                yield self._window_features(step_table, plan.window_rows[start:stop])
            for row, positions in sequences:
                yield {"step_windows": positions}
                for rows in _pieces(row, len(positions)):
                    yield {"steps": _features(step_table, *rows).mean(1).astype(np.float16)}
            if clip_rows:
                yield {"whole_clip": _pooled(step_table, *clip_rows).mean(0).numpy()}
            if maps:
                yield {"map_rows": plan.window_rows}
                for rows in _pieces(0, plan.map_count):
                    yield {"maps": map_table.read(*rows)}

    def _window_features(self, step_table: Spool, window_rows: np.ndarray) -> Piece:
        by_view = torch.stack([_pooled(step_table, *rows) for rows in window_rows])
        pooled = by_view.mean(1)
        piece = {"logits": self._logits(pooled).numpy(), "pooled": pooled.numpy()}
        if by_view.shape[1] > 1:
            piece["view_pooled"] = by_view.numpy()
        if self._keeps_peaks:
            peaks = [step_table.read(*rows)[..., FEATURES:].max((0, 1)) for rows in window_rows]
            piece["peaks"] = np.array(peaks, np.float16)
        return piece

    def _stream_on_cpu(
        self,
        frames: Iterable[np.ndarray],
        spans: Sequence[Span],
        map_count: int,
        finish: DeviceViews | None = None,
    ) -> Iterator[Rows]:
        """The rows of the spans as they come, with maps for those below `map_count`."""
        assert finish is None, "on a CPU, the decoder cuts the views"
        upcoming = sorted(spans, key=lambda span: -span.frames[0])
        needed = frames_needed(spans)
        running: list[_Cursor] = []
        frames = iter(frames)
        for start in range(0, needed, self.frames_in_a_round):
            numbers = range(start, min(start + self.frames_in_a_round, needed))
            pixels = self._encoded(islice(frames, len(numbers)), len(numbers))
            arrived: dict[int, list[TimeStep]] = {
                number: [(view,) for view in frame]
                for number, frame in zip(numbers, pixels, strict=True)
            }
            view_count = pixels.shape[1]
            while upcoming and upcoming[-1].frames[0] in numbers:
                running.append(_Cursor(upcoming.pop(), self.network.layers, view_count))
            feeds = [feed for cursor in running for feed in cursor.feeds(arrived)]
            results = iter(self.engine.advance(feeds))
            for cursor in running:
                views = list(islice(results, view_count))
                if views[0]:
                    yield _rows(cursor.row, views, cursor.row < map_count)
                    cursor.row += len(views[0])
            running = [cursor for cursor in running if cursor.last_frame not in numbers]

    def _encoded(self, frames: Iterable[np.ndarray], count: int) -> Tensor:
        kernels = self.network.kernels
        stored = stacked(frames, count, kernels.device)
        pixels, dtype = stored.float(), stored.dtype
        if dtype == torch.uint8:
            pixels.div_(127.5).sub_(1)
        elif dtype == torch.int8:
            pixels.div_(127)
        return kernels.encode(pixels)


class _Cursor:
    """How far one span has come, with a pass for each view."""

    def __init__(self, span: Span, layers: Sequence[NetworkLayer], view_count: int) -> None:
        self.row = span.row
        self.last_frame = span.last_frame
        self._frames = span.frames
        self._passes = [Pass(layers, len(span.frames), span.aligned) for _ in range(view_count)]
        self._held: dict[int, list[TimeStep]] = {}

    def feeds(self, arrived: dict[int, list[TimeStep]]) -> list[Feed]:
        own = {number: views for number, views in arrived.items() if number in self._frames}
        if isinstance(self._frames, range):
            frames = list(own.values())
        else:
            # A looped or resampled span is short, and runs when its last frame is here. It holds
            # copies, so as not to keep the rest of each round's frames alive.
            self._held |= {n: [(v.clone(),) for (v,) in views] for n, views in own.items()}
            frames = [self._held[n] for n in self._frames] if self.last_frame in own else []
        return [(one, [frame[v] for frame in frames]) for v, one in enumerate(self._passes)]


def _rows(first: int, views: Sequence[Sequence[TimeStep]], with_maps: bool) -> Rows:
    features = torch.stack([torch.cat([step[0], *step[2:]]) for view in views for step in view])
    by_view = features.unflatten(0, (len(views), -1)).numpy()
    maps = torch.stack([step[1] for step in views[0]]).half().numpy() if with_maps else None
    return Rows(first, by_view.swapaxes(0, 1), maps)


def _features(step_table: Spool, start: int, stop: int) -> np.ndarray:
    """(steps, views, 1024), without any peaks."""
    return step_table.read(start, stop)[..., :FEATURES]


def _pooled(step_table: Spool, start: int, stop: int) -> Tensor:
    """(views, 1024)"""
    return mean_over_time(torch.from_numpy(_features(step_table, start, stop)).transpose(0, 1))


def _pieces(first: int, count: int) -> Iterator[tuple[int, int]]:
    for start in range(first, first + count, _ROWS_IN_A_PIECE):
        yield start, min(start + _ROWS_IN_A_PIECE, first + count)
