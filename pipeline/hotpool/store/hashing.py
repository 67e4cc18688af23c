"""Hashes of settings and of files."""

import hashlib
import heapq
import json
import os
import stat
import time
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from operator import attrgetter
from pathlib import Path
from typing import Any

from hotpool import disk
from hotpool.store.files import read_json, write_json

LENGTH = 32
READERS = 8
SAVE_EVERY_SECONDS = 60
# A quick look reads this many files by each of two clocks, and none larger: a second at most.
QUICK_FILES = 50
QUICK_BYTES = 16 << 20


def text_digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogateescape")).hexdigest()[:LENGTH]


def digest(value: Any) -> str:
    return text_digest(json.dumps(value, sort_keys=True))


def checksum(path: Path) -> str:
    """SHA-256 of a file, or a hash of the names and bytes of the files in a folder."""
    if disk.is_dir(path):
        return digest([(file.name, checksum(Path(file))) for file in _members(str(path))])
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _members(folder: str) -> list[os.DirEntry[str]]:
    files = (file for file in os.scandir(folder) if file.is_file())
    return sorted((file for file in files if not file.name.startswith(".")), key=attrgetter("name"))


def appearance(path: str) -> tuple[int, str]:
    """Size, and a mark that changes whenever the contents may have."""
    status = os.stat(path)  # noqa: PTH116 (a Path for each of 250,000 videos doubles the time)
    if stat.S_ISDIR(status.st_mode):
        members = [(file.name, *appearance(file.path)) for file in _members(path)]
        return sum(size for _, size, _ in members), digest(members)
    if not stat.S_ISREG(status.st_mode):
        raise OSError(0, "not a regular file")
    return status.st_size, f"{status.st_mtime_ns}:{status.st_ctime_ns}"


class FileHashes:
    """Checksums, remembered by path, size and times, so that each file is read once."""

    def __init__(self, memory: Path) -> None:
        self._memory = memory
        self._known: dict[str, list[Any]] = (
            read_json(memory)["files"] if disk.exists(memory) else {}
        )
        self.checksums: dict[str, str] = {}
        self.sizes: dict[str, int] = {}
        self.errors: dict[str, OSError] = {}

    def look(self, paths: Iterable[str]) -> dict[str, str]:
        """Note each file's size and remembered checksum. Returns the marks of those to read."""
        unread = {}
        for path in dict.fromkeys(paths):
            try:
                self.sizes[path], mark = appearance(path)
            except OSError as error:
                self.errors[path] = error
                continue
            known = self._known.get(path)
            if known and known[:2] == [self.sizes[path], mark]:
                self.checksums[path] = known[2]
            else:
                unread[path] = mark
        return unread

    def current(self, path: str) -> str | None:
        """The checksum that a file has now, or None if it cannot be read. Threads may call it."""
        try:
            known, looks = self._known.get(path), list(appearance(path))
            if not known or known[:2] != looks:
                known = self._known[path] = [*looks, checksum(Path(path))]
        except OSError:
            return None
        return known[2]

    def seem_changed(self, known: Mapping[str, str]) -> set[str]:
        """The files that lack their known checksum, as far as that is quick to tell.

        Of those that were touched, the small ones touched or written last are read. The rest go
        by their size. A folder, and a file that is gone, count as unchanged.
        """
        changed, touched = set(), []
        # Unlike Path's, this `isfile` does not raise if the file is out of reach.
        for path in filter(os.path.isfile, known):
            size, mark = appearance(path)
            if (remembered := self._known.get(path)) and remembered[:2] == [size, mark]:
                if remembered[2] != known[path]:
                    changed.add(path)
            elif size != self._sizes_by_checksum.get(known[path], size):
                changed.add(path)
            elif size <= QUICK_BYTES:
                touched.append(path)
        # A copy or a chmod touches every file, but keeps the times at which they were written.
        clocks = os.path.getctime, os.path.getmtime
        latest = {path for clock in clocks for path in heapq.nlargest(QUICK_FILES, touched, clock)}
        return changed | {path for path in latest if self.current(path) not in (None, known[path])}

    @cached_property
    def _sizes_by_checksum(self) -> dict[str, int]:
        """Each remembered file's size. Unlike paths and times, sizes hold after a project moves."""
        return {checksum: size for size, _, checksum in self._known.values()}

    def read(self, unread: dict[str, str], remember: bool) -> Iterable[str]:
        """Checksum the files, yielding each path when it is done."""
        paths = list(unread)
        saved_at = time.monotonic()
        with ThreadPoolExecutor(READERS) as readers:
            for start in range(0, len(paths), 1024):
                batch = paths[start : start + 1024]
                slices = [batch[i::READERS] for i in range(READERS)]
                list(readers.map(lambda part: self._read(part, unread), slices))
                yield from batch
                last = start + len(batch) == len(paths)
                if remember and (last or time.monotonic() - saved_at > SAVE_EVERY_SECONDS):
                    write_json(self._memory, {"files": self._known})
                    saved_at = time.monotonic()

    def _read(self, paths: list[str], marks: dict[str, str]) -> None:
        for path in paths:
            try:
                self.checksums[path] = checksum(Path(path))
            except OSError as error:
                self.errors[path] = error
            else:
                self._known[path] = [self.sizes[path], marks[path], self.checksums[path]]
