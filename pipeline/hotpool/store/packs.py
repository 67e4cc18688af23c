"""A pack: an immutable HDF5 file of results, one group for each key, named after its checksum."""

import errno
import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import h5py

from hotpool.store.files import STAMP, check_format
from hotpool.store.hashing import LENGTH, checksum

INDEX = "_index"


class Outcome(NamedTuple):
    """What computing one result took, and its cause if it failed."""

    seconds: float
    error: str | None = None
    transient: bool = False


@contextmanager
def create(path: Path) -> Iterator[h5py.File]:
    """A new HDF5 file with the format version. A failed write raises a plain `OSError`."""
    # Through a Python file, because HDF5's own driver can crash when it closes on a full disk.
    with path.open("w+b") as raw, h5py.File(raw, "w") as file:
        file.attrs.update(STAMP)
        yield file


def write_index(pack: h5py.File, outcomes: Mapping[str, Outcome]) -> None:
    pack[INDEX] = json.dumps(outcomes)


def index_of(pack: h5py.File) -> dict[str, Outcome]:
    return {key: Outcome(*row) for key, row in json.loads(pack[INDEX][()]).items()}


def read_index(path: Path) -> dict[str, Outcome] | None:
    """None if the file is too damaged to say what it holds."""
    try:
        with h5py.File(path, "r") as pack:
            check_format(path, {"format_version": pack.attrs["format_version"]})
            return index_of(pack)
    except (OSError, KeyError, ValueError, TypeError, RuntimeError) as error:
        # A refused lock or permission is no damage, and must not get a good pack rebuilt or freed.
        if isinstance(error, OSError) and error.errno not in (None, errno.EINVAL, errno.EOVERFLOW):
            raise
        return None


def name_for(path: Path) -> str:
    return f"{checksum(path)[:LENGTH]}.h5"


def is_intact(path: Path) -> bool:
    return path.name.endswith(name_for(path))


@lru_cache(maxsize=64)
def opened(path: Path) -> h5py.File:
    """A file that drops out of this cache closes once nothing in it is in use."""
    return h5py.File(path, "r")
