"""Tensor pooling as a PyTorch layer."""

from warnings import warn

import torch
from torch import Tensor, nn

from hotpool.pooling.arguments import check_options, check_power
from hotpool.pooling.descriptor import pool, power_normalize
from hotpool.pooling.packing import descriptor_size


class TensorPool(nn.Module):
    """`pool` with fixed options, then `power_normalize` if `power` is below 1. No parameters."""

    def __init__(
        self,
        order: int = 2,
        operator: str = "sigme",
        strength: float | None = None,
        *,
        center: bool = False,
        normalize: str = "sum",
        power: float = 1.0,
    ) -> None:
        super().__init__()
        check_options(order, operator, strength, normalize)
        check_power(power)
        self.order = order
        self.operator = operator
        self.strength = strength
        self.center = center
        self.normalize = normalize
        self.power = power

    def forward(
        self, features: Tensor, weights: Tensor | None = None, mask: Tensor | None = None
    ) -> Tensor:
        """Descriptors (..., D) of `features` (..., N, d); `weights` and `mask` are (..., N)."""
        if mask is None and isinstance(weights, Tensor) and weights.dtype == torch.bool:
            warn("booleans are taken for weights, so N counts every row: use mask=", stacklevel=2)
        descriptors = pool(
            features,
            order=self.order,
            operator=self.operator,
            strength=self.strength,
            weights=weights,
            center=self.center,
            normalize=self.normalize,
            mask=mask,
        )
        return power_normalize(descriptors, self.power)

    def output_size(self, size: int) -> int:
        """D for vectors of `size` numbers: the input size of the next layer."""
        return descriptor_size(size, self.order)

    def extra_repr(self) -> str:
        names = ("order", "operator", "strength", "center", "normalize", "power")
        return ", ".join(f"{name}={getattr(self, name)!r}" for name in names)
