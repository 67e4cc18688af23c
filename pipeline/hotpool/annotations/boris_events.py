"""BORIS's events and its clock, as both its projects and its exports have them."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import accumulate
from typing import NamedTuple

from hotpool.annotations.fields import named_by
from hotpool.annotations.marks import Fields, Mark, Reading, Scoring
from hotpool.datasets.catalog import first_few
from hotpool.errors import InputError
from hotpool.video.probe import glance

NO_SUBJECT = ["no", "focal", "subject"]
# What `event_fields` gives beside the label and the subject.
EVENT_FIELDS = ("category", "modifiers")
NEVER_ENDS = "starts and never ends. Add its stop, or remove an earlier start or stop too many"
# BORIS keeps times to the millisecond.
DIGITS = 3


class Event(NamedTuple):
    """`status` is START, STOP or POINT, or STATE where only order tells a start from a stop."""

    time: float
    status: str
    fields: Fields
    line: int | None = None


class Part(NamedTuple):
    """One file of an observation, with the observation's time at which it begins."""

    media: str
    begins: float
    seconds: float | None


def event_fields(subject: str, behaviour: str, modifiers: Iterable[str], category: str) -> Fields:
    # BORIS gives one value for each set of modifiers. An unused set before a used one stays as
    # `None`, since two sets may offer the same values.
    chosen = [text.strip() or "None" for text in modifiers]
    while chosen[-1:] == ["None"]:
        chosen.pop()
    return {
        "label": behaviour.strip(),
        "subject": "" if subject.casefold().split() == NO_SUBJECT else subject.strip(),
        "modifiers": "|".join(chosen),
        "category": "" if category == "Not defined" else category,
    }


def paired(events: Iterable[Event]) -> Iterator[Mark]:
    """A stop belongs to the start with the same subject, behaviour and modifiers."""
    started: dict[tuple[str, ...], Mark] = {}
    for time, status, fields, line in sorted(events, key=lambda event: event.time):
        mark, key = Mark(time, time, fields, line=line), tuple(fields.values())
        if status == "POINT":
            yield mark
        elif status != "START" and key in started:
            yield replace(started.pop(key), end=time)
        elif status == "STOP":
            yield replace(mark, fault="stops, but never started")
        else:
            if key in started:
                yield replace(started[key], fault=NEVER_ENDS)
            started[key] = mark
    yield from (replace(mark, fault=NEVER_ENDS) for mark in started.values())


def parts_of(
    reading: Reading, name: str, files: Sequence[str], lengths: Sequence[float | None]
) -> list[Part]:
    """The files play one after another. A length that BORIS does not give is the video's own."""
    spans = [
        length or measured(reading, name, file)
        for file, length in zip(files[:-1], lengths, strict=False)
    ]
    return list(map(Part, files, accumulate(spans, initial=0.0), lengths))


def measured(reading: Reading, name: str, file: str) -> float:
    place = f"{reading.path}, observation {name!r}"
    try:
        video = reading.find([file])
    except ValueError as error:
        raise InputError(f"{place}: {error}") from error
    if not (header := video and glance(video.path)):
        state = "cannot be read" if video else f"is not in {reading.finder.folder}"
        raise InputError(f"{place}: the video {file} {state}, and the times depend on its length")
    return header[0]


def scorings_of(whole: Scoring, parts: Sequence[Part]) -> Iterator[Scoring]:
    """Split an observation into a scoring for each file, cutting bouts that cross a join.

    The times of `whole` are the observation's. Its files form a group, so that they stay on one
    side of a split.
    """
    fields = {"observation": whole.name, "group": whole.name * (len(parts) > 1), **whole.fields}
    for number, part in enumerate(parts):
        # A mark outside every file is kept with a file beside it, whose checks then name it.
        first = part.begins if number else -math.inf
        last = min((p.begins for p in parts[number + 1 :]), default=math.inf)
        marks = list(_cut(whole.marks, part, first, last))
        watched = list(_cut(whole.watched, part, first, last))
        # An instant at a join is the next file's, unless that was not watched.
        if (join := round(last, DIGITS)) in (stretch.end for stretch in whole.watched):
            marks += _cut((m for m in whole.marks if m.start == join), part, first, math.inf)
        if watched or not whole.watched:
            yield replace(
                whole,
                media=[part.media],
                marks=marks,
                fields=fields,
                watched=watched,
                signs=whole.marks,
                is_finished=bool(whole.marks),
                seconds=part.seconds,
            )


def _cut(marks: Iterable[Mark], part: Part, first: float, last: float) -> Iterator[Mark]:
    first, last = (edge if math.isinf(edge) else round(edge, DIGITS) for edge in (first, last))
    for mark in marks:
        if first <= mark.start < last or mark.start < first < mark.end:
            start, end = max(mark.start, first) - part.begins, min(mark.end, last) - part.begins
            if mark.end > last and part.seconds:
                # Files that begin at their dates may have a gap between them.
                end = min(end, max(start, part.seconds))
            yield replace(mark, start=round(start, DIGITS), end=round(end, DIGITS))


def warn_of_unused(
    reading: Reading, scorings: Sequence[Scoring], without_video: list[str], cameras: list[str]
) -> None:
    """Warn of the observations, videos and modifiers that are not used.

    `without_video` names the observations that are live or of pictures, and `cameras` those with
    several players.
    """
    if without_video:
        names = first_few(map(repr, without_video))
        reading.warn(f"left out the observation(s) {names}, which have no video")
    if cameras:
        reading.warn(f"of {first_few(map(repr, cameras))}, only the first player's video is used")
    modified = {m.fields["label"] for s in scorings for m in s.marks if m.fields["modifiers"]}
    if modified and "modifiers" not in named_by(reading.options):
        reading.warn(
            f"ignored the modifiers of {first_few(map(repr, sorted(modified)))}. To learn them "
            "apart, add --column label=label+modifiers"
        )
