"""What surrounds each time step: its neighbours' features, pooled over several spans.

The constants were chosen by cross-validation, on the training recordings of docs/timelines.md.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import ceil
from typing import Self

import numpy as np
from scipy.ndimage import uniform_filter1d

from hotpool.learning.timeline.recordings import (
    Labelled,
    Steps,
    balancing,
    blocks,
    step_seconds,
    unit_rows,
)
from hotpool.pooling import pool
from hotpool.store.result import Arrays

FEATURE_POWER = 0.5
# How many principal axes are kept of the step itself, of a mean, and for second-order pooling.
STEP_AXES, MEAN_AXES, SECOND_ORDER_AXES = 256, 64, 32
# The weight of a span's mean, relative to the step's own features, whose length is about 1.
MEAN_WEIGHT = 0.5
# Each longer span weighs this much of the one before it, since it says less about the step.
FADING = 0.6
# A longer span is pooled to second order from this many of its steps, evenly apart.
MOST_POOLED_STEPS = 17
# The axes are found from at most about this many steps.
SAMPLED_STEPS = 20_000


@dataclass(frozen=True)
class Context:
    """`centre` (d,) and `axes` (d, k) shorten a step's features. `spans` are rising seconds."""

    centre: np.ndarray
    axes: np.ndarray
    spans: np.ndarray
    second_order: bool

    @classmethod
    def fit(
        cls, recordings: Sequence[Labelled], spans: Sequence[float], second_order: bool, seed: int
    ) -> Self:
        from sklearn.utils.extmath import randomized_svd

        every = ceil(sum(map(len, recordings)) / SAMPLED_STEPS)
        rows = np.concatenate(
            [
                unit_rows(steps, *block, FEATURE_POWER)[::every].copy()
                for steps in (recording.open() for recording in recordings)
                for block in blocks(len(steps))
            ]
        )
        centre, factors = rows.mean(0), balancing(rows, recordings[0].open().widths)
        rows -= centre
        rows *= factors
        count = min(STEP_AXES, *rows.shape)
        _, sizes, axes = randomized_svd(rows, count, random_state=seed % 2**32)
        typical_length = max(np.linalg.norm(sizes) / len(rows) ** 0.5, 1e-6)
        axes = ((axes * factors).T / typical_length).astype(np.float32)
        return cls(centre, axes, np.unique(np.array(spans, np.float64)), second_order)

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        return cls(arrays["centre"], arrays["axes"], arrays["spans"], bool(arrays["second_order"]))

    def to_arrays(self) -> dict[str, np.ndarray]:
        return {name: np.asarray(value) for name, value in vars(self).items()}

    @property
    def first_order_width(self) -> int:
        """The columns of `blocks` that come before the second-order ones."""
        count: int = self.axes.shape[1]
        return count + len(self.spans) * min(count, MEAN_AXES)

    def shortened(self, steps: Steps, start: int, stop: int) -> np.ndarray:
        """(steps, k): these steps' features along the axes."""
        return np.asarray((unit_rows(steps, start, stop, FEATURE_POWER) - self.centre) @ self.axes)

    def blocks(self, steps: Steps) -> Iterator[np.ndarray]:
        """(steps, D) for each of the recording's `blocks`. Spans stop at its two ends."""
        step = step_seconds(steps.edges)
        # Rounded first, or at some rates the last digits of the times would choose between two.
        radii = [int(round(span / step / 2, 4)) for span in self.spans]
        weighed = [(FADING**number, radius) for number, radius in enumerate(radii)]
        margin = max(radii, default=0)
        for start, stop in blocks(len(steps)):
            first, last = max(start - margin, 0), min(stop + margin, len(steps))
            rows = self.shortened(steps, first, last)
            wanted = slice(start - first, stop - first)
            parts = [rows[wanted]]
            for weight, radius in weighed:
                parts.append(
                    weight * MEAN_WEIGHT * moving_mean(rows[:, :MEAN_AXES], radius)[wanted]
                )
            for weight, radius in weighed if self.second_order else ():
                parts.append(weight * _second_order(rows[:, :SECOND_ORDER_AXES], radius, wanted))
            yield np.hstack(parts)


def moving_mean(rows: np.ndarray, radius: int) -> np.ndarray:
    """The mean of each row and those that exist among the `radius` rows on either side of it."""
    sums, counts = (
        uniform_filter1d(values, 2 * radius + 1, axis=0, mode="constant")
        for values in (rows, np.ones_like(rows[:, :1]))
    )
    return np.asarray(sums / counts)


def _second_order(rows: np.ndarray, radius: int, wanted: slice) -> np.ndarray:
    """The square root of the neighbours' second moment, which has length 1."""
    offsets = np.linspace(-radius, radius, min(2 * radius + 1, MOST_POOLED_STEPS))
    numbers = np.arange(len(rows))[wanted, None] + offsets.round().astype(int)
    exists = (numbers >= 0) & (numbers < len(rows))
    rows = rows / np.linalg.norm(rows, axis=1, keepdims=True).clip(1e-6)
    return np.asarray(pool(rows[numbers.clip(0, len(rows) - 1)], operator="gamma", mask=exists))
