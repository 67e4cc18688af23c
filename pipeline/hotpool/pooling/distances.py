"""Distances between sequences of vectors, and between the matrices that they pool to.

The matrix distances take symmetric positive semi-definite matrices (..., d, d), such as
`unpack(pool(features, operator="none"))`. Leading axes broadcast everywhere, so
`distance(many[:, None], many[None])` compares all pairs without decomposing each pair.
"""

import math
import warnings
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from hotpool.pooling.arguments import (
    Array,
    as_sequences,
    as_tensor,
    check_power,
    narrowed,
    on_one_device,
    same_kind,
)
from hotpool.pooling.descriptor import pool
from hotpool.pooling.eigen import map_diagonal
from hotpool.pooling.operators import gamma

# Asymmetry or negative eigenvalues above this share of the whole are not rounding.
_TOLERANCE = 1e-2


def tensor_product(first: Array, second: Array, **options: Any) -> Array:
    """Tensor power-Euclidean product ⟨G(X), G(Y)⟩ of sequences (..., N, d) and (..., M, d).

    `options` go to `pool`, for both. With masks or weights, take the dot product of two calls.
    """
    left, right, dtype = _descriptors(first, second, options)
    return same_kind(narrowed((left * right).sum(-1), dtype), first)


def tensor_distance(first: Array, second: Array, **options: Any) -> Array:
    """Tensor power-Euclidean metric ‖G(X) − G(Y)‖, with the arguments of `tensor_product`."""
    left, right, dtype = _descriptors(first, second, options)
    return same_kind(narrowed(torch.linalg.vector_norm(left - right, dim=-1), dtype), first)


def power_euclidean(first: Array, second: Array, power: float = 0.5, ridge: float = 0) -> Array:
    """‖X^γ − Y^γ‖ / γ, after adding `ridge` to both diagonals; 0 < γ ≤ 1."""
    check_power(power)

    def embed(matrix: Tensor, eps: float) -> Tensor:
        return _map_eigenvalues(matrix, eps, lambda values: gamma(values + ridge, power) / power)

    return _matrix_distance(first, second, ridge, embed)


def log_euclidean(first: Array, second: Array, ridge: float = 1e-6) -> Array:
    """‖log X − log Y‖, after adding `ridge` to both diagonals. X is singular when N < d."""

    def logarithm(values: Tensor) -> Tensor:
        if not (values + ridge > 0).all():
            raise ValueError("a singular matrix has no logarithm: give a ridge above 0")
        return (values + ridge).log()

    return _matrix_distance(
        first, second, ridge, lambda matrix, eps: _map_eigenvalues(matrix, eps, logarithm)
    )


def cholesky_euclidean(first: Array, second: Array, ridge: float = 1e-6) -> Array:
    """‖chol X − chol Y‖, after adding `ridge` to both diagonals. X is singular when N < d."""

    def embed(matrix: Tensor, eps: float) -> Tensor:
        # Through the eigenvalues, since rounding can leave some further below 0 than the ridge.
        ridged = _map_eigenvalues(matrix, eps, lambda values: values + ridge)
        factor, failed = torch.linalg.cholesky_ex(ridged)
        if failed.any():
            raise ValueError(f"a matrix is singular with a ridge of {ridge}: give a larger one")
        return factor

    return _matrix_distance(first, second, ridge, embed)


def _descriptors(
    first: Any, second: Any, options: dict[str, Any]
) -> tuple[Tensor, Tensor, torch.dtype]:
    """The descriptors of both sequences, and the float type that the sequences were given in.

    They are pooled in float32 at least, so that their products neither vanish nor overflow.
    """
    left, right = on_one_device(as_sequences(first), as_sequences(second))
    if left.shape[-1] != right.shape[-1]:
        raise ValueError(
            f"both sequences need the same d, got {tuple(left.shape)} and {tuple(right.shape)}"
        )
    dtype = torch.promote_types(left.dtype, right.dtype)
    left, right = (x.to(torch.promote_types(x.dtype, torch.float32)) for x in (left, right))
    return pool(left, **options), pool(right, **options), dtype


def _matrix_distance(
    first: Array, second: Array, ridge: float, embed: Callable[[Tensor, float], Tensor]
) -> Array:
    """`embed` gets each matrix in float64, and the precision that it was given in."""
    left, right = on_one_device(as_tensor(first, "first"), as_tensor(second, "second"))
    if left.ndim < 2 or not left.shape[-2:] == right.shape[-2:] == (left.shape[-1],) * 2:
        raise ValueError(
            f"both matrices need one shape (..., d, d), got {tuple(left.shape)} and "
            f"{tuple(right.shape)}"
        )
    if not 0 <= ridge < math.inf:
        raise ValueError(f"ridge must be finite and at least 0, got {ridge!r}")
    mapped = [embed(matrix.double(), torch.finfo(matrix.dtype).eps) for matrix in (left, right)]
    distance = torch.linalg.vector_norm(mapped[0] - mapped[1], dim=(-2, -1))
    return same_kind(narrowed(distance, torch.promote_types(left.dtype, right.dtype)), first)


def _map_eigenvalues(matrix: Tensor, eps: float, function: Callable[[Tensor], Tensor]) -> Tensor:
    norm = torch.linalg.matrix_norm(matrix.detach())
    if not (torch.linalg.matrix_norm(matrix - matrix.mT) <= _TOLERANCE * norm).all():
        raise ValueError("matrices must be finite and symmetric; for sequences use tensor_distance")
    values, vectors = torch.linalg.eigh(matrix.detach())
    if (values[..., 0] < -_TOLERANCE * norm).any():
        raise ValueError(f"matrices must have no negative eigenvalue, got {values.min():.3g}")
    # Rounding the entries moves an eigenvalue by up to eps × norm, and `eigh` adds its own error.
    floor = (eps + matrix.shape[-1] * torch.finfo(values.dtype).eps) * norm[..., None]
    if eps > torch.finfo(torch.float32).eps:
        # In 16 bits that may erase real eigenvalues. Rounding mostly stays below this smaller
        # bound, so a matrix with no eigenvalue under it has full rank, and keeps them all.
        likely = eps * torch.linalg.vector_norm(matrix.detach(), dim=-1).amax(-1, keepdim=True)
        is_singular = values[..., :1] <= likely
        floor = floor * is_singular
        if is_singular.any():
            warnings.warn(
                "16 bits cannot tell some eigenvalues from 0, so they are taken for 0, which may "
                "change the distance much: pool in float32",
                RuntimeWarning,
                stacklevel=2,
            )
    # The rotation is constant, and the second term is zero: it only carries the gradient.
    change = vectors.mT @ (matrix - matrix.detach()) @ vectors
    diagonal = values.where(values > floor, 0).diag_embed() + (change + change.mT) / 2
    return vectors @ map_diagonal(diagonal, function) @ vectors.mT
