"""What the head reads of a recording."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Protocol

import numpy as np

from hotpool.datasets.bouts import Bout
from hotpool.learning.timeline.intervals import covered_until, intervals_of

# Features are read this many steps at a time, so that memory does not grow with a recording.
BLOCK_STEPS = 1024
# Each part of the features is made to vary at least this much, beside the one that varies most.
LEAST_SPREAD = 0.6


class Steps(Protocol):
    """Step n lasts from `edges[n]` to `edges[n + 1]`.

    A row is several parts side by side, such as each backbone's features, with these `widths`.
    """

    edges: np.ndarray

    @property
    def widths(self) -> list[int]: ...

    def __len__(self) -> int: ...

    def rows(self, start: int = 0, stop: int | None = None) -> np.ndarray: ...


class Labelled:
    """A training recording. `open` is called at each use, so that no file stays open."""

    def __init__(
        self, open: Callable[[], Steps], bouts: Sequence[Bout], group: str | None = None
    ) -> None:
        self.open, self.bouts, self.group = open, bouts, group

    @cached_property
    def edges(self) -> np.ndarray:
        return self.open().edges

    def __len__(self) -> int:
        return len(self.edges) - 1

    def targets(self, behaviours: Sequence[str]) -> np.ndarray:
        """(steps, behaviours): the share of each step in which each behaviour goes on."""
        covered = [covered_until(intervals_of(self.bouts, name), self.edges) for name in behaviours]
        return (np.diff(covered) / np.diff(self.edges)).T.clip(0, 1).astype(np.float32)


def blocks(count: int) -> Iterator[tuple[int, int]]:
    return ((start, min(start + BLOCK_STEPS, count)) for start in range(0, count, BLOCK_STEPS))


def step_seconds(edges: np.ndarray) -> float:
    return float(np.median(np.diff(edges)))


def unit_rows(steps: Steps, start: int, stop: int, power: float = 1.0) -> np.ndarray:
    """Each part of the features to this power, keeping their signs, and then of length 1."""
    rows: np.ndarray = steps.rows(start, stop).astype(np.float32)
    rows = np.sign(rows) * np.abs(rows) ** power
    for part in np.split(rows, np.cumsum(steps.widths)[:-1], axis=1):
        part /= np.linalg.norm(part, axis=1, keepdims=True).clip(1e-12)
    return rows


def balancing(rows: np.ndarray, widths: Sequence[int]) -> np.ndarray:
    """A factor for each column of `unit_rows`, which scales up the parts that vary little.

    I3D's `peaks` differ little from step to step, so a penalised fit would otherwise ignore them.
    """
    parts = np.split(rows, np.cumsum(widths)[:-1], axis=1)
    spreads = np.array([part.var(0).sum() ** 0.5 for part in parts]).clip(1e-4)
    return np.asarray((LEAST_SPREAD * spreads.max() / spreads).clip(1).repeat(widths))
