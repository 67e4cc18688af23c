"""Chosen frames of a video, upright and resized. Runs in a decoder process.

Each reader yields an RGB image for each wanted frame number, and None for a frame that it had
to decode on the way, which shows that it has not hung.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from importlib.util import find_spec
from itertools import chain, islice
from pathlib import Path

import cv2
import numpy as np
from av.container import InputContainer
from av.video import VideoStream
from av.video.reformatter import VideoReformatter

from hotpool.errors import VideoError
from hotpool.video import folders
from hotpool.video.colours import make_convertible
from hotpool.video.containers import is_mirrored, open_video
from hotpool.video.depth import eight_bits, sixteen_bit_values
from hotpool.video.packets import Decoding, Numbered, seek
from hotpool.video.presuming import confirmed_frames
from hotpool.video.record import BROADCASTS, FOLDER, RAW_STREAMS, STACK, Record
from hotpool.video.shapes import letterboxed
from hotpool.video.skipping import LostCount, Skipping

# decord reads ahead without bound, and may hold every frame of the video.
DECORD_MAX_BYTES = 48 << 20
TURNS = {90: cv2.ROTATE_90_COUNTERCLOCKWISE, 180: cv2.ROTATE_180, 270: cv2.ROTATE_90_CLOCKWISE}


def read_frames(
    path: Path,
    record: Record,
    numbers: np.ndarray,
    size: tuple[int, int],
    grey: bool,
    decoder: str,
) -> Iterator[np.ndarray | None]:
    """Yield the frames with these `numbers`, which never decrease and may repeat."""
    wanted, repeats = np.unique(numbers, return_counts=True)
    images: Iterator[np.ndarray | None]
    if record.container == FOLDER:
        images = folders.read_frames(path, record, wanted)
    elif record.container == STACK:
        # Most runs need no tifffile, which is slow to import.
        from hotpool.video import stacks

        images = stacks.read_frames(path, record, wanted)
    elif (decoder == "decord" and not _misleads_decord(record)) or (
        decoder == "auto" and suits_decord(record, wanted[0])
    ):
        images = _with_decord(path, wanted)
    else:
        images = _with_pyav(path, record, wanted)
    done = 0
    for image in images:
        if image is None:
            yield None
            continue
        yield from [_displayed(image, record.rotation, size, grey)] * repeats[done]
        done += 1
        if done == len(wanted):
            return
    raise VideoError(f"frame {wanted[done]} is gone since the video was checked", transient=True)


def suits_decord(record: Record, first_frame: int) -> bool:
    """Whether decord gives the same frames as PyAV, with no seek: its seeks can silently miss."""
    return (
        record.container in ("avi", "mov")
        and record.codec in ("h264", "mpeg4")
        and record.pixel_format == "yuv420p"
        and not _misleads_decord(record)
        and len(record) * record.width * record.height * 3 <= DECORD_MAX_BYTES
        and not len(_keyframes_before(record, first_frame))
        and find_spec("decord") is not None
    )


def _misleads_decord(record: Record) -> bool:
    """Whether decord would fail, or give another track, other frames or other pixels."""
    return (
        record.container in (*BROADCASTS, *RAW_STREAMS)
        or not (record.regular if record.container in ("avi", "mov") else record.plain)
        or record.tracks > 1
        or record.damaged_frames > 0
        or bool(record.flaw)
        or record.presumed
        or record.clock_breaks is not None
        or record.seconds[0] > 0
        or record.bits < 16
        or record.rotation != 0
        or decord_scrambles(record.width)
    )


def decord_scrambles(width: int) -> bool:
    """Whether decord garbles frames of this width.

    It pads rows to a multiple of 32 pixels, and takes the padding for more channels if it can.
    """
    padding = -width % 32
    return padding > 0 and 3 * padding % width == 0


def _with_decord(path: Path, wanted: np.ndarray) -> Iterator[np.ndarray | None]:
    remedy = "set video.decoder to auto or pyav"
    if find_spec("decord") is None:
        raise VideoError(f"decord is not installed; {remedy}", transient=True)
    import decord

    keep = set(wanted.tolist())
    try:
        # Given a name, decord would need it to be UTF-8.
        with path.open("rb") as file:
            reader = decord.VideoReader(file, num_threads=1)
        for number in range(len(reader)):
            image = reader.next()
            yield image.asnumpy() if number in keep else None
    except (decord.DECORDError, RuntimeError, AssertionError):
        raise VideoError(f"decord cannot read it; {remedy}", transient=True) from None


def _with_pyav(path: Path, record: Record, wanted: np.ndarray) -> Iterator[np.ndarray | None]:
    keep = set(wanted.tolist())
    converter = VideoReformatter()
    if record.presumed:
        frames = confirmed_frames(path, record, wanted)
    else:
        frames = _needed_frames(path, record, wanted)
    for number, frame in frames:
        if number == wanted[0]:
            # A container's tag is on every frame, and a stream's own may be on the first alone.
            mirrored = record.mirrored or is_mirrored(frame)
        if number not in keep:
            yield None
            continue
        # If skipping goes wrong, the file is read again, and this frame may come a second time.
        keep.remove(number)
        # Only a record that warns of odd pixels may have its colour matrix replaced. With no such
        # warning, failing is better than wrong colours.
        if record.odd_pixels:
            make_convertible(frame)
        if record.bits < 16:
            image = eight_bits(sixteen_bit_values(frame), record.bits)
            image = image if image.ndim == 3 else cv2.cvtColor(image, cv2.COLOR_GRAY2RGB)
        else:
            image = converter.reformat(frame, format="rgb24", threads=1).to_ndarray()
        if record.shapes is not None:
            image = letterboxed(image, number, record.shapes)
        yield image[::-1] if mirrored else image


def _keyframes_before(record: Record, frame: int) -> np.ndarray:
    """The keyframes that are worth seeking to, on the way to `frame`."""
    numbers = record.keyframes[:, 0]
    return record.keyframes[(numbers > 0) & (numbers <= frame)]


def may_miscount(record: Record) -> bool:
    """Whether a seek may give frames too late a stamp, as it can in an AVI with dropped frames."""
    return record.container == "avi" and np.ptp(np.diff(record.seconds)) > 1e-6


def _needed_frames(path: Path, record: Record, wanted: np.ndarray) -> Numbered:
    """The wanted frames among others. If skipping goes wrong, the rest is read again in full."""
    if record.can_skip:
        number = -1
        with suppress(LostCount):
            skipping = partial(Skipping, record=record, wanted=wanted)
            for number, frame in _numbered_frames(path, record, wanted[0], skipping):
                yield number, frame
        wanted = wanted[wanted > number]
    yield from _numbered_frames(path, record, wanted[0], Decoding)


def _numbered_frames(
    path: Path,
    record: Record,
    first: int,
    reader: Callable[[InputContainer, VideoStream], Decoding],
) -> Numbered:
    """Frames from `first` or earlier. A seek counts only if it meets a recorded keyframe."""
    keyframes = _keyframes_before(record, first)
    if record.can_seek:
        number_at = {stamp: number for number, stamp in keyframes.tolist()}
        # Some containers land after the time that was asked for, so try ever earlier ones.
        for power in range(len(keyframes).bit_length()):
            target = int(keyframes[-(2**power), 1])
            with open_video(path) as (container, stream):
                seek(container, stream, target)
                decoding = reader(container, stream)
                frames = filter(None, decoding)
                frame = next((frame for frame in frames if frame.key_frame), None)
                if frame is None or frame.pts is None or frame.pts not in number_at:
                    continue
                if frame.pts > target and may_miscount(record):
                    continue
                following = list(islice(frames, 1))
                # A program stream's stamp may be its neighbour's, unnoticed if both are keyframes.
                if record.container == "mpeg" and all(other.key_frame for other in following):
                    break
                rest = chain([frame], following, frames)
                yield from decoding.numbered(rest, number_at[frame.pts])
                return
    with open_video(path) as (container, stream):
        decoding = reader(container, stream)
        yield from decoding.numbered(filter(None, decoding), 0)


def _displayed(image: np.ndarray, rotation: int, size: tuple[int, int], grey: bool) -> np.ndarray:
    width, height = size[::-1] if rotation % 180 else size
    # Bilinear sampling skips pixels beyond a factor of two, and aliasing looks like motion.
    while image.shape[1] > 2 * width and image.shape[0] > 2 * height:
        image = cv2.resize(image, (image.shape[1] // 2, image.shape[0] // 2))
    if image.shape[:2] != (height, width):
        image = cv2.resize(image, (width, height))
    if grey:
        image = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)
    return cv2.rotate(image, TURNS[rotation]) if rotation else image
