"""Ridge regression that predicts each labelled video without having seen it, from one fit."""

from collections import defaultdict
from collections.abc import Hashable, Sequence

import numpy as np

# These penalties suit vectors of about unit length.
PENALTIES = (0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0)


def out_of_fold(
    vectors: np.ndarray, labelled: np.ndarray, groups: Sequence[Hashable], columns: np.ndarray
) -> np.ndarray:
    """Scores (N, C) for all `vectors` (N, D), from the `columns` (n, C) of the `labelled` ones.

    A labelled video's scores are the mean of two fits: one without it, and one without its whole
    group. The first sees a slip among clips of one source, and the second a source whose clips
    all have the wrong label.
    """
    vectors = vectors - vectors[labelled].mean(0)
    known, mean = vectors[labelled], columns.mean(0)
    variances, axes = np.linalg.eigh((known.T @ known).astype(float))
    vectors = vectors @ axes.astype(np.float32)

    def fit(penalty: float) -> tuple[np.ndarray, np.ndarray]:
        """All scores, and the Z for which Z Zᵀ takes the columns to the labelled ones' scores."""
        whitened = vectors / np.sqrt(variances.clip(0) + penalty).astype(np.float32)
        scores = mean + whitened @ (whitened[labelled].T @ (columns - mean))
        intercept = np.full((len(columns), 1), len(columns) ** -0.5, np.float32)
        return scores, np.hstack([whitened[labelled], intercept])

    def errors_alone(scores: np.ndarray, z: np.ndarray) -> np.ndarray:
        return (columns - scores[labelled]) / (1 - np.square(z).sum(1, keepdims=True))

    scores, z = fit(min(PENALTIES, key=lambda p: np.square(errors_alone(*fit(p))).sum()))
    errors, residuals = errors_alone(scores, z), columns - scores[labelled]
    for members in _shared_groups(groups, columns > mean):
        errors[members] = (errors[members] + _errors_together(z[members], residuals[members])) / 2
    scores[labelled] = columns - errors
    return scores


def _shared_groups(groups: Sequence[Hashable], in_class: np.ndarray) -> list[list[int]]:
    """The places in each group of several videos. `in_class` is (videos, classes).

    A group that holds the whole of a class is not listed: without it, that class is unknown.
    """
    members = defaultdict(list)
    for place, group in enumerate(groups):
        members[group].append(place)
    sizes = in_class.sum(0).clip(1)
    several = (places for places in members.values() if 1 < len(places) < len(groups))
    return [places for places in several if (in_class[places].sum(0) < sizes).all()]


def _errors_together(z: np.ndarray, residuals: np.ndarray) -> np.ndarray:
    """(I − Z Zᵀ)⁻¹ `residuals`: the errors of a fit without these videos."""
    z = z.astype(float)
    if len(z) <= z.shape[1]:
        return np.linalg.solve(np.eye(len(z)) - z @ z.T, residuals)
    # Woodbury's identity, so that a huge group needs no huge matrix.
    return residuals + z @ np.linalg.solve(np.eye(z.shape[1]) - z.T @ z, z.T @ residuals)
