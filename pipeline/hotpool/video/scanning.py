"""Read a whole file with PyAV, since headers cannot be trusted. Runs in a decoder process."""

from array import array
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.container import InputContainer
from av.video import VideoFrame, VideoStream

from hotpool.errors import VideoError
from hotpool.video.appended import has_appended_recording
from hotpool.video.colours import odd_colours
from hotpool.video.containers import container_name, is_mirrored, open_video, video_tracks
from hotpool.video.depth import Depth, has_sixteen_bits, sixteen_bit_values
from hotpool.video.early_end import early_end
from hotpool.video.flaws import flaw, logged
from hotpool.video.limits import MAX_DAMAGED_SHARE, check_damage, check_duration, check_size
from hotpool.video.odd_times import odd_times
from hotpool.video.packets import Decoding, demuxed
from hotpool.video.record import BROADCASTS, RAW_STREAMS, READING, Record
from hotpool.video.shapes import Shapes
from hotpool.video.skipping import suits_skipping
from hotpool.video.timing import (
    DEFAULT_FPS,
    ENCODER_DELAY_SECONDS,
    duration,
    is_even,
    played_seconds,
)
from hotpool.video.truncation import missing_bytes

# A rate this high is the unit of the timestamps, which FFmpeg offers for want of a true rate.
IMPLAUSIBLE_FPS = 1000
# A raw stream may state that unit as its rate. Few cameras film at over 240 a second.
IMPLAUSIBLE_RAW_FPS = 250


def scan(path: Path, reader: type[Decoding] = Decoding) -> Iterator[Record | None]:
    """Yield None for each frame, then the record."""
    stamps = array("d")
    # Each frame's number, had none been lost.
    places = array("q")
    keyframes = array("q")
    concealed, odd_pixels, is_interlaced = 0, "", False
    layouts, frame_lengths = set(), set()
    depth = Depth()
    with logged() as log, open_video(path) as (container, stream):
        # Smoothing the edges of blocks is much of decoding, and tells nothing about the file.
        stream.codec_context.options |= {"skip_loop_filter": "all"}
        decoding, shapes = reader(container, stream), Shapes(stream)
        for frame in decoding:
            yield None
            log.read(container, stream, len(stamps))
            if frame is None:
                continue
            number = len(stamps)
            if not number:
                rotation = round(frame.rotation / 90) % 4 * 90
                aspect = float(stream.sample_aspect_ratio or 1)
                width, height = _displayed(frame, aspect, rotation)
                pixel_format, mirrored = frame.format.name, is_mirrored(frame)
                is_deep = has_sixteen_bits(pixel_format)
            if frame.key_frame:
                frame_lengths.add(frame.duration)
                if frame.pts is not None:
                    keyframes.extend((number, frame.pts))
            concealed += frame.is_corrupt
            is_interlaced |= frame.interlaced_frame
            stamps.append(np.nan if frame.pts is None else frame.pts)
            places.append(number + decoding.lost)
            layouts.add((frame.width, frame.height, frame.format.name))
            shapes.add(number, frame)
            odd_pixels = odd_pixels or odd_colours(frame)
            if is_deep:
                depth.add(sixteen_bit_values(frame))
        count = len(stamps)
        log.read(container, stream, count)
        cut_off = _frames_cut_off(path, container, stream, decoding, np.array(stamps))
        if not count:
            raise VideoError("no frame can be decoded")
        lost = min(decoding.lost, max(decoding.packets - count, 1))
        damaged = max(concealed + lost + (cut_off or 0), int(cut_off is not None))
        total = count + lost + (cut_off or 0)
        if cut_off and damaged > MAX_DAMAGED_SHARE * total:
            raise VideoError(f"truncated: it ends after {count} of {total} frames; copy it again")
        check_damage(damaged, total)
        timing = _timing(
            np.array(stamps), np.array(places), container, stream, decoding, frame_lengths
        )
        check_duration(timing["duration_seconds"])
        plain = len(layouts) == 1 and shapes.changes is None
        plain &= not (mirrored or decoding.hides_frames)
        tracks = [track.index for track in video_tracks(container)]
        sign, sound_frames = flaw(path, container, stream, decoding.packets, log)
        # Damaged or interlaced video cannot skip frames: the decoder conceals damage with the frame
        # before, and may make one field of a frame from the other.
        can_skip = bool(keyframes) and not (damaged or sign or is_interlaced)
        can_skip &= suits_skipping(container, stream, np.array(stamps), decoding.packets)
        # A file that is cut short has a warning of its own, so it gets none about odd times.
        seconds, is_whole = timing["duration_seconds"], cut_off is None
        ending = early_end(path, container, stream, seconds, count, decoding.bytes_read)
        is_whole &= not ending
        yield Record(
            **timing,
            odd_times=odd_times(path, container, stream, seconds, count) if is_whole else "",
            width=width,
            height=height,
            rotation=rotation,
            mirrored=mirrored,
            pixel_aspect=aspect,
            container=container_name(container),
            codec=stream.codec_context.codec.canonical_name,
            pixel_format=pixel_format,
            keyframes=np.array(keyframes).reshape(-1, 2),
            damaged_frames=damaged,
            regular=plain and stream.frames >= count,
            reading=READING,
            flaw=sign,
            frames_before_flaw=sound_frames,
            cut_short=cut_off is not None,
            early_end=ending,
            appended=has_appended_recording(path, container_name(container), decoding.bytes_read),
            tracks=len(tracks),
            track=tracks.index(stream.index),
            bits=depth.bits,
            flat=depth.is_flat,
            odd_pixels=odd_pixels,
            shapes=shapes.changes,
            plain=plain,
            can_skip=can_skip,
        )


