"""TIFF files with a page for each frame. Runs in a decoder process.

tifffile knows how microscopes lay out their pages. OpenCV decodes them, as it does single images.
"""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import tifffile

from hotpool.errors import VideoError
from hotpool.tiff import MAX_CHANNELS, TIFF_HEADS
from hotpool.video.containers import checked_head, misnamed
from hotpool.video.images import AS_STORED, as_rgb, scan_images
from hotpool.video.limits import check_size
from hotpool.video.record import STACK, Clock, Record
from hotpool.video.stack_times import page_seconds
from hotpool.video.tiff_pixels import odd_pixels
from hotpool.video.timing import DEFAULT_FPS, duration, is_even
from hotpool.watched_file import watched

# OpenCV walks from the first page at each call, so it is asked for many at once.
BATCH_BYTES = 128 << 20
# The most pages that a header may claim.
MAX_PAGES = 10_000_000


class Layout(NamedTuple):
    pages: int
    width: int
    height: int
    # The offset and type of the first page, if only that is described and the others' bytes follow
    # it. ImageJ writes files over 4 GB that way, and a smaller ImageJ file looks the same once it
    # is cut short.
    block: tuple[int, np.dtype] | None
    cut_short: bool
    # When each page is shown, and where that comes from.
    seconds: np.ndarray
    clock: Clock


def scan(path: Path) -> Iterator[Record | None]:
    """Yield None for each frame, then the record."""
    layout = _layout(path)
    odd = odd_pixels(path, in_one_block=layout.block is not None)
    places = np.arange(layout.pages)
    record = yield from scan_images(
        ((f"page {n}", page) for n, page in enumerate(_pages(path, layout, places), 1)),
        layout.seconds,
        clock=layout.clock,
        container=STACK,
        codec="tiff",
    )
    yield replace(record, cut_short=layout.cut_short, odd_pixels=odd or record.odd_pixels)


def glance(path: Path) -> Iterator[tuple[float, int, int, int]]:
    layout = _layout(path)
    yield duration(layout.seconds, DEFAULT_FPS), layout.pages, layout.width, layout.height


def keeps_beat(path: Path) -> Iterator[bool]:
    yield is_even(_layout(path).seconds)


def states_times(path: Path) -> bool:
    return _layout(path).clock != "order"


def read_frames(path: Path, record: Record, numbers: np.ndarray) -> Iterator[np.ndarray]:
    """Yield the frames with these `numbers` as RGB, and stop at one that is no longer there."""
    for page in _pages(path, _layout(path), record.image_places(numbers)):
        if page is None:
            return
        yield as_rgb(page, record)


def _layout(path: Path) -> Layout:
    head = checked_head(path)
    try:
        # An OME file's companions lie beside the file itself, and not beside a link to it.
        with watched(path.resolve()) as file, tifffile.TiffFile(file) as tiff:
            layout = _stated_layout(tiff)
    except (OSError, VideoError):
        raise
    # tifffile fails in many ways on a damaged file.
    except Exception:
        if not head.startswith(TIFF_HEADS):
            raise misnamed("not a TIFF file", "a video", "its own extension") from None
        raise VideoError("not a TIFF file, or its header is damaged") from None
    if layout.pages < 2:
        raise VideoError("a single image, not a stack; give the folder if it is one of many frames")
    check_size(layout.width, layout.height)
    return layout


def _stated_layout(tiff: tifffile.TiffFile) -> Layout:
    first, series, imagej = tiff.pages.first, tiff.series[0], tiff.imagej_metadata or {}
    axes = {
        axis: size
        for axis, size in zip(series.axes, series.shape, strict=True)
        if axis not in "YXS"
    }
    if len(axes) > 1 or 0 < axes.get("C", 0) <= MAX_CHANNELS:
        raise VideoError(
            f"its pages run over channels or depth (axes {series.axes}), and not over time alone; "
            "save one channel and one plane"
        )
    if first.dtype is None or first.dtype.itemsize > 2:
        raise VideoError(f"its values are {first.dtype}; save it with 8 or 16 bits")
    described = len(tiff.pages)
    stated = int(imagej.get("images", 0)) or (
        0 if series.is_multifile else series.size // first.size
    )
    if tiff.is_ome and 1 < stated < described and len(tiff.series) > 1:
        raise VideoError(
            f"it holds {len(tiff.series)} series, such as positions of the stage, and not one "
            "recording; save each as a file of its own"
        )
    block = None
    if stated > described == 1 and first.is_final:
        block = (
            first.dataoffsets[0],
            np.dtype((first.dtype.newbyteorder(tiff.byteorder), first.shape)),
        )
        cut_short = block[0] + stated * block[1].itemsize > tiff.filehandle.size
        pages = stated
    else:
        # Each page points to the next, and the last one holds a zero there.
        tiff.filehandle.seek(tiff.pages.next_page_offset or 0)
        cut_short = tiff.filehandle.read(tiff.tiff.offsetsize) != bytes(tiff.tiff.offsetsize)
        pages = max(stated, described + cut_short)
    if pages > MAX_PAGES:
        raise VideoError(f"its header claims {pages:,} pages, of {MAX_PAGES:,} at most")
    size = first.imagewidth, first.imagelength
    return Layout(pages, *size, block, cut_short, *page_seconds(tiff, pages))


def _pages(path: Path, layout: Layout, places: np.ndarray) -> Iterator[np.ndarray | None]:
    """The pages at these rising places: BGR, or None for one that cannot be read."""
    if layout.block is None:
        return _described_pages(path, layout, places)
    return (_block_page(path, *layout.block, place) for place in places.tolist())


def _block_page(path: Path, offset: int, page: np.dtype, place: int) -> np.ndarray | None:
    start = offset + place * page.itemsize
    if start + page.itemsize > path.stat().st_size:
        return None
    with path.open("rb") as file:
        file.seek(start)
        stored = np.frombuffer(file.read(page.itemsize), page)[0]
    image = stored.astype(page.base.newbyteorder("="))
    return np.dstack([image] * 3) if image.ndim == 2 else image[..., 2::-1].copy()


def _described_pages(path: Path, layout: Layout, places: np.ndarray) -> Iterator[np.ndarray | None]:
    most = max(BATCH_BYTES // (6 * layout.width * layout.height), 1)
    start = 0
    batch: list[np.ndarray] = []
    is_readable = False
    with path.open("rb") as file:
        # Given the file's own name, OpenCV would need it to be UTF-8.
        name = f"/dev/fd/{file.fileno()}"
        for place in places.tolist():
            if place >= start + len(batch):
                start, count = place, min(most, int(places[-1]) + 1 - place)
                # OpenCV fails alike for a damaged page and a failing disk. So Python reads the file
                # through once, which raises an error if the disk is at fault.
                if not (batch := _read_batch(name, start, count)):
                    while not is_readable:
                        is_readable = not file.read(1 << 20)
                    batch = _read_batch(name, start, count)
            yield batch[place - start] if batch else None


def _read_batch(name: str, start: int, count: int) -> list[np.ndarray]:
    """As many pages as come before a damaged one."""
    try:
        return list(cv2.imreadmulti(name, start, count, flags=AS_STORED)[1])
    except cv2.error:
        raise VideoError(f"a page after page {start} is larger than 8K") from None
