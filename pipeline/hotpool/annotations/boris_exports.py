"""The tables that BORIS exports: aggregated, with a row a bout, or tabular, with a row an event.

Until BORIS 7 a tabular export has a block of titles, and a row names only its own file. Since
BORIS 8 every row lists the observation's files as its `Source`, with their lengths.
"""

import math
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from itertools import islice, pairwise, takewhile
from typing import NamedTuple

from hotpool.annotations import boris_events
from hotpool.annotations.boris_events import NEVER_ENDS, Event, Part
from hotpool.annotations.fields import own_fields
from hotpool.annotations.marks import Fields, Mark, Reading, Scoring
from hotpool.annotations.seals import began_as_predictions, events_seal
from hotpool.csv_text import read_lines, read_rows
from hotpool.datasets import cells
from hotpool.datasets.sheets import SEPARATORS, Rows, is_workbook
from hotpool.datasets.workbooks import Unusable, read_sheets
from hotpool.errors import InputError

TITLE_LINES = 200
ABSENT = ("", "na", "live", "not found")
# The columns, by `_name`, that BORIS fills alike in all rows of one observation.
OF_AN_OBSERVATION = ("source", "observation date", "time offset")
# BORIS's own columns, by `_name`. The others are the project's independent variables.
_OWN = re.compile(
    r"observation .*|description|source|time|time offset|(coding|media|total) (duration|length)"
    r"|fps.*|media file.*|subject|behavior.*|modifier.*|start|stop|duration|image .*|comment.*"
    r"|status|"
)


class _Row(NamedTuple):
    line: int
    # The cells of BORIS's own columns, by the `_name` of their column.
    cells: dict[str, str]
    # The project's independent variables, by their names as they stand.
    variables: dict[str, str]

    def first(self, *names: str) -> str:
        """The first value in these columns, which are what versions of BORIS call one thing."""
        texts = (self.cells.get(name, "") for name in names)
        return next((text for text in texts if text.casefold() not in ABSENT), "")

    @property
    def media(self) -> str:
        return self.first("media file name", "media file path", "media file")


def read_export(reading: Reading) -> list[Scoring]:
    scorings: list[Scoring] = []
    without_video, cameras = [], []
    for name, rows, titles in _observations(reading):
        source = rows[0].first("source")
        if re.search(r"player #[2-8]", " ".join([source, *(row[0] for row in titles)]), re.I):
            cameras.append(name)
        kind = rows[0].first("observation type") or "media"
        if "media" in kind.casefold() and (source or any(row.media for row in rows)):
            scorings += _scorings(reading, name, rows, titles)
        else:
            without_video.append(name)
    boris_events.warn_of_unused(reading, scorings, without_video, cameras)
    return scorings


def _name(cell: str) -> str:
    plain = unicodedata.normalize("NFKC", cell).casefold().replace("behaviour", "behavior")
    name = " ".join(plain.replace("_", " ").split())
    return re.sub(r" ?\(s\)$", "", name)


def _is_header(row: Sequence[str]) -> bool:
    names = set(map(_name, row))
    return "behavior" in names and ("time" in names or {"start", "stop"} <= names)


def _tables(reading: Reading) -> list[Rows]:
    """The tables that have a BORIS header: a workbook's sheets, or a text file's one table."""
    path, options = reading.path, reading.options
    if is_workbook(path):
        sheets = [rows for name, rows in read_sheets(path).items() if options.sheet in (None, name)]
        tables = [[(n, row) for n, row in enumerate(rows, 1) if any(row)] for rows in sheets]
        return [table for table in tables if any(_is_header(row) for _, row in table)]
    with closing(read_lines(path, options.encoding)) as lines:
        for line in islice(lines, TITLE_LINES):
            for mark in SEPARATORS:
                if _is_header([cell.strip().strip('"') for cell in line.split(mark)]):
                    return [list(read_rows(path, mark, encoding=options.encoding))]
    return []


