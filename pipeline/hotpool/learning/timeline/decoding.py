"""From a behaviour's probability at each time step to its bouts."""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d

from hotpool.learning.timeline.intervals import (
    ROUNDING,
    widened,
)
from hotpool.learning.timeline.recordings import step_seconds


class Decoding(NamedTuple):
    """For one behaviour. `smoothing` is a Gaussian's standard deviation, and all times seconds."""

    smoothing: float = 0.0
    threshold: float = 0.5
    shortest: float = 0.0


class Curve(NamedTuple):
    """Probabilities at the steps' middles, joined by straight lines, and 0 outside a recording."""

    times: np.ndarray
    values: np.ndarray


def smoothed(edges: np.ndarray, probabilities: np.ndarray, seconds: float) -> np.ndarray:
    if not seconds:
        return probabilities
    return np.asarray(gaussian_filter1d(probabilities, seconds / step_seconds(edges)))


def curve_of(edges: np.ndarray, probabilities: np.ndarray) -> Curve:
    times = np.pad(np.r_[edges[0], (edges[:-1] + edges[1:]) / 2, edges[-1]], 1, "edge")
    return Curve(times, np.pad(np.pad(probabilities.astype(np.float64), 1, "edge"), 1))


def stretches_above(
    curve: Curve, threshold: float, edge_share: float = 0.0, hysteresis: float = 1.0
) -> np.ndarray:
    """The stretches where the curve is high. Each starts and ends at a crossing, even mid-step.

    A stretch must reach `threshold`, and lasts while it has `hysteresis` times that. A level that
    is low enough for faint bouts would widen the clear ones. So each stretch is cut back to where
    it first and last has `edge_share` of its own highest value.
    """
    times, values = curve
    lowest = hysteresis * threshold
    inside = np.flatnonzero(values >= lowest)
    is_first = np.diff(inside, prepend=-1) > 1
    firsts, numbers = np.flatnonzero(is_first), is_first.cumsum() - 1
    heights = np.maximum.reduceat(values[inside], firsts)
    levels = (edge_share * heights).clip(lowest)
    is_high = values[inside] >= levels[numbers]
    starts = np.minimum.reduceat(np.where(is_high, inside, len(values)), firsts)
    ends = np.maximum.reduceat(np.where(is_high, inside, 0), firsts)
    before = np.column_stack([starts - 1, ends]).ravel()
    share = (levels.repeat(2) - values[before]) / (values[before + 1] - values[before])
    crossings = times[before] + share * (times[before + 1] - times[before])
    return np.asarray(crossings.reshape(-1, 2)[heights >= threshold])


def kept(stretches: np.ndarray, shortest: float, is_instant: bool) -> np.ndarray:
    """The stretches long enough to be bouts. An instant is at the middle of its stretch."""
    lengths = stretches[:, 1] - stretches[:, 0]
    bouts = stretches[lengths > max(shortest - ROUNDING, ROUNDING)]
    return bouts.mean(1, keepdims=True).repeat(2, 1) if is_instant else bouts


def mean_probabilities(
    edges: np.ndarray, probabilities: np.ndarray, intervals: np.ndarray
) -> np.ndarray:
    intervals = widened(intervals).clip(edges[0], edges[-1])
    areas = np.append(0, (probabilities * np.diff(edges)).cumsum())
    return np.ravel(np.diff(np.interp(intervals, edges, areas)) / np.diff(intervals)).clip(0, 1)
