"""Reading compressed arrays from several threads at once.

h5py holds one lock for the whole process while it inflates, which would feed a GPU with one core's
worth of flow. Here it only fetches the chunks, and ISA-L inflates them without a lock.
"""

from collections.abc import Iterator
from math import prod

import h5py
import numpy as np
from isal import isal_zlib
from isal.igzip_lib import IsalError


def has_gzip_rows(dataset: h5py.h5d.DatasetID) -> bool:
    """Whether the array is in chunks of whole rows that went through gzip and nothing else."""
    layout = dataset.get_create_plist()
    return (
        layout.get_nfilters() == 1
        and layout.get_filter(0)[0] == h5py.h5z.FILTER_DEFLATE
        and layout.get_chunk()[1:] == dataset.shape[1:]
    )


def inflated(dataset: h5py.h5d.DatasetID, start: int, stop: int) -> Iterator[np.ndarray]:
    """Rows of an array that `has_gzip_rows`, a read-only chunk at a time.

    Damage raises `OSError`.
    """
    shape, dtype = dataset.get_create_plist().get_chunk(), dataset.dtype
    size = prod(shape) * dtype.itemsize
    for first in range(start - start % shape[0], stop, shape[0]) if start < stop else ():
        try:
            skipped, data = dataset.read_direct_chunk((first, *[0] * (len(shape) - 1)))
            data = data if skipped else isal_zlib.decompress(data, bufsize=size)
            chunk = np.frombuffer(data, dtype).reshape(shape)
        # isal's type stubs declare its error as an instance.
        except (IsalError, RuntimeError, ValueError) as error:  # type: ignore[misc]
            raise OSError(f"the chunk at row {first} is damaged") from error
        yield chunk[max(start - first, 0) : stop - first]


def inflate(dataset: h5py.h5d.DatasetID, start: int, stop: int | None) -> np.ndarray:
    """The rows that `inflated` gives, in one array."""
    start, stop, _ = slice(start, stop).indices(dataset.shape[0])
    rows, filled = np.empty((max(stop - start, 0), *dataset.shape[1:]), dataset.dtype), 0
    for part in inflated(dataset, start, stop):
        rows[filled : filled + len(part)] = part
        filled += len(part)
    return rows
