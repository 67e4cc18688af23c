"""Stretches of time, as rows of (start, end) in seconds, in the order of their starts."""

from collections.abc import Iterable

import numpy as np

from hotpool.datasets.bouts import Bout

# An instant has no length, so it is learned and scored as this much time around it.
INSTANT_SECONDS = 1.0
# Absorbs the rounding of times that were computed in two ways.
ROUNDING = 1e-9


def intervals_of(bouts: Iterable[Bout], behaviour: str) -> np.ndarray:
    """One behaviour's bouts. Those that touch or overlap are one, but each instant is its own."""
    own = np.array([(b.start_seconds, b.end_seconds) for b in bouts if b.label == behaviour])
    own = own.reshape(-1, 2)
    is_instant = own[:, 0] == own[:, 1]
    return in_order(np.concatenate([union(own[~is_instant]), widened(own[is_instant])]))


def widened(intervals: np.ndarray) -> np.ndarray:
    is_instant = intervals[:, :1] == intervals[:, 1:]
    return intervals + is_instant * np.array([-0.5, 0.5]) * INSTANT_SECONDS


def in_order(intervals: np.ndarray) -> np.ndarray:
    return intervals[intervals[:, 0].argsort(kind="stable")]


def union(intervals: np.ndarray, gap_seconds: float = 0.0) -> np.ndarray:
    """Join the intervals that are at most `gap_seconds` apart. They may come in any order."""
    if not len(intervals):
        return intervals
    starts, ends = in_order(intervals).T
    reach = np.maximum.accumulate(ends)
    is_apart = starts[1:] - reach[:-1] > gap_seconds + ROUNDING
    return np.column_stack([starts[np.append(True, is_apart)], reach[np.append(is_apart, True)]])


def covered_until(intervals: np.ndarray, times: np.ndarray) -> np.ndarray:
    """How many seconds the intervals cover before each of these times."""
    if not len(intervals):
        return np.zeros(times.shape)
    merged = union(intervals)
    totals = np.append(0, np.diff(merged).cumsum())
    return np.asarray(np.interp(times, merged.ravel(), totals.repeat(2)[1:-1]))


def total_seconds(intervals: np.ndarray) -> float:
    """Time that several intervals cover counts once."""
    return float(np.diff(union(intervals)).sum())


def behaviour_seconds(bouts: Iterable[Bout], behaviour: str) -> float:
    """The time that a lab would report: overlaps count once, and an instant adds nothing."""
    return total_seconds(intervals_of((bout for bout in bouts if bout.seconds), behaviour))


def shared_seconds(first: np.ndarray, second: np.ndarray) -> float:
    return float(np.diff(covered_until(first, union(second))).sum())


def overlapping_pairs(
    first: np.ndarray, second: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Rows of `first`, rows of `second`, and the intersection over union of each such pair.

    Pairs are in the order of `first`, and then from the largest overlap down. Only neighbours are
    compared, so the work grows with the number of intervals and not with its square.
    """
    lowest = np.maximum.accumulate(second[:, 1]).searchsorted(first[:, 0], side="right")
    counts = (second[:, 0].searchsorted(first[:, 1]) - lowest).clip(0)
    rows = np.arange(len(first)).repeat(counts)
    others = np.arange(len(rows)) + (lowest - counts.cumsum() + counts)[rows]
    a, b = first[rows], second[others]
    inner = np.minimum(a[:, 1], b[:, 1]) - np.maximum(a[:, 0], b[:, 0])
    overlaps = inner / (np.maximum(a[:, 1], b[:, 1]) - np.minimum(a[:, 0], b[:, 0]))
    order = np.lexsort((-overlaps, rows))
    return rows[order], others[order], overlaps[order]
