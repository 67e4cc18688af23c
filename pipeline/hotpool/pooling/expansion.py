"""From a core and its basis to the descriptor: the only step that works at the full size."""

from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from hotpool.pooling.batching import tensors_at_once
from hotpool.pooling.packing import descriptor_places, descriptor_size, distinct_entries


def expand(cores: Sequence[Tensor], bases: Sequence[Tensor], members: Sequence[Tensor]) -> Tensor:
    """Descriptors of symmetric cores (b, k, …, k) times bases (b, d, k) along every mode.

    Each core and basis is that of a group, whose `members` (b,) are its rows in the result.
    """
    return _Expand.apply(members, *cores, *bases)


class _Expand(torch.autograd.Function):
    """The autograd function behind `expand`. It saves no whole tensor for the gradient.

    Because the tensor is symmetric, the gradient costs one pass and not two.
    """

    @staticmethod
    def forward(ctx: Any, members: Sequence[Tensor], *factors: Tensor) -> Tensor:
        ctx.save_for_backward(*factors)
        ctx.members = members
        cores, bases = factors[: len(members)], factors[len(members) :]
        count = sum(map(len, members))
        if count == 1:
            # A lone descriptor is in its place already, and a copy would show in `pool`'s time.
            return _descriptors(cores[0], bases[0])
        length = descriptor_size(bases[0].shape[1], cores[0].ndim - 1)
        descriptors = cores[0].new_empty(count, length)
        for group in zip(cores, bases, members, strict=True):
            for core, basis, rows in _parts(*group):
                descriptors.index_copy_(0, rows, _descriptors(core, basis))
        return descriptors

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        factors, groups = ctx.saved_tensors, len(ctx.members)
        core_grads, basis_grads = [], []
        with torch.autocast(grad.device.type, enabled=False):
            for group in zip(factors[:groups], factors[groups:], ctx.members, strict=True):
                parts = [
                    _gradients(core, basis, grad.index_select(0, rows))
                    for core, basis, rows in _parts(*group)
                ]
                core_grads.append(torch.cat([core_grad for core_grad, _ in parts]))
                basis_grads.append(torch.cat([basis_grad for _, basis_grad in parts]))
        return None, *core_grads, *basis_grads


def _descriptors(core: Tensor, basis: Tensor) -> Tensor:
    order = core.ndim - 1
    positions, scales = distinct_entries(basis.shape[1], order, core.device, core.dtype)
    return _select(_multiply_modes(core, basis, order).flatten(1), positions).mul_(scales)


def _gradients(core: Tensor, basis: Tensor, grad: Tensor) -> tuple[Tensor, Tensor]:
    order, (batch, size, rank) = core.ndim - 1, basis.shape
    _, scales = distinct_entries(size, order, core.device, core.dtype)
    whole = _select(grad / scales, descriptor_places(size, order, core.device))
    reduced = _multiply_modes(whole, basis.mT, order - 1).view(batch, -1, size)
    return (reduced @ basis).view_as(core), order * (reduced.mT @ core.reshape(batch, -1, rank))


def _parts(core: Tensor, basis: Tensor, members: Tensor) -> Iterator[tuple[Tensor, Tensor, Tensor]]:
    step = tensors_at_once(basis.shape[1], core.ndim - 1, core.device)
    return zip(core.split(step), basis.split(step), members.split(step), strict=True)


def _multiply_modes(tensor: Tensor, matrix: Tensor, modes: int) -> Tensor:
    """Multiplies the last `modes` modes by `matrix` (B, new, old), moving each to the front."""
    for _ in range(modes):
        tensor = matrix.bmm(tensor.reshape(len(matrix), -1, matrix.shape[-1]).mT)
    return tensor


def _select(values: Tensor, positions: Tensor) -> Tensor:
    # On a CPU this is faster than indexing, or than `index_select`.
    return values.gather(1, positions.expand(values.shape[0], -1))
