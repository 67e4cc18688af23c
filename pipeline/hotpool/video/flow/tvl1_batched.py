"""TV-L1 optical flow in torch, many frame pairs at a time, for CUDA."""

import threading
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from itertools import islice
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from hotpool.video.flow.parameters import (
    INNER_ITERATIONS,
    OUTER_ITERATIONS,
    SCALE_STEP,
    WARPS,
    scale_count,
)
from hotpool.video.flow.tensor_steps import FUSED_ITERATIONS, iterate, linearize, median, texture

# About 80 float32 planes for each pair, which allows for the unfused median.
BYTES_PER_PIXEL = 512
# 128 pairs at 340x256. It bounds the host's memory, however long the video.
MOST_PIXELS = 128 * 340 * 256
# Each batch is sized for all the free memory, so the threads of several videos take turns.
_ONE_BATCH = threading.Lock()


def batched_tvl1_fields(
    frames: Iterable[np.ndarray], device: str, batch: int | None = None
) -> Iterator[np.ndarray]:
    """The flow from each uint8 grey frame to the next. `batch` does not change it.

    The batch is sized from the device's free memory unless given, and halved when that runs out.
    """
    frames = iter(frames)
    held = list(islice(frames, 2))
    if len(held) < 2:
        return
    batch = batch or _batch_size(held[0].size, torch.device(device))
    while True:
        held += islice(frames, max(batch + 1 - len(held), 0))
        pairs = min(batch, len(held) - 1)
        if pairs == 0:
            return
        try:
            with _ONE_BATCH:
                fields = _batch_flow(torch.from_numpy(np.stack(held[: pairs + 1])).to(device))
        except torch.OutOfMemoryError:
            if pairs == 1:
                raise
            batch = pairs // 2
            continue
        del held[:pairs]
        yield from fields


def _batch_size(pixels: int, device: torch.device) -> int:
    room = MOST_PIXELS
    if device.type == "cuda":
        free, _ = torch.cuda.mem_get_info(device)
        reusable = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
        room = min(room, (free + reusable) // BYTES_PER_PIXEL)
    return max(room // pixels, 1)


@torch.no_grad()
def _batch_flow(frames: Tensor) -> np.ndarray:
    """(B, H, W, 2) on the host, from B + 1 consecutive frames."""
    levels = [frames[:, None].float()]
    for _ in range(scale_count(*frames.shape[1:]) - 1):
        levels.append(_shrink(levels[-1]))
    flow = levels[-1].new_zeros(len(frames) - 1, 2, 1, 1)
    for level in reversed(levels):
        flow = functional.interpolate(flow / SCALE_STEP, level.shape[-2:], mode="bilinear")
        flow = flow.contiguous()
        state = flow, torch.zeros_like(flow), torch.zeros_like(flow)
        first, second = level[:-1], texture(level[1:])
        for _ in range(WARPS):
            _settle(state, linearize(first, second, flow))
    return flow.permute(0, 2, 3, 1).contiguous().cpu().numpy()


def _shrink(frames: Tensor) -> Tensor:
    """Resize as OpenCV does: by exactly SCALE_STEP, to a rounded size. torch would floor it."""
    height, width = (round(side * SCALE_STEP) for side in frames.shape[-2:])
    padded = functional.pad(frames, (0, 2, 0, 2), mode="replicate")
    resized = functional.interpolate(padded, scale_factor=SCALE_STEP, mode="bilinear")
    return resized[..., :height, :width]


def _settle(state: tuple[Tensor, ...], terms: Tensor) -> None:
    """Iterate on the flow and its dual, in place, until every pair has settled or had its turns.

    The host waits for the device once for each FUSED_ITERATIONS, to drop the settled pairs.
    """
    smooth, advance = _fused(median, terms.is_cuda), _fused(iterate, terms.is_cuda)
    pairs = torch.arange(len(terms), device=terms.device)
    moving = torch.ones_like(pairs, dtype=torch.bool)
    active = list(state)
    for done in range(0, OUTER_ITERATIONS * INNER_ITERATIONS, FUSED_ITERATIONS):
        if done % INNER_ITERATIONS == 0:
            active[0] = smooth(active[0])
        *active, moving = advance(*active, terms, moving)
        kept = moving.nonzero()[:, 0]
        if len(kept) < len(pairs):
            _write_back(state, pairs, active)
            if len(kept) == 0:
                return
            *active, terms, moving, pairs = (t[kept] for t in (*active, terms, moving, pairs))
    _write_back(state, pairs, active)


def _write_back(state: tuple[Tensor, ...], pairs: Tensor, active: list[Tensor]) -> None:
    for whole, part in zip(state, active, strict=True):
        whole.index_copy_(0, pairs, part)


@cache
def _fused(step: Callable[..., Any], on_cuda: bool) -> Callable[..., Any]:
    # Sizes change with every scale, and whenever a pair settles.
    return torch.compile(step, dynamic=True) if on_cuda else step
