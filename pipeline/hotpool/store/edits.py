"""Telling whether somebody has edited a table since hotpool wrote it.

A table has no room for a checksum of itself, so a hidden file beside it holds that.
"""

import shutil
from collections.abc import Callable
from itertools import count
from pathlib import Path

from hotpool.store.files import write_text
from hotpool.store.hashing import checksum


def note_written(path: Path) -> None:
    write_text(_note(path), checksum(path))


def is_as_written(path: Path) -> bool:
    return _note(path).is_file() and _note(path).read_bytes() == checksum(path).encode()


def write_keeping_edits(path: Path, write: Callable[[], None]) -> Path | None:
    """Have `write` replace the file. If that would lose a person's work, give a copy's name."""
    copy = None
    if path.is_file() and path.stat().st_size and not is_as_written(path):
        names = (path.with_name(f"{path.name}.bak{number}") for number in count(1))
        copy = next(name for name in names if not name.exists())
        shutil.copy(path, copy)
    try:
        write()
        note_written(path)
    finally:
        if copy and checksum(copy) == checksum(path):
            copy.unlink()
            copy = None
    return copy


def _note(path: Path) -> Path:
    return path.with_name(f".{path.name}.checksum")
