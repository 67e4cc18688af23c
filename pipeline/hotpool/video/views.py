"""The squares of a frame that a network sees."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np


class Rectangle(NamedTuple):
    left: int
    top: int
    width: int
    height: int

    def part_of(self, image: np.ndarray) -> np.ndarray:
        return image[self.top : self.top + self.height, self.left : self.left + self.width]


def fixed_crops(size: tuple[int, int], side: int, count: int) -> list[Rectangle]:
    """The centre first; then both ends of the long side (3), or the four corners (5)."""
    right, bottom = size[0] - side, size[1] - side
    x, y = right // 2, bottom // 2
    others = {
        1: [],
        3: [(0, y), (right, y)] if right >= bottom else [(x, 0), (x, bottom)],
        5: [(0, 0), (right, 0), (0, bottom), (right, bottom)],
    }
    return [Rectangle(left, top, side, side) for left, top in [(x, y), *others[count]]]


def region_rectangle(size: tuple[int, int], region: tuple[float, float, float, float]) -> Rectangle:
    """From left, top, right and bottom as fractions, to at least one whole pixel."""
    width, height = size
    left, top, right, bottom = (round(a * b) for a, b in zip(region, size * 2, strict=True))
    left, top = min(left, width - 1), min(top, height - 1)
    return Rectangle(left, top, max(right - left, 1), max(bottom - top, 1))


@dataclass(frozen=True)
class Views:
    """Each rectangle resized to a square of `side`; with `flip`, then each of them mirrored."""

    rectangles: list[Rectangle]
    side: int
    flip: bool = False

    def __len__(self) -> int:
        return len(self.rectangles) * (2 if self.flip else 1)

    def __call__(self, frame: np.ndarray) -> np.ndarray:
        """From (H, W, C) to (V, side, side, C)."""
        return self._stack([self._square(frame, rectangle) for rectangle in self.rectangles])

    def flow(self, field: np.ndarray) -> np.ndarray:
        """The same for int8 flow (H, W, 2), whose vectors stretch and mirror with the picture."""
        views = self._stack([self._flow_square(field, rectangle) for rectangle in self.rectangles])
        if self.flip:
            views[len(self.rectangles) :, ..., 0] *= -1
        return views

    def _stack(self, squares: list[np.ndarray]) -> np.ndarray:
        if len(squares) == 1 and not self.flip:
            return squares[0][None]
        return np.stack(squares + [square[:, ::-1] for square in squares if self.flip])

    def _square(self, image: np.ndarray, rectangle: Rectangle) -> np.ndarray:
        part = rectangle.part_of(image)
        if rectangle.width == rectangle.height == self.side:
            return part
        import cv2

        return cv2.resize(part, (self.side, self.side))

    def _flow_square(self, field: np.ndarray, rectangle: Rectangle) -> np.ndarray:
        if rectangle.width == rectangle.height == self.side:
            return self._square(field, rectangle)
        stretch = self.side / np.array([rectangle.width, rectangle.height], np.float32)
        square = self._square(field.astype(np.float32), rectangle) * stretch
        return square.round().clip(-127, 127).astype(np.int8)
