"""The sizes at which a frame is tracked."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

MAX_LEVELS = 8
MIN_SIDE = 32


class Level(NamedTuple):
    # Full-size pixels in one of this level's pixels.
    scale: float
    width: int
    height: int

    @property
    def size(self) -> tuple[int, int]:
        return self.width, self.height


def plan_levels(width: int, height: int) -> list[Level]:
    """Levels √2 apart, finest first. A frame smaller than one patch has none."""
    scales = (2 ** (k / 2) for k in range(MAX_LEVELS))
    return [
        Level(scale, round(width / scale), round(height / scale))
        for scale in scales
        if min(width, height) / scale >= MIN_SIDE
    ]


def pyramid(image: np.ndarray, levels: Sequence[Level]) -> list[np.ndarray]:
    """`image` at every level, each resized from the one before."""
    images = [image]
    for level in levels[1:]:
        images.append(cv2.resize(images[-1], level.size))
    return images


def rescale_flow(flow: np.ndarray, source: Level, target: Level) -> np.ndarray:
    """A (2, H, W) field at another level, in that level's pixels."""
    resized = np.empty((2, target.height, target.width), np.float32)
    for plane, out in zip(flow, resized, strict=True):
        cv2.resize(plane, target.size, dst=out)
    resized *= source.scale / target.scale
    return resized
