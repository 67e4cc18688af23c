"""Find the videos that earlier rules of reading read otherwise. Runs in a decoder process.

The old record and the file's header clear an ordinary video. Only a suspect is checked again in
full, and counts as changed if the new record differs. Each task yields None, and then its answer.
"""

import re
from collections.abc import Generator, Iterator
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer
from av.video import VideoStream

from hotpool import disk
from hotpool.errors import VideoError
from hotpool.tiff import TIFF_SUFFIXES, is_stack
from hotpool.video import folders, scanning
from hotpool.video.appended import BEGINNINGS, has_appended_recording
from hotpool.video.colours import odd_colours
from hotpool.video.containers import open_video, video_tracks
from hotpool.video.decoders import decord_scrambles, may_miscount
from hotpool.video.depth import has_sixteen_bits
from hotpool.video.early_end import early_end
from hotpool.video.frame_names import list_frames
from hotpool.video.odd_times import odd_times
from hotpool.video.packets import PALETTED, demuxed
from hotpool.video.record import BROADCASTS, FOLDER, OPTIONAL, RAW_STREAMS, STACK, Outdated, Record
from hotpool.video.shapes import Shapes
from hotpool.video.tiff_pixels import odd_pixels
from hotpool.video.timing import (
    DEFAULT_FPS,
    ENCODER_DELAY_SECONDS,
    JUMP_SECONDS,
    duration,
    frames_within,
    has_long_pauses,
    typical_gap,
)
from hotpool.video.truncation import missing_bytes

# Codecs whose frames have the size that the header gives.
FIXED_SIZE = ("ffv1", "ffvhuff", "gif", "huffyuv", "rawvideo", "utvideo")
# What today's record may add to an old one without changing a frame or a time.
ONLY_WARNED = {
    "appended",
    "early_end",
    "first_number",
    "flat",
    "flaw",
    "frames_before_flaw",
    "jump_to",
    "odd_pixels",
    "odd_times",
}
# Causes of refusal that today's rules may lift.
LIFTED = re.compile(
    r"damaged: decoding fails after \d+ frames"
    r"|truncated: (its last frame is incomplete|the file ends before its frames do); copy it again"
    r"|not a video in a known format"
    r"|the folder mixes series of images, .*"
    r"|.* (is truncated or not an image|is empty or larger than 8K|have the same frame number)"
)


def failure_is_outdated(path: Path, cause: str) -> Iterator[bool]:
    """Whether a refused video now gets past the point at which it was refused."""
    if not LIFTED.fullmatch(cause):
        yield False
        return
    try:
        if disk.is_dir(path):
            list_frames(path)
        elif path.suffix.lower() not in TIFF_SUFFIXES:
            with open_video(path):
                pass
        yield True
    except VideoError as error:
        if error.transient:
            raise
        yield False


def record_is_outdated(path: Path, old: Record) -> Iterator[Outdated | None]:
    try:
        if old.reading == 1 and (yield from _first_rules_misread(path, old)):
            yield True
        elif old.container == STACK:
            from hotpool.video import stacks

            is_retimed = old.clock == "order" and stacks.states_times(path)
            yield is_retimed or ("record" if odd_pixels(path) else False)
        elif old.container == FOLDER:
            frames = list_frames(path)
            is_odd = folders.late_number(frames) or folders.jump_to(frames)
            yield "record" if is_odd or folders.odd_picture(frames.files[0]) else False
        elif old.reading == 1:
            has_news = _hides_recording(path, old) or _is_odd(path, old)
            found: dict[Outdated, bool] = {
                "record": has_news,
                "segments": _seeks_went_wrong(old),
                "native": _has_odd_gaps(old),
            }
            kinds = [kind for kind, applies in found.items() if applies]
            # `Outdated` can name only one kind of result, so with several, all are outdated.
            yield kinds[0] if len(kinds) == 1 else bool(kinds)
        else:
            yield False
    except VideoError as error:
        if error.transient:
            raise
        yield True


