"""A clip's frames in blocks that fill a slot. Runs in a decoder process.

The process that drives a GPU has one interpreter lock for all its videos, so it should handle
neither each frame's message nor pixels that no network sees.
"""

import time
from collections.abc import Iterator

import numpy as np

from hotpool.video.clip import Clip, Cut
from hotpool.video.decoders import read_frames
from hotpool.video.slots import SLOT_BYTES

# A block that is slow to fill is reported on this often, to show that the decoder has not hung.
_REPORT_SECONDS = 0.05


def read_blocks(
    clip: Clip, size: tuple[int, int], grey: bool, cut: Cut | None
) -> Iterator[np.ndarray | None]:
    """See `Clip.blocks`. Each block is overwritten by the next."""
    block, filled, reported = None, 0, time.monotonic()
    for frame in read_frames(clip.path, clip.record, clip.source_frames, size, grey, clip.decoder):
        if frame is not None:
            pixels = cut(frame) if cut else frame
            if block is None:
                block = np.empty((max(SLOT_BYTES // pixels.size, 1), *pixels.shape), np.uint8)
            block[filled] = pixels
            filled += 1
            if filled == len(block):
                yield block
                filled, reported = 0, time.monotonic()
        if time.monotonic() - reported > _REPORT_SECONDS:
            yield None
            reported = time.monotonic()
    if block is not None and filled:
        yield block[:filled]
