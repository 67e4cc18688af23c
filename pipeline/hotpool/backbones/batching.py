"""Getting frames to a GPU in large batches, from all the videos that are being read."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Generic, Protocol, TypeVar
from weakref import WeakMethod

import numpy as np
import torch
from torch import Tensor

from hotpool.errors import InputError
from hotpool.full_card import call_on_card
from hotpool.merging import Merger
from hotpool.video.on_device import DeviceViews

# cuDNN plans a convolution afresh for each size of batch, so sizes are filled up to multiples.
SIZE_STEP = 8
# Videos share a call until together they have this many batches of images.
_BATCHES_IN_A_CALL = 4


@dataclass(frozen=True)
class Pixels:
    """Frames on the host: their views, or parts of frames from which `finish` makes the views."""

    host: Tensor
    finish: DeviceViews | None = None

    def __len__(self) -> int:
        return len(self.host)

    def __getitem__(self, frames: slice) -> "Pixels":
        return Pixels(self.host[frames], self.finish)

    @property
    def shape(self) -> tuple[int, ...]:
        """(frames, views, height, width, channels), once they are on the device."""
        return len(self), *(self.finish.shape if self.finish else self.host.shape[1:])

    def to(self, device: torch.device) -> Tensor:
        uploaded = self.host.to(device, non_blocking=True)
        return self.finish(uploaded) if self.finish else uploaded


class HasPixels(Protocol):
    @property
    def pixels(self) -> Pixels: ...


Work = TypeVar("Work", bound=HasPixels)
Out = TypeVar("Out")


@dataclass(frozen=True)
class _DidNotFit:
    """Stands for the result of work that ran out of memory.

    The error itself is not kept, because its traceback would hold on to the card's memory.
    """

    message: str


class Batcher(Generic[Work, Out]):
    """Threads each hand in a piece of work, and pieces whose frames have one shape run together.

    `run(pieces, size)`, a method of the network that owns this, gives a result for each piece,
    with at most `size` images in a batch. If it runs out of memory it is called again with half
    the size, so it must change no state. At size 1, only the callers of the pieces in that call
    get the error.
    """

    def __init__(
        self, run: Callable[[Sequence[Work], int], list[Out]], size: int, device: torch.device
    ) -> None:
        self.size = size
        self.merger = Merger(self._serve_in_one_thread if device.type == "cuda" else self._serve)
        # The reference is weak because the network owns this batcher. In such a cycle, a dropped
        # network would keep its memory until Python's next full collection.
        self._run = WeakMethod(run)
        if device.type == "cuda":
            # A new thread would take "cuda" for the first card, wherever the weights are.
            card = torch.cuda.current_device() if device.index is None else device.index
            self._thread = ThreadPoolExecutor(1, "gpu", torch.cuda.set_device, (card,))

    def __call__(self, work: Work) -> Out:
        if isinstance(result := self.merger([work])[0], _DidNotFit):
            raise torch.OutOfMemoryError(result.message)
        return result

    def _serve_in_one_thread(self, pieces: Sequence[Work]) -> list[Out | _DidNotFit]:
        """Serve in the one GPU thread, since torch makes cuDNN's plans afresh in each thread."""
        return self._thread.submit(self._serve, pieces).result()

    def _serve(self, pieces: Sequence[Work]) -> list[Out | _DidNotFit]:
        run, waiting = self._run(), dict(enumerate(pieces))
        assert run is not None, "only the network calls its batcher"
        results: dict[int, Out | _DidNotFit] = {}
        while waiting:
            group = self._next_group(waiting)
            try:
                outputs = call_on_card(run, [waiting[number] for number in group], self.size)
            except torch.OutOfMemoryError as error:
                if self.size > 1:
                    self.size //= 2
                else:
                    results |= dict.fromkeys(group, _DidNotFit(str(error)))
            else:
                results.update(zip(group, outputs, strict=True))
            waiting = {number: work for number, work in waiting.items() if number not in results}
        return [results[number] for number in range(len(pieces))]

    def _next_group(self, waiting: dict[int, Work]) -> list[int]:
        first = next(iter(waiting.values())).pixels
        group: list[int] = []
        room = _BATCHES_IN_A_CALL * self.size
        for number, work in waiting.items():
            count, views, *_ = shape = work.pixels.shape
            if shape[1:] == first.shape[1:] and (not group or count * views <= room):
                group.append(number)
                room -= count * views
        return group


def require_finite(features: np.ndarray, network: str, dtype: torch.dtype, setting: str) -> None:
    """Refuse features that hold NaN or infinity.

    float16 ends at 65,504, and a network that goes beyond that gives NaN with no error.
    """
    if not np.isfinite(features).all():
        name = str(dtype).removeprefix("torch.")
        remedy = "its weights may be damaged" if name == "float32" else f"set {setting}=float32"
        raise InputError(f"{network} gives NaN or infinity in {name}: {remedy}")
