"""What folders of frames and TIFF stacks share: a video made of still images."""

from collections.abc import Generator, Iterable

import cv2
import numpy as np

from hotpool.errors import VideoError
from hotpool.video.depth import Depth, eight_bits
from hotpool.video.limits import check_damage, check_size
from hotpool.video.record import READING, Clock, Record
from hotpool.video.timing import DEFAULT_FPS, duration

# OpenCV's flags for three channels, with 16-bit values left as they are.
AS_STORED = cv2.IMREAD_COLOR | cv2.IMREAD_ANYDEPTH


def scan_images(
    images: Iterable[tuple[str, np.ndarray | None]],
    seconds: np.ndarray,
    clock: Clock,
    container: str,
    codec: str,
) -> Generator[None, None, Record]:
    """Yield None for each named image, which is None if unreadable. Return the record."""
    first_name, size = "", None
    unreadable: dict[int, str] = {}
    depth, has_negatives = Depth(), False
    for place, (name, image) in enumerate(images):
        yield None
        if image is None:
            unreadable[place] = name
            continue
        if size is None:
            first_name, size = name, image.shape[1::-1]
            check_size(*size)
        if image.shape[1::-1] != size:
            raise VideoError(f"{name} is not {size[0]}x{size[1]}, as {first_name} is")
        depth.add(_unsigned(image))
        has_negatives = has_negatives or (image.dtype.kind == "i" and image.min() < 0)
    example = f"; {next(iter(unreadable.values()), '')} is truncated, or not an 8- or 16-bit image"
    check_damage(len(unreadable), len(seconds), example)
    assert size is not None
    return Record(
        seconds=np.delete(seconds, list(unreadable)),
        duration_seconds=duration(seconds, DEFAULT_FPS),
        width=size[0],
        height=size[1],
        rotation=0,
        pixel_aspect=1.0,
        container=container,
        codec=codec,
        pixel_format="rgb24",
        keyframes=np.empty((0, 2), np.int64),
        damaged_frames=len(unreadable),
        regular=True,
        reading=READING,
        clock=clock,
        unreadable_images=np.array(list(unreadable)) if unreadable else None,
        bits=depth.bits,
        flat=depth.is_flat,
        odd_pixels="its values below 0 are read as black" if has_negatives else "",
    )


def as_rgb(image: np.ndarray, record: Record) -> np.ndarray:
    return cv2.cvtColor(eight_bits(_unsigned(image), record.bits), cv2.COLOR_BGR2RGB)


def _unsigned(image: np.ndarray) -> np.ndarray:
    if image.dtype in (np.int8, np.int16):
        return image.clip(0).astype(f"u{image.itemsize}")
    if image.dtype not in (np.uint8, np.uint16):
        raise VideoError(f"its values are {image.dtype}; save it with 8 or 16 bits")
    return image
