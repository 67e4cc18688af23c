"""Adam, with a halving learning rate."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic

import torch
from torch import Tensor, nn
from torch.optim.adam import adam

from hotpool.errors import InputError
from hotpool.learning.losses import CROSS_ENTROPY, Loss
from hotpool.learning.progress import prefixed, section
from hotpool.learning.samples import Sample, Samples

# The defaults of `torch.optim.Adam`.
USUAL: dict[str, Any] = {"beta1": 0.9, "beta2": 0.999, "eps": 1e-8, "weight_decay": 0.0}
USUAL |= {"amsgrad": False, "maximize": False}


@dataclass
class Adam(Generic[Sample]):
    """`forward` gives a batch's logits (B, C): the model's own, then any others with a loss."""

    model: nn.Module
    forward: Callable[[list[Sample]], list[Tensor]]
    train: Samples[Sample]
    class_weights: Tensor
    learning_rate: float
    halve_every: int
    batch_size: int
    loss: Loss = CROSS_ENTROPY
    warm_up_epochs: int = 0

    def __post_init__(self) -> None:
        # torch's own class imports its compiler, which takes longer than a small fit.
        self._parameters = list(self.model.parameters())
        self._moments = [
            {
                "step": torch.zeros((), device=parameter.device),
                "exp_avg": torch.zeros_like(parameter),
                "exp_avg_sq": torch.zeros_like(parameter),
            }
            for parameter in self._parameters
        ]

    def learn(self, epoch: int) -> list[float]:
        rate = self.learning_rate / 2 ** (epoch // self.halve_every)
        totals = self.class_weights.new_zeros(len(self.loss.figures) + 1)
        for batch, indices in self.train.batches(self.batch_size, shuffle=True):
            labels = self.train.labels[indices].to(totals.device)
            tallies = torch.stack(
                [self.loss.tally(x, labels, self.class_weights) for x in self.forward(batch)]
            )
            loss = tallies[:, 0].sum() / self.batch_size
            if not loss.isfinite():
                raise InputError(f"training diverged in epoch {epoch + 1}: lower the learning_rate")
            self.model.zero_grad()
            loss.backward()
            self._update(rate)
            totals += tallies[0].detach()
        return (totals[:-1] / totals[-1]).tolist()

    @torch.no_grad()
    def _update(self, rate: float) -> None:
        pairs = zip(self._parameters, self._moments, strict=True)
        rows = [
            (p, p.grad, m["exp_avg"], m["exp_avg_sq"], m["step"])
            for p, m in pairs
            if p.grad is not None
        ]
        parameters, gradients, means, squares, steps = map(list, zip(*rows, strict=True))
        adam(parameters, gradients, means, squares, [], steps, lr=rate, fused=True, **USUAL)

    def logits(self, batch: list[Sample]) -> Tensor:
        return self.forward(batch)[0]

    def state(self) -> dict[str, Tensor]:
        state: dict[str, Tensor] = {}
        for index, moments in enumerate(self._moments):
            state |= prefixed(str(index), moments)
        return state

    def resume(self, state: dict[str, Tensor]) -> None:
        for index, moments in enumerate(self._moments):
            for name, saved in section(str(index), state).items():
                moments[name].copy_(saved)
