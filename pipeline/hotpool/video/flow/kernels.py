"""The form that TV-L1's hot steps take on a device: Triton's kernels, or plain torch."""

from collections.abc import Callable
from functools import cache, partial
from typing import NamedTuple

import torch
from torch import Tensor

from hotpool import compiling
from hotpool.video.flow import tensor_steps

# Pairs, height and width of the batch that the kernels are tried on. It has several tiles.
SAMPLE_SIZE = (3, 70, 131)


class Kernels(NamedTuple):
    """The steps of `tensor_steps`, or those of `triton_steps` if they are `compiled`."""

    linearize: Callable[[Tensor, Tensor, Tensor], Tensor]
    median: Callable[[Tensor, Tensor, Tensor], None]
    iterate: Callable[[Tensor, Tensor, Tensor, Tensor, Tensor], Tensor]
    compiled: bool


UNCOMPILED = Kernels(tensor_steps.linearize, tensor_steps.median, tensor_steps.iterate, False)


def kernels_for(device: str) -> Kernels:
    """Only a GPU is worth compiling for: on a CPU, `tvl1.py` is the faster way."""
    return compile_kernels(device) if torch.device(device).type == "cuda" else UNCOMPILED


@cache
def compile_kernels(device: str) -> Kernels:
    trial = partial(_trial, device=device)
    return compiling.compiled_or_plain("TV-L1", device, triton_kernels, UNCOMPILED, trial)


def triton_kernels() -> Kernels:
    from hotpool.video.flow import triton_steps

    return Kernels(triton_steps.linearize, triton_steps.median, triton_steps.iterate, True)


def _trial(kernels: Kernels, device: str) -> list[Tensor]:
    count, height, width = SAMPLE_SIZE
    seeded = torch.Generator().manual_seed(0)
    first, second, state, terms = (
        torch.rand(count, channels, height, width, generator=seeded).to(device)
        for channels in (1, 1, 6, 3)
    )
    pairs = torch.tensor([count - 1, 0], device=device)
    turns = torch.tensor([tensor_steps.FUSED_ITERATIONS, 2], device=device)
    smoothed, iterated = torch.zeros_like(state), torch.zeros_like(state)
    kernels.median(state, smoothed, pairs)
    moved = kernels.iterate(state, iterated, terms, pairs, turns) / (height * width)
    linearized = kernels.linearize(first, tensor_steps.texture(second), 8 * state - 4)
    return [smoothed, iterated, moved, linearized]