def glance(path: Path) -> Iterator[tuple[float, int, int, int]]:
    with open_video(path) as (container, stream):
        if container.duration:
            seconds = container.duration / av.time_base
            rate = stream.guessed_rate or IMPLAUSIBLE_FPS
            frames = round(seconds * (rate if rate < IMPLAUSIBLE_FPS else DEFAULT_FPS))
            yield seconds, max(frames, 1), stream.codec_context.width, stream.codec_context.height


def count_packets(path: Path) -> Iterator[int | None]:
    """Yields None, and then how many packets hold a picture."""
    count = 0
    with open_video(path) as (container, stream), suppress(av.FFmpegError):
        # An MP4's header lists its packets, which spares reading them.
        if container_name(container) == "mov" and stream.frames:
            count = stream.frames
        else:
            for packet in demuxed(container, stream):
                yield None
                count += bool(packet.size) and not packet.is_discard
    yield count


def keeps_beat(path: Path) -> Iterator[bool | None]:
    """Yield None for each packet, then whether their stamps keep one steady rate from second 0."""
    stamps, first_key = array("q"), np.inf
    with open_video(path) as (container, stream):
        try:
            for packet in demuxed(container, stream):
                yield None
                stamp = packet.dts if container_name(container) == "avi" else packet.pts
                if packet.size and stamp is not None and not packet.is_discard:
                    stamps.append(stamp)
                if packet.is_keyframe and stamp is not None:
                    first_key = min(first_key, stamp)
        except av.FFmpegError:
            yield False
            return
        is_late = track_delay(container, stream) > ENCODER_DELAY_SECONDS
    # Packets before the first keyframe may give no frame.
    yield not is_late and (not stamps or (first_key <= min(stamps) and is_even(np.sort(stamps))))


def track_delay(container: InputContainer, stream: VideoStream) -> float:
    """Seconds by which the video track begins after the earliest track."""
    if stream.start_time is None or container.start_time is None or not stream.time_base:
        return 0.0
    return max(float(stream.start_time * stream.time_base) - container.start_time / av.time_base, 0)


def clock_start(container: InputContainer, stream: VideoStream) -> float:
    """Where all tracks begin, if that is late. Players count from there or from 0."""
    if container_name(container) not in ("matroska", "mov"):
        return 0.0
    seconds = (container.start_time or 0) / av.time_base
    # Reordering frames delays the first by two or three.
    return seconds if seconds > max(0.5, 3 / (stream.guessed_rate or DEFAULT_FPS)) else 0.0


