"""Reading rows of a stored array, with whatever check it was stored with.

This uses h5py's low level: for a small array, making a `Dataset` takes longer than the read.
"""

import math
from collections.abc import Callable
from functools import cache, partial

import h5py
import numpy as np

from hotpool.store import checksums, chunks
from hotpool.store.checksums import Listed

# Takes whole blocks, the number of the first, and the rows in a block.
Check = Callable[[np.ndarray, int, int], None]


def listed_rows(dataset: h5py.h5d.DatasetID, wanted: slice, listed: Listed) -> np.ndarray:
    dtype = np.dtype(listed.dtype)
    if dtype.kind == "O":
        checksums.compare_text(listed, texts := _texts(dataset))
        return texts[wanted] if texts.ndim else texts
    if listed.checksums not in ("", checksums.GZIP):
        check = partial(checksums.compare, listed)
        return _blocks(dataset, tuple(listed.shape), dtype, wanted, check)
    packing = checksums.GZIP if listed.checksums and chunks.has_gzip_rows(dataset) else ""
    if listed != (dataset.dtype.str, list(dataset.shape), packing):
        raise checksums.Mismatch
    return unlisted_rows(dataset, wanted)


def unlisted_rows(dataset: h5py.h5d.DatasetID, wanted: slice) -> np.ndarray:
    dtype = dataset.dtype
    if dtype.kind == "O":
        texts = _texts(dataset)
        return texts[wanted] if texts.ndim else texts
    # Only an array that is not in chunks has an offset, and asking for that is quick.
    if dataset.get_offset() is None and chunks.has_gzip_rows(dataset):
        return chunks.inflate(dataset, wanted.start, wanted.stop)
    return _blocks(dataset, dataset.shape, dtype, wanted, partial(checksums.compare_crc, dataset))


def _texts(dataset: h5py.h5d.DatasetID) -> np.ndarray:
    encoded = np.empty(dataset.shape, dataset.dtype)
    dataset.read(h5py.h5s.ALL, h5py.h5s.ALL, encoded)
    return np.array([text.decode() for text in encoded.flat], str).reshape(encoded.shape)


def _blocks(
    dataset: h5py.h5d.DatasetID,
    shape: tuple[int, ...],
    dtype: np.dtype,
    wanted: slice,
    check: Check,
) -> np.ndarray:
    """Reads the whole blocks that hold the wanted rows, since a checksum covers a block."""
    step, count = checksums.block_rows(shape, dtype), shape[0] if shape else 1
    start, stop, _ = wanted.indices(count) if shape else (0, 1, 1)
    first, last = start // step * step, min(math.ceil(max(start, stop) / step) * step, count)
    rows = np.empty((last - first, *shape[1:]), dtype)
    if rows.size:
        stored = h5py.h5s.ALL
        if len(rows) < count:
            stored = dataset.get_space()
            stored.select_hyperslab((first, *[0] * len(shape[1:])), rows.shape)
        # Told how much room there is, HDF5 refuses a dataset whose stored shape has decayed.
        dataset.read(h5py.h5s.create_simple(rows.shape), stored, rows, _memory_type(dtype))
        check(rows, first // step, step)
    return rows[start - first : stop - first] if shape else rows.reshape(())


@cache
def _memory_type(dtype: np.dtype) -> h5py.h5t.TypeID:
    return h5py.h5t.py_create(dtype)
