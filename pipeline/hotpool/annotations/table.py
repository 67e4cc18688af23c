"""Any table with a row for each bout, read as a manifest is."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

from hotpool.annotations.joining import read_annotations
from hotpool.annotations.marks import Mark, Reading, Scoring
from hotpool.annotations.predicted import BOUT_COLUMNS as PREDICTED_COLUMNS
from hotpool.datasets.catalog import Catalog, Folds, Video, first_few
from hotpool.datasets.columns import BOUT_COLUMNS
from hotpool.datasets.lists import Finder, ListOptions
from hotpool.datasets.manifest import STRETCH_ID, catalog_of
from hotpool.datasets.sheets import Rows, read_table
from hotpool.datasets.split_names import role_in_name, roles_by_name
from hotpool.datasets.table import list_videos
from hotpool.errors import InputError
from hotpool.store.edits import is_as_written
from hotpool.tasks.timeline.rows import NOTHING, is_bout


def read_tables(videos: Path, lists: Sequence[Path], options: ListOptions) -> tuple[Catalog, bool]:
    """The tables' rows, and whether those are bouts. Otherwise they are videos or segments.

    `--column` names the table's columns, unless it joins ours, as in label=subject+label.
    """
    joined = {ours: theirs for ours, theirs in options.columns.items() if _joins_ours(theirs)}
    own = {ours: theirs for ours, theirs in options.columns.items() if ours not in joined}
    cells, tables = {}, {}
    for path in lists:
        chosen = _columns_for(path, own, options)
        cells[path] = read_table(path, options.encoding, options.sheet, chosen)
        tables[path] = catalog_of(path, cells[path], chosen, _as_typed, True)
    predicted = {path for path in lists if _header_of_predictions(cells[path])}
    if predicted or _asks_for_bouts(options) or _hold_bouts(tables, Finder(videos)):
        return _read_bouts(videos, tables, predicted, replace(options, columns=joined)), True
    return list_videos(videos, cells, options), False


def _columns_for(path: Path, own: dict[str, str], options: ListOptions) -> dict[str, str]:
    """Those of the `--column` choices in `own` that apply to this table.

    All apply to the lab's own tables. Predictions take only those whose column they have.
    """
    if own:
        with suppress(InputError):
            rows = read_table(path, options.encoding, options.sheet, {})
            if header := _header_of_predictions(rows):
                return {ours: theirs for ours, theirs in own.items() if theirs.lower() in header}
    return own


def _header_of_predictions(rows: Rows) -> set[str]:
    """Empty unless the table has the columns of the bouts that `hotpool predict` writes."""
    header = {cell.lower() for cell in rows[0][1]}
    # A model of whole videos ranks the classes of each segment.
    return header if header >= set(PREDICTED_COLUMNS) and "rank" not in header else set()


def _read_bouts(
    videos: Path, tables: Mapping[Path, Catalog], predicted: set[Path], options: ListOptions
) -> Catalog:
    # By video and rows. Each fold's tables may repeat a recording, which is then one scoring.
    earlier: dict[tuple[str, frozenset[Video]], Scoring] = {}

    by_name = roles_by_name(path for path in tables if not tables[path].folds)

    def reader(reading: Reading) -> Iterator[Scoring]:
        rows = tables[reading.path]
        reading.warnings += rows.warnings
        if not any(row.label for row in rows.videos):
            raise InputError(f"{reading.path}: no row has a label. Add --column label=NAME")
        is_unchanged = is_as_written(reading.path, "predictions") or None
        by_video = defaultdict(list)
        find = partial(reading.finder.find_moved, beside=reading.path.parent)
        listed = rows.videos
        if reading.path in predicted:
            listed = _with_stretches(listed, reading)
        videos = {name: _video_id(find, name) for name in {row.path for row in listed}}
        for row in listed:
            by_video[videos[row.path]].append(row)
        for same in by_video.values():
            for own in _apart(reading.path, same):
                names = [row.path for row in own]
                reading.finder.check_one_video(reading.path, names, videos[names[0]])
                scoring = _scoring(reading.path, own, same, rows.folds)
                scoring.roles |= by_name.get(reading.path, {})
                scoring.was_predicted = reading.path in predicted
                scoring.is_as_predicted = is_unchanged
                cells = frozenset(replace(row, id="", path="", line=None) for row in own)
                first = earlier.setdefault((videos[names[0]], cells), scoring)
                if first.roles and scoring.roles and first.roles.keys().isdisjoint(scoring.roles):
                    first.roles |= scoring.roles
                else:
                    yield scoring

    return read_annotations(reader, videos, list(tables), options)


def _with_stretches(rows: Sequence[Video], reading: Reading) -> list[Video]:
    """Rewrite predicted rows whose video is a stretch's id, such as `a.mp4@10-20`.

    Each gets the file as its path, and a row with no label is added to mark the stretch as watched.
    """
    bouts, watched = [], {}
    for row in rows:
        if not (match := STRETCH_ID.fullmatch(row.path)):
            bouts.append(row)
            continue
        bout = replace(row, path=match["file"])
        start, end = float(match["start"]), float(match["end"]) if match["end"] else None
        watched[row.path] = replace(bout, label=None, start_seconds=start, end_seconds=end)
        if not is_bout(row) or _mark(row).is_in(*watched[row.path].span):
            bouts.append(bout)
        else:
            reading.warn(f"left out line {row.line}, whose bout is outside {row.path}")
    return [*watched.values(), *bouts]


def _apart(path: Path, rows: list[Video]) -> Iterator[list[Video]]:
    """One video's rows, for each observer. People often type a name only once."""
    observers = dict.fromkeys(row.observer for row in rows if row.observer)
    unsigned = [row for row in rows if not row.observer and is_bout(row)]
    if unsigned and len(observers) > 1:
        raise InputError(
            f"{path}, line {first_few(str(row.line) for row in unsigned)}: has no observer, and "
            f"{first_few(map(repr, observers))} scored {rows[0].path}. Give each bout its observer"
        )
    for observer in observers:
        yield [replace(row, observer=observer) for row in rows if row.observer in (observer, None)]
    if not observers:
        yield rows


