"""A pack: an immutable HDF5 file of results, one group for each key, named after its checksum."""

import errno
import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple, NoReturn

import h5py
import numpy as np

from hotpool.errors import DamagedFile
from hotpool.store import checksums, chunks, reading
from hotpool.store.files import STAMP, check_format, remove
from hotpool.store.hashing import LENGTH, checksum
from hotpool.store.result import Result

INDEX = "_index"
# Matches packs, and not the `._NAME` that macOS puts beside each file on some disks.
PATTERN = "[!.]*.h5"
# Suffixes: of a pack that was set aside, and of the note that a pack matched its checksum.
DAMAGED, CHECKED = ".damaged", ".checked"
# h5py raises each of these for some decayed byte of a file's structure.
SIGNS_OF_DAMAGE = (checksums.Mismatch, KeyError, OSError, RuntimeError, TypeError, ValueError)


class Outcome(NamedTuple):
    """What computing one result took, and its cause if it failed."""

    seconds: float
    error: str | None = None
    transient: bool = False
    # Whether its step has warnings about it. Format version 1 does not say.
    warns: bool | None = None

    @property
    def is_version_1(self) -> bool:
        return self.warns is None

    @property
    def may_warn(self) -> bool:
        return self.warns is not False


@contextmanager
def create(path: Path) -> Iterator[h5py.File]:
    """A new HDF5 file with the format version. A failed write raises a plain `OSError`."""
    # Through a Python file, because HDF5's own driver can crash when it closes on a full disk.
    with path.open("w+b") as raw, h5py.File(raw, "w") as file:
        file.attrs.update(STAMP)
        yield file


def write_index(pack: h5py.File, outcomes: Mapping[str, Outcome]) -> None:
    # The index is text of fixed length. HDF5 keeps other text in a heap, and can loop for ever on a
    # damaged one.
    pack[INDEX] = np.bytes_(json.dumps(outcomes))


def index_of(pack: h5py.File) -> dict[str, Outcome]:
    return {key: Outcome(*row) for key, row in json.loads(pack[INDEX][()]).items()}


def read_index(path: Path) -> dict[str, Outcome] | None:
    """Each key's outcome. None if the pack is too damaged to say, or another run has removed it."""
    try:
        with h5py.File(path, "r") as pack:
            check_format(path, {"format_version": pack.attrs["format_version"]})
            return index_of(pack)
    except (OSError, KeyError, ValueError, TypeError, RuntimeError) as error:
        # A refused lock or permission is no damage, and must not get a good pack rebuilt or freed.
        of_the_file = (None, errno.EINVAL, errno.EOVERFLOW, errno.ENOENT)
        if isinstance(error, OSError) and error.errno not in of_the_file:
            raise
        with suppress(FileNotFoundError):
            _blame_disk_if_intact(path, error)
        return None


def _blame_disk_if_intact(path: Path, error: Exception) -> None:
    """Raise an `OSError` that blames the disk, if the pack still matches its checksum.

    h5py gives the same errors for a read that failed as for a file that is damaged.
    """
    if is_intact(path):
        cause = "is whole, but a read of it failed. Repeat the command"
        raise OSError(errno.EIO, cause, str(path)) from error


def name_for(path: Path) -> str:
    return f"{checksum(path)[:LENGTH]}.h5"


def is_intact(path: Path) -> bool:
    return path.name.endswith(name_for(path))


def is_sound(path: Path, remember: bool = False) -> bool:
    """`is_intact`, without reading a pack that has not been touched since it was last checked."""
    appearance = _appearance(path)
    with suppress(OSError, ValueError):
        if path.with_suffix(CHECKED).read_text() == appearance:
            return True
    intact = _was_intact(path, appearance)
    if intact and remember:
        note_checked(path, appearance)
    return intact


def note_checked(path: Path, appearance: str | None = None) -> None:
    # Without the note, the pack is only read again.
    with suppress(OSError):
        path.with_suffix(CHECKED).unlink(missing_ok=True)
        path.with_suffix(CHECKED).write_text(appearance or _appearance(path))
        path.with_suffix(CHECKED).chmod(path.stat().st_mode)