def _observations(reading: Reading) -> Iterator[tuple[str, list[_Row], list[list[str]]]]:
    """The id, the rows and the titles above the header, of each observation."""
    if not (tables := _tables(reading)):
        raise InputError(
            f"{reading.path}: is neither a .boris project nor BORIS's export of events, whose "
            "header has Behavior, with Time or with Start (s) and Stop (s)"
        )
    for table in tables:
        titles = list(takewhile(lambda row: not _is_header(row), (row for _, row in table)))
        (_, header), *body = table[len(titles) :]
        names = list(map(_name, header))
        of_variables = _places_of_variables(names)
        by_id = defaultdict(list)
        for line, texts in body:
            # Tables that were joined repeat their header, and a spreadsheet may add totals.
            filled = dict(enumerate(texts[: len(names)]))
            own = {names[at]: text for at, text in filled.items() if at not in of_variables}
            row = _Row(line, own, {header[at]: filled.get(at, "") for at in of_variables})
            if texts == header or (texts[0].casefold() == "total" and not row.first("behavior")):
                continue
            if any(texts[len(header) :]):
                cause = f"has {len(texts)} cells, and the header has {len(header)}"
                raise InputError(f"{reading.path}, line {line}: {cause}")
            name = row.cells.get("observation id", _titled(titles, "observation id"))
            by_id[name or reading.path.stem].append(row)
        if not by_id:
            reading.warn("has a table with no events, which is left out")
        for name, rows in by_id.items():
            _refuse_shared_id(reading, name, rows)
            yield name, rows, titles


def _refuse_shared_id(reading: Reading, name: str, rows: Sequence[_Row]) -> None:
    """In exports that were joined, two projects may each have an observation of this id."""
    for column in OF_AN_OBSERVATION:
        filled = [(row.line, text) for row in rows if (text := row.first(column))]
        for (before, one), (line, other) in pairwise(filled):
            if one != other:
                raise InputError(
                    f"{reading.path}, line {line}: the observation {name!r} has the {column} "
                    f"{other!r}, but {one!r} on line {before}. If these are two observations, give "
                    "each its own id or file"
                )


def _places_of_variables(names: list[str]) -> list[int]:
    """The positions of the columns that hold the project's independent variables.

    BORIS puts them between FPS and Subject, so a column there is a variable even if it has one of
    BORIS's own names. That rule is off if the events' columns have been moved before Subject.
    """
    first = next((at + 1 for at, name in enumerate(names) if name.startswith("fps")), len(names))
    stop = max((at for at, name in enumerate(names) if name == "subject"), default=0)
    between = range(first, stop) if _is_header(names[stop:]) else ()
    return [at for at, name in enumerate(names) if at in between or not _OWN.fullmatch(name)]


def _titled(titles: Sequence[list[str]], name: str) -> str:
    return next((row[1] for row in titles if row[1:] and _name(row[0]) == name), "")


def _scorings(
    reading: Reading, name: str, rows: Sequence[_Row], titles: Sequence[list[str]]
) -> Iterator[Scoring]:
    marks, events = [], []
    row = rows[0]
    try:
        offset = _seconds(row.first("time offset") or _titled(titles, "time offset") or "0")
        files, lengths = _files(rows, titles)
        total = row.first("total length")
        total_seconds = _seconds(total) if total and "stop" in row.cells else None
        for row in rows:
            if "stop" in row.cells:
                marks.append(_bout(row))
            else:
                events.append(_event(row))
    except ValueError as error:
        raise InputError(f"{reading.path}, line {row.line}: {error}") from error
    if len(files) == 1 and not lengths[0]:
        lengths = [total_seconds]
    parts = boris_events.parts_of(reading, name, files, lengths)
    if total_seconds and not rows[0].first("source"):
        parts = _checked(reading, name, parts, total_seconds, min(mark.start for mark in marks))
    marks += boris_events.paired(events)
    below = [n for n, title in enumerate(titles) if _name(title[0]) == "variable"]
    variables = {title[0]: "".join(title[1:2]) for n in below for title in titles[n + 1 :]}
    variables |= rows[0].variables
    fields = own_fields(variables, boris_events.EVENT_FIELDS)
    whole = Scoring(reading.path, "observation", name, files, marks, fields)
    description = rows[0].first("description") or _titled(titles, "description")
    comments = (row.first("comment start", "comment") for row in rows)
    whole.was_predicted = began_as_predictions(description, comments)
    whole.is_as_predicted = events_seal(_as_in_a_project(marks)) in description
    return boris_events.scorings_of(whole, [p._replace(begins=p.begins + offset) for p in parts])


