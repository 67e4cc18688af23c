"""Files that appear whole or not at all, and say which format they are in."""

import errno
import json
import os
import shutil
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from hotpool import disk
from hotpool.errors import InputError
from hotpool.version import __version__

FORMAT_VERSION = 2
STAMP = {"format_version": FORMAT_VERSION, "hotpool_version": __version__}
UNFINISHED = ".unfinished"
NEARLY_FULL_BYTES = 1 << 24


def check_format(path: Path, stamp: Mapping[str, Any]) -> None:
    if "format_version" not in stamp:
        raise InputError(f"{path}: not written by hotpool (it has no format version)")
    if int(stamp["format_version"]) > FORMAT_VERSION:
        raise InputError(
            f"{path}: format version {stamp['format_version']} is newer than version"
            f" {FORMAT_VERSION}, which hotpool {__version__} reads (upgrade hotpool)"
        )


@contextmanager
def scratch_file(folder: Path) -> Iterator[Path]:
    """A fresh name in `folder`. What is still under it afterwards is removed."""
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f".{uuid.uuid4().hex}{UNFINISHED}"
    try:
        yield path
    except OSError as error:
        # A failed write does not say where. Another disk's error is left as it is.
        full = error.errno == errno.EDQUOT or shutil.disk_usage(folder).free < NEARLY_FULL_BYTES
        if error.errno in (errno.ENOSPC, errno.EDQUOT) and full and not error.filename:
            error.filename = str(path)
        elif error.errno in (errno.EACCES, errno.EROFS) and str(error.filename) == str(path):
            # The fresh name would mean nothing to the user.
            error.filename = str(folder)
        raise
    finally:
        remove(path)


def remove(path: Path) -> None:
    if disk.is_dir(path):
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def flush(path: Path) -> None:
    with path.open("rb") as file:
        os.fsync(file.fileno())


def is_stream(path: Path) -> bool:
    """Whether the path is a device or a pipe, which a rename would replace with a file.

    Any name in `/dev` or `/dev/fd` counts, since `/dev/stdout` may lead to a plain file.
    """
    is_special = path.is_char_device() or path.is_block_device() or path.is_fifo()
    return is_special or str(path.parent) in ("/dev", "/dev/fd")


@contextmanager
def replacing(path: Path, choose_name: Callable[[], Path] | None = None) -> Iterator[Path]:
    """Write to the yielded name, which becomes `path` if all goes well.

    `choose_name` is asked once it is written, and may give another name in that folder.
    """
    if is_stream(path):
        raise InputError(f"{path}: is a device or a pipe. Name a file")
    with scratch_file(path.parent) as scratch:
        yield scratch
        flush(scratch)
        scratch.replace(choose_name() if choose_name else path)


@contextmanager
def new_folder(folder: Path) -> Iterator[Path]:
    """Write into the yielded folder, which becomes `folder` if all goes well."""
    with scratch_file(folder.resolve().parent) as scratch:
        scratch.mkdir()
        yield scratch
        scratch.replace(folder.resolve())


def write_text(path: Path, text: str) -> None:
    """Replace the file with this text, unless it holds the text already."""
    data = text.encode()
    if not (disk.is_file(path) and path.read_bytes() == data):
        with replacing(path) as scratch:
            scratch.write_bytes(data)


def write_json(path: Path, content: Mapping[str, Any], indent: int | None = None) -> None:
    write_text(path, json.dumps({**STAMP, **content}, indent=indent) + "\n")


def read_json(path: Path) -> dict[str, Any]:
    try:
        content = json.loads(path.read_bytes())
    except ValueError as error:
        raise InputError(f"{path}: damaged ({error}); restore it or delete it") from error
    check_format(path, content)
    return content


def holds_other_kind(path: Path, is_of_kind: Callable[[Path], bool]) -> bool:
    """Whether an output of this kind would replace something else. An empty file is nothing."""
    return disk.is_file(path) and path.stat().st_size > 0 and not is_of_kind(path)


def refuse_other_kind(path: Path, kind: str, is_of_kind: Callable[[Path], bool]) -> None:
    """An output replaces only one like it. Any other file may hold labels, a video or weights."""
    if holds_other_kind(path, is_of_kind):
        raise InputError(
            f"{path}: exists, and is not {kind}. Give --out another name, or delete it first"
        )
