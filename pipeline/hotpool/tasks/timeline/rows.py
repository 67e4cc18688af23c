"""What a manifest's rows say of each recording, and what is wrong with them.

| The row has         | It is                                                       |
| a label and times   | a bout, or an instant if it ends where it starts            |
| times and no label  | a stretch that was watched. The rest is then left out       |
| neither, but a role | a recording in which nothing happens, as with the label `;` |
| none of these       | a recording that nobody has scored                          |
"""

import math
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from hotpool.datasets.bouts import Bout
from hotpool.datasets.catalog import Catalog, Folds, Role, Video, first_few
from hotpool.datasets.checks import Problems, refuse
from hotpool.learning.timeline.intervals import union
from hotpool.settings import Settings
from hotpool.tasks.multilabel import SEPARATOR
from hotpool.tasks.timeline.labels import PAST_THE_END_SECONDS, within
from hotpool.tasks.timeline.lengths import Length, frame_clock

# The label of a recording in which nothing happens, as under `multilabel`.
NOTHING = SEPARATOR

Stretch = tuple[float, float]


@dataclass(frozen=True)
class Recording:
    """`video` is the whole file, with no label. The times of its `rows` are in seconds."""

    video: Video
    rows: list[Video]
    # By fold.
    roles: dict[str, Role]
    length: Length
    # How long it is taken to be. None if it is not scored, or if the file cannot be read.
    seconds: float | None

    @cached_property
    def bouts(self) -> list[Bout]:
        return [bout_of(row) for row in self.rows if is_bout(row)]

    @cached_property
    def watched(self) -> list[Stretch]:
        """The watched stretches, in order. One that reaches the recording's end runs to `inf`."""
        marked = [row.span for row in self.rows if _is_timed(row) and not is_bout(row)]
        *earlier, (start, end) = map(tuple, union(np.array(marked or [(0, math.inf)])).tolist())
        reaches_the_end = end >= (self.seconds or math.inf) - PAST_THE_END_SECONDS
        return [*earlier, (start, math.inf if reaches_the_end else end)]

    @property
    def is_scored(self) -> bool:
        return bool(self.roles) or any(row.label or _is_timed(row) for row in self.rows)


def read_recordings(catalog: Catalog, origin: Path, settings: Settings) -> list[Recording]:
    """An `InputError` lists the first bad rows, each with its line."""
    by_file = defaultdict(list)
    for row in catalog.videos:
        by_file[row.path].append(row)
    refuse((p for rows in by_file.values() for p in _disagreements(rows, catalog.folds)), origin)
    recordings = [_recording(rows, catalog.folds, settings) for rows in by_file.values()]
    refuse((p for recording in recordings for p in _bad_times(recording)), origin)
    recordings = [_measured(r) if r.is_scored else r for r in recordings]
    refuse((p for recording in recordings for p in _past_the_end(recording)), origin)
    refuse((p for recording in recordings for p in _unwatched(recording)), origin)
    return recordings


def is_bout(row: Video) -> bool:
    return row.label not in (None, NOTHING)


def bout_of(row: Video) -> Bout:
    assert row.label and row.start_seconds is not None and row.end_seconds is not None
    return Bout(row.label, row.start_seconds, row.end_seconds)


def _is_timed(row: Video) -> bool:
    return row.start_seconds is not None or row.end_seconds is not None


def _recording(rows: list[Video], folds: Folds, settings: Settings) -> Recording:
    shared = {name: _first(rows, name) for name in ("group", "fps", "boxes")}
    first = rows[0]
    video = Video(first.id.removesuffix(f"@{first.line}"), first.path, line=first.line, **shared)
    roles = {fold: of[row.id] for fold, of in folds.items() for row in rows if row.id in of}
    if video.fps and any(row.is_in_frames for row in rows):
        clock = frame_clock(video.path, video.fps)
        rows = [_in_seconds(row, clock) if row.is_in_frames else row for row in rows]
    return Recording(video, rows, roles, Length(video, settings), None)


