"""The manifest: a table with one row for each video."""

import os
import re
from collections.abc import Callable, Collection
from dataclasses import replace
from functools import partial
from pathlib import Path

from hotpool.csv_text import UTF8, write_csv
from hotpool.datasets import cells
from hotpool.datasets.catalog import ROLES as ROLES  # Programs import it from here.
from hotpool.datasets.catalog import Catalog, Folds, Video
from hotpool.datasets.columns import TIME_COLUMNS, Columns, find_columns
from hotpool.datasets.manifest_doubts import doubts_about, standing_in, time_texts
from hotpool.datasets.sheets import SECOND_HEADER, Chosen, Rows, read_table
from hotpool.datasets.workbooks import Unusable
from hotpool.errors import InputError

# The text of each cell that is not empty, by our name for its column.
Row = dict[str, str]
# From a `video` cell to the id and the path of the whole video.
Locate = Callable[[str], tuple[str, str]]

# What `segment_id` makes of seconds.
STRETCH_ID = re.compile(r"(?P<file>.+)@(?P<start>\d+(\.\d+)?)-(?P<end>\d+(\.\d+)?)?")


def read_manifest(
    path: Path,
    encoding: str = UTF8,
    sheet: str | None = None,
    chosen: Chosen = None,
    locate: Locate | None = None,
    bouts: bool = False,
    basic: bool = False,
) -> Catalog:
    """Read the rows as they are. No video file is opened, and `checks` judges the whole.

    Videos are relative to the manifest, unless `locate` finds them. Rows that are `bouts` may
    end where they start. Several may have the same times, so their ids are `video@line`.
    `basic` is for the setting `reading.columns`.
    """
    return catalog_of(path, read_table(path, encoding, sheet, chosen), chosen, locate, bouts, basic)


def catalog_of(
    path: Path,
    rows: Rows,
    chosen: Chosen,
    locate: Locate | None,
    bouts: bool = False,
    basic: bool = False,
) -> Catalog:
    """`read_manifest`, for a table whose cells have been read."""
    (line, header), *body = rows
    # Tables that were joined repeat their header.
    names = _as_names(header)
    body = [(number, texts) for number, texts in body if _as_names(texts) != names]
    base = str(path.parent.resolve())
    locate = locate or partial(_relative, base=base)
    videos, guesses = [], list[str]()
    try:
        columns = find_columns(header, [texts for _, texts in body], chosen, bouts, basic)
        guesses += standing_in(header, columns) if chosen is None and not bouts else ()
        folds: Folds = {name: {} for name in columns.folds}
        totals = body.pop()[0] if body and _is_total(body[-1][1], columns, base) else None
        has_commas = cells.have_decimal_commas(time_texts(body, columns))
        for line, texts in body:
            if _is_header(texts, names.values(), columns):
                raise ValueError(SECOND_HEADER)
            row = _row(texts, len(header), columns)
            for name in row.keys() & TIME_COLUMNS if has_commas else ():
                row[name] = cells.with_point(row[name])
            video = _video(row, columns, locate, base, line)
            _check_order(video, bouts)
            if bouts:
                video = replace(video, id=f"{locate(row['video'])[0]}@{line}")
            for fold, roles in folds.items():
                if fold in row:
                    roles[video.id] = cells.role(row[fold], fold)
            videos.append(video)
    except ValueError as error:
        cause = ". The run ".join([str(error), *guesses])
        raise InputError(f"{path}, line {line}: {cause}") from error
    if not videos:
        raise InputError(f"{path}: lists no videos")
    doubts = [*doubts_about(header, body, columns, videos, bouts, basic), *guesses]
    if totals:
        doubts.append(f"ignored line {totals}, which holds totals")
    used = {fold: roles for fold, roles in folds.items() if roles}
    return Catalog(videos, used, [f"{path}: {doubt}." for doubt in doubts])


def write_manifest(path: Path, catalog: Catalog, bouts: bool = False) -> None:
    """Write the columns in use, with paths relative to the manifest. `bouts` have no ids."""
    base = path.parent.resolve()
    videos = catalog.videos
    columns: dict[str, list] = {
        "video": [os.path.relpath(video.path, base) for video in videos],
        "id": [None if bouts else video.id for video in videos],
        "label": [video.label for video in videos],
        "start": [video.start_seconds for video in videos],
        "end": [video.end_seconds for video in videos],
        "subject": [video.subject for video in videos],
        "start_frame": [video.start_frame for video in videos],
        "end_frame": [video.end_frame for video in videos],
        "boxes": [video.boxes and os.path.relpath(video.boxes, base) for video in videos],
        "group": [video.group for video in videos],
        "fps": [video.fps for video in videos],
    }
    for fold, roles in catalog.folds.items():
        columns[fold] = [roles.get(video.id) for video in videos]
    used = {name: cells for name, cells in columns.items() if any(c is not None for c in cells)}
    try:
        write_csv(path, list(used), zip(*used.values(), strict=True))
    except OSError as error:
        raise InputError(f"{path}: cannot be written ({error.strerror})") from error


