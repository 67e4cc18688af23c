"""Find files that end before their structure does. FFmpeg plays most of them without complaint.

Byte lengths tell a cut-off download from a header that only overstates its frame count.
"""

import os
import struct
from typing import BinaryIO

from hotpool.video.mp4 import mp4_boxes

MP4_BOXES = (b"ftyp", b"moov", b"moof", b"mdat", b"wide", b"free")
MATROSKA_SEGMENT = 0x18538067


def missing_bytes(file: BinaryIO) -> int:
    """How much longer the file says that it is."""
    size = file.seek(0, os.SEEK_END)
    head = _read(file, 0, 12)
    if head.startswith(b"RIFF") and head[8:] == b"AVI ":
        return _avi_end(file, size) - size
    if head[4:8] in MP4_BOXES:
        return _mp4_end(file, size) - size
    if head.startswith(b"\x1a\x45\xdf\xa3"):
        return _matroska_end(file, size) - size
    if head.startswith(b"GIF8"):
        is_whole = _read(file, max(size - 512, 0), 512).rstrip(b"\0\r\n").endswith(b";")
        # It is written in one go and states no length, so a cut one is taken to lack much.
        return 0 if is_whole else size
    return 0


def _read(file: BinaryIO, offset: int, count: int) -> bytes:
    file.seek(offset)
    return file.read(count)


def _avi_end(file: BinaryIO, size: int) -> int:
    """The frames are in LIST chunks. A file that lacks only the index after them is whole."""
    offset = 0
    inside_riff = False
    while offset + 8 <= size:
        name, length = struct.unpack("<4sI", _read(file, offset, 8))
        end = offset + 8 + length
        # A writer that cannot seek leaves the length open.
        if length == 0xFFFFFFFF or not (inside_riff or name == b"RIFF"):
            return size
        if end <= size:
            offset = end + length % 2
        elif name == b"RIFF":
            offset, inside_riff = offset + 12, True
        else:
            return end if name == b"LIST" else size
    return size


def _mp4_end(file: BinaryIO, size: int) -> int:
    for name, _, end in mp4_boxes(file, 0, size):
        # Some cameras append data of their own, which is not a box.
        if end > size and name in MP4_BOXES:
            return end
    return size


def _matroska_end(file: BinaryIO, size: int) -> int:
    offset = 0
    while offset < size:
        header = _read(file, offset, 16).ljust(16, b"\x80")
        # The leading zeros of an element's id, and then of its length, give the field's width.
        id_width = 9 - header[0].bit_length()
        length_width = 9 - header[id_width].bit_length()
        if id_width > 4 or length_width > 8:
            return size
        unknown = (1 << 7 * length_width) - 1
        length = int.from_bytes(header[id_width : id_width + length_width]) & unknown
        offset += id_width + length_width
        # A live recording leaves lengths open; its children follow, and have theirs.
        if length != unknown:
            offset += length
            if int.from_bytes(header[:id_width]) == MATROSKA_SEGMENT:
                break
    return max(offset, size)
