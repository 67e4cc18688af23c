"""Why a manifest that can be read may not be read as its writer meant."""

import re
from collections.abc import Iterator, Sequence

from hotpool.datasets import cells
from hotpool.datasets.catalog import Video, first_few
from hotpool.datasets.columns import TIME_COLUMNS, Columns, holds_roles
from hotpool.datasets.labels import twin_groups
from hotpool.datasets.sheets import Rows

# A frame at 100 a second.
SHORTEST_SECONDS = 0.01
_CLOCK_NAME = re.compile(r"(?<![a-z])(h+\W?)?m+[\W_]?ss(?![a-z])", re.IGNORECASE)
_BARE_CLOCK = re.compile(r"(?=.*[1-9])\d+[.,]?[0-5]\d")


def doubts_about(
    header: list[str],
    body: Rows,
    columns: Columns,
    videos: Sequence[Video],
    bouts: bool,
    basic: bool,
) -> Iterator[str]:
    """Sentences with no file's name and no full stop."""
    yield from _ignored(header, body, columns, videos, basic)
    yield from _shifted_cells(header, body)
    yield from _hours_for_minutes(body, columns)
    yield from _missing_units(header, body, columns)
    yield from _clocks_without_colons(header, body, columns)
    yield from _thousands(body, columns)
    yield from _brief_segments(videos)
    yield from _unread_rates(body, columns)
    yield from twin_groups(videos)
    if not bouts:
        # A timeline takes one row's rate for the whole recording, and refuses a second rate.
        yield from _two_rates(videos)
    elif "id" in columns.places and any(_filled(body, columns.places["id"])):
        name = header[columns.places["id"]]
        yield f"ignored the column {name!r}, since a recording's id is its path"


def time_texts(body: Rows, columns: Columns) -> list[str]:
    return [text for column in _time_columns(body, columns) for text in column]


def _time_columns(body: Rows, columns: Columns) -> list[list[str]]:
    places = (columns.places[name] for name in TIME_COLUMNS if name in columns.places)
    return [[text for _, text in _filled(body, at)] for at in places]


def _filled(body: Rows, at: int) -> Iterator[tuple[int, str]]:
    """The line and the text of each cell of a column that is not empty."""
    return ((line, texts[at]) for line, texts in body if at < len(texts) and texts[at])


def _ignored(
    header: list[str], body: Rows, columns: Columns, videos: Sequence[Video], basic: bool
) -> Iterator[str]:
    if unread := [
        repr(name) if name else f"number {at + 1} (it has no name)"
        for at, name in enumerate(header)
        if at not in columns.places.values() and (name or any(_filled(body, at)))
    ]:
        used = ", ".join(
            ours if header[at].lower() == ours else f"{header[at]!r} as {ours}"
            for ours, at in columns.places.items()
        )
        why = ", since reading.columns is basic" if basic else ""
        yield f"ignored the column(s) {first_few(unread, shown=50)}, and read only {used}{why}"
    rows = [texts for _, texts in body]
    unused = (at for at in range(len(header)) if at not in columns.places.values())
    for at in [] if columns.folds or basic else [at for at in unused if holds_roles(rows, at)][:1]:
        yield (
            f"the column {header[at]!r} looks like a split, and is not read, so one is drawn at "
            "random. To use yours, name it `split`"
        )
    timed = {v.line for v in videos if v.start_seconds is not None or v.end_seconds is not None}
    frames = [at for name, at in columns.places.items() if name in ("start_frame", "end_frame")]
    if unread := [repr(header[at]) for at in frames if timed & dict(_filled(body, at)).keys()]:
        yield f"ignored the column(s) {first_few(unread)} in the rows that also give seconds"


def standing_in(header: list[str], columns: Columns) -> Iterator[str]:
    """Warn of columns that were read as times or as a split under names unlike ours.

    In a table with our name for the videos, an `onset` or a `phase` may be the user's own.
    """
    places = columns.places
    # Only the first of these is doubted: if the start is right, the column beside it is its end.
    edges = [name for name in ("start", "start_frame", "end", "end_frame") if name in places][:1]
    guessed = [
        f"{header[places[ours]]!r} as {ours}"
        for ours in (*edges, *columns.folds)
        if not any(word in header[places[ours]].lower() for word in ("start", "end", "split"))
    ]
    if guessed and header[places["video"]].lower() == "video":
        yield f"read {', '.join(guessed)}. If that is not meant, set reading.columns=basic"


