"""Checksums of stored arrays, which every read compares.

They catch bytes that decay on a disk with no trace in the file's times. HDF5's own Fletcher-32
filter would make a large read four times as slow. Compressed arrays have gzip's checksum instead.

A result's checksums are in an attribute of its group, the listing, with each array's type and
shape. Reading it is quicker than asking HDF5 for those, so checking costs only the hashing.
"""

import json
import math
from typing import NamedTuple

import h5py
import numpy as np
from isal.isal_zlib import crc32
from xxhash import xxh3_64_hexdigest

# An attribute holds less than 64 kB, so a longer listing goes on in `arrays1`. It is stored as
# bytes: HDF5 keeps text of any length in a heap, and can loop for ever on a damaged one.
LISTING = b"arrays%d"
ATTRIBUTE_BYTES = 60_000
# In a result without a listing, each dataset may have this: the CRC-32 of each block.
CRC = b"crc32"
GZIP = "gzip"
DIGITS = 16
BLOCK_BYTES = 1 << 18
MOST_BLOCKS = 8192


class Mismatch(Exception):
    """What was read is not what was written."""


class Listed(NamedTuple):
    dtype: str
    shape: list[int]
    # The checksum of each block of rows, joined end to end. Text has one checksum and an empty
    # array has none. A compressed array has the word `GZIP` instead.
    checksums: str


def add(group: h5py.Group) -> None:
    """List a finished result's arrays."""
    listed = {}

    def note(name: str, member: h5py.HLObject) -> None:
        if isinstance(member, h5py.Dataset):
            listed[name] = Listed(member.dtype.str, list(member.shape), _of_dataset(member))

    group.visititems(note)
    text = json.dumps(listed, separators=(",", ":")).encode()
    stored = np.frombuffer(xxh3_64_hexdigest(text).encode() + text, np.uint8)
    for number, at in enumerate(range(0, len(stored), ATTRIBUTE_BYTES)):
        group.attrs[LISTING % number] = stored[at : at + ATTRIBUTE_BYTES]


def listing(group: h5py.h5g.GroupID) -> dict[str, Listed] | None:
    """A result's listing, by array name, or None if the result was stored without one."""
    parts: list[np.ndarray] = []
    while h5py.h5a.exists(group, LISTING % len(parts)):
        attribute = h5py.h5a.open(group, LISTING % len(parts))
        parts.append(np.empty(attribute.get_storage_size(), np.uint8))
        attribute.read(parts[-1], h5py.h5t.NATIVE_UINT8)
    if not parts:
        return None
    text = b"".join(part.data for part in parts)
    if xxh3_64_hexdigest(text[DIGITS:]).encode() != text[:DIGITS]:
        raise Mismatch
    return {name: Listed(*row) for name, row in json.loads(text[DIGITS:].decode()).items()}


def block_rows(shape: tuple[int, ...], dtype: np.dtype) -> int:
    """How many rows one checksum covers.

    It is a power of two, so that the stretches of rows that steps read are whole blocks.
    """
    row_bytes = max(math.prod(shape[1:]) * dtype.itemsize, 1)
    rows = max(BLOCK_BYTES // row_bytes, 2 * math.prod(shape[:1]) // MOST_BLOCKS + 1)
    return 1 << (rows.bit_length() - 1)


def compare(listed: Listed, rows: np.ndarray, first_block: int, step: int) -> None:
    """Raise `Mismatch` if `rows`, whole blocks of `step` rows, differ from their checksums."""
    data = rows.data
    found = "".join([xxh3_64_hexdigest(data[at : at + step]) for at in range(0, len(data), step)])
    if not listed.checksums.startswith(found, first_block * DIGITS):
        raise Mismatch


def compare_text(listed: Listed, texts: np.ndarray) -> None:
    if _of_text(texts) != listed.checksums:
        raise Mismatch


def compare_crc(dataset: h5py.h5d.DatasetID, rows: np.ndarray, first_block: int, step: int) -> None:
    """Raise `Mismatch` if the rows differ from their CRCs. Arrays of format version 1 have none."""
    if h5py.h5a.exists(dataset, CRC):
        attribute = h5py.h5a.open(dataset, CRC)
        attribute.read(expected := np.empty(attribute.shape, np.uint32), h5py.h5t.NATIVE_UINT32)
        found = [crc32(rows[at : at + step]) for at in range(0, len(rows), step)]
        if found != expected[first_block : first_block + len(found)].tolist():
            raise Mismatch


def _of_dataset(dataset: h5py.Dataset) -> str:
    if dataset.dtype.kind == "O":
        return _of_text(np.asarray(dataset.asstr()[()], dtype=str))
    if dataset.dtype.kind not in "biufcS" or not dataset.size:
        return ""
    if dataset.compression:
        return GZIP
    step = block_rows(dataset.shape, dataset.dtype)
    if not dataset.shape or len(dataset) <= step:
        return xxh3_64_hexdigest(dataset[...])
    return "".join(xxh3_64_hexdigest(dataset[n : n + step]) for n in range(0, len(dataset), step))


def _of_text(texts: np.ndarray) -> str:
    return xxh3_64_hexdigest(json.dumps(texts.tolist()).encode())
