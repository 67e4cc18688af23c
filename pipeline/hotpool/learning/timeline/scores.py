"""Scores of predicted bouts against true ones. docs/timelines.md gives the definitions."""

from collections.abc import Iterable, Sequence
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np

from hotpool.datasets.bouts import Bout
from hotpool.learning.scores import mean_of_defined
from hotpool.learning.timeline.intervals import (
    ROUNDING,
    behaviour_seconds,
    intervals_of,
    overlapping_pairs,
    shared_seconds,
    total_seconds,
    widened,
)

F1_PERCENTS = (10, 25, 50)
# The overlaps at which THUMOS14 takes average precision.
AP_OVERLAPS = (0.3, 0.4, 0.5, 0.6, 0.7)


class Scored(NamedTuple):
    """One recording's bouts."""

    true: Sequence[Bout]
    predicted: Sequence[Bout]


class _OfBehaviour(NamedTuple):
    """One behaviour in one recording, with a probability for each predicted interval."""

    true: np.ndarray
    predicted: np.ndarray
    probabilities: np.ndarray


def score_bouts(recordings: Sequence[Scored], behaviours: Iterable[str] = ()) -> dict[str, Any]:
    """A score that nothing defines is None. `behaviours` are listed even if they never occur."""
    named = {bout.label for recording in recordings for bouts in recording for bout in bouts}
    classes, hits = {}, dict.fromkeys(F1_PERCENTS, 0)
    for name in sorted(named.union(behaviours)):
        parts = [_of_behaviour(recording, name) for recording in recordings]
        found = {
            percent: sum(count_hits(part.true, part.predicted, percent / 100) for part in parts)
            for percent in F1_PERCENTS
        }
        hits = {percent: hits[percent] + found[percent] for percent in F1_PERCENTS}
        classes[name] = _class_scores(parts, found[50]) | _totals(recordings, name)
    bouts = sum(scores["bouts"] + scores["predicted_bouts"] for scores in classes.values())
    return {
        "frame_f1": mean_of_defined(scores["frame_f1"] for scores in classes.values()),
        **{f"f1_at_{percent}": _share(2 * count, bouts) for percent, count in hits.items()},
        "edit": mean_of_defined(
            edit_score(_names_in_order(true, predicted), _names_in_order(predicted, true))
            for true, predicted in recordings
        ),
        "segment_map": mean_of_defined(scores["ap"] for scores in classes.values()),
        "classes": classes,
    }


def score_totals(recordings: Sequence[Scored], name: str) -> dict[str, Any]:
    """Those of a behaviour's scores that are quick, because they match no bout to another."""
    parts = [_of_behaviour(recording, name) for recording in recordings]
    return _frame_scores(parts) | _totals(recordings, name)


def count_hits(true: np.ndarray, predicted: np.ndarray, least_overlap: float) -> int:
    """Predicted intervals whose best match overlaps them this much, and is not yet taken.

    As in Lea et al., "Temporal Convolutional Networks for Action Segmentation and Detection", 2017.
    """
    rows, matches, overlaps = overlapping_pairs(predicted, true)
    is_best = np.diff(rows, prepend=-1) > 0
    return len(np.unique(matches[is_best & (overlaps >= least_overlap - ROUNDING)]))


def edit_score(true: Sequence[str], predicted: Sequence[str]) -> float:
    """One less the Levenshtein distance over the longer length, and 1 if both are empty."""
    names, places = np.array(true, str), np.arange(len(true) + 1)
    distances = places
    for number, name in enumerate(predicted, 1):
        replaced_or_dropped = np.minimum(distances[:-1] + (names != name), distances[1:] + 1)
        # An insertion costs one for each place that it moves along the row.
        distances = places + np.minimum.accumulate(np.append(number, replaced_or_dropped) - places)
    return 1 - float(distances[-1]) / max(len(true), len(predicted), 1)