def _as_in_a_project(marks: Sequence[Mark]) -> Iterator[tuple[float, str, str, str]]:
    for mark in marks:
        for time in {mark.start, mark.end}:
            yield time, mark.fields["subject"], mark.fields["label"], mark.fields["modifiers"]


def _files(
    rows: Sequence[_Row], titles: Sequence[list[str]]
) -> tuple[list[str], list[float | None]]:
    """The first player's files in their order, and their lengths if the table gives them."""
    lengths: list[float | None] = []
    if source := rows[0].first("source"):
        players = re.split(r"[|\s]*player #\d:\s*", source, flags=re.I)
        # If a file's name holds a `;`, only a `;` after an extension separates two files.
        parting = r"(?<=\.\w\w);|(?<=\.\w{3});|(?<=\.\w{4});"
        has_own = any(";" in row.media for row in rows)
        files = re.split(parting if has_own else ";", next(filter(None, players), source))
        stated = rows[0].first("media duration").partition("|")[0].split(";")
        lengths = [None if text.casefold() in ABSENT else _seconds(text) for text in stated]
    elif not (files := [row[1] for row in titles if row[1:] and _name(row[0]) == "player #1"]):
        timed = sorted(rows, key=lambda row: _seconds(row.first("start", "time") or "0"))
        files = list(dict.fromkeys(row.media for row in timed if row.media))
    return files, lengths if len(lengths) == len(files) else [None] * len(files)


def _checked(
    reading: Reading, name: str, parts: list[Part], total: float, earliest: float
) -> list[Part]:
    """Compare the files' lengths with the observation's `total`, and refuse or warn of a gap.

    An old aggregated export never names a file with no event, though that file delays later times.
    """
    last = parts[-1]
    try:
        lacking = total - last.begins - boris_events.measured(reading, name, last.media)
    except InputError:
        # The last file is missing or unreadable, which is reported as for any other video.
        return parts
    if math.isclose(lacking, 0, abs_tol=len(parts)):
        return parts
    cause = f"lasts {total:g} s, but the videos that its rows name last {total - lacking:.6g} s"
    if lacking > 0 and (len(parts) > 1 or earliest >= lacking - 1):
        raise InputError(
            f"{reading.path}, observation {name!r}: {cause}. A video with no event may come "
            "before one of them, which this export does not say. Give the .boris project instead"
        )
    reading.warn(f"the observation {name!r} {cause}. Check that they are the same videos")
    return [part._replace(seconds=None) for part in parts]


def _seconds(text: str) -> float:
    """BORIS never groups thousands, so a comma is a spreadsheet's decimal mark."""
    if isinstance(text, Unusable):
        raise ValueError(text)
    if re.fullmatch(r"-?\d+([.,]\d+)?([eE][-+]?\d\d?)?", text):
        return float(text.replace(",", "."))
    return cells.seconds(text, "the time")


def _fields(row: _Row) -> Fields:
    # The modifiers' columns are read in the order of their numbers, wherever they stand.
    names = sorted(
        (name for name in row.cells if name.startswith("modifier")), key=lambda n: (len(n), n)
    )
    sets = (row.cells[name] for name in names)
    subject, behaviour = (row.cells.get(name, "") for name in ("subject", "behavior"))
    modifiers = "|".join(sets).split("|")
    return boris_events.event_fields(
        subject, behaviour, modifiers, row.first("behavioral category")
    )


def _bout(row: _Row) -> Mark:
    start = _seconds(row.cells.get("start", ""))
    mark = Mark(start, start, _fields(row), line=row.line)
    if row.first("behavior type").upper() == "POINT":
        return mark
    stop = row.first("stop")
    return replace(mark, end=_seconds(stop)) if stop else replace(mark, fault=NEVER_ENDS)


def _event(row: _Row) -> Event:
    status = row.first("behavior type", "status").upper()
    if status not in ("START", "STOP", "POINT"):
        raise ValueError(f"the event's status is {status!r}. Write START, STOP or POINT")
    return Event(_seconds(row.cells.get("time", "")), status, _fields(row), row.line)
