"""A record made from a file's packets, so that a prediction decodes the file only once.

The reading that feeds the backbone then has to confirm each frame. A file that is in any way
unusual, before or then, is scanned after all. Runs in a decoder process.
"""

from array import array
from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from itertools import dropwhile
from pathlib import Path

import numpy as np
from av import FFmpegError
from av.video import VideoFrame

from hotpool.errors import VideoError
from hotpool.video.colours import odd_colours
from hotpool.video.containers import container_name, open_video
from hotpool.video.depth import has_sixteen_bits
from hotpool.video.flaws import logged
from hotpool.video.packets import Decoding, Numbered, seek
from hotpool.video.record import Record
from hotpool.video.scanning import scan
from hotpool.video.shapes import Shapes

# In these containers a packet is a frame, with its time.
CONTAINERS = ("matroska", "mov")
# A reading that stops this near the end, or within two of its own steps, goes on to it, so that no
# frame is left unconfirmed.
TAIL_SECONDS = 2
DOUBT = "its frames may not be what its packets say"


class _Presuming(Decoding):
    """Decodes the first frame alone, and gives it again under the time of each packet."""

    def __iter__(self) -> Iterator[VideoFrame | None]:
        if container_name(self._container) not in CONTAINERS:
            raise VideoError(DOUBT)
        first, stamps, keyframes = None, array("q"), set()
        for packet in self._packets():
            if packet is not None and packet.size:
                self._note(packet, has_begun=first is not None)
                if packet.pts is None or self.hides_frames or self.ends_badly:
                    raise VideoError(DOUBT)
                stamps.append(packet.pts)
                if packet.is_keyframe:
                    keyframes.add(packet.pts)
                try:
                    first = first or next(iter(self._stream.decode(packet)), None)
                except FFmpegError:
                    raise VideoError(DOUBT) from None
                yield None
        in_order = np.unique(stamps)
        if first is None or first.pts != in_order[0] or len(in_order) < len(stamps):
            raise VideoError(DOUBT)
        if not first.key_frame or has_sixteen_bits(first.format.name):
            raise VideoError(DOUBT)
        for stamp in map(int, in_order):
            first.pts, first.key_frame = stamp, stamp in keyframes  # type: ignore[misc]
            yield first


def presume(path: Path) -> Iterator[Record | None]:
    """Yield as `scan` does. The record is the same as `scan`'s if the frames prove undamaged."""
    for record in scan(path, _Presuming):
        if record is None:
            yield None
        elif record.damaged_frames or record.flaw or not record.can_seek:
            raise VideoError(DOUBT)
        else:
            yield replace(record, presumed=True)


def confirmed_frames(path: Path, record: Record, wanted: np.ndarray) -> Numbered:
    """The numbers and frames up to the last that is `wanted`, if all are as was presumed."""
    seconds = record.seconds[wanted]
    step = np.median(np.diff(seconds)) if len(seconds) > 1 else np.inf
    ends_near = record.seconds[-1] - seconds[-1] < max(TAIL_SECONDS, 2 * step)
    frames = _checked_frames(path, record, wanted[0])
    for number, frame in frames:
        if ends_near and number == wanted[-1]:
            deque(frames, maxlen=0)
        yield number, frame


def _checked_frames(path: Path, record: Record, first: int) -> Numbered:
    """Frames from the keyframe at or before `first` on. Raises if one is not as presumed."""
    number, start = record.keyframes[record.keyframes[:, 0] <= first][-1].tolist()
    layouts = set()
    with logged() as log, open_video(path) as (container, stream):
        expected = record.stamps(float(stream.time_base or np.nan))
        decoding, shapes = Decoding(container, stream), Shapes(stream)
        frames: Iterator[VideoFrame] = filter(None, decoding)
        if number:
            seek(container, stream, start)
            frames = dropwhile(lambda frame: (frame.pts or 0) < start, frames)
        for frame in frames:
            log.read(container, stream, number)
            layouts.add((frame.width, frame.height, frame.format.name))
            shapes.add(number, frame)
            is_sound = not (log.error or decoding.lost or frame.is_corrupt)
            is_even = len(layouts) == 1 and shapes.changes is None
            is_even &= odd_colours(frame) in ("", record.odd_pixels)
            if not (is_sound and is_even and number < len(record)) or frame.pts != expected[number]:
                raise VideoError(DOUBT)
            yield number, frame
            number += 1
        log.read(container, stream, number)
    if log.error or decoding.lost or number < len(record):
        raise VideoError(DOUBT)
