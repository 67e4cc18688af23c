"""Labelled videos for a fit, in memory as far as a budget allows."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, Generic, TypeVar

import torch
from torch import Tensor

Sample = TypeVar("Sample")


class Samples(Generic[Sample]):
    """`read(i)` gives the video of `labels[i]`: tensors, in lists or tuples.

    A label is a class's number, or a list with a number for each output.
    """

    def __init__(self, read: Callable[[int], Sample], labels: Sequence[Any], budget: float) -> None:
        are_lists = len(labels) and isinstance(labels[0], list)
        self.labels = torch.tensor(labels, dtype=torch.float32 if are_lists else torch.long)
        self._read = read
        self._free_bytes = budget
        self._held: dict[int, Sample] = {}

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, index: int) -> Sample:
        if index in self._held:
            return self._held[index]
        sample = self._read(index)
        # Every epoch reads every video, so evicting one for another would gain nothing.
        size = _bytes(sample)
        if size <= self._free_bytes:
            self._free_bytes -= size
            self._held[index] = sample
        return sample

    def batches(self, size: int, shuffle: bool = False) -> Iterator[tuple[list[Sample], Tensor]]:
        """Each batch's videos, and their indices."""
        order = torch.randperm(len(self)) if shuffle else torch.arange(len(self))
        for indices in order.split(size):
            yield [self[index] for index in indices.tolist()], indices

    def class_weights(self, classes: int, balanced: bool) -> Tensor:
        """Weights (C,) whose mean over the videos is 1."""
        if not balanced:
            return torch.ones(classes)
        return balanced_weights(self.labels, classes)


def balanced_weights(labels: Tensor, classes: int) -> Tensor:
    """Weights (C,) under which each class in `labels` weighs the same. A class may be absent."""
    return len(labels) / (classes * labels.bincount(minlength=classes).clamp(min=1))


def _bytes(sample: Tensor | Iterable[Any] | Any) -> int:
    return sample.nbytes if isinstance(sample, Tensor) else sum(map(_bytes, sample))
