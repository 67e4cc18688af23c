"""Streams videos through I3D on a GPU, in rounds that the videos of several threads share."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import nullcontext
from itertools import chain, islice
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from hotpool.backbones.batching import SIZE_STEP, Batcher, Pixels
from hotpool.backbones.i3d.folding import State
from hotpool.backbones.i3d.gpu_layers import gpu_layers, peaks_after
from hotpool.backbones.i3d.plan import Rows, Span, frames_needed
from hotpool.backbones.i3d.schedule import LayerRound, Schedule
from hotpool.backbones.read_ahead import read_ahead
from hotpool.tf32 import without_tf32
from hotpool.video.on_device import DeviceViews
from hotpool.video.stacking import UPLOAD_BYTES, stacked

# Some rows of a layer's table, and then the same rows of its table of peaks, if it has one.
TableRows = tuple[Tensor, ...]
# For each layer, the rows that a video needs again in a later round, if any.
Kept = list[TableRows | None]


class _Work(NamedTuple):
    """One round of one video."""

    pixels: Pixels
    layers: list[LayerRound]
    kept: Kept
    wants_maps: bool


class _Done(NamedTuple):
    """The last layer's new steps, as `Rows` has them, and what the next round starts from."""

    features: np.ndarray
    maps: np.ndarray | None
    kept: Kept