def _displayed(frame: VideoFrame, aspect: float, rotation: int) -> tuple[int, int]:
    width, height = max(round(frame.width * aspect), 1), frame.height
    check_size(width, height)
    return (height, width) if rotation % 180 else (width, height)


def _frames_cut_off(
    path: Path,
    container: InputContainer,
    stream: VideoStream,
    decoding: Decoding,
    stamps: np.ndarray,
) -> int | None:
    """How many frames the file should have after its last packet, or None if it is whole."""
    with path.open("rb") as file:
        missing = missing_bytes(file)
    if not (missing or decoding.ends_badly):
        return None
    name = container_name(container)
    # A recorder that was switched off has not filled in the header, which then says nothing.
    if stream.frames and (missing or name == "mov"):
        stated = float(stream.frames)
    elif missing and name == "asf":
        # If much of it is missing, FFmpeg makes up its length.
        stated = decoding.packets * (1 + missing / path.stat().st_size)
    elif container.duration and stream.guessed_rate and name in ("asf", "flv", "matroska", "mov"):
        seconds = container.duration / av.time_base - track_delay(container, stream)
        stated = seconds * _pace(stamps * float(stream.time_base or 0), float(stream.guessed_rate))
    else:
        stated = decoding.packets * (path.stat().st_size + missing) / max(decoding.bytes_read, 1)
    return max(round(stated) - decoding.packets, 0)


def _pace(seconds: np.ndarray, stated_fps: float) -> float:
    """Frames a second: the stated rate, unless those that were read came far more slowly."""
    span = np.ptp(seconds) if len(seconds) else 0
    mean = (len(seconds) - 1) / span if span > 0 else stated_fps
    return float(mean if mean < (1 - MAX_DAMAGED_SHARE) * stated_fps else stated_fps)


def _timing(
    stamps: np.ndarray,
    places: np.ndarray,
    container: InputContainer,
    stream: VideoStream,
    decoding: Decoding,
    frame_lengths: set[int],
) -> dict[str, Any]:
    """The record's fields about time."""
    name = container_name(container)
    fps = float(stream.guessed_rate or DEFAULT_FPS)
    if name in (*BROADCASTS, *RAW_STREAMS) and np.isnan(stamps).any():
        # FFmpeg guesses from the stamps, as if every frame had one.
        fps = float(stream.codec_context.framerate or fps)
    tick = float(stream.time_base or np.nan)
    if name == "avi":
        # An AVI's stamps count the frames in the order in which they are stored, and not shown.
        stamps = np.sort(stamps)
    # FFmpeg makes up the stamps of JPEG streams.
    played = None if "jpeg" in name else played_seconds(stamps * tick, places, fps, name)
    if played is None:
        is_stated = bool(stream.codec_context.framerate) and len(frame_lengths) < 2
        is_stated |= name not in RAW_STREAMS and stream.average_rate == stream.guessed_rate
        is_stated &= fps < (IMPLAUSIBLE_RAW_FPS if name in RAW_STREAMS else IMPLAUSIBLE_FPS)
        fps = fps if is_stated else DEFAULT_FPS
        return {
            "seconds": places / fps,
            "duration_seconds": float(places[-1] + 1) / fps,
            "clock": "stated" if is_stated else "guessed",
        }
    seconds, breaks = played
    # A player's clock runs while there is only sound, or no frame can be decoded yet.
    delay = track_delay(container, stream)
    if decoding.first_stamp is not None and stamps[0] > decoding.first_stamp:
        delay += (stamps[0] - decoding.first_stamp) * tick
    if delay > ENCODER_DELAY_SECONDS or places[0]:
        seconds, breaks = seconds + delay, breaks + delay
    return {
        "seconds": seconds,
        "duration_seconds": duration(seconds, fps),
        "clock_breaks": breaks if len(breaks) else None,
        "clock_start_seconds": clock_start(container, stream),
    }
