"""The classifier, and the vector that it reads."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from hotpool.learning.progress import restore
from hotpool.learning.rows import as_floats


class Head(nn.Module):
    """One linear layer, or with `hidden` units two with a ReLU between them."""

    def __init__(self, size: int, classes: int, hidden: int | None = None) -> None:
        super().__init__()
        self.hidden = nn.Linear(size, hidden) if hidden else None
        self.output = nn.Linear(hidden or size, classes)

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Self:
        """The frozen head whose `state_dict` is among `arrays`."""
        classes, size = arrays["output.weight"].shape
        if "hidden.weight" in arrays:
            return restore(cls(arrays["hidden.weight"].shape[1], classes, size), arrays)
        return restore(cls(size, classes), arrays)

    def forward(self, vectors: Tensor) -> Tensor:
        return self.output(vectors if self.hidden is None else self.hidden(vectors).relu())


def join_parts(parts: Iterable[tuple[float, Sequence[np.ndarray]]]) -> Tensor:
    """One vector from parts, each a length and the vectors that share that length equally."""
    scaled = [
        length / len(vectors) ** 0.5 * normalize(as_floats(vector), dim=0)
        for length, vectors in parts
        for vector in vectors
    ]
    return torch.cat(scaled) if scaled else torch.empty(0)
