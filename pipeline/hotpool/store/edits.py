"""Telling whether somebody has edited a table since hotpool wrote it.

A table has no room for a checksum of itself, so a hidden file beside it holds that.
"""

import shutil
from collections.abc import Callable
from functools import partial
from itertools import count
from pathlib import Path
from typing import Literal

from hotpool import disk
from hotpool.store.files import holds_other_kind, write_text
from hotpool.store.hashing import checksum

# One kind never passes for another, so that predictions do not replace a manifest.
Kind = Literal["manifest", "predictions", "run"]


def note_written(path: Path, kind: Kind) -> None:
    write_text(_note(path), f"{kind} {checksum(path)}")


def is_as_written(path: Path, kind: Kind) -> bool:
    return (
        disk.is_file(_note(path))
        and _note(path).read_bytes() == f"{kind} {checksum(path)}".encode()
    )


def free_name(path: Path, pattern: str = "{name}.bak{number}") -> Path:
    """The first name beside `path` that no file has."""
    parts = {"name": path.name, "stem": path.stem, "suffix": path.suffix}
    names = (path.with_name(pattern.format(number=number, **parts)) for number in count(1))
    return next(name for name in names if not disk.exists(name))


def write_keeping_edits(path: Path, write: Callable[[], None]) -> Path | None:
    """Have `write` replace a manifest. If that would lose a person's work, give a copy's name."""
    copy = None
    if holds_other_kind(path, partial(is_as_written, kind="manifest")):
        shutil.copy(path, copy := free_name(path))
    try:
        write()
        note_written(path, "manifest")
    finally:
        if copy and checksum(copy) == checksum(path):
            copy.unlink()
            copy = None
    return copy


def set_aside_if_edited(path: Path) -> Path | None:
    """Rename a run's file if somebody has edited it, and return its new name, or else None.

    Call it before the run replaces or removes that file.
    """
    is_edited = disk.is_file(path) and disk.is_file(_note(path)) and not is_as_written(path, "run")
    if not is_edited:
        return None
    copy = path.rename(free_name(path))
    _note(path).unlink()
    return copy


def remove_with_note(path: Path) -> None:
    for file in (path, _note(path)):
        file.unlink(missing_ok=True)


def _note(path: Path) -> Path:
    return path.with_name(f".{path.name}.checksum")
