"""A recording's label: its true bouts, as a JSON list of [behaviour, start, end]."""

import json
from collections.abc import Iterable
from dataclasses import replace

from hotpool.datasets.bouts import Bout

# Annotation tools round times, and the sound may outlast the picture.
PAST_THE_END_SECONDS = 0.5


def label_of(bouts: Iterable[Bout]) -> str:
    """The label is the same whatever the bouts' order and repeats, and `[]` if there are none."""
    rows = sorted({(float(b.start_seconds), float(b.end_seconds), b.label) for b in bouts})
    return json.dumps([[name, start, end] for start, end, name in rows], ensure_ascii=False)


def bouts_in(label: str) -> list[Bout]:
    """In the order of their starts. Times count from the file's start, also in a segment."""
    return [Bout(*row) for row in json.loads(label)]


def behaviours_in(label: str) -> list[str]:
    return sorted({name for name, _, _ in json.loads(label)})


def within(bouts: Iterable[Bout], start: float, end: float) -> list[Bout]:
    """What lies between these times of each bout."""
    cut = [(bout, max(bout.start_seconds, start), min(bout.end_seconds, end)) for bout in bouts]
    return [
        replace(bout, start_seconds=first, end_seconds=last)
        for bout, first, last in cut
        if first < last or (first == last and not bout.seconds)
    ]


def in_picture(bouts: Iterable[Bout], start: float, end: float) -> list[Bout]:
    """The bouts `within` the time that has frames. An instant just outside moves to the edge."""

    def moved(instant: Bout) -> Bout:
        time = min(max(instant.start_seconds, start), end)
        is_near = abs(time - instant.start_seconds) <= PAST_THE_END_SECONDS
        return replace(instant, start_seconds=time, end_seconds=time) if is_near else instant

    return within((bout if bout.seconds else moved(bout) for bout in bouts), start, end)


def bout_count(bouts: int) -> str:
    return f"{bouts:,} bout{'' if bouts == 1 else 's'}"
