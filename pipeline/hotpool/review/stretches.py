"""Stretches of recordings where a timeline's model hesitates, or contradicts the marked bouts."""

from collections.abc import Iterator

import numpy as np

from hotpool.datasets.bouts import Bout, frames_of
from hotpool.datasets.catalog import Video
from hotpool.learning.timeline.intervals import intervals_of
from hotpool.review.finding import Finding
from hotpool.tasks.timeline import Timeline

# A model hesitates while it leans less than this far to either side.
SURE_FROM = 0.5
# A shorter contradiction is mostly about where a bout begins or ends.
LEAST_CONTRADICTED_SECONDS = 0.5
PRESENT, ABSENT = "present", "absent"


def leaning(timeline: Timeline) -> np.ndarray:
    """(steps, behaviours): -1 at a probability of 0, 0 at the behaviour's threshold, 1 at 1."""
    above = timeline.probabilities - timeline.thresholds
    room = np.where(above < 0, timeline.thresholds, 1 - timeline.thresholds)
    return above / room.clip(1e-6)


def mean_doubt(timeline: Timeline) -> float:
    """The mean over the time steps of the doubt in each step's most doubtful behaviour."""
    return float(1 - np.abs(leaning(timeline)).min(1).mean())


def least_certain(video: Video, fold: str, timeline: Timeline) -> Iterator[Finding]:
    """A score is the stretch's seconds, each weighted by its nearness to the threshold.

    Every bout crosses the threshold twice, and weighing by time puts those brief crossings last.
    """
    for name, leans in zip(timeline.behaviours, leaning(timeline).T, strict=True):
        doubts = 1 - np.abs(leans)
        for start, end, score in _stretches(timeline.edges, doubts > 1 - SURE_FROM, doubts):
            yield Finding(video, score, name, None, None, start, end, fold)


def contradicted(video: Video, fold: str, timeline: Timeline) -> Iterator[Finding]:
    """For a test recording. A score is the stretch's seconds, each weighted by the certainty."""
    bouts = timeline.marked(video.label or "[]")
    for name, leans in zip(timeline.behaviours, leaning(timeline).T, strict=True):
        # An instant has the length with which it is learned.
        lasting = [Bout(name, *times) for times in intervals_of(bouts, name).tolist()]
        is_marked = np.zeros(len(leans), bool)
        for steps in frames_of(lasting, timeline.edges):
            is_marked[steps] = True
        for suggestion, sure, where in ((PRESENT, leans, ~is_marked), (ABSENT, -leans, is_marked)):
            for start, end, score in _stretches(timeline.edges, where & (sure >= SURE_FROM), sure):
                if score >= LEAST_CONTRADICTED_SECONDS:
                    yield Finding(video, score, name, suggestion, None, start, end, fold)


def _stretches(
    edges: np.ndarray, chosen: np.ndarray, weights: np.ndarray
) -> Iterator[tuple[float, float, float]]:
    """The start, end and weighted seconds of each unbroken series of chosen time steps."""
    firsts, stops = np.flatnonzero(np.diff(chosen, prepend=False, append=False)).reshape(-1, 2).T
    sums = np.append(0, np.cumsum(np.where(chosen, weights, 0) * np.diff(edges)))
    columns = (edges[firsts], edges[stops], sums[stops] - sums[firsts])
    return zip(*(column.tolist() for column in columns), strict=True)