def _hours_for_minutes(body: Rows, columns: Columns) -> Iterator[str]:
    """A spreadsheet may turn a typed 1:05 into 1:05:00, which only its lack of seconds betrays."""
    clocks = [
        (cells.seconds(text, name), line, text)
        for name in columns.places.keys() & TIME_COLUMNS
        for line, text in _filled(body, columns.places[name])
        if text.count(":") == 2
    ]
    latest, line, text = max(clocks, default=(0, 0, ""))
    if latest and latest % 60 == 0 and (latest >= 3600 or all(c[0] % 60 == 0 for c in clocks)):
        hours, minutes = divmod(int(latest) // 60, 60)
        yield (
            f"the time {text} in line {line} is read as {hours} h {minutes} min. A spreadsheet "
            f"makes that of a typed {hours}:{minutes:02}; if you meant minutes and seconds, write "
            "the times as numbers of seconds"
        )


def _missing_units(header: list[str], body: Rows, columns: Columns) -> Iterator[str]:
    """A `duration` beside `start_ms` may well be in milliseconds too."""
    times = {name: at for name, at in columns.places.items() if name in TIME_COLUMNS}
    unlike = [header[at] for name, at in times.items() if columns.unit_seconds(name) != 1]
    for name, at in times.items():
        if unlike and name not in columns.units and any(":" not in t for _, t in _filled(body, at)):
            yield (
                f"read {header[at]!r} in seconds, unlike {unlike[0]!r}. Name its unit, as in "
                f"{name}_s, {name}_ms or {name}_min"
            )


def _clocks_without_colons(header: list[str], body: Rows, columns: Columns) -> Iterator[str]:
    """Under a name such as `start (mm.ss)`, 1.30 and 0130 mean 90 s, but are read as numbers."""
    for name in TIME_COLUMNS:
        if (at := columns.places.get(name)) is not None and _CLOCK_NAME.search(header[at]):
            texts = (text for _, text in _filled(body, at))
            if text := next(filter(_BARE_CLOCK.fullmatch, texts), None):
                yield (
                    f"read {text} in {header[at]!r} as a number of seconds. If it has minutes too, "
                    "write it with a colon, as in 1:30"
                )


def _unread_rates(body: Rows, columns: Columns) -> Iterator[str]:
    rates = _filled(body, columns.places["fps"]) if "fps" in columns.places else ()
    if unread := [f"{text!r} in line {line}" for line, text in rates if not cells.fps(text)]:
        yield (
            f"ignored the fps {first_few(unread)}, so the file's own rate counts. Write frames "
            "per second, such as 25 or 30000/1001"
        )


def _two_rates(videos: Sequence[Video]) -> Iterator[str]:
    first_of_file: dict[str, Video] = {}
    for video in videos:
        if (first := first_of_file.setdefault(video.path, video)).fps != video.fps:
            yield (
                f"lines {first.line} and {video.line} differ in the fps of one file, and each is "
                "read at its own. Give every row of a file the same fps"
            )
            return


def _shifted_cells(header: list[str], body: Rows) -> Iterator[str]:
    """Warn of rows whose cells seem to have moved one column to the right.

    An unquoted separator in a cell does that. It pushes an empty last cell beyond the header.
    """
    width = len(header)
    longer = [str(line) for line, texts in body if len(texts) > width and texts[width - 1]]
    if longer and any(len(texts) == width and not texts[-1] for _, texts in body):
        yield (
            f"line {first_few(longer)} has more cells than the header, so they may be in the wrong "
            "columns. Put quotes round a cell that holds the separator"
        )


def _thousands(body: Rows, columns: Columns) -> Iterator[str]:
    times = _time_columns(body, columns)
    if points := cells.doubtful_points([text for column in times for text in column]):
        yield (
            f"took the point in {first_few(points)} to mark decimals, though other times have "
            "decimal commas. If it marks thousands, remove it"
        )
        return
    # Each column is judged alone: trials may start at whole seconds and end at any millisecond.
    for column in times:
        yield from cells.points_among_whole_numbers(column)


def _brief_segments(videos: Sequence[Video]) -> Iterator[str]:
    lengths = [v.end_seconds - (v.start_seconds or 0) for v in videos if v.end_seconds is not None]
    lasting = [seconds for seconds in lengths if seconds]
    if 2 * sum(seconds < SHORTEST_SECONDS for seconds in lasting) > len(lasting):
        yield (
            f"most rows last under {SHORTEST_SECONDS:g} s, which is less than a usual frame. Check "
            "the times' unit: a spreadsheet's times are in days once they lose their format"
        )