def _average_precision(parts: Sequence[_OfBehaviour], least_overlap: float) -> float:
    """The area under the precision's upper envelope, as ActivityNet and THUMOS14 take it."""
    order = np.argsort(-np.concatenate([part.probabilities for part in parts]), kind="stable")
    is_hit = np.concatenate([_hits_by_probability(part, least_overlap) for part in parts])[order]
    precision = is_hit.cumsum() / np.arange(1, len(is_hit) + 1)
    envelope = np.maximum.accumulate(precision[::-1])[::-1]
    return float(envelope[is_hit].sum()) / sum(len(part.true) for part in parts)


def _hits_by_probability(part: _OfBehaviour, least_overlap: float) -> np.ndarray:
    """The likeliest bout chooses first, and takes the best match that is still free."""
    rows, matches, overlaps = overlapping_pairs(part.predicted, part.true)
    is_hit, is_taken = np.zeros(len(part.predicted), bool), np.zeros(len(part.true), bool)
    for pair in np.argsort(-part.probabilities[rows], kind="stable"):
        row, match = rows[pair], matches[pair]
        if overlaps[pair] >= least_overlap - ROUNDING and not (is_hit[row] or is_taken[match]):
            is_hit[row] = is_taken[match] = True
    return is_hit


def _of_behaviour(recording: Scored, name: str) -> _OfBehaviour:
    rows = [
        (bout.start_seconds, bout.end_seconds, bout.probability or 0.0)
        for bout in recording.predicted
        if bout.label == name
    ]
    table = np.array(rows, np.float64).reshape(-1, 3)
    predicted = widened(table[:, :2])
    order = predicted[:, 0].argsort(kind="stable")
    return _OfBehaviour(intervals_of(recording.true, name), predicted[order], table[order, 2])


def _class_scores(parts: Sequence[_OfBehaviour], hits_at_50: int) -> dict[str, Any]:
    scores = _frame_scores(parts)
    bouts = scores["bouts"]
    return scores | {
        "f1_at_50": _share(2 * hits_at_50, bouts + scores["predicted_bouts"]),
        "ap": fmean(_average_precision(parts, least) for least in AP_OVERLAPS) if bouts else None,
    }


def _frame_scores(parts: Sequence[_OfBehaviour]) -> dict[str, Any]:
    true = sum(total_seconds(part.true) for part in parts)
    predicted = sum(total_seconds(part.predicted) for part in parts)
    shared = sum(shared_seconds(part.true, part.predicted) for part in parts)
    bouts, predicted_bouts = (sum(len(part[side]) for part in parts) for side in (0, 1))
    return {
        "bouts": bouts,
        "predicted_bouts": predicted_bouts,
        "frame_f1": _share(2 * shared, true + predicted),
        "precision": _share(shared, predicted),
        "recall": _share(shared, true),
    }


def _totals(recordings: Sequence[Scored], name: str) -> dict[str, float]:
    return {
        "seconds": sum(behaviour_seconds(r.true, name) for r in recordings),
        "predicted_seconds": sum(behaviour_seconds(r.predicted, name) for r in recordings),
    }


def _names_in_order(bouts: Sequence[Bout], others: Sequence[Bout]) -> list[str]:
    """The bouts' behaviours in the order of their starts, for the edit score.

    Bouts that start together are ordered by the nearest start of their behaviour among `others`.
    """
    rows = []
    for name in {bout.label for bout in bouts}:
        starts = intervals_of(bouts, name)[:, 0]
        theirs = np.append(intervals_of(others, name)[:, 0], np.inf)
        nearest = theirs[np.searchsorted((theirs[:-1] + theirs[1:]) / 2, starts)]
        rows += [(*times, name) for times in zip(starts, nearest, strict=True)]
    return [name for *_, name in sorted(rows)]


def _share(part: float, whole: float) -> float | None:
    return min(part / whole, 1.0) if whole else None
