"""Ridge regression from sums over the time steps, which are read in turn and never all held."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.linalg import cho_factor, cho_solve


class Choice(NamedTuple):
    """A fit on the first columns alone, with one of `penalties` for each."""

    penalties: np.ndarray

    @property
    def width(self) -> int:
        return len(self.penalties)


@dataclass(frozen=True)
class Moments:
    """With X a column of ones beside the rows, and Y the targets: XᵀX and XᵀY."""

    rows: np.ndarray
    targets: np.ndarray

    @classmethod
    def of(cls, rows: np.ndarray, targets: np.ndarray) -> Self:
        rows = np.column_stack([np.ones(len(rows)), rows])
        return cls(rows.T @ rows, rows.T @ targets)

    def __add__(self, other: "Moments") -> "Moments":
        return Moments(self.rows + other.rows, self.targets + other.targets)

    def __sub__(self, other: "Moments") -> "Moments":
        return Moments(self.rows - other.rows, self.targets - other.targets)

    def solve(self, choice: Choice) -> np.ndarray:
        """(1 + D, behaviours). The first row is the bias, which has no penalty."""
        used = slice(1 + choice.width)
        penalties = np.diag(np.append(0, choice.penalties))
        weights = np.zeros_like(self.targets)
        weights[used] = cho_solve(cho_factor(self.rows[used, used] + penalties), self.targets[used])
        return weights

    def errors(self, weights: np.ndarray) -> np.ndarray:
        """Each behaviour's squared error, less a constant that no weights can change."""
        return np.asarray((weights * (self.rows @ weights - 2 * self.targets)).sum(0))


class Validated(NamedTuple):
    """`chosen` has each behaviour's `Choice`, and `without` the weights with one part left out."""

    weights: np.ndarray
    without: dict[int, np.ndarray]
    chosen: list[Choice]


def cross_validate(parts: Mapping[int, Moments], choices: Sequence[Choice]) -> Validated:
    """Each behaviour takes the choice with the least error on the parts that were left out."""
    first, *others = parts.values()
    total = sum(others, first)
    tried = {}
    for number, part in parts.items():
        rest = total - part if others else total
        tried[number] = np.stack([rest.solve(choice) for choice in choices])
    errors = [list(map(parts[number].errors, weights)) for number, weights in tried.items()]
    best = np.sum(errors, 0).argmin(0)
    final = {number: total.solve(choices[number]) for number in set(best)}
    return Validated(
        np.column_stack([final[number][:, column] for column, number in enumerate(best)]),
        {number: np.take_along_axis(w, best[None, None], 0)[0] for number, w in tried.items()},
        [choices[number] for number in best],
    )


def apply(weights: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """The rows' scores under any linear fit whose first weight is the bias."""
    return np.asarray(weights[0] + rows @ weights[1:].astype(rows.dtype))
