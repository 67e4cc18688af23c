"""A label map: the name of each class that a list gives by its number."""

import csv
import re
from collections.abc import Collection, Sequence
from itertools import dropwhile
from pathlib import Path

from hotpool.datasets.folder import VIDEO_SUFFIXES
from hotpool.errors import InputError

_NUMBER = r'"?(?P<number>\d{1,12})(\.0)?"?'
_NUMBERED = (
    re.compile(rf"{_NUMBER} *(?P<separator>[,;:\t ]) *(?P<name>.+)"),
    re.compile(rf"(?P<name>.+?) *(?P<separator>[,;:]) *{_NUMBER}[,;]*"),
)
# First lines that are more often a header than a class.
_HEADERS = ("action", "category", "class", "classes", "class_name", "label", "labels", "name")


def class_names(path: Path, lines: Sequence[str]) -> list[str]:
    """Each line is a name. It may have its number from 0 too, and then there may be a header."""
    refusal = f"{path}: a label map has a name in each line, and class 0 first"
    if re.match(r'[{[]\s*("|$)', lines[0]):
        raise InputError(f"{refusal}. This is JSON")
    if any(cell.lower().endswith(VIDEO_SUFFIXES) for cell in re.split(r'[,;"]', lines[-1])):
        raise InputError(f"{refusal}. For a table of videos, use `hotpool manifest table`")
    filled = [line for line in lines if any(map(str.isalnum, line))]
    for form in _NUMBERED:
        rows = list(dropwhile(lambda row: not row, map(form.fullmatch, filled)))
        names = {int(row["number"]): _name(row) for row in rows if row}
        # In `score:1` and `score:2`, the numbers are part of the names.
        if not all(rows) or len(set(names.values())) < 2:
            continue
        if sorted(names) == list(range(len(rows))):
            return [names[number] for number in range(len(rows))]
        # UCF-101's own map counts from 1, and MMAction2's lists of it from 0.
        if len(rows) == len(filled) or min(names) <= 1:
            raise InputError(f"{refusal}. Its numbers are not 0 to {len(rows) - 1}")
    return list(lines)


def _name(row: re.Match[str]) -> str:
    """The class's name in a row. In a table it may be quoted, and have more cells after it."""
    if row["separator"] in ": ":
        return row["name"]
    return next(csv.reader([row["name"]], delimiter=row["separator"]))[0].strip()


def header_warnings(path: Path, names: Sequence[str], used: Collection[str]) -> list[str]:
    """Warn if a label map's first line may be a header.

    A header would give every class the name before its own, and leave the last name unused.
    """
    is_likely = names[0].lower() in _HEADERS or all(name in used for name in names[:-1])
    if names[-1] in used or not is_likely:
        return []
    return [
        f"{path}: class 0 is {names[0]!r}, and no video is a {names[-1]!r}, the last class. If the "
        "first line is a header, every label is wrong: remove that line."
    ]
