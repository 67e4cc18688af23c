"""Find files that a player times otherwise than FFmpeg does. Runs in a decoder process."""

import struct
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import av
from av.container import InputContainer
from av.video import VideoStream

from hotpool.video.containers import container_name
from hotpool.video.mp4 import nested_boxes

# A stated length may exceed that of the frames by this much, and by ten frames, without a word.
SLACK_SECONDS, SLACK_FRAMES = 1, 10
# An edit's speed has 16 bits after the point.
NORMAL_SPEED = 1 << 16
MOST_EDIT_BYTES = 1 << 20


def odd_times(
    path: Path, container: InputContainer, stream: VideoStream, seconds: float, frames: int
) -> str:
    """A warning about a file whose `frames` were found to last `seconds`, or else nothing."""
    if container_name(container) == "mov":
        with path.open("rb") as file:
            if any(speed != NORMAL_SPEED for speed in _speeds(file, path.stat().st_size)):
                return (
                    "its edit list changes the speed, which is not applied, so frames may be "
                    "repeated or left out; export it again from a player, or drop the list with "
                    "`ffmpeg -ignore_editlist 1`"
                )
    stated = _stated_seconds(container, stream)
    if falls_short(stated, seconds, frames):
        return (
            f"it states a length of {stated:.2f} s, but its frames end at {seconds:.2f} s; if a "
            "player holds its first frame that much longer, and not its last, all times are early"
        )
    return ""


def falls_short(stated_seconds: float, seconds: float, frames: int) -> bool:
    return stated_seconds - seconds > max(SLACK_SECONDS, SLACK_FRAMES * seconds / frames)


def _stated_seconds(container: InputContainer, stream: VideoStream) -> float:
    """The picture's own stated length, or 0 if the header cannot tell it from the sound's."""
    if container_name(container) == "mov" and stream.duration and stream.time_base:
        # In a file of fragments, the length includes a late start.
        return float((stream.duration - max(stream.start_time or 0, 0)) * stream.time_base)
    if container_name(container) == "matroska" and len(container.streams) == 1:
        return ((container.duration or 0) - (container.start_time or 0)) / av.time_base
    return 0.0


def _speeds(file: BinaryIO, size: int) -> Iterator[int]:
    """The speed of each edit that shows something, in every track. FFmpeg does not tell them."""
    for start, end in nested_boxes(file, 0, size, (b"moov", b"trak", b"edts", b"elst")):
        file.seek(start)
        content = file.read(min(end - start, MOST_EDIT_BYTES))
        # After a version, flags and a count, each edit has a length, a start and a speed.
        edit = struct.Struct(">Qqi" if content[:1] == b"\1" else ">Iii")
        for offset in range(8, len(content) - edit.size + 1, edit.size):
            length, first, speed = edit.unpack_from(content, offset)
            if length and first >= 0:
                yield speed
