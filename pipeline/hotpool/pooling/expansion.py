"""From a core and its basis to the descriptor: the only step that works at the full size."""

from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from hotpool.pooling.packing import descriptor_places, distinct_entries

# Entries of whole tensors held at once: on a CPU they should stay in its cache, and a GPU
# wants few, large calls.
_CPU_ENTRIES = 2**18
_GPU_ENTRIES = 2**26


def expand(core: Tensor, basis: Tensor) -> Tensor:
    """Descriptors (B, D) of a symmetric `core` (B, k, …, k) times `basis` (B, d, k) on each mode."""
    return _Expand.apply(core, basis)


class _Expand(torch.autograd.Function):
    """Keeps no whole tensor for the gradient, which by symmetry costs one pass and not two."""

    @staticmethod
    def forward(ctx: Any, core: Tensor, basis: Tensor) -> Tensor:
        ctx.save_for_backward(core, basis)
        order, size = core.ndim - 1, basis.shape[1]
        positions, factors = distinct_entries(size, order, core.device, core.dtype)
        descriptors = core.new_empty(len(core), len(positions))
        for part in _parts(core, size):
            whole = _multiply_modes(core[part], basis[part], order)
            descriptors[part] = _select(whole.flatten(1), positions) * factors
        return descriptors

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor]:
        core, basis = ctx.saved_tensors
        order, (_, size, rank) = core.ndim - 1, basis.shape
        _, factors = distinct_entries(size, order, core.device, core.dtype)
        places = descriptor_places(size, order, core.device)
        core_grad, basis_grad = core.new_empty(core.shape), basis.new_empty(basis.shape)
        with torch.autocast(core.device.type, enabled=False):
            for part in _parts(core, size):
                whole = _select(grad[part] / factors, places)
                reduced = _multiply_modes(whole, basis[part].mT, order - 1)
                reduced = reduced.view(len(whole), -1, size)
                core_grad[part] = (reduced @ basis[part]).view_as(core[part])
                basis_grad[part] = order * (reduced.mT @ core[part].reshape(len(whole), -1, rank))
        return core_grad, basis_grad


def _parts(core: Tensor, size: int) -> list[slice]:
    entries = _CPU_ENTRIES if core.is_cpu else _GPU_ENTRIES
    step = max(1, entries // size ** (core.ndim - 1))
    return [slice(start, start + step) for start in range(0, len(core), step)]


def _multiply_modes(tensor: Tensor, matrix: Tensor, modes: int) -> Tensor:
    """Multiplies the last `modes` modes by `matrix` (B, new, old), moving each to the front."""
    for _ in range(modes):
        tensor = matrix @ tensor.reshape(len(matrix), -1, matrix.shape[-1]).mT
    return tensor


def _select(values: Tensor, positions: Tensor) -> Tensor:
    # A CPU selects from a vector several times faster than from a matrix of one row.
    return values.squeeze(0).index_select(-1, positions).view(len(values), -1)
