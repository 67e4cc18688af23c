"""TV-L1 optical flow in torch, for CUDA. Videos that are read together share their batches.

A batch costs the host about the same whatever its size, because its slowest pair decides how
many kernels are launched. So only large batches keep a card busy.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from hotpool.devices import free_bytes
from hotpool.full_card import call_on_card
from hotpool.merging import Merger
from hotpool.video.flow.kernels import kernels_for
from hotpool.video.flow.tensor_solver import solve
from hotpool.video.flow.tensor_steps import quantize
from hotpool.video.on_device import Size, grey, resized
from hotpool.video.stacking import stacked

# The device's memory at its peak. The uncompiled median holds many planes at once.
COMPILED_BYTES_PER_PIXEL = 256
UNCOMPILED_BYTES_PER_PIXEL = 512
# The most that is taken from one video at a time: 128 pairs at 340x256. These two limits bound the
# host's memory.
STRETCH_PIXELS = 128 * 340 * 256
STRETCH_BYTES = 32 << 20
# The most pixels in one batch: a stretch from each of the videos that a job reads at once.
BATCH_PIXELS = 16 * STRETCH_PIXELS
# A batch leaves this much of the card's memory free, or half of what is free if that is less. Where
# flow is not kept, I3D needs that memory for other videos in the meantime.
SPARE_BYTES = 8 << 30


class _Stretch(NamedTuple):
    """Consecutive frames of one video, and how it wants their flow."""

    frames: Tensor
    size: Size
    device: str
    quantized: bool


def batched_tvl1_fields(
    frames: Iterable[np.ndarray], device: str, batch: int | None = None
) -> Iterator[np.ndarray]:
    """The flow from each uint8 grey frame to the next.

    `batch` is the most pairs that this video adds to a batch, and does not change the flow.
    """
    for stretch in _stretches(frames, device, batch, None, quantized=False):
        yield from _shared([stretch])[0]


def quantized_tvl1_pieces(
    frames: Iterable[np.ndarray], device: str, batch: int | None = None, size: Size | None = None
) -> Iterator[np.ndarray]:
    """The same fields, quantised, in int8 pieces (N, H, W, 2).

    With `size` the frames may be RGB, and the device resizes them and turns them grey.
    Another thread reads and computes the next piece while the caller saves this one.
    """
    stretches = _stretches(frames, device, batch, size, quantized=True)
    pieces = (_shared([stretch])[0] for stretch in stretches)
    with ThreadPoolExecutor(1) as helper:
        upcoming = helper.submit(next, pieces, None)
        while (piece := upcoming.result()) is not None:
            upcoming = helper.submit(next, pieces, None)
            yield piece


def _stretches(
    frames: Iterable[np.ndarray], device: str, pairs: int | None, size: Size | None, quantized: bool
) -> Iterator[_Stretch]:
    """Cut the frames into stretches, each beginning with the last frame of the one before."""
    frames = iter(frames)
    last = next(frames, None)
    if last is None:
        return
    width, height = size = size or (last.shape[1], last.shape[0])
    most = min(STRETCH_PIXELS // (width * height), STRETCH_BYTES // last.nbytes - 1)
    while len(taken := [last, *islice(frames, pairs or max(most, 1))]) > 1:
        host, last = stacked(taken, len(taken), torch.device(device)), taken[-1]
        taken.clear()
        yield _Stretch(host, size, device, quantized)


def _flow_of_stretches(stretches: Sequence[_Stretch]) -> list[np.ndarray]:
    """The flow of each stretch. Stretches whose flow has the same size share batches."""
    alike = defaultdict(list)
    for number, (_, size, device, quantized) in enumerate(stretches):
        alike[size, device, quantized].append(number)
    fields: dict[int, np.ndarray] = {}
    for (size, device, quantized), numbers in alike.items():
        videos = [stretches[number].frames for number in numbers]
        fields.update(zip(numbers, _flow_in_batches(videos, size, device, quantized), strict=True))
    return [fields[number] for number in range(len(stretches))]


# Each batch is sized for most of the free memory, so the whole process takes turns.
_shared = Merger(_flow_of_stretches)


def _flow_in_batches(
    videos: list[Tensor], size: Size, device: str, quantized: bool
) -> list[np.ndarray]:
    """Each video's flow, in batches sized from the free memory and halved when that runs out."""
    width, height = size
    dtype, pinned = torch.int8 if quantized else torch.float32, torch.device(device).type == "cuda"
    # Pinned memory is reused, and a card fills it several times as fast as any other.
    fields = [
        torch.empty(len(frames) - 1, height, width, 2, dtype=dtype, pin_memory=pinned)
        for frames in videos
    ]
    batch = _batch_size(height * width, device)
    done, total = 0, sum(map(len, fields))
    while done < total:
        pairs = min(batch, total - done)
        try:
            call_on_card(_fill, *_select(videos, fields, done, done + pairs), device)
        except torch.OutOfMemoryError:
            if pairs == 1:
                raise
            batch = pairs // 2
        else:
            done += pairs
    return [field.numpy() for field in fields]


def _select(
    videos: list[Tensor], fields: list[Tensor], start: int, stop: int
) -> tuple[list[Tensor], list[Tensor]]:
    """The frames and the fields of these pairs, which are numbered through all the videos."""
    their_frames, their_fields = [], []
    for frames, field in zip(videos, fields, strict=True):
        if start < len(field) and stop > 0:
            their_frames.append(frames[max(start, 0) : stop + 1])
            their_fields.append(field[max(start, 0) : stop])
        start, stop = start - len(field), stop - len(field)
    return their_frames, their_fields


def _fill(videos: list[Tensor], fields: list[Tensor], device: str) -> None:
    """Download the flow of each video into its `fields`."""
    _, height, width, _ = fields[0].shape
    flow = _batch_fields(videos, (width, height), device, quantized=fields[0].dtype == torch.int8)
    for field, part in zip(fields, flow.split([len(field) for field in fields]), strict=True):
        field.copy_(part)


def _batch_fields(videos: list[Tensor], size: Size, device: str, quantized: bool) -> Tensor:
    """All the device's work: (B, H, W, 2), for the pairs of each video in turn."""
    videos = [frames.to(device, non_blocking=True) for frames in videos]
    videos = [grey(resized(frames, size)) if frames.ndim == 4 else frames for frames in videos]
    firsts = torch.cat([frames[:-1] for frames in videos])
    seconds = torch.cat([frames[1:] for frames in videos])
    flow = solve(firsts, seconds, kernels_for(device))
    return (quantize(flow) if quantized else flow).permute(0, 2, 3, 1).contiguous()


def _batch_size(pixels: int, device: str) -> int:
    if torch.device(device).type != "cuda":
        return max(STRETCH_PIXELS // pixels, 1)
    compiled = kernels_for(device).compiled
    needed = COMPILED_BYTES_PER_PIXEL if compiled else UNCOMPILED_BYTES_PER_PIXEL
    free = free_bytes(device)
    usable = max(free - SPARE_BYTES, free // 2)
    return max(min(BATCH_PIXELS, usable // needed) // pixels, 1)