class GpuEngine:
    def __init__(
        self, state: State, dtype: torch.dtype, device: torch.device, size: int, peaks: bool = False
    ) -> None:
        """`size` is the most images in a batch, counting each view of each time step."""
        self.layers = gpu_layers(state, dtype, device)
        self.batcher = Batcher(self._run, size, device)
        self._dtype, self._device, self._keeps_peaks = dtype, device, peaks
        self._blanks: dict[torch.Size, Tensor] = {}

    def stream(
        self,
        frames: Iterable[np.ndarray],
        spans: Sequence[Span],
        map_count: int,
        finish: DeviceViews | None = None,
    ) -> Iterator[Rows]:
        """The rows of the spans as they come, with maps for those below `map_count`."""
        schedule = Schedule(spans, [(layer.kernel, layer.stride) for layer in self.layers])
        kept: Kept = [None] * len(self.layers)
        rounds = self._rounds(iter(frames), frames_needed(spans), finish)
        # The parts of a round that did not fit on the card. The next to run is at the end.
        halves: list[Pixels] = []
        while pixels := halves.pop() if halves else next(rounds, None):
            before = schedule.copy()
            layers, outputs = schedule.advance(len(pixels))
            try:
                features, maps, kept = self.batcher(_Work(pixels, layers, kept, map_count > 0))
            except torch.OutOfMemoryError:
                # Smaller batches did not help, since a layer's output for a round is held whole.
                if not (half := len(pixels) // 2):
                    raise
                halves += [pixels[half:], pixels[:half]]
                schedule, self.batcher.size = before, half * pixels.shape[1]
                continue
            for row, steps in outputs:
                wanted = maps[steps] if maps is not None and row < map_count else None
                yield Rows(row, features[steps], wanted)

    def _rounds(
        self, frames: Iterator[np.ndarray], count: int, finish: DeviceViews | None
    ) -> Iterator[Pixels]:
        """Cut the frames into rounds of about one batch. The next is read while one runs."""
        first = next(frames)
        frames = chain([first], frames)

        def length() -> int:
            views = len(finish.views if finish else first)
            return max(min(self.batcher.size // views, UPLOAD_BYTES // first.nbytes), 1)

        def read(left: int) -> Iterator[Pixels]:
            while left:
                taken = min(length(), left)
                yield Pixels(stacked(islice(frames, taken), taken, self._device), finish)
                left -= taken

        return read_ahead(read(count), 1) if count > length() else read(count)

    @torch.inference_mode()
    def _run(self, videos: Sequence[_Work], size: int) -> list[_Done]:
        """Run a round of each video, with no wait for the GPU between upload and download."""
        views = videos[0].pixels.shape[1]
        batch = max(size // views, 1)
        multiple = min(batch, SIZE_STEP)
        indices = self._upload_indices(videos, multiple)
        new = [self._upload_pixels(video.pixels) for video in videos]
        peaks: Tensor | None = None
        kept: list[Kept] = [[None] * len(self.layers) for _ in videos]
        with without_tf32() if self._dtype == torch.float32 else nullcontext():
            for depth, layer in enumerate(self.layers):
                old = [rows for v in videos if (rows := v.kept[depth]) is not None]
                taps, *keeps = islice(indices, 1 + len(videos))
                if not (old or new):
                    continue
                table, *earlier = tables = self._tables(old, new, peaks)
                new, peaks = [], None
                for own, keep in zip(kept, keeps, strict=True):
                    if keep is not None:
                        own[depth] = tuple(rows.index_select(0, keep) for rows in tables)
                if taps is not None:
                    steps, taps = layer.read(table), taps.view(-1, layer.kernel)
                    batches = [taps] if len(taps) <= batch else taps.split(batch - batch % multiple)
                    new = [steps(some).unflatten(0, (-1, views)) for some in batches]
                    if self._keeps_peaks:
                        peaks = peaks_after(layer, earlier[0] if earlier else None, taps, new)

        if taps is None:
            return [_Done(np.empty(0), None, own) for own in kept]
        means = torch.cat([x.mean((2, 3), dtype=torch.float32) for x in new])
        vectors = means if peaks is None else torch.cat([means, peaks.float()], -1)
        ends = np.cumsum([len(video.layers[-1].taps) for video in videos])
        features = np.split(vectors.cpu().numpy(), ends)
        maps: Sequence[np.ndarray | None] = [None] * len(features)
        if any(video.wants_maps for video in videos):
            maps = np.split(table[:, 0].index_select(0, taps[:, 1]).half().cpu().numpy(), ends)
        return [_Done(features[number], maps[number], own) for number, own in enumerate(kept)]

    def _upload_indices(self, videos: Sequence[_Work], multiple: int) -> Iterator[Tensor | None]:
        """For each layer, the taps of all the videos and then each one's rows to keep.

        All are uploaded in one copy, and an empty one is None. In the table that the videos share,
        all their kept rows come before all their new ones.
        """
        arrays = []
        new_counts = [len(video.pixels) for video in videos]
        for depth, layer in enumerate(self.layers):
            rounds = [video.layers[depth] for video in videos]
            kept_counts = [0 if (r := v.kept[depth]) is None else len(r[0]) for v in videos]
            if len(videos) > 1:
                rounds = _in_shared_table(rounds, kept_counts, new_counts)
            new_counts = [len(own.taps) for own in rounds]
            filler = np.zeros((-sum(new_counts) % multiple, layer.kernel), np.int64)
            arrays.append(np.concatenate([*(own.taps for own in rounds), filler]).ravel())
            arrays += [own.keep for own in rounds]
        sizes = [len(array) for array in arrays if len(array)]
        uploaded = torch.from_numpy(np.concatenate(arrays)).to(self._device)
        parts = iter(uploaded.split_with_sizes(sizes))
        return (next(parts) if len(array) else None for array in arrays)

    def _upload_pixels(self, frames: Pixels) -> Tensor:
        """Upload the frames as bytes, and scale them on the GPU. Only the division rounds."""
        pixels = frames.to(self._device).to(self._dtype)
        if frames.host.dtype == torch.uint8:
            return pixels.sub_(127.5).div_(127.5)
        return pixels.div_(127) if frames.host.dtype == torch.int8 else pixels

    def _tables(self, old: list[TableRows], new: list[Tensor], peaks: Tensor | None) -> TableRows:
        """The blank row, the rows that were kept, and the new ones."""
        steps = [rows[0] for rows in old] + new
        of_peaks = [part for rows in old for part in rows[1:]] + ([] if peaks is None else [peaks])
        return tuple(
            torch.cat([self._blank(parts[0].shape[1:]), *parts])
            for parts in (steps, of_peaks)
            if parts
        )

    def _blank(self, shape: torch.Size) -> Tensor:
        if shape not in self._blanks:
            self._blanks[shape] = torch.zeros(1, *shape, dtype=self._dtype, device=self._device)
        return self._blanks[shape]


def _in_shared_table(
    rounds: Sequence[LayerRound], kept_counts: Sequence[int], new_counts: Sequence[int]
) -> list[LayerRound]:
    moved = []
    first_kept, first_new = 1, 1 + sum(kept_counts)
    for (taps, keep), kept, new in zip(rounds, kept_counts, new_counts, strict=True):
        rows = np.arange(1 + kept + new)
        rows[1 : 1 + kept] += first_kept - 1
        rows[1 + kept :] += first_new - 1 - kept
        moved.append(LayerRound(rows[taps], rows[keep]))
        first_kept, first_new = first_kept + kept, first_new + new
    return moved
