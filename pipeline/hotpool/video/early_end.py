"""Signs that a recording went on after the last frame that was read. Runs in a decoder process.

A download or a copy that reserves its file first leaves zeros where it stopped, and not a short
file. Unlike a cut that `truncation.py` finds, these signs prove nothing, so they only warn.
"""

from pathlib import Path
from typing import BinaryIO

import av
from av.container import InputContainer
from av.video import VideoStream

from hotpool.video.containers import container_name
from hotpool.video.limits import MAX_HOURS
from hotpool.video.mp4 import mp4_boxes, nested_boxes
from hotpool.video.odd_times import falls_short

# These containers state the length of the picture itself.
PICTURES_LENGTH = ("ivf", "mxf", "rm")
# These containers state a length that may be the sound's, or be out of date.
SOME_LENGTH = ("asf", "avi", "flv", "matroska")
BLOCK_BYTES = 4096
# The longest line that comes before a frame's pixels in a Y4M file.
Y4M_LINE_BYTES = 80
# A transport stream's packets begin with this mark, and have one of these lengths after it.
TS_MARK, TS_PACKET_BYTES = 0x47, (188, 204)


def early_end(
    path: Path,
    container: InputContainer,
    stream: VideoStream,
    seconds: float,
    frames: int,
    bytes_read: int,
) -> str:
    """A sign that the recording went on, or "". Its `frames` were found to last `seconds`."""
    name, size = container_name(container), path.stat().st_size
    stated = _stated_seconds(container, stream)
    if name in PICTURES_LENGTH and falls_short(stated, seconds, frames):
        return f"it states a length of {stated:.2f} s"
    with path.open("rb") as file:
        if name == "mov":
            return "a fragment is zeroed" if _has_zeroed_fragment(file, size) else ""
        # Recorders leave zeros after whole files too.
        is_whole = 0 < stated < seconds * (1 + 2 / frames)
        zeros = 0 if is_whole else _last_zeros(file, size)
        # A black picture or a silence may be zeros too, but not for longer than a frame.
        if zeros > max(BLOCK_BYTES, size / frames):
            return f"its last {zeros:,} bytes are zeros"
        if name == "mpegts" and not _ends_with_packet(file, size):
            return "it ends inside a packet"
    if name == "yuv4mpegpipe" and size - bytes_read > Y4M_LINE_BYTES:
        return "it ends inside a frame"
    return ""


def _stated_seconds(container: InputContainer, stream: VideoStream) -> float:
    """The length that the header states, or 0 if there is none to go by.

    A writer that cannot seek may leave the largest possible number there.
    """
    if container_name(container) not in (*PICTURES_LENGTH, *SOME_LENGTH):
        return 0.0
    of_picture = float((stream.duration or 0) * (stream.time_base or 0))
    seconds = of_picture or (container.duration or 0) / av.time_base
    return seconds if seconds < MAX_HOURS * 3600 else 0.0


def _has_zeroed_fragment(file: BinaryIO, size: int) -> bool:
    """Whether an MP4 of fragments has zeros where a fragment should be.

    Zeros read as a box that takes all the rest. Without fragments, an index finds each frame.
    """
    if not any(nested_boxes(file, 0, size, (b"moov", b"mvex"))):
        return False
    names = {name for name, _, _ in mp4_boxes(file, 0, size)}
    # `mfra` comes after the last fragment.
    return bytes(4) in names and b"mfra" not in names


def _last_zeros(file: BinaryIO, size: int) -> int:
    end, step = size, 16 * BLOCK_BYTES
    while end:
        start = file.seek(max(end - step, 0))
        if kept := len(file.read(end - start).rstrip(b"\0")):
            return size - start - kept
        end = start
    return size


def _ends_with_packet(file: BinaryIO, size: int) -> bool:
    longest = max(TS_PACKET_BYTES)
    file.seek(max(size - longest, 0))
    tail = file.read().rjust(longest)
    return any(tail[-length] == TS_MARK for length in TS_PACKET_BYTES)
