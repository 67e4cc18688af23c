"""The boxes that an MP4 or MOV file is made of. A box holds data, or other boxes."""

import struct
from collections.abc import Iterator
from typing import BinaryIO


def mp4_boxes(file: BinaryIO, start: int, end: int) -> Iterator[tuple[bytes, int, int]]:
    """Each box between these bytes: its name, and where its content begins and is said to end."""
    while start + 16 <= end:
        file.seek(start)
        length, name, long_length = struct.unpack(">I4sQ", file.read(16))
        # A length of 1 means that the true one follows the name, and 0 that the box takes all the
        # rest.
        header, length = (16, long_length) if length == 1 else (8, length or end - start)
        if length < 8:
            return
        yield name, start + min(header, length), start + length
        start += length


def nested_boxes(
    file: BinaryIO, start: int, end: int, names: tuple[bytes, ...]
) -> Iterator[tuple[int, int]]:
    """Where the content begins and ends, of each box that these names lead to."""
    for name, first, stop in mp4_boxes(file, start, end):
        if name == names[0]:
            inside = first, min(stop, end)
            yield from nested_boxes(file, *inside, names[1:]) if names[1:] else [inside]
