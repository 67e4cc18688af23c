"""A few shapes, placed in a frame's pixels and drawn larger so that they move smoothly."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import ArrayLike

WIDTH, HEIGHT = 160, 120
ENLARGED = 4

# Red, green and blue, up to 255.
Colour = Sequence[float]


class Canvas:
    """Points are (x, y) from the top left. `pixels` are those of another canvas, to draw over."""

    def __init__(self, pixels: np.ndarray | None = None) -> None:
        blank = (ENLARGED * HEIGHT, ENLARGED * WIDTH, 3)
        self.pixels = np.zeros(blank, np.uint8) if pixels is None else pixels

    def line(self, start: ArrayLike, end: ArrayLike, width: float, colour: Colour) -> None:
        """Draws a line with round ends."""
        cv2.line(self.pixels, _enlarged(start), _enlarged(end), colour, round(ENLARGED * width))

    def ellipse(self, centre: ArrayLike, radii: ArrayLike, colour: Colour) -> None:
        axes = _enlarged(np.broadcast_to(radii, 2))
        cv2.ellipse(self.pixels, _enlarged(centre), axes, 0, 0, 360, colour, cv2.FILLED)

    def band(self, top: float, colour: Colour) -> None:
        """Fills everything below `top`."""
        self.pixels[round(ENLARGED * top) :] = colour

    def frame(self) -> np.ndarray:
        return cv2.resize(self.pixels, (WIDTH, HEIGHT), interpolation=cv2.INTER_AREA)


def _enlarged(point: ArrayLike) -> list[int]:
    return np.rint(ENLARGED * np.asarray(point)).astype(int).tolist()
