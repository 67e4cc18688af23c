"""One scoring as the rows of a manifest, with times in seconds."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from hotpool.annotations.marks import Mark, Scoring
from hotpool.datasets.catalog import Video
from hotpool.errors import VideoError
from hotpool.tasks.timeline.lengths import frame_clock
from hotpool.tasks.timeline.rows import NOTHING
from hotpool.video.record import Record
from hotpool.video.timing import DEFAULT_FPS, numbered_seconds

DIGITS = 6


def rows_of(
    scoring: Scoring, video: Video, record_of: Callable[[], Record], faults: list[str]
) -> list[Video]:
    """At least one row, unless `faults` has grown.

    `record_of` decodes the whole video, so it is only called for marks in frames.
    """
    video = replace(video, fps=scoring.fps, boxes=scoring.boxes)
    record, clock = None, None
    has_frames = any(mark.in_frames for mark in (*scoring.marks, *scoring.watched))
    if has_frames and video.fps:
        clock = frame_clock(video.path, video.fps)
    elif has_frames:
        try:
            record = record_of()
        except VideoError as error:
            faults.append(f"{scoring.place}: {video.id} is needed to time its frames, but {error}")
            return []
        clock = partial(_own_seconds, numbered_seconds(record), record.duration_seconds)
        if record.clock in ("order", "guessed"):
            # The rate is made up, so the run must be told to make up the same.
            video = replace(video, fps=DEFAULT_FPS)

    def row(mark: Mark) -> Video:
        start, end = (_seconds(time, mark, clock) for time in (mark.start, mark.end))
        return replace(
            video,
            label=mark.fields.get("label") or None,
            subject=mark.fields.get("subject") or None,
            start_seconds=start,
            end_seconds=None if end == math.inf else end,
            line=mark.line,
        )

    faults += (fault for mark in scoring.marks for fault in _faults(mark, scoring, video))
    bouts = [row(mark) for mark in scoring.marks]
    if not (bouts or scoring.is_finished):
        return [video]
    watched = [row(stretch) for stretch in scoring.watched]
    last = record.duration_seconds if record else math.inf
    if any(start == 0 and end >= round(last, DIGITS) for start, end in (w.span for w in watched)):
        watched = []
    return [*watched, *bouts] or [replace(video, label=NOTHING)]


def _seconds(time: float, mark: Mark, clock: Callable[[float], float] | None) -> float:
    return round(clock(time) if clock and mark.in_frames and time < math.inf else time, DIGITS)


def _own_seconds(of_frames: np.ndarray, duration_seconds: float, frame: float) -> float:
    if 0 <= frame < len(of_frames):
        return float(of_frames[int(frame)])
    return frame * duration_seconds / len(of_frames)


def _faults(mark: Mark, scoring: Scoring, video: Video) -> Iterator[str]:
    place = f"{scoring.origin}, line {mark.line}" if mark.line else scoring.place
    label, subject = mark.fields["label"], mark.fields["subject"]
    event = (repr(label) if label else "the mark") + (f" of {subject}" if subject else "")
    start, end = (
        f"frame {time:.0f}" if mark.in_frames else f"{time:.10g} s"
        for time in (mark.start, mark.end)
    )
    if mark.fault:
        yield f"{place}: {event} at {start} in {video.id} {mark.fault}"
    elif not label:
        remedy = "Give it one, or leave such marks out with --ignore"
        yield f"{place}: {event} at {start} in {video.id} has no label. {remedy}"
    elif mark.start < 0:
        yield f"{place}: {event} is at {start}, before the start of {video.id}"
    elif mark.end < mark.start:
        yield f"{place}: {event} in {video.id} ends at {end}, before its start at {start}"
