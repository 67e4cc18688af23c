"""How long a recording is, and when its frames are, before the run has decoded it."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from hotpool import disk
from hotpool.datasets.catalog import Video
from hotpool.errors import VideoError
from hotpool.settings import Settings
from hotpool.tiff import TIFF_SUFFIXES
from hotpool.video.record import Record

# A header's length is that of the longest track, and the sound often lasts a little longer.
HEADER_SLACK_SECONDS = 0.25


@dataclass(frozen=True)
class Length:
    """In seconds, each found when first asked for. None for a file that cannot be read."""

    video: Video
    settings: Settings

    @cached_property
    def stated(self) -> float | None:
        """The length by the file's header, or by decoding if it has none."""
        if not disk.exists(self.video.path):
            return None
        if self._header is None:
            return decoded_seconds(self.video, self.settings)
        seconds, frames, *_ = self._header
        if _is_of_images(self.video):
            return _seconds_of_images(self.video, self.settings, seconds, frames)
        return frames / self.video.fps if self.video.fps else seconds

    @cached_property
    def checked(self) -> float | None:
        """The `stated` length if the file's packets bear it out, and else the decoded one.

        Checking may take reading every packet. The header of files that were joined, or of a
        recorder that crashed, can be far off.
        """
        if self.stated is None or self._header is None or _is_of_images(self.video):
            return self.stated
        seconds, frames, *_ = self._header
        if _has_about(self.video.path, frames, spare=HEADER_SLACK_SECONDS * frames / seconds):
            return self.stated
        return decoded_seconds(self.video, self.settings)

    @cached_property
    def _header(self) -> tuple[float, int, int, int] | None:
        from hotpool.video.probe import glance

        return glance(self.video.path)


def _is_of_images(video: Video) -> bool:
    return disk.is_dir(path := Path(video.path)) or path.suffix.lower() in TIFF_SUFFIXES


def _seconds_of_images(
    video: Video, settings: Settings, seconds: float, frames: int
) -> float | None:
    """The length of a folder of frames or a TIFF stack, at the rate at which the run reads it.

    The given `seconds` include lost images, and are at the default rate if the images give none.
    """
    from hotpool.video.frame_names import list_frames
    from hotpool.video.probe import keeps_beat
    from hotpool.video.timing import DEFAULT_FPS

    path, rate = Path(video.path), video.fps or _rate_of_images(settings) or DEFAULT_FPS
    if disk.is_dir(path) and not list_frames(path).timed:
        return round(seconds * DEFAULT_FPS) / rate
    if video.fps:
        return frames / video.fps if keeps_beat(path) else decoded_seconds(video, settings)
    # A stack that gives no rate looks like one that gives the default.
    if (
        not disk.is_dir(path)
        and rate != DEFAULT_FPS
        and math.isclose(seconds * DEFAULT_FPS, frames)
    ):
        return decoded_seconds(video, settings)
    return seconds


def _has_about(path: str, frames: int, spare: float) -> bool:
    from hotpool.video.probe import count_packets

    with suppress(VideoError):
        return abs(count_packets(path) - frames) <= spare
    return False


def decoded_seconds(video: Video, settings: Settings) -> float | None:
    """The video's length as the run will find it, which may take decoding every frame."""
    from hotpool.video.timing import at_rate

    try:
        record = _record(video.path, settings.video.timeout_seconds)
    except VideoError:
        return None
    rate = video.fps or (_rate_of_images(settings) if record.clock == "order" else None)
    return (at_rate(record, rate) if rate else record).duration_seconds


def frame_clock(path: str, fps: float) -> Callable[[float], float]:
    """Gives the second at which the run will have a frame, from its number and the true rate.

    The file is decoded only if its frames are uneven, and its packets cannot tell their times.
    """
    from hotpool.video.probe import keeps_beat
    from hotpool.video.timing import at_rate, numbered_seconds

    seconds = [0.0]
    # The run names a file that cannot be read.
    with suppress(VideoError):
        if not keeps_beat(path):
            seconds = numbered_seconds(at_rate(_record(path), fps)).tolist()
    last = len(seconds) - 1
    return lambda n: seconds[int(n)] if 0 <= n < last else seconds[last] + (n - last) / fps


def _record(path: str, timeout_seconds: float = 60) -> Record:
    """The file's record: from its packets if they tell each frame's time, and else by decoding."""
    from hotpool.video.probe import presume, probe

    with suppress(VideoError):
        return presume(path, timeout_seconds)
    return probe(path, timeout_seconds)


def _rate_of_images(settings: Settings) -> float | None:
    return None if settings.video.fps == "native" else settings.video.fps
