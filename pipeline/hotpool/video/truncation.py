"""Find files that end before their structure does. FFmpeg plays most of them without complaint.

Byte lengths tell a cut-off download from a header that only overstates its frame count.
"""

import os
import re
import struct
from typing import BinaryIO

from hotpool.video.mp4 import mp4_boxes

MP4_BOXES = (b"ftyp", b"moov", b"moof", b"mdat", b"wide", b"free")
MATROSKA_SEGMENT = 0x18538067
# How the ids of the first two objects in a WMV file begin.
ASF_HEADER, ASF_DATA = bytes.fromhex("3026b2758e66cf11"), bytes.fromhex("3626b2758e66cf11")
ASF_FLAGS = re.compile(rb"\xa1\xdc\xab\x8c\x47\xa9\xcf\x11.{80}(.)", re.DOTALL)
FLV_SIZE = re.compile(rb"\0\x08filesize\0(.{8})", re.DOTALL)
FLV_TAG_HEADER_BYTES = 11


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
    if head.startswith(ASF_HEADER):
        return _asf_end(file, size) - size
    if head.startswith(b"FLV\1"):
        return _flv_end(file, size) - size
    if head.startswith(b"GIF8"):
        is_whole = _read(file, max(size - 512, 0), 512).rstrip(b"\0\r\n").endswith(b";")
        # It is written in one go and states no length, so a cut one is taken to lack much.
        return 0 if is_whole else size
    return 0


def _read(file: BinaryIO, offset: int, count: int) -> bytes:
    file.seek(offset)
    return file.read(count)


def _avi_end(file: BinaryIO, size: int) -> int:
    """Where an AVI should end, by the LIST chunks that hold its frames.

    A file that lacks only the index after them counts as whole.
    """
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


def _asf_end(file: BinaryIO, size: int) -> int:
    """Where a WMV should end, by the object that follows the header and holds the frames.

    Each object has a 16-byte id, and then its length.
    """
    start = min(int.from_bytes(_read(file, 16, 8), "little"), size)
    data = _read(file, start, 24)
    # The lowest of these flags marks a broadcast, whose stated lengths mean nothing.
    flags = ASF_FLAGS.search(_read(file, 0, min(start, 1 << 20)))
    if not (data.startswith(ASF_DATA) and flags) or flags[1][0] & 1:
        return size
    return max(start + int.from_bytes(data[16:], "little"), size)


def _flv_end(file: BinaryIO, size: int) -> int:
    """Where an FLV should end: at its stated size, but only if its last tag is cut.

    Editors may change a file and leave the stated size as it was.
    """
    # Each tag has its data's length in its header, and is followed by its whole length.
    whole = int.from_bytes(_read(file, size - 4, 4))
    data = int.from_bytes(_read(file, size - 3 - whole, 3)) if whole < size - 4 else -1
    stated = FLV_SIZE.search(_read(file, 0, 4096))
    if data + FLV_TAG_HEADER_BYTES == whole or not stated:
        return size
    [end] = struct.unpack(">d", stated[1])
    return int(end) if size < end < 2**63 else size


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
