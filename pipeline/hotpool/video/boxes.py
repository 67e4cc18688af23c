"""Read person boxes from a file: a CSV with a header, or the IDT authors' lines of numbers."""

import math
import re
from array import array
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from hotpool.csv_text import read_lines, read_rows
from hotpool.errors import InputError

COLUMNS = {
    "frame": ("frame",),
    "left": ("left", "x1", "xmin"),
    "top": ("top", "y1", "ymin"),
    "right": ("right", "x2", "xmax"),
    "bottom": ("bottom", "y2", "ymax"),
}
MAX_BOXES = 5_000_000
MAX_FRAME = 10**9
# Tools that trust a header see a few frames more than there are.
SPARE_FRAMES = 3

# The line in the file, the frame, and left, top, right and bottom.
Row = tuple[int, int, float, float, float, float]


@dataclass(frozen=True, eq=False)
class BoxFile:
    """One row for each box, sorted by frame. Frames count from 0, and `boxes` are in pixels."""

    path: Path
    lines: np.ndarray
    frames: np.ndarray
    boxes: np.ndarray

    def fractions(self, size: tuple[int, int], frame_count: int) -> np.ndarray:
        """The boxes as fractions of a frame of `size`, if they can belong to such a video."""
        boxes = (self.boxes / np.tile(size, 2)).clip(0, 1)
        late = self.frames >= frame_count + SPARE_FRAMES
        outside = (boxes[:, 2:] <= boxes[:, :2]).any(axis=1)
        for wrong, cause in (
            (late, f"the video has only {frame_count} frames that can be read"),
            (outside, f"the box lies outside the {size[0]}x{size[1]} frame"),
        ):
            if wrong.any():
                raise InputError(f"{self.path}, line {self.lines[wrong].min()}: {cause}")
        return boxes.astype(np.float32)


class LineError(Exception):
    """A fault in a box file. Its arguments are the line's number and the cause."""


def read_boxes(path: str | Path) -> BoxFile:
    """Raises `InputError`, with the line and the cause, if the file has a fault."""
    path = Path(path)
    values = array("d")
    try:
        for count, row in enumerate(_rows(path), 1):
            if count > MAX_BOXES:
                raise LineError(row[0], f"a file may have at most {MAX_BOXES:,} boxes")
            values.extend(row)
    except LineError as error:
        raise InputError("{}, line {}: {}".format(path, *error.args)) from None
    table = np.array(values).reshape(-1, 6)
    if len(table) and table[:, 2:].max() < 2:
        raise InputError(f"{path}, line {table[0, 0]:.0f}: boxes must be in pixels, not fractions")
    table = table[np.argsort(table[:, 1], kind="stable")]
    lines, frames = table[:, :2].astype(np.int64).T
    return BoxFile(path, lines, frames, boxes=table[:, 2:])


def _rows(path: Path) -> Iterator[Row]:
    """The file's boxes, in whichever format shows first: a CSV header, or a line of numbers."""
    for number, line in enumerate(read_lines(path), 1):
        if re.match(r"\s*\d[\d.eE+]*(\s|$)", line):
            return _idt_rows(path)
        delimiter = max(",;\t", key=line.count)
        if "frame" in (cell.strip().strip('"').lower() for cell in line.split(delimiter)):
            return _csv_rows(path, delimiter, header_line=number)
    raise LineError(
        1,
        f"expected the header {','.join(COLUMNS)}, or for each frame its number and then "
        "`left top right bottom confidence` for each person, separated by spaces",
    )


def _idt_rows(path: Path) -> Iterator[Row]:
    """Each line is a frame's number, then `left top right bottom confidence` for each person."""
    # Such a file has a line for every frame, so it shows whether it counts from 0 or from 1.
    origin = 1 if all(frame for _, frame, _ in _idt_lines(path)) else 0
    for number, frame, cells in _idt_lines(path):
        if len(cells) % 5:
            raise LineError(
                number,
                "expected 5 numbers for each person (left top right bottom confidence) "
                f"after the frame's, but found {len(cells)}",
            )
        for start in range(0, len(cells), 5):
            _number(number, cells[start + 4])
            yield number, frame - origin, *_box(number, cells[start : start + 4])


def _idt_lines(path: Path) -> Iterator[tuple[int, int, list[str]]]:
    for number, line in enumerate(read_lines(path), 1):
        if cells := line.partition("#")[0].split():
            yield number, _frame(number, cells[0]), cells[1:]


def _csv_rows(path: Path, delimiter: str, header_line: int) -> Iterator[Row]:
    rows = read_rows(path, delimiter, skip=header_line - 1)
    _, header = next(rows)
    columns = list(_columns(header_line, header))
    for number, row in rows:
        if len(row) <= max(columns) or any(row[len(header) :]):
            raise LineError(number, f"has {len(row)} cells, but the header has {len(header)}")
        frame, *box = (row[column] for column in columns)
        if any(box):
            yield number, _frame(number, frame), *_box(number, box)


def _columns(line: int, header: list[str]) -> Iterator[int]:
    names = [re.sub(r"[\s_]", "", cell).lower() for cell in header]
    for column, spellings in COLUMNS.items():
        found = [index for index, name in enumerate(names) if name in spellings]
        if len(found) != 1:
            raise LineError(
                line,
                f"the header needs one `{column}` column, and has {len(found)} "
                f"(expected {','.join(COLUMNS)})",
            )
        yield found[0]


def _box(line: int, cells: Iterable[str]) -> tuple[float, float, float, float]:
    left, top, right, bottom = (_number(line, cell) for cell in cells)
    if right <= left or bottom <= top:
        raise LineError(
            line, "right must exceed left, and bottom top; give two corners, not a width and height"
        )
    return left, top, right, bottom


def _frame(line: int, cell: str) -> int:
    frame = _number(line, cell)
    if not frame.is_integer() or not 0 <= frame <= MAX_FRAME:
        raise LineError(line, f"{cell!r} is not a frame number")
    return int(frame)


def _number(line: int, cell: str) -> float:
    if re.fullmatch(r"[1-9]\d?,\d{3}", cell):
        raise LineError(line, f"the comma in {cell!r} could mark thousands or decimals; remove it")
    try:
        value = float(cell.replace(",", "."))
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise LineError(line, f"{cell[:40]!r} is not a number")
    return value
