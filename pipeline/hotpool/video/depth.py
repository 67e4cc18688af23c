"""Bring 16-bit values to 8 bits. Cameras and microscopes often fill only 10 to 14 of them."""

import cv2
import numpy as np
from av.video import VideoFrame

from hotpool.video.limits import FLAT_LEVELS


class Depth:
    """Finds how many bits a video uses, from all of its frames, so that none of them flickers."""

    def __init__(self) -> None:
        self._peak = self._smooth_peak = 0
        # The range of the smoothed values, over the frames that are not blank.
        self._lowest, self._highest = 0xFFFF, 0

    def add(self, image: np.ndarray) -> None:
        if image.dtype == np.uint16 and (_bits(self._smooth_peak) < 16 or self._is_narrow):
            self._peak = max(self._peak, int(image.max()))
            smooth = cv2.medianBlur(np.ascontiguousarray(image), 3)[1:-1, 1:-1]
            low, high = int(smooth.min(initial=0xFFFF)), int(smooth.max(initial=0))
            self._smooth_peak = max(self._smooth_peak, high)
            if low < high:
                self._lowest, self._highest = min(self._lowest, low), max(self._highest, high)

    @property
    def is_flat(self) -> bool:
        """Whether the video's values lie close together far above 0, as a thermal camera's do."""
        return self._is_narrow and self._highest > self._lowest

    @property
    def _is_narrow(self) -> bool:
        return self._highest - self._lowest < FLAT_LEVELS << (self.bits - 8)

    @property
    def bits(self) -> int:
        if not self._peak:
            return 16
        # A hot pixel, or a row of counters that the camera writes, must not darken all the rest.
        has_outliers = self._peak >= 4 * self._smooth_peak > 0 and self._peak >= 1 << 14
        return _bits(self._smooth_peak if has_outliers else self._peak)


def _bits(peak: int) -> int:
    return max(peak.bit_length(), 8) if peak < 1 << 14 else 16


def eight_bits(image: np.ndarray, bits: int) -> np.ndarray:
    if image.dtype == np.uint8:
        return image
    return np.minimum(image >> (bits - 8), 255).astype(np.uint8)


def has_sixteen_bits(pixel_format: str) -> bool:
    """Whether FFmpeg's format has 16-bit grey or RGB values. YUV states the bits that it uses."""
    return (
        pixel_format.removesuffix("le")
        .removesuffix("be")
        .endswith(
            (
                "gray16",
                "ya16",
                "48",
                "64",
                "gbrp16",
                "gbrap16",
                "rggb16",
                "bggr16",
                "gbrg16",
                "grbg16",
            )
        )
    )


def sixteen_bit_values(frame: VideoFrame) -> np.ndarray:
    """The frame as uint16: (H, W) if it is grey, and otherwise (H, W, 3) RGB."""
    is_grey = frame.format.name.startswith(("gray", "ya"))
    return frame.reformat(format="gray16le" if is_grey else "rgb48le", threads=1).to_ndarray()
