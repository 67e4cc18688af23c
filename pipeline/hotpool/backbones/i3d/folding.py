"""Convolutions with their batch norm folded in."""

from collections.abc import Mapping
from typing import NamedTuple

import torch
from torch import Tensor

from hotpool.backbones.i3d.architecture import BATCH_NORM_EPS

State = Mapping[str, Tensor]


class Folded(NamedTuple):
    """`weight` is (out, in, time, height, width); the others have one entry for each output.

    `mean` and `deviation` are those of the output before ReLU, on the training data.
    """

    weight: Tensor
    bias: Tensor
    mean: Tensor
    deviation: Tensor


def fold(state: State, *names: str) -> Folded:
    """The named convolutions, which read the same input, as one."""

    def joined(key: str) -> Tensor:
        return torch.cat([state[f"{name}.{key}"] for name in names]).float()

    gain, shift = joined("bn.weight"), joined("bn.bias")
    factor = gain * torch.rsqrt(joined("bn.running_var") + BATCH_NORM_EPS)
    return Folded(
        weight=joined("conv3d.weight") * factor.view(-1, 1, 1, 1, 1),
        bias=shift - joined("bn.running_mean") * factor,
        mean=shift,
        deviation=gain.abs(),
    )
