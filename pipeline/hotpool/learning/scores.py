"""Accuracy and average precision, overall and for each class."""

from collections.abc import Sequence
from typing import Any

import numpy as np


def score(
    probabilities: np.ndarray,
    labels: Sequence[str] | np.ndarray,
    classes: Sequence[str] | np.ndarray,
) -> dict[str, Any]:
    """Score (videos, classes) probabilities against the videos' true labels.

    Gives `accuracy`, `balanced_accuracy` and `mean_ap` as fractions, and `classes`, which maps
    each label that occurs to its number of `videos`, its `accuracy` and its `ap`. The two means
    are over those labels. One that is not among `classes` is never predicted, and scores zero.
    """
    if probabilities.shape != (len(labels), len(classes)) or not len(labels):
        raise ValueError(
            f"expected probabilities for {len(labels)} videos (at least one) and "
            f"{len(classes)} classes, got shape {probabilities.shape}"
        )
    columns = {str(name): column for column, name in enumerate(classes)}
    names, truth = np.unique(np.asarray(labels, dtype=str), return_inverse=True)
    predicted = probabilities.argmax(axis=1)

    by_class = {}
    correct = 0
    for index, name in enumerate(names.tolist()):
        positives = np.flatnonzero(truth == index)
        column = columns.get(name)
        hits = 0 if column is None else int((predicted[positives] == column).sum())
        correct += hits
        by_class[name] = {
            "videos": len(positives),
            "accuracy": hits / len(positives),
            "ap": 0.0 if column is None else average_precision(probabilities[:, column], positives),
        }
    return {
        "accuracy": correct / len(labels),
        "balanced_accuracy": float(np.mean([row["accuracy"] for row in by_class.values()])),
        "mean_ap": float(np.mean([row["ap"] for row in by_class.values()])),
        "classes": by_class,
    }


def average_precision(confidence: np.ndarray, positives: np.ndarray) -> float:
    """Mean precision at each positive's confidence, as scikit-learn defines it, ties included.

    Sorting values is many times quicker than the ranking of indices that scikit-learn does.
    """
    thresholds = np.sort(confidence[positives])
    retrieved = len(confidence) - np.searchsorted(np.sort(confidence), thresholds)
    relevant = len(thresholds) - np.searchsorted(thresholds, thresholds)
    return float(np.mean(relevant / retrieved))
