"""The rows that a video gives to pooling: its windows, or the time steps within them."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from hotpool.pooling import power_normalize

Features = Mapping[str, np.ndarray]


class Rows(NamedTuple):
    """`frozen` has one (R, d) matrix for each backbone; the others are (R,)."""

    frozen: list[Tensor]
    # The window whose sub-stream scores and attention weight the row takes.
    window: Tensor
    group: Tensor

    def at_most(self, count: int) -> "Rows":
        """Evenly spaced rows."""
        total = len(self.window)
        if total <= count:
            return self
        kept = torch.linspace(0, total - 1, count).round().long()
        return Rows([matrix[kept] for matrix in self.frozen], self.window[kept], self.group[kept])


def read_rows(backbones: Sequence[Features], features: str, power: float) -> tuple[Rows, Tensor]:
    """The rows of one video, and the attention group (N,) of each of its windows.

    Each entry of a frozen vector is raised to `power`, and the vector scaled to unit length.

    A group is the windows of one length and rate. Time steps have no length of their own, so
    with them a group is a rate, and a backbone without time steps repeats its nearest window.
    """
    windows = backbones[0]["windows"]
    stepped = [backbone for backbone in backbones if features == "steps" and "steps" in backbone]
    if stepped:
        window = _nearest_windows(stepped[0]["step_windows"], windows)
        groups = windows[:, 2]
    else:
        window = np.arange(len(windows))
        groups = np.unique(windows[:, 1:], axis=0, return_inverse=True)[1].ravel()
    chosen = (b[features] if features in b else b["pooled"][window] for b in backbones)
    frozen = [normalize(power_normalize(as_floats(matrix), power)) for matrix in chosen]
    window_groups = torch.tensor(groups, dtype=torch.long)
    return Rows(frozen, torch.from_numpy(window), window_groups[window]), window_groups


def as_floats(array: np.ndarray) -> Tensor:
    return torch.from_numpy(array.astype(np.float32))


def _nearest_windows(steps: np.ndarray, windows: np.ndarray) -> np.ndarray:
    """For each step, the window of the same rate whose middle is closest to its own."""
    step_middles, middles = (
        spans[:, 0] + spans[:, 1] * spans[:, 2] / 2 for spans in (steps, windows)
    )
    nearest = np.empty(len(steps), np.int64)
    for rate in np.unique(steps[:, 2]):
        candidates = np.flatnonzero(windows[:, 2] == rate)
        candidates = candidates[middles[candidates].argsort(kind="stable")]
        borders = (middles[candidates[1:]] + middles[candidates[:-1]]) / 2
        at_rate = steps[:, 2] == rate
        nearest[at_rate] = candidates[borders.searchsorted(step_middles[at_rate])]
    return nearest
