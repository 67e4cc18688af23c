"""Choosing each behaviour's `Decoding` by how its bouts score on held-out recordings."""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter

from hotpool.learning.timeline.decoding import (
    Curve,
    Decoding,
    curve_of,
    kept,
    smoothed,
    stretches_above,
)
from hotpool.learning.timeline.intervals import (
    INSTANT_SECONDS,
    shared_seconds,
    total_seconds,
    widened,
)
from hotpool.learning.timeline.scores import count_hits

# How much F1@50 counts beside frame F1, which changes far less from one choice to the next.
BOUT_WEIGHT = 2.0
# Standard deviations, in places along each list of `Candidates`.
NEIGHBOURHOOD = (0.6, 1.0, 0.6)


class Candidates(NamedTuple):
    """The rising values to try for each field of `Decoding`."""

    smoothing: Sequence[float]
    thresholds: Sequence[float]
    shortest: Sequence[float]


class Track(NamedTuple):
    """One behaviour in one recording: a probability for each step, and the `true` intervals."""

    edges: np.ndarray
    probabilities: np.ndarray
    true: np.ndarray


def tally(
    tracks: Sequence[Track],
    candidates: Candidates,
    is_instant: bool,
    edge_share: float = 0.0,
    hysteresis: float = 1.0,
) -> np.ndarray:
    """(*candidates, 3): frame F1, hits at an overlap of a half, and bouts true or predicted."""
    offsets = _offsets(tracks)
    true = np.concatenate([t.true + offset for t, offset in zip(tracks, offsets, strict=True)])
    rows = []
    for smoothing in candidates.smoothing:
        curve = _joined(tracks, offsets, smoothing)
        crossed = [
            stretches_above(curve, level, edge_share, hysteresis) for level in candidates.thresholds
        ]
        for stretches, shortest in product(crossed, candidates.shortest):
            found = widened(kept(stretches, shortest, is_instant))
            seconds = total_seconds(true) + total_seconds(found)
            frame_f1 = 2 * shared_seconds(true, found) / seconds
            rows.append((frame_f1, count_hits(true, found, 0.5), len(true) + len(found)))
    return np.reshape(rows, (*map(len, candidates), 3))


def choose(tallies: np.ndarray, candidates: Candidates) -> list[Decoding]:
    """For each behaviour, from `tallies` (behaviours, trials, ...) of several trials each.

    F1@50 counts all behaviours' bouts together, so one that is hard to find must not flood it
    with guesses. Each is judged by what it adds to that score near its best.
    """
    frame_f1, hits, bouts = np.moveaxis(tallies, -1, 0).reshape(3, *tallies.shape[:2], -1)
    alone = (hits / bouts).argmax(-1, keepdims=True)
    all_hits, all_bouts = (np.take_along_axis(a, alone, -1).sum(0) for a in (hits, bouts))
    # The change in 2 hits / bouts, to first order.
    added = 2 * (hits - bouts * all_hits / all_bouts) / all_bouts
    merits = (frame_f1 / len(tallies) + BOUT_WEIGHT * added).sum(1)
    # With few bouts the best of several hundred is mostly luck, so its neighbours count too.
    grids = merits.reshape(-1, *map(len, candidates))
    best = [gaussian_filter(grid, NEIGHBOURHOOD, mode="nearest").argmax() for grid in grids]
    combinations = list(product(*candidates))
    return [Decoding(*combinations[number]) for number in best]


def _offsets(tracks: Sequence[Track]) -> np.ndarray:
    """What to add to each recording's times to lay them all on one axis, well apart."""
    firsts, lasts = np.array([(track.edges[0], track.edges[-1]) for track in tracks]).T
    return np.asarray((lasts - firsts + 4 * INSTANT_SECONDS).cumsum() - lasts)


def _joined(tracks: Sequence[Track], offsets: np.ndarray, smoothing: float) -> Curve:
    curves = [
        curve_of(edges + offset, smoothed(edges, probabilities, smoothing))
        for (edges, probabilities, _), offset in zip(tracks, offsets, strict=True)
    ]
    return Curve(*map(np.concatenate, zip(*curves, strict=True)))
