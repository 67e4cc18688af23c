"""The time steps that each layer computes in each round of a video, as arrays of row numbers.

This shares the same steps as `passes` does, but has no Python object for a step, which would keep
a GPU waiting. A layer reads a table of steps: row 0 is blank and stands for padding, then come the
rows that it kept from earlier rounds, and then those that the layer before has just computed.
"""

from bisect import bisect_left
from collections.abc import Sequence
from copy import copy
from typing import NamedTuple

import numpy as np
from numba import njit

from hotpool.backbones.i3d.plan import Span

# A queue is the state of one span in one layer: the inputs still to come, the outputs still to
# give, how many taps of the next output are there, and from `_TAPS` on the rows of those taps.
_AWAITED, _OWED, _FILLED, _TAPS = range(4)


class LayerRound(NamedTuple):
    """`taps` (steps, kernel) are the rows that each new step reads. `keep` are read again later."""

    taps: np.ndarray
    keep: np.ndarray


class Round(NamedTuple):
    """`outputs` has, for a span that advanced, its next row in the plan and its new last steps."""

    layers: list[LayerRound]
    outputs: list[tuple[int, np.ndarray]]


class Schedule:
    """`geometry` is each layer's kernel and stride in time."""

    def __init__(self, spans: Sequence[Span], geometry: Sequence[tuple[int, int]]) -> None:
        self._geometry = np.array(geometry)
        self._upcoming = sorted(spans, key=lambda span: -span.frames[0])
        self._running: list[Span] = []
        self._next_rows = np.empty(0, np.int64)
        self._queues = _new_queues(np.empty(0, np.int64), np.empty(0, bool), self._geometry)
        self._start = 0
        self._kept_counts = [0] * len(geometry)
        # The frame in each row that the first layer kept, after the blank one.
        self._kept_frames = np.array([-1])

    def copy(self) -> "Schedule":
        """A copy that stays where it is when this schedule advances."""
        other = copy(self)
        vars(other).update({name: copy(value) for name, value in vars(self).items()})
        return other

    def advance(self, frame_count: int) -> Round:
        """The work that the video's next `frame_count` frames make possible."""
        start, stop = self._start, self._start + frame_count
        self._start = stop
        self._begin_spans(stop)
        frames = np.concatenate([self._kept_frames, np.arange(start, stop)])
        due, later = _due_frames(self._running, start, stop)
        counts = np.array([len(numbers) for numbers in due], np.int64)
        arrivals = frames.searchsorted(np.concatenate([frames[:0], *due]))
        kept = np.zeros(len(frames), bool)
        kept[frames.searchsorted(later)] = True

        layers: list[LayerRound] = []
        for depth, (kernel, stride) in enumerate(self._geometry.tolist()):
            if depth:
                first_new = 1 + self._kept_counts[depth]
                arrivals = arrivals + first_new
                kept = np.zeros(first_new + len(layers[-1].taps), bool)
            taps, keep, arrivals, counts = _push(
                self._queues, depth, kernel, stride, arrivals, counts, kept
            )
            layers.append(LayerRound(taps, keep))
            self._kept_counts[depth] = len(keep)
        self._kept_frames = np.append(-1, frames[layers[0].keep])

        ends = counts.cumsum().tolist()
        spans = zip(self._next_rows.tolist(), ends, counts.tolist(), strict=True)
        outputs = [(row, arrivals[end - count : end]) for row, end, count in spans if count]
        self._next_rows += counts
        self._end_spans()
        return Round(layers, outputs)

    def _begin_spans(self, stop: int) -> None:
        spans = []
        while self._upcoming and self._upcoming[-1].frames[0] < stop:
            spans.append(self._upcoming.pop())
        lengths = np.array([len(span.frames) for span in spans], np.int64)
        aligned = np.array([span.aligned for span in spans], bool)
        self._running += spans
        self._next_rows = np.append(self._next_rows, np.array([s.row for s in spans], np.int64))
        self._queues = np.concatenate([self._queues, _new_queues(lengths, aligned, self._geometry)])

    def _end_spans(self) -> None:
        going_on = np.flatnonzero(self._queues[:, -1, _OWED])
        self._running = [self._running[number] for number in going_on.tolist()]
        self._next_rows, self._queues = self._next_rows[going_on], self._queues[going_on]


