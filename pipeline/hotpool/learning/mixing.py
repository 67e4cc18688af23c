"""Choosing, by cross-validation, one kernel of each part and its weight in their sum."""

from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from typing import NamedTuple

import torch
from torch import Tensor

from hotpool.learning.cross_validation import CrossValidation

# By part, then by pooling. Each has a mean diagonal of 1, or is zero.
Kernels = Mapping[str, Mapping[str, Tensor]]

# Where several values score the same, the first is taken.
PENALTIES = (0.3, 0.1, 1.0, 0.03, 3.0, 0.01, 10.0)
WEIGHTS = (1.0, 0.5, 2.0, 0.25, 0.125)
# A change must lower the loss by this share, since among many tries one wins by chance.
LEAST_GAIN = 0.005
MOST_ROUNDS = 3


class Choice(NamedTuple):
    part: str
    pooling: str
    weight: float


class Mix(NamedTuple):
    choices: frozenset[Choice]
    penalty: float

    def shares(self) -> list[Choice]:
        """The choices in a fixed order, with weights that add up to 1."""
        total = sum(choice.weight for choice in self.choices)
        return [choice._replace(weight=choice.weight / total) for choice in sorted(self.choices)]

    def without(self, part: str) -> "Mix":
        return self._replace(choices=frozenset(c for c in self.choices if c.part != part))

    def including(self, choice: Choice) -> "Mix":
        """The mix with `choice` in place of the present choice for the same part."""
        return self._replace(choices=self.without(choice.part).choices | {choice})


class Mixer:
    """Starts from the best part alone, and changes one part at a time while that helps."""

    def __init__(self, kernels: Kernels, validate: CrossValidation) -> None:
        self._kernels = kernels
        self.figures = cache(lambda mix: validate(self.kernel(mix), mix.penalty).figures)

    def kernel(self, mix: Mix) -> Tensor:
        [any_kernel, *_] = next(iter(self._kernels.values())).values()
        total = torch.zeros_like(any_kernel)
        for part, pooling, share in mix.shares():
            total.add_(self._kernels[part][pooling], alpha=share)
        return total

    def best(self) -> Mix:
        singles = {part: self.alone(part) for part in self._kernels}
        order = sorted(singles, key=lambda part: self._loss(singles[part]))
        mix = singles[order[0]]
        for _ in range(MOST_ROUNDS):
            before = mix
            for part in order[1:] + order[:1]:
                mix = self._improved(mix, self._changes(mix, part))
            mix = self.with_best_penalty(mix)
            if mix == before:
                break
        return mix

    def alone(self, part: str) -> Mix:
        """The part's best pooling and penalty when there is no other part."""
        singles = [frozenset([Choice(part, pooling, 1.0)]) for pooling in self._kernels[part]]
        # Each pooling at its own best penalty: a mean may need ten times that of order 2.
        first, *others = [self.with_best_penalty(Mix(one, PENALTIES[0])) for one in singles]
        return self._improved(first, others)

    def with_best_penalty(self, mix: Mix) -> Mix:
        return self._improved(mix, (mix._replace(penalty=penalty) for penalty in PENALTIES))

    def _changes(self, mix: Mix, part: str) -> Iterator[Mix]:
        has_others = bool(mix.without(part).choices)
        if has_others:
            yield mix.without(part)
        for pooling in self._kernels[part]:
            for weight in WEIGHTS if has_others else WEIGHTS[:1]:
                yield mix.including(Choice(part, pooling, weight))

    def _improved(self, mix: Mix, others: Iterable[Mix]) -> Mix:
        best = min(others, key=self._loss, default=mix)
        return best if self._loss(best) < (1 - LEAST_GAIN) * self._loss(mix) else mix

    def _loss(self, mix: Mix) -> float:
        return self.figures(mix)[0]
