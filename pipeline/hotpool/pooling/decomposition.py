"""The higher-order SVD of X = Σ φ^⊗r, computed within the span of the vectors φ."""

from collections.abc import Callable

import torch
from torch import Tensor

from hotpool.pooling.eigen import NOISE, eigenvectors, map_diagonal, row_span

# Bounds the memory that a long sequence takes.
_ROWS_AT_ONCE = 256


def decompose(rows: Tensor, order: int) -> tuple[Tensor, Tensor]:
    """Core (B, k, …, k) and singular vectors (B, d, k) for `rows` (B, N, d); k = min(N, d)."""
    coordinates, basis = row_span(rows)
    if order == 2:
        return coordinates.mT.bmm(coordinates), basis
    rotation = eigenvectors(_unfolding_gram(coordinates, order))
    core = _sum_of_powers(coordinates @ rotation, order)
    # Terms can cancel (φ and −φ do at order 3), so noise is judged against the terms.
    with torch.no_grad():
        floor = NOISE * (coordinates.norm(dim=-1) ** order).sum(-1)
        noise = core.where(core.abs() <= floor.view(-1, *[1] * order), 0)
    # Subtracted and not masked: an entry that is zero here still has a gradient.
    return core - noise, basis @ rotation


def scale_core(core: Tensor, normalize: str) -> Tensor:
    """Divides each core by Σ|λ| ("sum"), by κ = r^(−r/2) ("kappa"), or not at all ("none")."""
    order = core.ndim - 1
    if normalize == "none":
        return core
    if normalize == "kappa":
        return core * order ** (order / 2)
    entries = core.diagonal(dim1=1, dim2=2) if order == 2 else core.flatten(1).abs()
    total = entries.sum(1).view(-1, *[1] * order)
    return core / total.where(total > 0, 1)


def map_core(core: Tensor, function: Callable[[Tensor], Tensor]) -> Tensor:
    """Applies an operator to the eigenvalues at order 2, and to every entry above it."""
    return map_diagonal(core, function) if core.ndim == 3 else function(core)


def _unfolding_gram(rows: Tensor, order: int) -> Tensor:
    """M Mᵀ for the unfolding M of X, through the smaller of the kernel matrix and X itself."""
    _, count, rank = rows.shape
    if count**2 <= rank**order:
        return rows.mT @ (rows @ rows.mT) ** (order - 1) @ rows
    unfolding = _sum_of_powers(rows, order).flatten(2)
    return unfolding @ unfolding.mT


def _sum_of_powers(rows: Tensor, order: int) -> Tensor:
    """Σ φ^⊗r, for r = 3 or 4."""

    def unfolded(part: Tensor) -> Tensor:
        pairs = (part[..., :, None] * part[..., None, :]).flatten(2)
        return (part if order == 3 else pairs).mT @ pairs

    first, *others = rows.split(_ROWS_AT_ONCE, dim=1)
    total = sum(map(unfolded, others), start=unfolded(first))
    return total.view(len(rows), *[rows.shape[-1]] * order)
