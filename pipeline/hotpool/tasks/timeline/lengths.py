"""How long a recording is, and when its frames are, before the run has decoded it."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from hotpool.datasets.catalog import Video
from hotpool.errors import VideoError
from hotpool.settings import Settings


def stated_seconds(video: Video, settings: Settings) -> float | None:
    """By the file's header where it has one. None for a file that cannot be read."""
    from hotpool.video.probe import glance

    if not Path(video.path).exists():
        return None
    if (header := glance(video.path)) is None:
        return decoded_seconds(video, settings)
    seconds, frames, *_ = header
    rate = video.fps or (_rate_of_images(settings) if Path(video.path).is_dir() else None)
    return frames / rate if rate else seconds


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
