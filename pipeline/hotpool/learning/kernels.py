"""Ridge regression through the videos' dot products, so that its cost ignores a vector's length."""

from itertools import combinations_with_replacement

import torch
from torch import Tensor

from hotpool.learning.samples import Samples

# Two blocks of vectors of this size are in memory at once.
BLOCK_BYTES = 250_000_000
# A mean square distance from the centre below this share of the centre's own square is rounding,
# and must not be scaled up.
LEAST_SPREAD = 1e-10


def standard_kernel(vectors: Samples[Tensor]) -> tuple[Tensor, Tensor, float]:
    """The kernel (N, N) of scale × (x − centre), with mean diagonal 1; the centre; the scale.

    If the vectors are all alike, the scale and the kernel are zero.
    """
    total = torch.zeros_like(vectors[0], dtype=torch.float64)
    for index in range(len(vectors)):
        total += vectors[index]
    centre = (total / len(vectors)).float()
    kernel = _dot_products(vectors, centre)
    spread = float(kernel.diagonal().mean())
    scale = spread**-0.5 if spread > LEAST_SPREAD * float(centre @ centre) else 0.0
    return kernel.mul_(scale**2), centre, scale


def _dot_products(vectors: Samples[Tensor], centre: Tensor) -> Tensor:
    blocks = torch.arange(len(vectors)).split(max(1, BLOCK_BYTES // vectors[0].nbytes))

    def stacked(block: int) -> Tensor:
        return torch.stack([vectors[index] for index in blocks[block].tolist()]).sub_(centre)

    kernel = torch.empty(len(vectors), len(vectors))
    for first, second in combinations_with_replacement(range(len(blocks)), 2):
        if first == second:
            left = stacked(first)
        products = left @ (left if first == second else stacked(second)).T
        kernel[blocks[first][:, None], blocks[second]] = products
        kernel[blocks[second][:, None], blocks[first]] = products.T
    return kernel


class KernelRidge:
    """Minimises Σ w ‖Wx + b − y‖² + `penalty` ‖W‖², exactly. W is Σ `duals` xᵀ, and b is `bias`.

    `kernel` is (N, N), `targets` (N, C) and `weights` (N,).
    """

    def __init__(self, kernel: Tensor, targets: Tensor, weights: Tensor, penalty: float) -> None:
        self._targets = targets.double()
        system = kernel.to(torch.float64, copy=True)
        system.diagonal().add_(penalty / weights)
        inverse = torch.cholesky_inverse(torch.linalg.cholesky(system))
        sums = inverse.sum(0)
        self.bias = sums @ self._targets / sums.sum()
        # With the intercept eliminated, this matrix turns any targets into their duals.
        self._solving = inverse.addr_(sums, sums, alpha=-1 / float(sums.sum()))
        self.duals = self._solving @ self._targets

    def without(self, videos: Tensor) -> Tensor:
        """Scores (B, C) of these videos from the fit on all the others, without fitting again."""
        block = self._solving[videos[:, None], videos]
        return self._targets[videos] - torch.linalg.solve(block, self.duals[videos])
