"""Real frames, read with OpenCV so that the kernels' rows need no decoder."""

from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np


def bgr_frames(path: Path) -> Iterator[np.ndarray]:
    capture = cv2.VideoCapture(str(path))
    while (frame := capture.read()[1]) is not None:
        yield frame


def grey_frames(path: Path, size: tuple[int, int]) -> Iterator[np.ndarray]:
    return (cv2.cvtColor(cv2.resize(frame, size), cv2.COLOR_BGR2GRAY) for frame in bgr_frames(path))
