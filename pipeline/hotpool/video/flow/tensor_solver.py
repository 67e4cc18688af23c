"""TV-L1 on one batch of frame pairs, which stays on its device from start to end."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from hotpool.video.flow.kernels import Kernels
from hotpool.video.flow.parameters import (
    EPSILON,
    INNER_ITERATIONS,
    OUTER_ITERATIONS,
    SCALE_STEP,
    WARPS,
    scale_count,
)
from hotpool.video.flow.tensor_steps import FUSED_ITERATIONS, texture


def solve(firsts: Tensor, seconds: Tensor, kernels: Kernels) -> Tensor:
    """The (B, 2, H, W) flow between grey frames (B, H, W). No pair affects another."""
    pairs, height, width = firsts.shape
    levels = [torch.stack([firsts, seconds], 1).float()]
    for _ in range(scale_count(height, width) - 1):
        levels.append(_shrink(levels[-1]))
    flow = levels[-1].new_zeros(pairs, 2, 1, 1)
    while levels:
        flow = _refine(flow, levels.pop(), kernels)
    return flow


def _shrink(frames: Tensor) -> Tensor:
    """Resize as OpenCV does: by exactly SCALE_STEP, to a rounded size. torch would floor it."""
    height, width = (round(side * SCALE_STEP) for side in frames.shape[-2:])
    padded = functional.pad(frames, (0, 2, 0, 2), mode="replicate")
    resized = functional.interpolate(padded, scale_factor=SCALE_STEP, mode="bilinear")
    return resized[..., :height, :width]


def _refine(coarse: Tensor, frames: Tensor, kernels: Kernels) -> Tensor:
    """The flow at one scale, from that of the scale before. A pair's `frames` are two channels."""
    state = frames.new_zeros(len(frames), 6, *frames.shape[2:])
    state[:, :2] = functional.interpolate(coarse / SCALE_STEP, frames.shape[2:], mode="bilinear")
    first, second = frames[:, :1].contiguous(), texture(frames[:, 1:]).contiguous()
    for _ in range(WARPS):
        _settle(state, kernels.linearize(first, second, state), kernels)
    return state[:, :2]


def _settle(state: Tensor, terms: Tensor, kernels: Kernels) -> None:
    """Iterate on `state`, in place, until every pair has settled or had its turns.

    Iterations are made several at a time, so a pair may go past the one at which it settles. It
    then makes those few again and stops in time, which is cheaper than checking after each one.
    """

    def uploaded(values: np.ndarray) -> Tensor:
        return torch.from_numpy(values).to(state.device, non_blocking=True)

    most_moved = EPSILON**2 * state.shape[2] * state.shape[3]
    total = OUTER_ITERATIONS * INNER_ITERATIONS
    numbers = np.arange(len(state))
    pairs, all_turns = uploaded(numbers), uploaded(np.full_like(numbers, FUSED_ITERATIONS))
    source, target = torch.empty_like(state), torch.empty_like(state)
    for done in range(0, total, FUSED_ITERATIONS):
        if done % INNER_ITERATIONS == 0:
            kernels.median(source if done else state, target, pairs)
            source, target = target, source
        moved = kernels.iterate(source, target, terms, pairs, all_turns[: len(numbers)])
        # The one place where the host waits for the device.
        settled = ~(moved.cpu().numpy() > most_moved)
        settled[:, -1] |= done + FUSED_ITERATIONS == total
        if (ends := settled.any(1)).any():
            turns = settled[ends].argmax(1) + 1
            kernels.iterate(source, state, terms, uploaded(numbers[ends]), uploaded(turns))
            if ends.all():
                return
            numbers = numbers[~ends]
            pairs = uploaded(numbers)
        source, target = target, source