def _asks_for_bouts(options: ListOptions) -> bool:
    if options.bouts or options.observers or options.only or options.ignore or options.skip_missing:
        return True
    return any(ours in BOUT_COLUMNS or _joins_ours(name) for ours, name in options.columns.items())


def _hold_bouts(tables: Mapping[Path, Catalog], finder: Finder) -> bool:
    """Whether the rows have what only bouts can. Other rows serve either task."""
    # The observers and subjects of each video, and the labels of each stretch.
    scorers: dict[str, set] = defaultdict(set)
    labels: dict[tuple, set] = defaultdict(set)
    video_of = cache(partial(_video_id, finder.find))
    for path, rows in tables.items():
        # Each observer may have a table of their own, but so may each role or fold.
        table = None if rows.folds or role_in_name(path.stem) else path
        for row in rows.videos:
            start, end = _times(row)
            if start is not None and start == end:
                return True
            if start is not None:
                scorers[video_of(row.path)].add((row.observer, row.subject, table))
                labels[video_of(row.path), start, end].add(row.label)
    return any(len(found) > 1 for found in (*scorers.values(), *labels.values()))


def _video_id(find: Callable[[str], Video | None], name: str) -> str:
    """The id of the video with this name, since rows may spell one video in two ways.

    A name that finds no video is given back as it is, and reported later.
    """
    with suppress(ValueError):
        if video := find(name):
            return video.id
    return name


def _joins_ours(theirs: str) -> bool:
    return "+" in theirs and set(theirs.lower().split("+")) <= {"subject", "observer", "label"}


def _as_typed(name: str) -> tuple[str, str]:
    return name, name


def _scoring(path: Path, rows: Sequence[Video], of_video: Sequence[Video], folds: Folds) -> Scoring:
    """`rows` are one observer's. Any row `of_video` may say what holds for the whole recording."""

    def shared(name: str, cells: Sequence[tuple[Video, Any]]) -> Any:
        filled = [(row, cell) for row, cell in cells if cell is not None]
        for row, cell in filled:
            if cell != filled[0][1]:
                raise InputError(
                    f"{path}, line {row.line}: the {name} of {row.path} is {cell!r} here, and "
                    f"{filled[0][1]!r} in line {filled[0][0].line}. A recording has one"
                )
        return filled[0][1] if filled else None

    group, fps, boxes = (
        shared(name, [(row, getattr(row, name)) for row in of_video])
        for name in ("group", "fps", "boxes")
    )
    roles = {f: shared(f, [(row, of.get(row.id)) for row in of_video]) for f, of in folds.items()}
    roles = {fold: role for fold, role in roles.items() if role}
    video, observer = rows[0].path, rows[0].observer or ""
    # Beside bouts, a row in which nothing happens is just some of their background.
    marking = (None,) if any(map(is_bout, rows)) else (None, NOTHING)
    watched = [row for row in rows if row.label in marking and _times(row) != (None, None)]
    idle = [_stretch(row) for row in rows if row.label == NOTHING]
    return Scoring(
        *(path, "", "", [video]),
        marks=[_mark(row) for row in rows if is_bout(row)],
        fields={"video": video, "observer": observer, "group": group or ""},
        watched=[_stretch(row) for row in watched],
        signs=idle,
        is_finished=bool(roles or watched or idle),
        roles=roles,
        fps=fps,
        boxes=boxes,
    )


def _times(row: Video) -> tuple[float | None, float | None]:
    if row.is_in_frames:
        return row.start_frame, row.end_frame
    return row.start_seconds, row.end_seconds


def _stretch(row: Video) -> Mark:
    start, end = _times(row)
    fields = {"subject": row.subject} if row.subject else {}
    return Mark(start or 0, math.inf if end is None else end, fields, row.is_in_frames, row.line)


def _mark(row: Video) -> Mark:
    start, end = _times(row)
    fault = None
    if start is None:
        fault = "has no start. Give it one, or name that column with --column start=NAME"
    elif end is None:
        fault = "starts and never ends. Give it an end; an instant ends where it starts"
    fields = {"label": row.label or "", "subject": row.subject or ""}
    return Mark(start or 0, end or 0, fields, row.is_in_frames, row.line, fault)
