"""Decode a stream to its end, going on past bad packets. Runs in a decoder process.

The check of a video and every later reading use this one loop, so they number frames alike.
"""

import math
from collections.abc import Iterable, Iterator
from contextlib import suppress

import av
import numpy as np
from av.container import InputContainer
from av.video import VideoFrame, VideoStream

from hotpool.video.containers import container_name, is_systems_fault
from hotpool.video.limits import MAX_PIXELS
from hotpool.video.record import MULTIPART

# The pixel format whose values are places in a palette.
PALETTED = "pal8"
# RFC 2046 allows 70 characters, with two dashes and a line break on each side.
MAX_BOUNDARY_BYTES = 78
JPEG_END = b"\xff\xd9"

# Frames, each after its number in the video.
Numbered = Iterator[tuple[int, VideoFrame]]


def demuxed(container: InputContainer, stream: VideoStream) -> Iterator[av.Packet]:
    """The stream's packets, and then an empty one, which drains its decoder."""
    # At the end, PyAV may try to drain a stream that it does not know: one that began midway, or
    # that FFmpeg made of damaged bytes.
    with suppress(IndexError):
        yield from container.demux(stream)


def seek(container: InputContainer, stream: VideoStream, stamp: int) -> None:
    """Seek to the keyframe at or before `stamp`, in a file that has just been opened."""
    if (pixels := stream.codec_context.format) and pixels.name == PALETTED:
        # The palette may come with the first packet alone. Without it, every frame is black.
        next(filter(None, Decoding(container, stream)), None)
    container.seek(stamp, stream=stream)


class Decoding:
    """Iterate over it for the frames, with None for each packet that gives none after an error."""

    def __init__(self, container: InputContainer, stream: VideoStream) -> None:
        self._container, self._stream = container, stream
        self.packets = 0
        # Packets that could not be decoded, with those after them that then gave no frame.
        self.lost = 0
        # The earliest timestamp among the packets up to the first frame.
        self.first_stamp: int | None = None
        # Whether an edit list hides any frames.
        self.hides_frames = False
        # Whether the last packet is incomplete, or the next cannot be found.
        self.ends_badly = False
        self.bytes_read = 0

    def __iter__(self) -> Iterator[VideoFrame | None]:
        has_begun = is_failing = False
        for packet in self._packets():
            if packet is not None and packet.size:
                self._note(packet, has_begun)
            try:
                frames = self._stream.decode(packet)
            except av.FFmpegError as error:
                if is_systems_fault(error):
                    raise
                self._require_memory()
                frames, is_failing = [], True
            if frames:
                has_begun, is_failing = True, False
                yield from frames
            elif is_failing and packet is not None and packet.size:
                self.lost += 1
                yield None

    def numbered(self, frames: Iterable[VideoFrame], first: int) -> Numbered:
        """Pair `frames` with their numbers. They are the rest of this decoding, from `first` on."""
        return enumerate(frames, first)

    def _require_memory(self) -> None:
        """Raise `MemoryError` if a few frames do not fit, which H.264 reports as bad data."""
        codec = self._stream.codec_context
        np.empty(8 * min(codec.width * codec.height, MAX_PIXELS), np.uint8)

    def _packets(self) -> Iterator[av.Packet | None]:
        try:
            yield from demuxed(self._container, self._stream)
        except av.FFmpegError as error:
            if is_systems_fault(error):
                raise
            self.ends_badly |= not self._has_only_boundary_left()
            # Ask the decoder for the frames that it still holds.
            yield None

    def _has_only_boundary_left(self) -> bool:
        """Whether only a multipart file's last line is left, which FFmpeg reports as an error.

        That line is a boundary, and can hold no frame.
        """
        rest = (self._container.size or math.inf) - self.bytes_read
        return container_name(self._container) == MULTIPART and rest <= MAX_BOUNDARY_BYTES

    def _is_whole_part(self, packet: av.Packet) -> bool:
        """Whether the packet is a whole JPEG frame of a multipart file.

        If the parts state no length, FFmpeg marks the last one as corrupt even when it is whole.
        """
        is_multipart = container_name(self._container) == MULTIPART
        return is_multipart and bytes(packet).rstrip(b"\r\n").endswith(JPEG_END)

    def _note(self, packet: av.Packet, has_begun: bool) -> None:
        self.packets += 1
        self.hides_frames |= packet.is_discard
        self.ends_badly = packet.is_corrupt and not self._is_whole_part(packet)
        self.bytes_read = max(self.bytes_read, (packet.pos or 0) + packet.size)
        if not (has_begun or packet.is_discard or packet.pts is None):
            earlier = packet.pts if self.first_stamp is None else self.first_stamp
            self.first_stamp = min(earlier, packet.pts)
