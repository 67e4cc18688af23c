"""Platt scaling: for each class, the line that best turns its scores into logits."""

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

ITERATIONS = 12
# A whole Newton step can overshoot for a rare class, so each class takes the best of these.
STEP_LENGTHS = (1.0, 0.3, 0.05, 0.0)
# Where the scores showed nothing, this slope keeps their order and stays near the class's share.
LEAST_SLOPE = 1.0


def platt_scaling(
    scores: Tensor, labels: Tensor, positive_weights: Tensor
) -> tuple[Tensor, Tensor]:
    """Slopes and intercepts (C,) for centred `scores` (N, C), whose `labels` are 0 or 1."""
    positives = labels.sum(0)
    # The targets stop short of 0 and 1, or a class that the scores separate would ask for an
    # infinite slope.
    targets = torch.where(
        labels > 0, (positives + 1) / (positives + 2), 1 / (len(labels) - positives + 2)
    )
    weights = torch.where(labels > 0, positive_weights, 1)
    prior = ((weights * targets).sum(0) / weights.sum(0)).logit()
    terms = torch.stack([scores, torch.ones_like(scores)], -1)

    def loss(lines: Tensor) -> Tensor:
        logits = (terms * lines).sum(-1)
        return binary_cross_entropy_with_logits(logits, targets, weights, reduction="none").sum(0)

    lines = torch.stack([torch.zeros_like(prior), prior], -1)
    for _ in range(ITERATIONS):
        chances = (terms * lines).sum(-1).sigmoid()
        gradient = torch.einsum("nc,nci->ci", weights * (chances - targets), terms)
        hessian = torch.einsum("nc,nci,ncj->cij", weights * chances * (1 - chances), terms, terms)
        hessian.diagonal(dim1=1, dim2=2).add_(1e-9)
        step = torch.linalg.solve(hessian, gradient[..., None])[..., 0]
        tried = torch.stack([lines - length * step for length in STEP_LENGTHS])
        lines = tried[torch.stack([loss(x) for x in tried]).argmin(0), torch.arange(len(lines))]
    slopes, intercepts = lines.T
    return slopes.clamp(min=LEAST_SLOPE), intercepts.where(slopes > LEAST_SLOPE, prior)