def _first_rules_misread(path: Path, old: Record) -> Generator[None, None, bool]:
    # The first rules picked frames with a slack that suited only the video's mean rate.
    if has_long_pauses(old) or _lost_first_frames(old):
        return True
    # They held the last frame for the usual gap, which is too long if the video ends in a burst.
    if duration(old.seconds, DEFAULT_FPS) < old.seconds[-1] + typical_gap(old.seconds):
        return True
    if _seeks_missed(path, old) or _was_scrambled(old):
        return True
    if old.container == FOLDER:
        return _is_suspect_folder(path) and (yield from _differs(old, folders.scan(path)))
    with open_video(path) as (container, stream):
        is_suspect = (
            len(video_tracks(container)) > 1
            or (old.container in ("asf", "flv") and _is_cut(path))
            or has_sixteen_bits(old.pixel_format)
            or _has_suspect_clock(old, container, stream)
            or (yield from _changes_midway(old, container, stream))
        )
    return is_suspect and (yield from _differs(old, scanning.scan(path)))


def _differs(old: Record, scan: Iterator[Record | None]) -> Generator[None, None, bool]:
    for new in scan:  # noqa: B007 (the last one is the record)
        yield None
    assert new is not None
    # These fields may differ without counting as a change. The old record of a raw stream already
    # gives the warning about its rate, and that of any file the warning about damage. Skipping
    # changes no frame.
    told = {"reading", "plain", "mirrored", "cut_short", "can_skip", *ONLY_WARNED}
    if old.container in RAW_STREAMS:
        told.add("clock")
    has_news = any(
        not np.array_equal(getattr(old, name), getattr(new, name))
        for name in OPTIONAL.keys() - told
    )
    return has_news or len(old) != len(new) or not np.allclose(old.seconds, new.seconds, 0, 1e-6)


def _lost_first_frames(old: Record) -> bool:
    """Whether the first rules left out frames at the start, when reading at the native rate.

    They began with the frame that was shown half a mean frame's length after the start.
    """
    start, end = old.seconds[0], old.duration_seconds
    first = np.searchsorted(old.seconds, start + 0.499 * (end - start) / len(old), "right") - 1
    return bool(first > frames_within(old, start, end).start)


def _has_odd_gaps(old: Record) -> bool:
    """Whether some frame lasts far less or far longer than the mean.

    The first rules dropped a brief frame at a segment's end, and a long one made them start a
    segment too early.
    """
    gaps = np.diff(old.seconds, append=old.duration_seconds)
    shares = gaps[gaps > 0] / gaps.mean()
    return bool(np.any((shares < 2 / 3) | (shares > 1.5)))


def _is_cut(path: Path) -> bool:
    with path.open("rb") as file:
        return missing_bytes(file) > 0