def _found_damaged(path: Path) -> DamagedFile:
    """Forget that the pack was checked, and return the error that says it is damaged.

    Its bytes changed with no trace in its size or times, so the next run must read it again.
    """
    _was_intact.cache_clear()
    with suppress(OSError):
        path.with_suffix(CHECKED).unlink()
    return DamagedFile(path)


def delete(path: Path) -> None:
    remove(path)
    path.with_suffix(CHECKED).unlink(missing_ok=True)


def _appearance(path: Path) -> str:
    """The file's size and times. They show any write, since no program can keep a file's ctime."""
    status = path.stat()
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


@lru_cache(maxsize=100_000)
def _was_intact(path: Path, appearance: str) -> bool:
    return is_intact(path)


def opened(path: Path) -> h5py.File:
    """The pack, if it is as it was written."""
    return _opened(path, _appearance(path))


@lru_cache(maxsize=64)
def _opened(path: Path, appearance: str) -> h5py.File:
    """Open a pack once. One that drops out of this cache closes when nothing in it is in use."""
    if not is_sound(path):
        raise DamagedFile(path)
    return h5py.File(path, "r")


class PackedResult(Result):
    """A result in a pack. Every read is checked, and raises `DamagedFile` if it must."""

    def __init__(self, pack: Path, key: str) -> None:
        self._pack = pack
        try:
            self._group = h5py.h5g.open(opened(pack).id, key.encode())
            self._listing = checksums.listing(self._group)
        except SIGNS_OF_DAMAGE as error:
            self._blame_pack(error)
        # `Result` takes only the arrays' names and shapes from this source.
        super().__init__(h5py.Group(self._group) if self._listing is None else self._listing)

    def __reduce__(self) -> tuple[type[Result], tuple[dict[str, np.ndarray]]]:
        """A pickle or a copy holds the arrays, since an open file cannot be passed on."""
        return Result, (dict(self),)

    def __getitem__(self, name: str) -> np.ndarray:
        return self.rows(name, 0, None)

    def rows(self, name: str, start: int, stop: int | None) -> np.ndarray:
        try:
            dataset = h5py.h5d.open(self._group, name.encode())
            if self._listing is None:
                return reading.unlisted_rows(dataset, slice(start, stop))
            return reading.listed_rows(dataset, slice(start, stop), self._listing[name])
        except SIGNS_OF_DAMAGE as error:
            if isinstance(error, KeyError) and name not in self:
                raise KeyError(name) from None
            self._blame_pack(error)

    def blocks(self, name: str, start: int = 0) -> Iterator[np.ndarray]:
        # Reading no rows still compares the array's type and shape with the listing.
        self.rows(name, 0, 0)
        try:
            dataset = h5py.h5d.open(self._group, name.encode())
            if chunks.has_gzip_rows(dataset):
                yield from chunks.inflated(dataset, start, dataset.shape[0])
                return
        except SIGNS_OF_DAMAGE as error:
            self._blame_pack(error)
        yield from super().blocks(name, start)

    def check(self, name: str) -> None:
        """Read one array through, with little of it in memory."""
        shape = self.shape(name)
        step = 16 * checksums.block_rows(shape, np.dtype(self._source[name].dtype))
        for start in range(0, shape[0] if shape else 1, step):
            self.rows(name, start, start + step)

    def copy(self, name: str, into: h5py.Group, new_name: str) -> None:
        """Check an array and copy it chunk by chunk, so that a long flow is never all in memory."""
        self.check(name)
        try:
            into.copy(h5py.Group(self._group)[name], new_name)
        except SIGNS_OF_DAMAGE as error:
            self._blame_pack(error)

    def _blame_pack(self, error: Exception) -> NoReturn:
        # HDF5's own complaints, as of a chunk that does not unpack, have no number.
        if getattr(error, "errno", None):
            raise error
        _blame_disk_if_intact(self._pack, error)
        raise _found_damaged(self._pack) from error
