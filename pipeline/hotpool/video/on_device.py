"""Resizing and cropping on a GPU, which for a small video would cost the host more than decoding.

The arithmetic is OpenCV's, in whole numbers, so the pixels are those that a decoder process gives.
"""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from hotpool.video.views import Rectangle, Views

Size = tuple[int, int]

# A weight of one, in OpenCV's bilinear resizing.
_ONE = 1 << 11
# The shares of red, green and blue in grey, out of 2 ** 15.
_GREY = 9798, 19235, 3735
# How many pixels are resized at a time. Each takes about 50 bytes of the device's memory.
_BATCH_PIXELS = 4 << 20


@dataclass(frozen=True)
class DeviceViews:
    """Makes `views` on a device, as if frames of their `own` size were first resized to `size`.

    It is given only the part `source` of each frame.
    """

    own: Size
    size: Size
    views: Views

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of one frame's views."""
        return len(self.views), self.views.side, self.views.side, 3

    @property
    def source(self) -> Rectangle:
        """The part of a frame that the views depend on, and so all that must reach the device."""
        columns, rows = self._taps()
        left, top = int(columns[0, 0]), int(rows[0, 0])
        return Rectangle(left, top, int(columns[1, -1]) + 1 - left, int(rows[1, -1]) + 1 - top)

    def __call__(self, sources: Tensor) -> Tensor:
        """From uint8 (N, height, width, 3) to (N, views, side, side, 3)."""
        columns, rows = self._taps()
        for taps in (columns, rows):
            taps[:2] -= taps[0, 0]
        frames, bounds, side = _sampled(sources, columns, rows), self._bounds(), self.views.side
        squares = []
        for left, top, width, height in self.views.rectangles:
            part = frames[:, top - bounds.top :, left - bounds.left :][:, :height, :width]
            squares.append(part if width == height == side else resized(part, (side, side)))
        return torch.stack(squares + [square.flip(2) for square in squares if self.views.flip], 1)

    def _bounds(self) -> Rectangle:
        corners = np.array(self.views.rectangles)
        first, last = corners[:, :2].min(0), (corners[:, :2] + corners[:, 2:]).max(0)
        return Rectangle(*first.tolist(), *(last - first).tolist())

    def _taps(self) -> tuple[np.ndarray, np.ndarray]:
        left, top, width, height = self._bounds()
        columns, rows = _taps(self.own, self.size)
        return columns[:, left : left + width], rows[:, top : top + height]


def resized(frames: Tensor, size: Size) -> Tensor:
    """As `cv2.resize`, for uint8 (N, height, width, channels)."""
    own = frames.shape[2], frames.shape[1]
    return frames if own == size else _sampled(frames, *_taps(own, size))


def grey(frames: Tensor) -> Tensor:
    """As `cv2.cvtColor`, from uint8 RGB (..., 3)."""
    red, green, blue = (frames[..., n].int() * share for n, share in enumerate(_GREY))
    return ((red + green + blue + (1 << 14)) >> 15).to(torch.uint8)


def _taps(own: Size, size: Size) -> list[np.ndarray]:
    """What each resized column, and then each row, is blended from.

    Each array is (4, count): two columns or rows of the source, and their two weights.
    """
    found = []
    for axis, (old, new) in enumerate(zip(own, size, strict=True)):
        places = ((np.arange(new) + 0.5) * (1 / (new / old)) - 0.5).astype(np.float32)
        # Beyond an edge OpenCV takes the last column whole, but blends the last row with itself.
        places = places.clip(0, old - 1) if axis == 0 else places
        before = np.floor(places)
        sources = np.clip([before, before + 1], 0, old - 1)
        weights = np.rint([(1 - (places - before)) * _ONE, (places - before) * _ONE])
        found.append(np.concatenate([sources, weights]).astype(np.int32))
    return found


def _sampled(frames: Tensor, columns: np.ndarray, rows: np.ndarray) -> Tensor:
    taps = torch.from_numpy(np.concatenate([columns, rows], 1)).to(frames.device, non_blocking=True)
    left, right, of_left, of_right = taps[:, : columns.shape[1]]
    above, below, of_above, of_below = taps[:, columns.shape[1] :]
    done = []
    for some in frames.split(max(_BATCH_PIXELS // (columns.shape[1] * rows.shape[1]), 1)):
        across = some.index_select(2, left) * of_left[:, None]
        across += some.index_select(2, right) * of_right[:, None]
        across >>= 4
        upper = across.index_select(1, above) * of_above[:, None, None] >> 16
        lower = across.index_select(1, below) * of_below[:, None, None] >> 16
        done.append((upper + lower + 2 >> 2).to(torch.uint8))
    return torch.cat(done) if len(done) > 1 else done[0]
