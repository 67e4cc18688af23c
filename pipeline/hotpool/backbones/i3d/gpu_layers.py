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

    layers = _stem(load)
    for name in MIXED:
        if name in POOL_BEFORE:
            layers.append(_pool(POOL_BEFORE[name]))
        layers.append(_mixed(load, name))
    return layers


def _stem(load: Load) -> list[GpuLayer]:
    """Bias and ReLU commute with a max pool, so they come after it, on a quarter of the values."""
    weight_1a, bias_1a = load("Conv3d_1a_7x7")
    weight_2b, bias_2b = load("Conv3d_2b_1x1")
    weight_2c, bias_2c = load("Conv3d_2c_3x3")

    def first(frames: Tensor) -> Steps:
        rows, columns = (same_padding(size, 7, 2) for size in frames.shape[2:4])
        padded = F.pad(frames, (0, 0, *columns, *rows))

        def steps(taps: Tensor) -> Tensor:
            x = _convolve(_gather(padded, F.pad(taps, (0, 1))), weight_1a, stride=2, padding=0)
            return F.linear(_max_pool(x, 3, 2).add_(bias_1a).relu_(), weight_2b, bias_2b).relu_()

        return steps

    def second(table: Tensor) -> Steps:
        def steps(taps: Tensor) -> Tensor:
            x = _convolve(_gather(table, taps), weight_2c)
            return _max_pool(x, 3, 2).add_(bias_2c).relu_()

        return steps

    return [GpuLayer(7, 2, first), GpuLayer(3, 1, second)]


def _pool(side: int) -> GpuLayer:
    return GpuLayer(side, 2, lambda table: lambda taps: _pool_taps(table, taps, side, 2))


def _mixed(load: Load, name: str) -> GpuLayer:
    b0, b1a, _, b2a, _, _ = MIXED[name]
    narrowing = load(f"{name}.b0", f"{name}.b1a", f"{name}.b2a")
    weights, biases = zip(*(load(f"{name}.{b}") for b in ("b1b", "b2b", "b3b")), strict=True)
    # One bias and one ReLU serve all the branches. The first has had its own already.
    bias = F.pad(torch.cat(biases), (b0, 0))

    def read(table: Tensor) -> Steps:
        narrow = F.linear(table, *narrowing).relu_()
        narrow[0].zero_()

        def steps(taps: Tensor) -> Tensor:
            x_0, x_1, x_2 = _gather(narrow, taps).split_with_sizes([b0, b1a, b2a], -1)
            branches = (
                x_0[:, 1].flatten(0, 1),
                _convolve(x_1, weights[0]),
                _convolve(x_2, weights[1]),
                F.linear(_pool_taps(table, taps, 3, 1), weights[2]),
            )
            return torch.cat(branches, -1).add_(bias).relu_()

        return steps

    return GpuLayer(3, 1, read, name in PEAK_BLOCKS)


def peaks_after(
    layer: GpuLayer, earlier: Tensor | None, taps: Tensor, outputs: list[Tensor]
) -> Tensor | None:
    """(steps, views, channels) for the layer's `outputs`, from a table of its input's peaks."""
    parts = []
    if earlier is not None:
        own = taps[:, own_taps(layer.kernel, layer.stride)].contiguous()
        parts.append(_gather(earlier, own).amax(1))
    if layer.has_peaks:
        parts.append(torch.cat([x.amax((2, 3)) for x in outputs]))
    return torch.cat(parts, -1) if parts else None


def _gather(table: Tensor, taps: Tensor) -> Tensor:
    """(steps, kernel, views, height, width, channels)"""
    return table.index_select(0, taps.view(-1)).view(*taps.shape, *table.shape[1:])


def _convolve(gathered: Tensor, weight: Tensor, stride: int = 1, padding: int = 1) -> Tensor:
    _, kernel, _, height, width, channels = gathered.shape
    x = gathered.permute(0, 2, 3, 4, 1, 5).reshape(-1, height, width, kernel * channels)
    return F.conv2d(x.permute(0, 3, 1, 2), weight, None, stride, padding).permute(0, 2, 3, 1)


def _pool_taps(table: Tensor, taps: Tensor, side: int, stride: int) -> Tensor:
    """Padding in time is the row of zeros, which is right because no input is negative."""
    return _max_pool(_gather(table, taps).amax(1).flatten(0, 1), side, stride)


def _max_pool(x: Tensor, side: int, stride: int) -> Tensor:
    """`ceil_mode` gives SAME padding's odd extra at the end, without a padded copy."""
    before = [same_padding(size, side, stride)[0] for size in x.shape[1:3]]
    pooled = F.max_pool2d(x.permute(0, 3, 1, 2), side, stride, before, ceil_mode=True)
    return pooled.permute(0, 2, 3, 1)
