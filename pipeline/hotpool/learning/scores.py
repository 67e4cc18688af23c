"""The scores of predictions: of one class, of several classes, or of a number."""

from collections.abc import Iterable, Sequence
from statistics import fmean
from typing import Any

import numpy as np

# With several classes to a video, one counts as predicted from this probability.
PRESENT_FROM = 0.5


def score(
    probabilities: np.ndarray,
    labels: Sequence[str] | np.ndarray,
    classes: Sequence[str] | np.ndarray,
) -> dict[str, Any]:
    """Score (videos, classes) probabilities against the videos' true labels.

    Gives `accuracy`, `balanced_accuracy` and `mean_ap` as fractions, and `classes`, which maps
    each label that occurs to its number of `videos`, its `accuracy` and its `ap`. The two means
    are over those labels. One that is not among `classes` is never predicted, and scores zero.
    If all videos have one label, any ranking of them is perfect, so `ap` and `mean_ap` are None.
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
        ap = 0.0 if column is None else average_precision(probabilities[:, column], positives)
        by_class[name] = {
            "videos": len(positives),
            "accuracy": hits / len(positives),
            "ap": ap if len(names) > 1 else None,
        }
    return {
        "accuracy": correct / len(labels),
        "balanced_accuracy": mean_of_defined(row["accuracy"] for row in by_class.values()),
        "mean_ap": mean_of_defined(row["ap"] for row in by_class.values()),
        "classes": by_class,
    }


def score_multilabel(
    probabilities: np.ndarray, truth: np.ndarray, classes: Sequence[str], trained: int
) -> dict[str, Any]:
    """Score (videos, classes) probabilities against booleans of the same shape.

    A score with nothing to divide by is None, and is left out of the means over classes. So is the
    `ap` of a class that every video has, since any ranking is then perfect. The classes after the
    first `trained` have no model, and an `ap` of zero.
    """
    predicted = probabilities >= PRESENT_FROM
    hits, true, said = (truth & predicted).sum(0), truth.sum(0), predicted.sum(0)
    by_class = {}
    for n, name in enumerate(classes):
        ap = None
        if 0 < true[n] < len(truth):
            ap = average_precision(probabilities[:, n], np.flatnonzero(truth[:, n])) * (n < trained)
        by_class[name] = {
            "videos": int(true[n]),
            "ap": ap,
            "f1": _ratio(2 * hits[n], true[n] + said[n]),
            "precision": _ratio(hits[n], said[n]),
            "recall": _ratio(hits[n], true[n]),
        }
    return {
        "mean_ap": mean_of_defined(row["ap"] for row in by_class.values()),
        "micro_f1": _ratio(2 * hits.sum(), true.sum() + said.sum()),
        "macro_f1": mean_of_defined(row["f1"] for row in by_class.values()),
        "exact_match": float((predicted == truth).all(1).mean()),
        "classes": by_class,
    }


def score_regression(values: np.ndarray, truth: np.ndarray) -> dict[str, Any]:
    """R² is None if the truth does not vary, and a correlation if either side does not."""
    errors = values - truth
    squared = float(np.square(errors).mean())
    return {
        "mae": float(np.abs(errors).mean()),
        "rmse": squared**0.5,
        "r2": 1 - squared / float(truth.var()) if np.ptp(truth) else None,
        "pearson": _correlation(values, truth),
        "spearman": _correlation(_ranks(values), _ranks(truth)),
    }


def average_precision(confidence: np.ndarray, positives: np.ndarray) -> float:
    """Mean precision at each positive's confidence, as scikit-learn defines it, ties included.

    Sorting values is many times quicker than the ranking of indices that scikit-learn does.
    """
    thresholds = np.sort(confidence[positives])
    retrieved = len(confidence) - np.searchsorted(np.sort(confidence), thresholds)
    relevant = len(thresholds) - np.searchsorted(thresholds, thresholds)
    return float(np.mean(relevant / retrieved))


def mean_of_defined(scores: Iterable[float | None]) -> float | None:
    """The mean of the scores that are not None, or None if all are."""
    defined = [value for value in scores if value is not None]
    return fmean(defined) if defined else None


def _ratio(part: float, whole: float) -> float | None:
    return float(part / whole) if whole else None


def _correlation(first: np.ndarray, second: np.ndarray) -> float | None:
    return float(np.corrcoef(first, second)[0, 1]) if np.ptp(first) and np.ptp(second) else None


def _ranks(values: np.ndarray) -> np.ndarray:
    """Equal values share the mean of their ranks."""
    _, places, counts = np.unique(values, return_inverse=True, return_counts=True)
    return (counts.cumsum() - (counts - 1) / 2)[places]