def _due_frames(spans: Sequence[Span], start: int, stop: int) -> tuple[list[np.ndarray], list[int]]:
    """The frames that each span can read now, and those that a looped one will come back to."""
    due, later = [], []
    for frames, _, _ in spans:
        if isinstance(frames, range):
            now = frames[bisect_left(frames, start) : bisect_left(frames, stop)]
            due.append(np.arange(now.start, now.stop, now.step))
        else:
            numbers = np.array(frames)
            first, last = np.maximum.accumulate(numbers).searchsorted([start, stop])
            due.append(numbers[first:last])
            later += [number for number in frames[last:] if number < stop]
    return due, later


@njit(cache=True)
def _new_queues(lengths: np.ndarray, aligned: np.ndarray, geometry: np.ndarray) -> np.ndarray:
    """Queues (spans, layers, queue) with their SAME padding in front, as `passes.Pass` explains."""
    queues = np.zeros((len(lengths), len(geometry), _TAPS + geometry[:, 0].max()), np.int64)
    for span in range(len(lengths)):
        length = lengths[span]
        for depth in range(len(geometry)):
            kernel, stride = geometry[depth, 0], geometry[depth, 1]
            outputs = -(-length // stride)
            padded = outputs * stride if aligned[span] else length
            queues[span, depth, _AWAITED] = length
            queues[span, depth, _OWED] = outputs
            queues[span, depth, _FILLED] = max((outputs - 1) * stride + kernel - padded, 0) // 2
            length = outputs
    return queues


@njit(cache=True)
def _push(
    queues: np.ndarray,
    depth: int,
    kernel: int,
    stride: int,
    arrivals: np.ndarray,
    counts: np.ndarray,
    kept: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Give each span in turn its `counts[span]` rows of `arrivals`.

    `kept` has a flag for each row of the table, set if it must be kept for another reason.
    Returns the taps of the distinct new steps, the rows to keep, the number among the distinct
    ones of each span's new steps, and how many those are for each span.
    """
    most = len(arrivals) + len(counts) * kernel
    taps, distinct = np.empty((most, kernel), np.int64), 0
    outputs, given = np.empty(most, np.int64), 0
    output_counts = np.zeros(len(counts), np.int64)
    # Steps with the same highest row form a linked list, in which a repeat is looked for.
    newest, before = np.full(len(kept), -1), np.empty(most, np.int64)
    end = 0
    for span in range(len(counts)):
        queue, waiting = queues[span, depth], queues[span, depth, _TAPS : _TAPS + kernel]
        at, end = end, end + counts[span]
        while queue[_OWED] and (at < end or not queue[_AWAITED]):
            waiting[queue[_FILLED]] = arrivals[at] if at < end else 0
            queue[_FILLED] += 1
            if at < end:
                at += 1
                queue[_AWAITED] -= 1
            if queue[_FILLED] < kernel:
                continue
            highest = waiting.max()
            step = newest[highest]
            while step >= 0 and not _same(taps[step], waiting):
                step = before[step]
            if step < 0:
                step, distinct = distinct, distinct + 1
                before[step], newest[highest] = newest[highest], step
                for tap in range(kernel):
                    taps[step, tap] = waiting[tap]
            outputs[given] = step
            given += 1
            output_counts[span] += 1
            for tap in range(kernel - stride):
                waiting[tap] = waiting[tap + stride]
            queue[_FILLED] -= stride
            queue[_OWED] -= 1
        if not queue[_OWED]:
            queue[_FILLED] = 0
        for tap in range(queue[_FILLED]):
            kept[waiting[tap]] = True

    kept[0] = False
    keep = np.flatnonzero(kept)
    next_row = np.zeros(len(kept), np.int64)
    for number in range(len(keep)):
        next_row[keep[number]] = 1 + number
    for span in range(len(counts)):
        for tap in range(_TAPS, _TAPS + queues[span, depth, _FILLED]):
            queues[span, depth, tap] = next_row[queues[span, depth, tap]]
    return taps[:distinct], keep, outputs[:given], output_counts


@njit(cache=True)
def _same(these: np.ndarray, those: np.ndarray) -> bool:
    differences = 0
    for tap in range(len(these)):
        differences += these[tap] != those[tap]
    return differences == 0
