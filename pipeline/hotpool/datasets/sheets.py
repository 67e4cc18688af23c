"""The rows of a table from its header on, whether it is saved as CSV or as a workbook."""

import re
from collections.abc import Mapping
from contextlib import closing
from itertools import islice
from pathlib import Path

from hotpool.csv_text import read_lines, read_rows
from hotpool.datasets.catalog import MAX_VIDEOS
from hotpool.datasets.columns import header_rank
from hotpool.datasets.folder import VIDEO_SUFFIXES
from hotpool.datasets.workbooks import read_sheets
from hotpool.errors import InputError

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm")
# The line number and the cells of each row that has any. The first is the header.
Rows = list[tuple[int, list[str]]]
# What `--column OURS=THEIRS` said, or None where there is no such option.
Chosen = Mapping[str, str] | None

SEPARATORS = ",;\t|"
SECOND_HEADER = "is a second header, unlike the first. Give joined tables the same columns"
_TITLE_LINES = 20
# A cell that explains its column: in brackets, or three words or more that are no path.
_NOTE = re.compile(r"[(\[].*[)\]]|([^\s/\\]+\s+){2,}[^\s/\\]+")


def read_table(path: Path, encoding: str, sheet: str | None, chosen: Chosen) -> Rows:
    if is_workbook(path):
        return _from_workbook(path, sheet, chosen)
    return _from_text(path, encoding, chosen)


def is_workbook(path: Path) -> bool:
    """A workbook in a format that cannot be read is refused."""
    if path.suffix.lower() == ".xls":
        # Instruments often give that name to text with tabs.
        with path.open("rb") as file:
            if b"\0" not in file.read(512):
                return False
    if path.suffix.lower() in (".xls", ".xlsb", ".ods", ".numbers"):
        raise InputError(f'{path}: this format is not read. Save it as .xlsx or as "CSV UTF-8"')
    return path.suffix.lower() in WORKBOOK_SUFFIXES


def _from_text(path: Path, encoding: str, chosen: Chosen) -> Rows:
    with closing(read_lines(path, encoding)) as lines:
        top = list(islice(lines, _TITLE_LINES))
        # Counted first, so that too long a file is refused before it fills the memory.
        if next(islice(lines, max(0, MAX_VIDEOS + 1 - len(top)), None), None) is not None:
            raise InputError(f"{path}: has more than the limit of {MAX_VIDEOS:,} rows")
    ways = [(skip, separator) for skip in range(len(top)) for separator in SEPARATORS]
    candidates = [[c.strip().strip('"') for c in top[skip].split(mark)] for skip, mark in ways]
    if (best := _header_among(path, candidates, chosen, len(SEPARATORS))) is None:
        raise _no_header(path, chosen)
    skip, separator = ways[best]
    return list(read_rows(path, separator, skip, encoding))


def _from_workbook(path: Path, name: str | None, chosen: Chosen) -> Rows:
    sheets = read_sheets(path)
    if name is not None and name not in sheets:
        raise InputError(f"{path}: no sheet {name!r} (there are {', '.join(map(repr, sheets))})")
    tables = {
        title: [(line, row) for line, row in enumerate(rows, 1) if line > skip and any(row)]
        for title, rows in sheets.items()
        if name in (None, title)
        and (skip := _header_among(path, rows[:_TITLE_LINES], chosen)) is not None
    }
    if not tables:
        raise _no_header(path, chosen)
    filled = [title for title, rows in tables.items() if len(rows) > 1] or list(tables)[:1]
    if len(filled) > 1:
        option = "--set reading.sheet=NAME" if chosen is None else "--sheet NAME"
        raise InputError(
            f"{path}: the sheets {', '.join(map(repr, filled))} each list videos. "
            f"Choose one with {option}"
        )
    return tables[filled[0]]


def _header_among(path: Path, rows: list[list[str]], chosen: Chosen, ways: int = 1) -> int | None:
    """The first of the rows that name most columns, a column of videos among them.

    `rows` has each line split in so many `ways`, one after another.
    """
    ranks = {at: rank for at, row in enumerate(rows) if (rank := header_rank(row, chosen))}
    if (best := max(ranks, key=ranks.__getitem__, default=None)) is None:
        return None
    for at in ranks:
        between = rows[at + ways : best - best % ways : ways]
        if _lists_videos(rows[at], between, rows[best], chosen):
            raise InputError(f"{path}, line {best // ways + 1}: {SECOND_HEADER}")
    return best


def _lists_videos(
    header: list[str], rows: list[list[str]], later: list[str], chosen: Chosen
) -> bool:
    """Whether what stands above a `later` header is a table of its own, and not titles or notes."""
    places = [at for at, name in enumerate(header) if header_rank([name], chosen)]
    names = [row[at] for row in rows for at in places if row[at:]]
    shared = {name.lower() for name in header if name} & {name.lower() for name in later}
    # A video may be named with no extension.
    is_named = len(shared) > 1 and any(name and not _NOTE.fullmatch(name) for name in names)
    return is_named or any(name.lower().endswith((*VIDEO_SUFFIXES, ".npy")) for name in names)


def _no_header(path: Path, chosen: Chosen) -> InputError:
    if chosen is None:
        remedy = (
            "A manifest starts with a line such as video,label,split; "
            "`hotpool manifest table` makes one from a table with other names"
        )
    else:
        remedy = "Name the column of videos with --column video=NAME"
    name = (chosen or {}).get("video", "video")
    return InputError(f"{path}, line 1: no header with a `{name}` column. {remedy}")
