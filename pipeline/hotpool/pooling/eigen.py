"""Eigendecompositions whose gradients stay finite where those of `eigh` do not."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

# Values below this share of the total are rounding noise, of float64 arithmetic or of float32
# input. They are dropped, because Gamma would turn them into signal.
NOISE = 1e-13
# Below this relative gap, a difference quotient is less exact than the slope.
_TIED_VALUES = 1e-6
# Below this relative gap, the turning of two eigenvectors into each other is damped.
_TIED_VECTORS = 1e-5


def row_span(rows: Tensor) -> tuple[Tensor, Tensor]:
    """Coordinates (B, N, k) and basis (B, d, k) of `rows` (B, N, d), with k = min(N, d).

    The basis holds the eigenvectors of rowsᵀ rows, with zeros for its null space. Gradients
    follow the span but not the choice of a basis within it, so ties do them no harm; they are
    right for any result that does not depend on that choice.
    """
    return _RowSpan.apply(rows)


def map_diagonal(matrix: Tensor, function: Callable[[Tensor], Tensor]) -> Tensor:
    """The matrix function of a `matrix` (..., k, k) that is diagonal already.

    The gradient is that of the Daleckii–Krein formula, which holds for repeated eigenvalues.
    """
    return _MapDiagonal.apply(matrix, function)


def eigenvectors(matrix: Tensor) -> Tensor:
    """Eigenvectors, as columns, of a positive semi-definite `matrix` (..., k, k).

    In the gradient, 1/gap becomes gap/(gap² + ε²), which is 0 for tied eigenvalues.
    """
    return _Eigenvectors.apply(matrix)


class _RowSpan(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, rows: Tensor) -> tuple[Tensor, Tensor]:
        wide = rows.shape[-2] < rows.shape[-1]
        values, vectors = torch.linalg.eigh(rows.bmm(rows.mT) if wide else rows.mT.bmm(rows))
        kept = values > NOISE * values.sum(-1, keepdim=True)
        inverse = values.reciprocal().where(kept, 0)[:, None]
        if wide:
            basis = rows.mT.bmm(vectors * inverse.sqrt())
        else:
            # For a feature that is always 0, eigh gives noise, at which a root is very steep.
            basis = vectors * (kept[:, None] & rows.any(-2)[..., None])
        coordinates = rows.bmm(basis)
        ctx.save_for_backward(coordinates, basis, inverse)
        return coordinates, basis

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, coordinates_grad: Tensor, basis_grad: Tensor) -> Tensor:
        coordinates, basis, inverse = ctx.saved_tensors
        outward = basis_grad - basis @ (basis.mT @ basis_grad)
        return coordinates_grad @ basis.mT + (coordinates * inverse) @ outward.mT


class _MapDiagonal(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, matrix: Tensor, function: Callable[[Tensor], Tensor]) -> Tensor:
        ctx.save_for_backward(matrix)
        ctx.function = function
        return function(matrix.diagonal(dim1=-2, dim2=-1)).diag_embed()

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None]:
        values = ctx.saved_tensors[0].detach().diagonal(dim1=-2, dim2=-1)
        with torch.enable_grad():
            mapped = ctx.function(values.requires_grad_())
            (slopes,) = torch.autograd.grad(mapped.sum(), values)
        gaps = _differences(values)
        tied = gaps.abs() <= _TIED_VALUES * _means(values.abs())
        return grad * torch.where(tied, _means(slopes), _differences(mapped) / gaps), None


class _Eigenvectors(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, matrix: Tensor) -> Tensor:
        values, vectors = torch.linalg.eigh(matrix)
        ctx.save_for_backward(values, vectors)
        return vectors

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> Tensor:
        values, vectors = ctx.saved_tensors
        # Relative to the largest, so that the squares below neither overflow nor vanish.
        largest = values[..., -1:].where(values[..., -1:] > 0, 1)
        gaps = _differences(values / largest)
        damping = _TIED_VECTORS * _means(values.abs() / largest) + NOISE
        inverse_gaps = gaps / (gaps**2 + damping**2) / largest[..., None]
        return vectors @ (inverse_gaps * (vectors.mT @ grad)) @ vectors.mT


def _differences(values: Tensor) -> Tensor:
    return values[..., None, :] - values[..., :, None]


def _means(values: Tensor) -> Tensor:
    return (values[..., None, :] + values[..., :, None]) / 2
