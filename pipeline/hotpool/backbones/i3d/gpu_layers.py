"""I3D's layers for a GPU: a few large operations on whole tables of time steps.

A table is (rows, views, height, width, channels), and its row 0 is zeros. `taps` (steps, kernel)
are the rows that each output step reads. With the taps side by side as channels, a 3-d convolution
is a 2-d one, so any steps of any windows or videos make one batch.
"""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from hotpool.backbones.i3d.architecture import (
    MIXED,
    PEAK_BLOCKS,
    POOL_BEFORE,
    own_taps,
    same_padding,
)
from hotpool.backbones.i3d.folding import State, fold
from hotpool.backbones.i3d.gpu_moves import Moves, gather, moves_for
from hotpool.backbones.i3d.kernels import flatten_time

# From taps to (steps × views, height, width, channels).
Steps = Callable[[Tensor], Tensor]
# From the names of convolutions that read one input to their joint weight and bias.
Load = Callable[..., tuple[Tensor, Tensor]]


class GpuLayer(NamedTuple):
    """`kernel` and `stride` are in time. `read` does the work that all batches of a table share."""

    kernel: int
    stride: int
    read: Callable[[Tensor], Steps]
    has_peaks: bool = False


def gpu_layers(state: State, dtype: torch.dtype, device: torch.device) -> list[GpuLayer]:
    def load(*names: str) -> tuple[Tensor, Tensor]:
        weight, bias, *_ = fold(state, *names)
        if weight.shape[2] == 7:
            # A blank eighth tap makes the channels a multiple of 8, which tensor cores need.
            weight = F.pad(weight, (0, 0, 0, 0, 0, 1))
        weight = flatten_time(weight).contiguous(memory_format=torch.channels_last)
        weight = weight.flatten(1) if weight.shape[-1] == 1 else weight
        return weight.to(device, dtype), bias.to(device, dtype)

    moves = moves_for(str(device), dtype)
    layers = _stem(load, moves)
    for name in MIXED:
        if name in POOL_BEFORE:
            layers.append(_pool(moves, POOL_BEFORE[name]))
        layers.append(_mixed(load, moves, name))
    return layers


def _stem(load: Load, moves: Moves) -> list[GpuLayer]:
    weight_1a, bias_1a = load("Conv3d_1a_7x7")
    weight_2b, bias_2b = load("Conv3d_2b_1x1")
    weight_2c, bias_2c = load("Conv3d_2c_3x3")

    def first(frames: Tensor) -> Steps:
        rows, columns = (same_padding(size, 7, 2) for size in frames.shape[2:4])
        padded = F.pad(frames, (0, 0, *columns, *rows))

        def steps(taps: Tensor) -> Tensor:
            x = _convolve(moves.side_by_side(padded, F.pad(taps, (0, 1))), weight_1a, 2, padding=0)
            return F.linear(moves.halve(x, bias_1a), weight_2b, bias_2b).relu_()

        return steps

    def second(table: Tensor) -> Steps:
        def steps(taps: Tensor) -> Tensor:
            return moves.halve(_convolve(moves.side_by_side(table, taps), weight_2c), bias_2c)

        return steps

    return [GpuLayer(7, 2, first), GpuLayer(3, 1, second)]


def _pool(moves: Moves, side: int) -> GpuLayer:
    return GpuLayer(side, 2, lambda table: lambda taps: moves.pool_taps(table, taps, 2))


def _mixed(load: Load, moves: Moves, name: str) -> GpuLayer:
    b0, b1a, _, b2a, _, _ = MIXED[name]
    narrowing = load(f"{name}.b0", f"{name}.b1a", f"{name}.b2a")
    weights, biases = zip(*(load(f"{name}.{b}") for b in ("b1b", "b2b", "b3b")), strict=True)
    # One bias and one ReLU serve all the branches. The first branch gets its bias in `narrowing`,
    # so it has zeros here.
    bias = F.pad(torch.cat(biases), (b0, 0))

    def read(table: Tensor) -> Steps:
        narrow = F.linear(table, *narrowing).relu_()
        narrow[0].zero_()
        x_0, x_1, x_2 = narrow.split_with_sizes([b0, b1a, b2a], -1)

        def steps(taps: Tensor) -> Tensor:
            branches = (
                moves.side_by_side(x_0, taps[:, 1:2]),
                _convolve(moves.side_by_side(x_1, taps), weights[0]),
                _convolve(moves.side_by_side(x_2, taps), weights[1]),
                F.linear(moves.pool_taps(table, taps, 1), weights[2]),
            )
            return moves.join(branches, bias)

        return steps

    return GpuLayer(3, 1, read, name in PEAK_BLOCKS)


def peaks_after(
    layer: GpuLayer, earlier: Tensor | None, taps: Tensor, outputs: list[Tensor]
) -> Tensor | None:
    """(steps, views, channels) for the layer's `outputs`, from a table of its input's peaks."""
    parts = []
    if earlier is not None:
        own = taps[:, own_taps(layer.kernel, layer.stride)]
        parts.append(gather(earlier, own).amax(1))
    if layer.has_peaks:
        parts.append(torch.cat([x.amax((2, 3)) for x in outputs]))
    return torch.cat(parts, -1) if parts else None


def _convolve(images: Tensor, weight: Tensor, stride: int = 1, padding: int = 1) -> Tensor:
    return F.conv2d(images.permute(0, 3, 1, 2), weight, None, stride, padding).permute(0, 2, 3, 1)
