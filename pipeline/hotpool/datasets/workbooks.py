"""The cells of an `.xlsx` workbook, as the text that a CSV file would hold."""

import datetime
import re
import warnings
import zipfile
from pathlib import Path
from typing import Any

from hotpool.errors import InputError

MAX_UNPACKED_BYTES = 200_000_000
MAX_CELLS = 10_000_000


class Unusable(str):
    """Stands for a cell with no value to trust. Its text says why, for when the cell is needed."""


def read_sheets(path: Path) -> dict[str, list[list[str]]]:
    """The rows of each sheet that is not hidden, by its name. Formulas give their saved values."""
    # openpyxl gives either a formula or its value, and both are needed to tell a missing value.
    values, formulas = _load(path, data_only=True), _load(path, data_only=False)
    sheets = [sheet for sheet in values.worksheets if sheet.sheet_state == "visible"]
    if sum(sheet.max_row * sheet.max_column for sheet in sheets) > MAX_CELLS:
        raise InputError(f"{path}: has more than the limit of {MAX_CELLS:,} cells. Save it as CSV")
    return {sheet.title: _rows(sheet, formulas[sheet.title]) for sheet in sheets}


def _load(path: Path, data_only: bool) -> Any:
    import openpyxl

    try:
        with zipfile.ZipFile(path) as archive:
            size = sum(member.file_size for member in archive.infolist())
        if size <= MAX_UNPACKED_BYTES:
            # openpyxl's warnings are about styles and extensions that it would lose on saving.
            with warnings.catch_warnings(action="ignore"):
                return openpyxl.load_workbook(path, data_only=data_only, keep_links=False)
    except Exception as error:  # A damaged workbook raises whatever its zip or XML parser does.
        raise InputError(f"{path}: cannot be read as an Excel workbook ({error})") from error
    raise InputError(
        f"{path}: unpacks to more than the limit of {MAX_UNPACKED_BYTES:,} bytes. Save it as CSV"
    )


def _rows(values: Any, formulas: Any) -> list[list[str]]:
    rows = [
        [_text(cell, formulas.cell(cell.row, cell.column).data_type == "f") for cell in row]
        for row in values.iter_rows()
    ]
    # A cell that is merged down several rows belongs to each of them.
    for merged in values.merged_cells.ranges:
        column = merged.min_col - 1
        for row in rows[merged.min_row : merged.max_row]:
            row[column] = rows[merged.min_row - 1][column]
    return rows


def _text(cell: Any, is_formula: bool) -> str:
    value = cell.value
    if value is None:
        # A formula whose value is empty text has the type `str`.
        if is_formula and cell.data_type == "n":
            return Unusable(
                f"cell {cell.coordinate} is a formula whose value was never saved. "
                "Open the workbook in a spreadsheet, and save it again"
            )
        return ""
    if cell.data_type == "e":
        return Unusable(f"cell {cell.coordinate} holds the error {value}")
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, int | float):
        # The format 000 shows 7 as 007.
        digits = len(cell.number_format) if re.fullmatch("0+", cell.number_format) else 1
        return f"{int(value):0{digits}}" if value % 1 == 0 else f"{value:.15g}"
    if isinstance(value, datetime.time):
        value = datetime.datetime.combine(datetime.date.min, value) - datetime.datetime.min
    if isinstance(value, datetime.timedelta):
        return _time(value, cell)
    if isinstance(value, datetime.datetime):
        return str(value).removesuffix(" 00:00:00")
    return str(value).strip()


def _time(value: datetime.timedelta, cell: Any) -> str:
    """Excel takes a typed 1:05 for hours and minutes. The cell's format shows when it did."""
    minutes, seconds = divmod(value.total_seconds(), 60)
    hours, minutes = divmod(int(minutes), 60)
    shown = re.sub(r'\[\$.*?\]|".*?"', "", cell.number_format.lower())
    hides_hours = hours and "h" not in shown and "[" not in shown
    if value and not seconds and ("s" not in shown or hides_hours):
        return Unusable(
            f"cell {cell.coordinate} was typed as {hours}:{minutes:02}, which Excel holds as "
            f"{hours} h {minutes} min. Type minutes and seconds as 0:{hours:02}:{minutes:02}, or "
            "give the cell the format h:mm:ss if hours are meant"
        )
    return f"{hours}:{minutes:02}:{seconds:09.6f}".rstrip("0").removesuffix(".")
