"""From a video's frozen vectors and sub-stream scores to its descriptor."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import normalize

from hotpool.learning.poolings import PluginPooling
from hotpool.learning.projection import sketched
from hotpool.plugins import Plugin
from hotpool.pooling import descriptor_size, spectrum


@dataclass(frozen=True)
class Describer:
    """`method` is a pooling's name. Only "tensor" has `options`, which are those of `pool`."""

    method: str
    options: dict[str, Any]
    # The paper's d′: longer vectors are sketched to this length.
    share: int
    score_weight: float
    seed: int

    def join(self, frozen: Sequence[Tensor], scores: Sequence[Tensor]) -> Tensor:
        """Joins unit frozen vectors and scores, each (R, ·), as rows of unit length."""
        # Scores are scaled, since their confidence grows with training, most on training videos.
        parts = [*frozen, *(self.score_weight * normalize(matrix) for matrix in scores)]
        short = [sketched(part, self.share, self.seed + i) for i, part in enumerate(parts)]
        return normalize(torch.cat(short, dim=1))

    def pool(self, joined: Tensor, weights: Tensor, mask: Tensor) -> Tensor:
        """Descriptors (..., D) of `joined` (..., R, d); `weights` and `mask` are (..., R)."""
        return self._pooling(joined, weights, mask, **self.options)

    def spectra(self, joined: Tensor, weights: Tensor) -> tuple[Tensor, Tensor]:
        """The tensor's spectrum before and after the operator, largest first."""
        return spectrum(joined, weights=weights, **self.options)

    def sizes(self, frozen: Sequence[int], classes: int) -> tuple[int, int]:
        """d and D for frozen vectors of those lengths, with a sub-stream beside each."""
        size = sum(min(width, self.share) + min(classes, self.share) for width in frozen)
        if isinstance(self._pooling, PluginPooling):
            return size, self._pooling.size(size)
        return size, descriptor_size(size, self.options["order"] if self.method == "tensor" else 1)

    @cached_property
    def _pooling(self) -> Callable[..., Tensor]:
        plugin = Plugin("pooling", self.method)
        return plugin.load() if plugin.is_own else PluginPooling(plugin)
