"""A file for libraries that take a failed read for damage, or go past it.

A network disk can fail once and then work. What was read meanwhile must not be cached.
"""

import errno
import io
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO


class _Watched(io.FileIO):
    failure: OSError | None = None

    def readinto(self, buffer: Any) -> int | None:
        try:
            return super().readinto(buffer)
        except OSError as error:
            error.filename, self.failure = self.name, error
            raise


class _Reader(io.BufferedReader):
    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        """A damaged index may point beyond any file. There is nothing to read there either."""
        try:
            return super().seek(offset, whence)
        except OSError as error:
            if error.errno != errno.EINVAL:
                raise
            return super().seek(0, os.SEEK_END)


@contextmanager
def watched(path: Path) -> Iterator[BinaryIO]:
    """The block ends with the `OSError` of a failed read, whatever else came of it."""
    with _Reader(raw := _Watched(os.fspath(path))) as file:
        try:
            yield file
        finally:
            if raw.failure:
                raise raw.failure
