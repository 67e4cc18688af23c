"""Damage that FFmpeg goes past without failing, or marking a frame. Runs in a decoder process.

How many frames it costs cannot be told, so it brings a warning and never a refusal.
"""

import mmap
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import av
from av.container import InputContainer
from av.video import VideoStream

from hotpool.video.containers import container_name

# Errors that undamaged files cause: a webcam's own JPEG fields, notes beside the pictures, and a
# cut that was made without encoding again.
HARMLESS = re.compile(r"APP fields|SEI|mmco: unref short")
# By container, a longer run of zeros than an undamaged file has. A raw stream marks each frame's
# start with a few zeros, and so may not have more than that elsewhere. A GIF's longest run is a
# black palette.
ZEROED = dict.fromkeys(("h264", "hevc", "m4v", "mpegvideo"), bytes(16) + rb"[\x02-\xff]")
ZEROED["gif"] = bytes(1024) + rb"[^\0]"


class Log:
    """The first error that FFmpeg's reader of the container, or its decoder, has logged."""

    def __init__(self, entries: list[tuple[int, str, str]]) -> None:
        self._entries = entries
        self.error = ""
        # How many frames had come before the error.
        self.frames = 0

    def read(self, container: InputContainer, stream: VideoStream, frames: int) -> None:
        """Note the first error and drop the rest. Call it after each frame, as each may log one."""
        if self._entries and not self.error:
            # An MP4's frames are found by its index, whatever else is wrong with it.
            reader = None if container_name(container) == "mov" else container.format.name
            for _, source, text in self._entries:
                if source in (reader, stream.codec_context.name) and not HARMLESS.search(text):
                    self.error, self.frames = " ".join(text.split()), frames
                    break
        self._entries.clear()


@contextmanager
def logged() -> Iterator[Log]:
    """Capture FFmpeg's errors. Enter it before opening the file, which reads the first seconds."""
    av.logging.set_level(av.logging.ERROR)
    av.logging.set_skip_repeated(False)
    try:
        with av.logging.Capture() as entries:
            yield Log(entries)
    finally:
        av.logging.set_level(None)


def flaw(
    path: Path, container: InputContainer, stream: VideoStream, packets: int, log: Log
) -> tuple[str, int]:
    """A sign of damage or "", and how many frames are known to come before the damage.

    Call it once every packet has been read.
    """
    name = container_name(container)
    # An AVI's frames have no times of their own, so a lost one leaves no gap.
    if name == "avi" and (lost := len(stream.index_entries) - packets) > 0:
        return f"frames in its index are not found ({lost:,})", 0
    if log.error:
        return f'FFmpeg reports "{log.error}"', log.frames
    if name in ZEROED:
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            if re.search(ZEROED[name], data):
                return "a stretch of its bytes is zeroed", 0
    return "", 0
