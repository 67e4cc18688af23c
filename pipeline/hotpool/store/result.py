"""What a step gives for one video or one fold: named arrays."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

Arrays = Mapping[str, np.ndarray]
# Output too large to hold comes in pieces; arrays of one name are joined along their first axis.
Output = Arrays | Iterable[Arrays]

BLOCK_ROWS = 16


def in_pieces(output: Output) -> Iterable[Arrays]:
    return [output] if isinstance(output, Mapping) else output


class Result(Mapping[str, np.ndarray]):
    """Arrays in memory or in an HDF5 group, from which each is read only when asked for."""

    def __init__(self, source: Mapping[str, Any]) -> None:
        self._source = source

    @classmethod
    def gather(cls, output: Output) -> "Result":
        """Hold a step's whole output in memory."""
        if isinstance(output, Mapping):
            return cls(output)
        parts = defaultdict(list)
        for piece in output:
            for name, array in piece.items():
                parts[name].append(array)
        return cls({name: p[0] if len(p) == 1 else np.concatenate(p) for name, p in parts.items()})

    def __getitem__(self, name: str) -> np.ndarray:
        stored = self._source[name]
        if stored.dtype.kind == "O":
            return np.asarray(stored.asstr()[()], dtype=str)
        return np.asarray(stored[()])

    def __contains__(self, name: object) -> bool:
        return name in self._source

    def __iter__(self) -> Iterator[str]:
        return iter(self._source)

    def __len__(self) -> int:
        return len(self._source)

    def shape(self, name: str) -> tuple[int, ...]:
        return tuple(self._source[name].shape)

    def rows(self, name: str, start: int, stop: int) -> np.ndarray:
        """Read part of an array that may not fit in memory."""
        return np.asarray(self._source[name][start:stop])

    def blocks(self, name: str, start: int = 0) -> Iterator[np.ndarray]:
        """Its rows from `start` on, a few at a time. They may be read-only."""
        for first in range(start, self.shape(name)[0], BLOCK_ROWS):
            yield self.rows(name, first, first + BLOCK_ROWS)
