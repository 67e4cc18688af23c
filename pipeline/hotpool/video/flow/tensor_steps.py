"""The steps of TV-L1 on a batch of frame pairs, in plain torch.

Frames are (B, 1, H, W). A state is (B, 6, H, W): the flow, and then the x and the y half of its
dual variable, with two channels each. `pairs` are the numbers of those in the batch to work on.
"""

from collections.abc import Sequence
from functools import reduce

import torch
from torch import Tensor
from torch.nn import functional

from hotpool.video.flow.parameters import FLAT, LAMBDA, TAU, THETA
from hotpool.video.flow.quantize import LEVELS, LIMIT_PIXELS

# Iterations in one call of `iterate`. It divides INNER_ITERATIONS.
FUSED_ITERATIONS = 5
# Compare-and-swap steps that sort five values.
SORT_FIVE = ((0, 3), (1, 4), (0, 2), (1, 3), (0, 1), (2, 4), (1, 2), (3, 4), (2, 3))


def texture(frames: Tensor) -> Tensor:
    """Each frame's x derivative, y derivative and brightness, as channels.

    Zeros extend each side to a power of two, so that `grid_sample`'s coordinates in [-1, 1] hit
    pixel centres exactly. TV-L1 would amplify their rounding into motion on a still scene.
    """
    padded = functional.pad(frames, (1, 1, 1, 1), mode="replicate")
    dx = padded[..., 1:-1, 2:] - padded[..., 1:-1, :-2]
    dy = padded[..., 2:, 1:-1] - padded[..., :-2, 1:-1]
    below, right = (2 ** (side - 1).bit_length() - side for side in frames.shape[-2:])
    return functional.pad(torch.cat([dx / 2, dy / 2, frames], 1), (0, right, 0, below))


def linearize(first: Tensor, second: Tensor, state: Tensor) -> Tensor:
    """Channels gx, gy and offset: second(p + w) - first(p) ≈ offset + g · w for w near the flow.

    `second` is the `texture` of the frames that follow `first`.
    """
    flow, (height, width) = state[:, :2], first.shape[-2:]
    x = flow[:, 0] + torch.arange(width, device=flow.device)
    y = flow[:, 1] + torch.arange(height, device=flow.device)[:, None]
    grid = torch.stack([(2 * x + 1) / second.shape[3] - 1, (2 * y + 1) / second.shape[2] - 1], -1)
    warped = functional.grid_sample(second, grid, mode="bicubic", align_corners=False)
    gradient = warped[:, :2]
    offset = warped[:, 2:] - first - (gradient * flow).sum(1, keepdim=True)
    return torch.cat([gradient, offset], 1)


def iterate(source: Tensor, target: Tensor, terms: Tensor, pairs: Tensor, turns: Tensor) -> Tensor:
    """Write to `target` the state of each of `pairs` after its number of `turns`, or iterations.

    There are at most FUSED_ITERATIONS turns. Returns (pairs, FUSED_ITERATIONS): the sum of the
    squared distances by which each turn moved the flow.
    """
    flow, dual_x, dual_y = source[pairs].split(2, 1)
    gradient, offset = terms[pairs].split(2, 1)
    steepness = gradient.square().sum(1, keepdim=True) + FLAT
    moved = []
    for turn in range(FUSED_ITERATIONS):
        live = (turn < turns)[:, None, None, None]
        residual = offset + (gradient * flow).sum(1, keepdim=True)
        step = (residual / steepness).clamp(-LAMBDA * THETA, LAMBDA * THETA)
        left = functional.pad(dual_x[..., :-1], (1, 0))
        above = functional.pad(dual_y[..., :-1, :], (0, 0, 1, 0))
        change = live * (THETA * (dual_x - left + dual_y - above) - step * gradient)
        flow = flow + change

        dx = TAU / THETA * functional.pad(flow[..., 1:] - flow[..., :-1], (0, 1))
        dy = TAU / THETA * functional.pad(flow[..., 1:, :] - flow[..., :-1, :], (0, 0, 0, 1))
        norm = 1 + (dx * dx + dy * dy).sqrt()
        dual_x = torch.where(live, (dual_x + dx) / norm, dual_x)
        dual_y = torch.where(live, (dual_y + dy) / norm, dual_y)
        # The order of a sum may follow the batch size; in float64 that cannot tip the test.
        moved.append(change.square().sum((1, 2, 3), dtype=torch.float64))
    target.index_copy_(0, pairs, torch.cat([flow, dual_x, dual_y], 1))
    return torch.stack(moved, 1)


def median(source: Tensor, target: Tensor, pairs: Tensor) -> None:
    """Write to `target` the state of each of `pairs`, with its flow smoothed."""
    state = source[pairs]
    target.index_copy_(0, pairs, torch.cat([median_filter(state[:, :2]), state[:, 2:]], 1))


def median_filter(flow: Tensor) -> Tensor:
    """The 5x5 median, from minima and maxima alone.

    Once a patch is sorted along both axes, its median is the median of three values: the
    largest on the antidiagonal before the main one, the main one's median, and the smallest on
    the one after.
    """
    height, width = flow.shape[-2:]
    padded = functional.pad(flow, (2, 2, 2, 2), mode="replicate")
    ranks = _sort_five([padded[..., y : y + height, :] for y in range(5)])
    patch = [_sort_five([rank[..., x : x + width] for x in range(5)]) for rank in ranks]
    before = reduce(torch.maximum, [patch[n][3 - n] for n in range(4)])
    main = _sort_five([patch[n][4 - n] for n in range(5)])[2]
    after = reduce(torch.minimum, [patch[n][5 - n] for n in range(1, 5)])
    return main.clamp(torch.minimum(before, after), torch.maximum(before, after))


def quantize(flow: Tensor) -> Tensor:
    """As `quantize.quantize`, on the device, so that a quarter of the bytes leave it."""
    return (flow * (LEVELS / LIMIT_PIXELS)).clamp_(-LEVELS, LEVELS).round_().to(torch.int8)


def _sort_five(values: Sequence[Tensor]) -> list[Tensor]:
    ranks = list(values)
    for i, j in SORT_FIVE:
        ranks[i], ranks[j] = torch.minimum(ranks[i], ranks[j]), torch.maximum(ranks[i], ranks[j])
    return ranks
