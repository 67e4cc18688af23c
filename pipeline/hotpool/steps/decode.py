"""Check each video once, and give later steps its frames."""

from dataclasses import replace
from typing import Any

import numpy as np

from hotpool.datasets.catalog import Video
from hotpool.errors import VideoError
from hotpool.settings import Settings
from hotpool.steps.base import Compute, Cost, Inputs, Machine, Step, VideoStep, Workload
from hotpool.store.result import Arrays, Result
from hotpool.video.clip import Clip
from hotpool.video.doubts import doubts
from hotpool.video.limits import check_duration
from hotpool.video.probe import is_read_otherwise, probe
from hotpool.video.record import READING, Outdated, Record
from hotpool.video.timing import at_rate, keeps_pace, numbered_seconds


class Decode(VideoStep):
    name = "decode"
    stage = "decode"
    public = "decode.h5"
    per_segment = False
    warns = True

    def identity(self) -> dict[str, Any]:
        return {}

    def memory_mb(self) -> int:
        return 1500

    def cost(self, video: Workload, device: str) -> Cost:
        pixels = video.frames * video.width * video.height
        return Cost(seconds=0.005 + 3e-9 * pixels, bytes=3000 + 9 * video.frames)

    def videos_at_once(self, machine: Machine) -> int:
        return machine.threads

    def load(self, fits: Inputs, machine: Machine) -> Compute:
        def compute(video: Video, inputs: Inputs) -> Arrays:
            return probe(video.path, self.settings.video.timeout_seconds).to_arrays()

        return compute

    def warnings(self, video: Video, result: Result) -> list[str]:
        return warnings(video, result, self.settings)


def steps(settings: Settings) -> list[Step]:
    return [Decode(settings)]


def open_clip(video: Video, inputs: Inputs, settings: Settings, native: bool = False) -> Clip:
    """The video's segment at the setting `video.fps`, or at its own rate if `native`."""
    record = Record.from_arrays(inputs["decode"])
    fps = None if settings.video.fps == "native" else settings.video.fps
    # Images with no rate of their own are taken to be at the one that is wanted.
    if own_fps := video.fps or (fps if record.clock == "order" else None):
        record = at_rate(record, own_fps)
    check_duration(record.duration_seconds)
    rate, (start, end) = None if native else fps, _segment(video, record)
    clip = Clip.cut(video.path, record, rate, start, end)
    if video.is_in_frames:
        clip = _exactly(clip, start or 0, end, resampled=rate is not None)
    return replace(
        clip, decoder=settings.video.decoder, timeout_seconds=settings.video.timeout_seconds
    )


def _segment(video: Video, record: Record) -> tuple[float | None, float | None]:
    """The segment's start and end in seconds, also where they were given as frames."""
    if not video.is_in_frames:
        return video.start_seconds, video.end_seconds
    seconds = numbered_seconds(record)
    first, stop = video.start_frame or 0, video.end_frame
    if first >= len(seconds):
        raise VideoError(
            f"the segment starts at frame {first}, but there are {len(seconds)} frames"
        )
    end = None if stop is None or stop >= len(seconds) else float(seconds[stop])
    return float(seconds[first]), end


def _exactly(clip: Clip, start: float, end: float | None, resampled: bool) -> Clip:
    """The clip, held to exactly the frames of a segment that was given in frame numbers.

    `Clip.cut` rounds to a typical frame, which at a variable rate can pass over a brief one.
    """
    seconds = clip.record.seconds
    # A microsecond absorbs the rounding of times that were computed in two ways.
    first, stop = np.searchsorted(seconds, np.array([start, end or np.inf]) - 1e-6)
    if first == stop:
        raise VideoError("every frame of the segment is lost or damaged")
    if resampled:
        numbers = np.append(first, clip.source_frames[1:].clip(first, stop - 1))
        return replace(clip, source_frames=numbers)
    edges = np.append(seconds[first:stop], clip.edges[-1])
    return replace(clip, source_frames=np.arange(first, stop), edges=edges)


def clip_identity(settings: Settings) -> dict[str, Any]:
    """The settings that `open_clip`'s frames depend on. Decoders differ by rounding alone."""
    return {"fps": settings.video.fps}


def warnings(video: Video, result: Result, settings: Settings) -> list[str]:
    """Why the video's frames or times may not be what its user expects, without its name.

    The warnings depend only on the result and on this video's own `fps`, not on the settings.
    """
    return doubts(Record.from_arrays(result), video.fps)


def is_outdated(video: Video, stored: Result | str, settings: Settings) -> Outdated:
    """Which results change, if the file is read otherwise today than for this record or failure.

    Raises a transient `VideoError` if the file cannot be looked at now.
    """
    if isinstance(stored, str):
        return is_read_otherwise(video.path, stored, settings.video.timeout_seconds)
    record = Record.from_arrays(stored)
    if record.reading == READING:
        return False
    # decord used to be obeyed even where it shows hidden frames, or does not mirror them.
    was_obeyed = settings.video.decoder == "decord" and record.reading == 1
    if was_obeyed and record.container == "mov" and not record.regular:
        return True
    # The detector used to step by frames, whatever their times.
    edges, boxes = np.append(record.seconds, record.duration_seconds), settings.boxes
    if boxes.enabled and record.reading == 1 and not keeps_pace(edges, boxes.every_seconds):
        return True
    return is_read_otherwise(video.path, record, settings.video.timeout_seconds)
