"""Grey frames whose motion is known."""

import cv2
import numpy as np

MARGIN = 32


def panning(shifts, size=(64, 48)):
    """Frames of a smooth random texture that moves by each (x, y) of `shifts` in turn."""
    width, height = size
    noise = np.random.default_rng(0).random((height + 2 * MARGIN, width + 2 * MARGIN), np.float32)
    scene = cv2.normalize(cv2.GaussianBlur(noise, (0, 0), 2), None, 0, 255, cv2.NORM_MINMAX)
    moves = (np.float32([[1, 0, x - MARGIN], [0, 1, y - MARGIN]]) for x, y in _offsets(shifts))
    return [cv2.warpAffine(scene, move, size).round().astype(np.uint8) for move in moves]


def _offsets(shifts):
    return np.cumsum([(0, 0), *shifts], axis=0)


def endpoint_error(field, expected):
    return np.linalg.norm(np.subtract(field, expected), axis=-1).mean()
