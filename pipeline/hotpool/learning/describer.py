"""From a video's frozen vectors and sub-stream scores to its descriptor."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import normalize

from hotpool.pooling import descriptor_size, pool, spectrum
from hotpool.pooling.sketch import CountSketch


@dataclass(frozen=True)
class Describer:
    """`method` is "tensor", with the `options` of `pool`, or "mean" or "max"."""

    method: str
    options: dict[str, Any]
    size: int
    score_weight: float
    seed: int

    def join(self, frozen: Sequence[Tensor], scores: Sequence[Tensor]) -> Tensor:
        """Sketches each (R, d) matrix to its share of `size`, and joins them as unit rows.

        Each is scaled first, since backbones and scores come in units of their own.
        """
        parts = [normalize(matrix, dim=-1) for matrix in frozen]
        parts += [self.score_weight * normalize(matrix, dim=-1) for matrix in scores]
        share = max(1, self.size // len(parts))
        # Sketching a shorter vector would only pad it with zeros.
        sketched = [
            _sketch(part.shape[-1], share, self.seed + index, part.device)(part)
            if part.shape[-1] > share
            else part
            for index, part in enumerate(parts)
        ]
        return normalize(torch.cat(sketched, dim=-1), dim=-1)

    def pool(self, joined: Tensor, weights: Tensor, mask: Tensor) -> Tensor:
        """Descriptors (..., D) of `joined` (..., R, d); `weights` and `mask` are (..., R)."""
        if self.method == "tensor":
            return pool(joined, weights=weights, mask=mask, **self.options)
        weighted, counted = joined * weights[..., None], mask[..., None]
        if self.method == "max":
            return weighted.where(counted, -torch.inf).amax(-2)
        return (weighted * counted).sum(-2) / counted.sum(-2)

    def sizes(self, frozen: Sequence[Tensor], classes: int) -> tuple[int, int]:
        """d and D for those frozen matrices, with a sub-stream beside each."""
        scores = [matrix.new_zeros(len(matrix), classes) for matrix in frozen]
        size = self.join(frozen, scores).shape[-1]
        return size, descriptor_size(size, self.options["order"] if self.method == "tensor" else 1)

    def spectra(self, joined: Tensor, weights: Tensor) -> tuple[Tensor, Tensor]:
        """The tensor's spectrum before and after the operator, largest first."""
        return spectrum(joined, weights=weights, **self.options)


@cache
def _sketch(in_size: int, out_size: int, seed: int, device: torch.device) -> CountSketch:
    return CountSketch(in_size, out_size, seed).to(device)
