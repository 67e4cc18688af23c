"""A table whose rows arrive out of order, and may not fit in memory."""

from math import prod
from tempfile import SpooledTemporaryFile

import numpy as np

_BYTES_IN_MEMORY = 4 << 20


class Spool:
    """Takes its row shape and type from what is written, and moves to a file when it is large."""

    def __init__(self) -> None:
        self._file = SpooledTemporaryFile(_BYTES_IN_MEMORY)  # noqa: SIM115

    def write(self, start: int, rows: np.ndarray) -> None:
        self._row_shape, self._dtype = rows.shape[1:], rows.dtype
        self._row_bytes = prod(self._row_shape) * rows.itemsize
        if start * self._row_bytes > _BYTES_IN_MEMORY:
            # Otherwise the gap before these rows would be filled in memory first.
            self._file.rollover()
        self._file.seek(start * self._row_bytes)
        self._file.write(rows.tobytes())

    def read(self, start: int, stop: int) -> np.ndarray:
        rows = np.empty((stop - start, *self._row_shape), self._dtype)
        self._file.seek(int(start) * self._row_bytes)
        self._file.readinto(rows.data)
        return rows

    def close(self) -> None:
        self._file.close()