def _measured(recording: Recording) -> Recording:
    """The recording with its `seconds`, which normally come from the file's header.

    A header may state too little. So it is checked before a row is refused as past the end, or a
    watched stretch is extended to the end.
    """
    stated = replace(recording, seconds=recording.length.stated)
    marked_ends = [row.end_seconds for row in recording.rows if not is_bout(row)]
    is_extended = any(marked_ends) and stated.watched[-1][1] == math.inf
    if not (stated.seconds and (is_extended or any(_past_the_end(stated)))):
        return stated
    checked = recording.length.checked
    # A player goes on for as long as the sound does.
    return replace(recording, seconds=checked and max(checked, stated.seconds))


def _first(rows: list[Video], column: str) -> Any:
    return next((value for row in rows if (value := getattr(row, column)) is not None), None)


def _in_seconds(row: Video, clock: Callable[[float], float]) -> Video:
    start, end = (None if n is None else clock(n) for n in (row.start_frame, row.end_frame))
    return replace(row, start_seconds=start, end_seconds=end, start_frame=None, end_frame=None)


def _disagreements(rows: list[Video], folds: Folds) -> Problems:
    """A cell that is about the whole recording may be left empty, but may not differ."""
    for column in ("group", "fps", "boxes"):
        filled = [(row, value) for row in rows if (value := getattr(row, column)) is not None]
        for row, value in [pair for pair in filled if pair[1] != filled[0][1]][:1]:
            other = f"{filled[0][1]!r} in line {filled[0][0].line}"
            yield row, f"the {column} of {_file(row)} is {value!r} here, and {other}. Give it one"
    marked = [row for row in rows if row.observer]
    for row in [row for row in marked if row.observer != marked[0].observer][:1]:
        both = f"{marked[0].observer!r} and {row.observer!r} both scored {_file(row)}"
        yield row, f"{both}. Choose with `hotpool manifest table` and its --observer"
    for fold, roles in folds.items():
        cast = [row for row in rows if row.id in roles]
        for row in [row for row in cast if roles[row.id] != roles[cast[0].id]][:1]:
            yield (
                row,
                f"{_file(row)} is {roles[row.id]} in {fold} here, and {roles[cast[0].id]} in line "
                f"{cast[0].line}. A recording is never on both sides. Give all its rows one role, "
                "or leave the column out: a single recording is then split in time",
            )


def _bad_times(recording: Recording) -> Problems:
    for row in recording.rows:
        event = f"{row.label!r} in {_file(row)}"
        if row.is_in_frames:
            remedy = "or give seconds. `hotpool manifest table` finds those, even of uneven frames"
            yield row, f"{_file(row)} is marked in frames. Add an `fps` column, {remedy}"
        elif not is_bout(row):
            if row.end_seconds is not None and row.end_seconds == (row.start_seconds or 0):
                yield row, f"the instant at {row.end_seconds:g} s in {_file(row)} has no label"
        elif row.start_seconds is None:
            remedy = "Under the task timeline a row is a bout, with a `start` and an `end`"
            yield row, f"{event} has no start. {remedy}"
        elif row.end_seconds is None:
            remedy = "Give it an `end`. An instant ends where it starts"
            yield row, f"{event} starts at {row.start_seconds:g} s and never ends. {remedy}"


def _past_the_end(recording: Recording) -> Problems:
    for row in recording.rows:
        if is_bout(row):
            time = bout_of(row).end_seconds
            event = f"{row.label!r} from {row.start_seconds:g} s to {time:g} s"
        else:
            time = row.span[0]
            event = f"the watched stretch from {time:g} s"
        if recording.seconds and time > recording.seconds + PAST_THE_END_SECONDS:
            yield (
                row,
                f"{event} is past the end of {_file(row)}, which lasts {recording.seconds:.6g} s. "
                "Check that this is the file that was scored, and that the times are seconds",
            )


def _unwatched(recording: Recording) -> Problems:
    """Name the first bout outside the watched stretches, if there is one.

    A bout whose label was forgotten looks like a watched stretch, and so causes this too.
    """
    marks = [str(row.line) for row in recording.rows if _is_timed(row) and not is_bout(row)]
    for row in filter(is_bout, recording.rows if marks else []):
        if not any(within([bout_of(row)], *stretch) for stretch in recording.watched):
            yield (
                row,
                f"{row.label!r} at {row.start_seconds:g} s is outside what was watched of "
                f"{_file(row)}. A row with times and no label (line {first_few(marks)}) marks a "
                "watched stretch. If it is a bout, give it its label",
            )
            return


def _file(row: Video) -> str:
    return Path(row.path).name
