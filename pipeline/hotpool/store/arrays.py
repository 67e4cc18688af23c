"""Writing a step's output into an HDF5 group."""

from collections.abc import Collection, Iterable, Iterator, Mapping

import h5py
import numpy as np

from hotpool.store.result import Arrays, Output, Result

CHUNK_BYTES = 1 << 19
BUFFER_BYTES = 4 << 20


def write_arrays(group: h5py.Group, output: Output, compressed: Collection[str] = ()) -> None:
    """Pieces are written as they come. An output that ends soon is stored without chunks."""
    for arrays, more in _buffered([output] if isinstance(output, Mapping) else output):
        for name, array in arrays.items():
            if array.dtype.kind == "U":
                array = array.astype(h5py.string_dtype())
            if name in group:
                dataset = group[name]
                start = len(dataset)
                dataset.resize(start + len(array), axis=0)
                dataset[start:] = array
            elif array.ndim and (more or name in compressed) and all(array.shape[1:]):
                rows = CHUNK_BYTES // (array.itemsize * int(np.prod(array.shape[1:])))
                group.create_dataset(
                    name,
                    data=array,
                    maxshape=(None, *array.shape[1:]),
                    chunks=(max(1, rows if more else min(rows, len(array))), *array.shape[1:]),
                    compression=1 if name in compressed else None,
                )
            else:
                group[name] = array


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
