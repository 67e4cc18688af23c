"""One learnt weight for each group of windows."""

import torch
from torch import Tensor, nn


class GroupAttention(nn.Module):
    """Weighs a group by sigmoid(linear(ReLU(linear(the group's mean vector))))."""

    def __init__(self, size: int, hidden: int) -> None:
        super().__init__()
        self.size = size
        self.score = nn.Sequential(
            nn.Linear(size, hidden), nn.ReLU(), nn.Linear(hidden, 1), nn.Sigmoid()
        )

    def forward(self, features: Tensor, groups: Tensor, mask: Tensor | None = None) -> Tensor:
        """The weight (..., N) of each row of `features` (..., N, size).

        Rows of one sequence with the same integer in `groups` (..., N) share a weight. Rows that
        are false in `mask` (..., N) join no group and get weight 0.
        """
        mask = torch.ones_like(groups, dtype=torch.bool) if mask is None else mask.bool()
        if features.shape != (*groups.shape, self.size) or mask.shape != groups.shape:
            raise ValueError(
                f"features must have shape (..., N, {self.size}), and groups and mask (..., N); "
                f"got {tuple(features.shape)}, {tuple(groups.shape)} and {tuple(mask.shape)}"
            )
        belongs = (groups[..., None] == groups[mask].unique()) & mask[..., None]
        members = belongs.to(features.dtype)
        shares = members / members.sum(-2, keepdim=True).clamp(min=1)
        means = shares.mT @ features.where(mask[..., None], 0)
        return (members @ self.score(means)).squeeze(-1)
