"""Writing a step's output into an HDF5 group."""

from collections.abc import Collection, Iterable, Iterator

import h5py
import numpy as np
from isal import isal_zlib

from hotpool.store.result import Arrays, Output, Result, in_pieces

CHUNK_BYTES = 1 << 19
BUFFER_BYTES = 4 << 20
GZIP_LEVEL = 1


def write_arrays(group: h5py.Group, output: Output, compressed: Collection[str] = ()) -> None:
    """Write the pieces as they come. A small output has chunks only in its `compressed` arrays."""
    writers: dict[str, _ChunkWriter] = {}
    for arrays, more in _buffered(in_pieces(output)):
        for name, array in arrays.items():
            if array.dtype.kind == "U":
                array = array.astype(h5py.string_dtype())
            if name in writers:
                writers[name].append(array)
            elif name in group:
                _append(group[name], array)
            elif array.ndim and (more or name in compressed) and all(array.shape[1:]):
                rows = CHUNK_BYTES // (array.itemsize * int(np.prod(array.shape[1:])))
                dataset = group.create_dataset(
                    name,
                    shape=(0, *array.shape[1:]),
                    dtype=array.dtype,
                    maxshape=(None, *array.shape[1:]),
                    chunks=(max(1, rows if more else min(rows, len(array))), *array.shape[1:]),
                    compression=GZIP_LEVEL if name in compressed else None,
                )
                # The chunks of a dataset of text hold addresses, which only HDF5 can give.
                if name in compressed and not array.dtype.hasobject:
                    writers[name] = _ChunkWriter(dataset)
                    writers[name].append(array)
                else:
                    _append(dataset, array)
            else:
                group[name] = array
    for writer in writers.values():
        writer.finish()


def _append(dataset: h5py.Dataset, rows: np.ndarray) -> None:
    start = len(dataset)
    dataset.resize(start + len(rows), axis=0)
    dataset[start:] = rows


class _ChunkWriter:
    """Fills a gzip dataset with chunks that it compresses itself.

    h5py holds one lock for the whole process while it compresses, so threads would take turns.
    ISA-L holds none, and writes zlib's format four times as fast.
    """

    def __init__(self, dataset: h5py.Dataset) -> None:
        self._dataset = dataset
        self._chunk = np.empty(dataset.chunks, dataset.dtype)
        self._count = 0

    def append(self, rows: np.ndarray) -> None:
        if rows.shape[1:] != self._chunk.shape[1:]:
            raise ValueError(
                f"{self._dataset.name} has rows of {self._chunk.shape[1:]}, not {rows.shape[1:]}"
            )
        self._dataset.resize(self._count + len(rows), axis=0)
        while len(rows):
            filled = self._count % len(self._chunk)
            fitting, rows = rows[: len(self._chunk) - filled], rows[len(self._chunk) - filled :]
            self._count += len(fitting)
            if len(fitting) < len(self._chunk):
                self._chunk[filled : filled + len(fitting)] = fitting
                fitting = self._chunk
            if not self._count % len(self._chunk):
                self._write(self._count - len(self._chunk), fitting)

    def finish(self) -> None:
        """Write the last chunk, padded with zeros, since HDF5 stores it at full size too."""
        if filled := self._count % len(self._chunk):
            self._chunk[filled:] = 0
            self._write(self._count - filled, self._chunk)

    def _write(self, first_row: int, chunk: np.ndarray) -> None:
        corner = (first_row, *[0] * (chunk.ndim - 1))
        data = np.ascontiguousarray(chunk, self._chunk.dtype).data
        self._dataset.id.write_direct_chunk(corner, isal_zlib.compress(data, GZIP_LEVEL))


def _buffered(pieces: Iterable[Arrays]) -> Iterator[tuple[Arrays, bool]]:
    """Pieces joined into larger ones, each with whether more may follow."""
    held: list[Arrays] = []
    size = 0
    for piece in pieces:
        if size > BUFFER_BYTES:
            yield Result.gather(held), True
            held, size = [], 0
        held.append({name: np.asarray(array) for name, array in piece.items()})
        size += sum(array.nbytes for array in held[-1].values())
    yield Result.gather(held), False
