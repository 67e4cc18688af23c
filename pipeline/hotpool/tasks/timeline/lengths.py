"""How long a recording is, and when its frames are, before the run has decoded it."""

import math
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from hotpool.datasets.catalog import Video
from hotpool.errors import VideoError
from hotpool.settings import Settings
from hotpool.tiff import TIFF_SUFFIXES


def stated_seconds(video: Video, settings: Settings) -> float | None:
    """By the file's header where it has one. None for a file that cannot be read."""
    from hotpool.video.frame_names import list_frames
    from hotpool.video.probe import glance
    from hotpool.video.timing import DEFAULT_FPS

    path = Path(video.path)
    if not path.exists():
        return None
    if (header := glance(path)) is None:
        return decoded_seconds(video, settings)
    seconds, frames, *_ = header
    # A header has images with no rate at the default one, and leaves room for lost ones.
    rate = video.fps or _rate_of_images(settings) or DEFAULT_FPS
    if path.is_dir() and not list_frames(path).timed:
        return round(seconds * DEFAULT_FPS) / rate
    if video.fps:
        return frames / video.fps
    # So it does not tell a stack that states no rate from one that states the default.
    is_stack = path.suffix.lower() in TIFF_SUFFIXES
    if is_stack and rate != DEFAULT_FPS and math.isclose(seconds * DEFAULT_FPS, frames):
        return decoded_seconds(video, settings)
    return seconds


def decoded_seconds(video: Video, settings: Settings) -> float | None:
    """As the run will find it, which takes a reading of every frame."""
    from hotpool.video.probe import probe
    from hotpool.video.timing import at_rate

    try:
        record = probe(video.path, settings.video.timeout_seconds)
    except VideoError:
        return None
    rate = video.fps or (_rate_of_images(settings) if record.clock == "order" else None)
    return (at_rate(record, rate) if rate else record).duration_seconds


def frame_clock(path: str, fps: float) -> Callable[[float], float]:
    """Gives the second at which the run will have a frame, from its number and the true rate.

    The file is decoded only if its frames are uneven, and its packets cannot tell their times.
    """
    from hotpool.video.probe import keeps_beat, presume, probe
    from hotpool.video.timing import at_rate, numbered_seconds

    seconds = [0.0]
    # The run names a file that cannot be read.
    with suppress(VideoError):
        if not keeps_beat(path):
            try:
                record = presume(path)
            except VideoError:
                record = probe(path)
            seconds = numbered_seconds(at_rate(record, fps)).tolist()
    last = len(seconds) - 1
    return lambda n: seconds[int(n)] if 0 <= n < last else seconds[last] + (n - last) / fps


def _rate_of_images(settings: Settings) -> float | None:
    return None if settings.video.fps == "native" else settings.video.fps
