"""From a stream of frames to each window's features, for a model that takes batches."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import nullcontext
from itertools import chain, islice
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from hotpool.backbones.batching import SIZE_STEP, Batcher, Pixels, require_finite
from hotpool.backbones.read_ahead import read_ahead
from hotpool.tf32 import without_tf32
from hotpool.video.on_device import DeviceViews
from hotpool.video.skimming import spread
from hotpool.video.stacking import UPLOAD_BYTES, stacked
from hotpool.video.windows import window_frames

# Images in one forward pass, counting each view of each frame.
CPU_BATCH_IMAGES = 8
GPU_BATCH_IMAGES = 256

Features = dict[str, np.ndarray]
# The frames of each input to the model, with its number.
_Inputs = Iterator[tuple[int, list[np.ndarray]]]


class _Work(NamedTuple):
    """Some of one video's inputs to the model, each a window or, for an image model, a frame.

    `pixels` has each of their frames once, and `frames` (inputs, frames) says which each takes.
    """

    numbers: Sequence[int]
    pixels: Pixels
    frames: np.ndarray


class WindowBackbone(ABC):
    """`frames` is how many frames one input has, or None for a model of single images.

    `name` is for messages. Threads may call `features` together, and then share batches.
    """

    # Outputs that are large enough to be worth storing as float16.
    half_outputs: tuple[str, ...] = ()

    def __init__(
        self, name: str, frames: int | None, device: str, precision: str = "float32"
    ) -> None:
        self._name, self._frames = name, frames
        self.device, self._dtype = torch.device(device), getattr(torch, precision)
        self._on_gpu = self.device.type != "cpu"
        size = GPU_BATCH_IMAGES if self._on_gpu else CPU_BATCH_IMAGES
        self.batcher = Batcher(self._run, size, self.device)

    def has_fallen_back(self) -> bool:
        """Whether it has left the precision that it was asked for, after some input went wrong."""
        return False

    @abstractmethod
    def forward(self, frames: Tensor) -> dict[str, Tensor]:
        """From uint8 (batch, frames, H, W, 3), or (batch, H, W, 3), to each (batch, d) by name."""

    def frames_of(self, window: np.ndarray, frame_count: int, frame_step: int) -> np.ndarray:
        """The frames that stand for a window.

        A video model takes its own number of them, evenly spread. An image model takes every
        `frame_step`-th frame of the clip, so that overlapping windows share their frames.
        A window that lies between two of those takes its own first frame.
        """
        frames = window_frames(window, frame_count)
        if self._frames is None:
            shared = np.unique(frames // frame_step) * frame_step
            inside = shared[shared >= frames.min()]
            return inside if len(inside) else frames[:1]
        return frames[spread(self._frames, len(frames))]

    def features(
        self,
        views: Iterable[np.ndarray],
        windows: Sequence[np.ndarray],
        finish: DeviceViews | None = None,
    ) -> Iterator[tuple[int, Features]]:
        """Each window's number and its features, averaged over views, as soon as it is complete.

        `views` streams frames as uint8 (V, H, W, 3), and a window lists positions in that stream.
        With `finish`, the stream has parts of frames instead, and `finish` makes the views of them.
        """
        if self._frames is None:
            each_frame = self._outputs(enumerate([frame] for frame in views), finish)
            for number, frames in gather_windows((row for _, row in each_frame), windows):
                yield number, {k: np.mean([f[k] for f in frames], axis=0) for k in frames[0]}
        else:
            # A window of twice the length at half the rate takes the same frames.
            alike: dict[bytes, list[int]] = {}
            for number, window in enumerate(windows):
                alike.setdefault(window.tobytes(), []).append(number)
            groups = list(alike.values())
            distinct = gather_windows(views, [windows[group[0]] for group in groups])
            for place, row in self._outputs(distinct, finish):
                yield from ((number, row) for number in groups[place])

    def _outputs(
        self, inputs: _Inputs, finish: DeviceViews | None
    ) -> Iterator[tuple[int, Features]]:
        """The model's outputs for each of the numbered lists of frames."""
        pieces = self._pieces(inputs, finish)
        for work in read_ahead(pieces, 1) if self._on_gpu else pieces:
            outputs = self.batcher(work)
            for name in outputs.keys() & self.half_outputs:
                outputs[name] = outputs[name].astype(np.float16)
            for array in outputs.values():
                require_finite(array, self._name, self._dtype, "hub.precision")
            for row, number in enumerate(work.numbers):
                yield number, {name: array[row] for name, array in outputs.items()}

    def _pieces(self, inputs: _Inputs, finish: DeviceViews | None) -> Iterator[_Work]:
        """Group the inputs about a batch at a time. A frame that they share is uploaded once."""
        for first in inputs:
            images = len(first[1]) * len(finish.views if finish else first[1][0])
            fitting = UPLOAD_BYTES // sum(frame.nbytes for frame in first[1])
            more = islice(inputs, max(min(self.batcher.size // images, fitting) - 1, 0))
            numbers, lists = zip(first, *more, strict=True)
            distinct = {id(frame): frame for frame in chain.from_iterable(lists)}
            places = {key: place for place, key in enumerate(distinct)}
            frames = np.array([[places[id(frame)] for frame in one] for one in lists])
            host = stacked(distinct.values(), len(distinct), self.device)
            yield _Work(numbers, Pixels(host, finish), frames)

    @torch.inference_mode()
    def _run(self, pieces: Sequence[_Work], size: int) -> list[Features]:
        views, length = pieces[0].pixels.shape[1], self._frames or 1
        starts = np.cumsum([0, *(len(work.pixels) for work in pieces)])
        frames = np.concatenate([w.frames + at for w, at in zip(pieces, starts, strict=False)])
        # For each view of each input, its rows among all the images.
        rows = (frames[:, None] * views + np.arange(views)[:, None]).reshape(-1, length)
        count, batch = len(rows), max(size // length, 1)
        if self._on_gpu:
            multiple = min(max(SIZE_STEP // length, 1), batch)
            rows = np.pad(rows, [(0, -count % multiple), (0, 0)])
        index = torch.from_numpy(rows if self._frames else rows[:, 0]).to(self.device)
        uploaded = [work.pixels.to(self.device) for work in pieces]
        images = (torch.cat(uploaded) if len(uploaded) > 1 else uploaded[0]).flatten(0, 1)
        with without_tf32() if self._on_gpu and self._dtype == torch.float32 else nullcontext():
            outputs = [
                self.forward(images.index_select(0, some.flatten()).unflatten(0, some.shape))
                for some in index.split(batch)
            ]
        ends = np.cumsum([len(work.frames) for work in pieces])
        by_name = {}
        for name in outputs[0]:
            by_view = torch.cat([out[name] for out in outputs])[:count].unflatten(0, (-1, views))
            by_name[name] = np.split(by_view.mean(1, dtype=torch.float32).cpu().numpy(), ends)
        return [{name: by_name[name][n] for name in by_name} for n in range(len(pieces))]


def gather_windows(
    items: Iterable[Any], windows: Sequence[np.ndarray]
) -> Iterator[tuple[int, list[Any]]]:
    """Each window's number and the items at its positions, holding only those still in reach."""
    reach = max(int(np.ptp(window)) for window in windows)
    ending_at: dict[int, list[int]] = {}
    for number, window in enumerate(windows):
        ending_at.setdefault(int(window.max()), []).append(number)
    held = {}
    for position, item in enumerate(items):
        held[position] = item
        for number in ending_at.get(position, ()):
            yield number, [held[at] for at in windows[number]]
        held.pop(position - reach, None)
