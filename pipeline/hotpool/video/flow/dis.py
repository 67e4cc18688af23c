"""OpenCV's dense inverse search, a cheap alternative to TV-L1."""

from collections.abc import Iterable, Iterator
from itertools import pairwise

import cv2
import numpy as np

# DIS refuses frames too small for its patches at its coarse scales.
SMALLEST_SIDE = 64


def dis_fields(frames: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    """The flow from each uint8 grey frame to the next."""
    search = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
    for first, second in pairwise(frames):
        height, width = first.shape
        # Given an array to fill, DIS would start from the values in it.
        field = search.calc(_padded(first), _padded(second), None)  # type: ignore[call-overload]
        yield field[:height, :width]


def _padded(frame: np.ndarray) -> np.ndarray:
    below, right = (max(SMALLEST_SIDE - side, 0) for side in frame.shape)
    return cv2.copyMakeBorder(frame, 0, below, 0, right, cv2.BORDER_REPLICATE)