def _seeks_missed(path: Path, old: Record) -> bool:
    """Whether a seek meets a frame with a later keyframe's stamp, which misled the first rules."""
    if len(old.keyframes) < 3 or not may_miscount(old):
        return False
    stamps = old.keyframes[:, 1]
    target = int(stamps[len(stamps) // 2])
    with open_video(path) as (container, stream):
        container.seek(target, stream=stream)
        landed = next(demuxed(container, stream)).dts
    return landed is not None and landed > target and landed in stamps


def _seeks_went_wrong(old: Record) -> bool:
    """Whether a seek by the first rules may have given wrong frames.

    It could lose a palette, or in an MPEG program stream take a keyframe for the one beside it.
    """
    if old.pixel_format == PALETTED:
        return old.can_seek and len(old.keyframes) > 1
    return old.container == "mpeg" and old.can_seek and 1 in np.diff(old.keyframes[:, 0])


def _hides_recording(path: Path, old: Record) -> bool:
    """Whether another recording is appended to the file. No packet is decoded."""
    if old.container not in BEGINNINGS:
        return False
    with open_video(path) as (container, stream):
        if old.container == "mov":
            # An MP4's index says where its packets are, so they need not be read.
            ends = (entry.pos + entry.size for entry in stream.index_entries)
        else:
            ends = ((packet.pos or 0) + packet.size for packet in demuxed(container, stream))
        try:
            return has_appended_recording(path, old.container, max(ends, default=0))
        except av.FFmpegError:
            return True


def _is_odd(path: Path, old: Record) -> bool:
    """Whether the file's header or end gives a warning about its colours or its times."""
    seconds, size = old.duration_seconds, path.stat().st_size
    with open_video(path) as (container, stream):
        return bool(
            odd_colours(stream.codec_context)
            or odd_times(path, container, stream, seconds, len(old))
            or early_end(path, container, stream, seconds, len(old), bytes_read=size)
        )


def _was_scrambled(old: Record) -> bool:
    """Whether the video may have gone to decord, which misreads a few narrow widths."""
    return old.container in ("avi", "mov") and old.regular and decord_scrambles(old.width)


def _is_suspect_folder(folder: Path) -> bool:
    frames = list_frames(folder)
    if frames.timed or folders.missing_frames(frames):
        return True
    if is_stack(frames.files[0]) or is_stack(frames.files[-1]):
        return True
    first = folders.read_image(frames.files[0])
    return first is None or first.dtype != np.uint8


def _has_suspect_clock(old: Record, container: InputContainer, stream: VideoStream) -> bool:
    if old.container in RAW_STREAMS:
        # The first rules took FFmpeg's guess for the rate, even where the stream stated another.
        rate = stream.codec_context.framerate
        return old.container in ("h264", "hevc") and rate not in (None, stream.guessed_rate)
    if not len(old.keyframes) or not stream.time_base or scanning.clock_start(container, stream):
        return True
    numbers, stamps = old.keyframes.T
    gaps, gap = np.diff(old.seconds), typical_gap(old.seconds)
    # Sorting the stamps of a clock that restarts crowds them together.
    if old.container in BROADCASTS and np.any((gaps < 0.6 * gap) | (gaps > JUMP_SECONDS)):
        return True
    # In an MPEG program stream, stamps may be misplaced, or so few that the rate was guessed
    # wrongly.
    frames = gaps * float(stream.codec_context.framerate or 1 / gap)
    if old.container == "mpeg" and np.any(frames > 1.9):
        return True
    # What the file's clock shows at the old second 0, by each keyframe.
    origins = stamps * float(stream.time_base) - old.seconds[numbers]
    if old.container == "avi":
        # An AVI's stamps count from 1, and a keyframe is stored before frames that are shown
        # earlier.
        origins = origins[:1] - float(stream.time_base)
    delay = origins[0] - (container.start_time or 0) / av.time_base
    return bool(np.ptp(origins) > ENCODER_DELAY_SECONDS or delay > ENCODER_DELAY_SECONDS)


def _changes_midway(
    old: Record, container: InputContainer, stream: VideoStream
) -> Generator[None, None, bool]:
    """Whether the picture's shape, or a raw stream's rate, changes on the way.

    Such a change begins at a keyframe, so no other frame is decoded.
    """
    if old.regular or old.codec in FIXED_SIZE:
        return False
    stream.codec_context.skip_frame = "NONKEY"
    shapes, frame_lengths = Shapes(stream), set()
    try:
        for packet in demuxed(container, stream):
            if packet.is_keyframe:
                frame_lengths.add(packet.duration if old.container in RAW_STREAMS else 0)
                # Emptying the decoder makes it give the frame now, and not after the next ones.
                for frame in [*stream.decode(packet), *stream.decode(None)]:
                    shapes.add(0, frame)
                stream.codec_context.flush_buffers()
                yield None
    except av.FFmpegError:
        return True
    return shapes.changes is not None or len(frame_lengths) > 1