def segment_id(name: str, start: float | None, end: float | None, unit: str = "") -> str:
    """`name@start-end`, the same however the numbers were spelt. Frames have the unit `f`."""
    if start is None and end is None:
        return name
    return f"{name}@{start or 0:.15g}{unit}-" + ("" if end is None else f"{end:.15g}{unit}")


def _as_names(texts: list[str]) -> dict[int, str]:
    """The cells that are not empty, in lower case, by their places."""
    return {at: text.lower() for at, text in enumerate(texts) if text}


def _is_header(texts: list[str], names: Collection[str], columns: Columns) -> bool:
    """Whether it has several of the header's names, with one in place of a video."""
    at = columns.places["video"]
    if at >= len(texts) or texts[at].lower() not in names:
        return False
    return len({*_as_names(texts).values()}.intersection(names)) > 1


def _is_total(texts: list[str], columns: Columns, base: str) -> bool:
    """Whether this is the row of sums that a spreadsheet puts under a table."""
    video = dict(enumerate(texts)).get(columns.places["video"], "")
    # Under the videos there may be their count.
    name = texts[0] if not video or video.isdecimal() else video
    is_named = name.lower() in ("total", "totals", "sum")
    return is_named and not os.path.lexists(f"{base}/{video or name}")


def _row(texts: list[str], width: int, columns: Columns) -> Row:
    if any(texts[width:]):
        raise ValueError(
            f"has {len(texts)} cells, and the header has {width}. "
            "Put quotes round a cell that holds the separator"
        )
    row = {name: texts[at] for name, at in columns.places.items() if at < len(texts) and texts[at]}
    for text in row.values():
        if isinstance(text, Unusable):
            raise ValueError(text)
    return row


def _video(row: Row, columns: Columns, locate: Locate, base: str, line: int) -> Video:
    if "video" not in row:
        raise ValueError("the `video` cell is empty")
    name, path = locate(row["video"])
    start, end = _seconds(row, columns)
    first = stop = None
    if start is None and end is None:
        first, stop = _frames(row)
    elif ("start_frame" in row or "end_frame" in row) and not any(
        edge in row and f"{edge}_frame" in row for edge in ("start", "end")
    ):
        raise ValueError("one end of the segment is in seconds, and one in frames. Use one unit")
    return Video(
        id=row.get("id") or segment_id(segment_id(name, start, end), first, stop, "f"),
        path=path,
        label=row.get("label"),
        start_seconds=start,
        end_seconds=end,
        boxes=_relative(row["boxes"], base)[1] if "boxes" in row else None,
        group=row.get("group"),
        line=line,
        fps=cells.fps(row["fps"]) if "fps" in row else None,
        start_frame=first,
        end_frame=stop,
        subject=row.get("subject"),
        observer=row.get("observer"),
    )


def _seconds(row: Row, columns: Columns) -> tuple[float | None, float | None]:
    start, end, duration = (
        cells.seconds(row[name], name, columns.unit_seconds(name)) if name in row else None
        for name in TIME_COLUMNS
    )
    if duration is not None:
        end = round((start or 0) + duration, 9)
    return start, end


def _frames(row: Row) -> tuple[int | None, int | None]:
    first, stop = (
        cells.frame(row[name], name) if name in row else None
        for name in ("start_frame", "end_frame")
    )
    return first, stop


def _check_order(video: Video, may_be_instant: bool) -> None:
    start, end = video.start_seconds or 0, video.end_seconds
    first, stop = video.start_frame or 0, video.end_frame
    if may_be_instant and (end == start or stop == first):
        return
    if end is not None and end <= start:
        hint = ". If the rows are bouts and instants, set task=timeline" * (end == start)
        raise ValueError(f"the segment ends at {end:g} s, not after its start at {start:g} s{hint}")
    if stop is not None and stop <= first:
        raise ValueError(
            f"end_frame is {stop}, not after start_frame {first}. A segment stops before its "
            "end_frame"
        )


def _relative(text: str, base: str) -> tuple[str, str]:
    """The id and the path of a file that a manifest in the folder `base` names."""
    name = _slashed(text, base)
    return os.path.normpath(f"/{name}").lstrip("/"), _absolute(name, base)


def _slashed(name: str, base: str) -> str:
    """A backslash is Windows' separator, unless a file has it in its name."""
    if "\\" in name and not os.path.lexists(_absolute(name, base)):
        return name.replace("\\", "/")
    return name


def _absolute(name: str, base: str) -> str:
    # By text alone: asking a network file system about each row would take minutes.
    return os.path.normpath(name if name.startswith("/") else f"{base.rstrip('/')}/{name}")
