"""Folders of frames, read with OpenCV. Runs in a decoder process."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from hotpool.errors import VideoError
from hotpool.tiff import is_stack
from hotpool.video.frame_names import Frames, list_frames
from hotpool.video.images import AS_STORED, as_rgb, scan_images
from hotpool.video.limits import MAX_HOURS
from hotpool.video.record import FOLDER, Record
from hotpool.video.tiff_pixels import odd_pixels
from hotpool.video.timing import DEFAULT_FPS, duration, frame_places, is_even

LONGEST_COUNT = 10**9
# The number of the last frame in the longest video that is read.
LAST_PLACE = MAX_HOURS * 3600 * DEFAULT_FPS
NETPBM = (".pgm", ".ppm")
# A binary PGM or PPM begins with its width, its height and the value of white, among comments.
NETPBM_HEADER = re.compile(rb"P[56](?:(?:\s|#[^\r\n]*+)+(?P<white>\d{1,9})){3}")


def scan(folder: Path) -> Iterator[Record | None]:
    """Yield None for each frame, then the record."""
    frames = list_frames(folder)
    odd = odd_picture(frames.files[0])
    record = yield from scan_images(
        ((file.name, read_image(_single(file))) for file in frames.files),
        _seconds(frames),
        clock="names" if frames.timed else "order",
        container=FOLDER,
        codec=frames.files[0].suffix[1:].lower(),
    )
    missing = 0 if frames.timed else missing_frames(frames)
    yield replace(
        record,
        missing_frames=missing,
        first_number=late_number(frames),
        jump_to=jump_to(frames),
        odd_pixels=odd or record.odd_pixels,
    )


def glance(folder: Path) -> Iterator[tuple[float, int, int, int]]:
    frames = list_frames(folder)
    if (image := read_image(frames.files[0])) is not None:
        height, width, _ = image.shape
        yield duration(_seconds(frames), DEFAULT_FPS), len(frames.files), width, height


def keeps_beat(folder: Path) -> Iterator[bool]:
    frames = list_frames(folder)
    yield not frames.timed or is_even(frames.marks)


def read_frames(folder: Path, record: Record, numbers: np.ndarray) -> Iterator[np.ndarray]:
    """Yield the frames with these `numbers` as RGB, and stop at one that is no longer there."""
    files = list_frames(folder).files
    for place in record.image_places(numbers):
        if place >= len(files) or (image := read_image(files[place])) is None:
            return
        yield as_rgb(image, record)


def read_image(file: Path) -> np.ndarray | None:
    """The image as BGR with 8 or 16 bits, or None if it is damaged."""
    # `np.fromfile` would take a failed read for the file's end.
    if not (content := np.frombuffer(file.read_bytes(), np.uint8)).size:
        return None
    try:
        return cv2.imdecode(content, AS_STORED)
    except cv2.error:
        raise VideoError(f"{file.name} is larger than 8K") from None


def odd_picture(file: Path) -> str:
    """How the picture that is read will differ from the file's, or ""."""
    header = NETPBM_HEADER.match(file.read_bytes()) if file.suffix.lower() in NETPBM else None
    if header and (white := int(header["white"])) < 255:
        return f"its images take {white} for white, and are read too dark; save them as PNG"
    return odd_pixels(file)


def missing_frames(frames: Frames) -> int:
    return int(_places(frames)[-1]) + 1 - len(frames.files)


def image_numbers(frames: Frames) -> list[int]:
    """Each file's frame number, as a manifest's `start_frame` counts them."""
    return list(range(len(frames.files))) if frames.timed else list(map(int, _places(frames)))


def late_number(frames: Frames) -> int:
    """The first image's number, or 0 if a series may begin so: at 0, at 1, or after one step."""
    step = frames.marks[-1] / _places(frames)[-1] if len(frames.files) > 1 else np.inf
    # A longer number is a date or an id, and counts no frames.
    is_late = not frames.timed and max(round(step, 0), 1) < frames.origin < LONGEST_COUNT
    return int(frames.origin) if is_late else 0


def jump_to(frames: Frames) -> str:
    """The image after the longest jump, if the numbers span more than any video could."""
    if frames.timed or _numbered_places(frames)[-1] <= LAST_PLACE:
        return ""
    return frames.files[np.diff(frames.marks).argmax() + 1].name


def _seconds(frames: Frames) -> np.ndarray:
    return frames.marks if frames.timed else _places(frames) / DEFAULT_FPS


def _places(frames: Frames) -> np.ndarray:
    places = _numbered_places(frames)
    # No frames were lost in a jump that no video could span, as from 10000016 to 20000001.
    return np.arange(len(places)) if places[-1] > LAST_PLACE else places


def _numbered_places(frames: Frames) -> np.ndarray:
    # Numbers that step by 5 are every fifth frame, but any step of 1 shows that all were saved.
    counts_all = np.any(np.diff(frames.marks) == 1)
    return frames.marks if counts_all else frame_places(frames.marks)


def _single(file: Path) -> Path:
    if is_stack(file):
        raise VideoError(f"{file.name} is a TIFF stack; list it as a video, and not its folder")
    return file
