"""Smoothing in which a neighbouring time step counts by how much it looks like the step itself.

A plain mean carries a bout's scores over its edges, where this one mostly stays on its own side.
"""

from collections.abc import Sequence

import numpy as np

from hotpool.learning.timeline.context import MEAN_AXES, Context
from hotpool.learning.timeline.recordings import Steps, blocks

# How many time steps on either side count as neighbours.
REACH_STEPS = 12
# A neighbour counts 1/e at this share of the usual squared distance between steps two apart.
SCALE_SHARE = 0.5


def distances(steps: Steps, context: Context) -> np.ndarray:
    """(`REACH_STEPS`, steps): row k has the squared distance to the step k + 1 later, or inf."""
    found = np.full((REACH_STEPS, len(steps)), np.inf, np.float32)
    for start, stop in blocks(len(steps)):
        rows = context.shortened(steps, start, stop + REACH_STEPS)[:, :MEAN_AXES]
        for lag in range(1, REACH_STEPS + 1):
            squares = ((rows[lag:] - rows[:-lag]) ** 2).sum(1)[: stop - start]
            found[lag - 1, start : start + len(squares)] = squares
    return found


def usual_scale(of_recordings: Sequence[np.ndarray]) -> float:
    """The `scale` for `weights`, from the training recordings' `distances`."""
    two_apart = np.concatenate([of_one[1, :-2] for of_one in of_recordings])
    return max(SCALE_SHARE * float(two_apart.sum()) / max(len(two_apart), 1), 1e-6)


def weights(distances: np.ndarray, scale: float) -> np.ndarray:
    return np.asarray(np.exp(distances / -scale))


def mean_of_alike(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The weighted mean of each step's value and its neighbours'. The step itself weighs 1."""
    sums, totals = values.copy(), np.ones_like(values)
    for lag, row in enumerate(weights, 1):
        early, late = slice(-lag), slice(lag, None)
        for own, other in (early, late), (late, early):
            sums[own] += row[early] * values[other]
            totals[own] += row[early]
    return np.asarray(sums / totals)
