"""Compiled loops for the CPU, where torch's pools and narrow copies are slow.

They see floats as signed integers of the same width, which numba has for bfloat16 too, and which
are in the same order as long as no float is negative.
"""

import numpy as np
import torch
from numba import njit
from torch import Tensor

_INTEGERS = {1: torch.uint8, 2: torch.int16, 4: torch.int32}


def bits(x: Tensor) -> np.ndarray:
    return x.view(_INTEGERS[x.element_size()]).numpy()


@njit(cache=True, nogil=True)
def _raise_to(peak: np.ndarray, values: np.ndarray) -> None:
    for i in range(len(peak)):
        peak[i] = max(peak[i], values[i])


@njit(cache=True, nogil=True)
def max_pool(
    steps: tuple[np.ndarray, ...], side: int, stride: int, top: int, left: int, out: np.ndarray
) -> None:
    """Pool (height, width, channels) steps into `out`, a row at a time; `side` is 2 or 3."""
    height, width, channels = steps[0].shape
    row = np.empty((width + 2 * side) * channels, out.dtype)
    inside = row[left * channels : (left + width) * channels]
    for y in range(out.shape[0]):
        row[:] = 0
        for step in steps:
            for source in range(max(y * stride - top, 0), min(y * stride - top + side, height)):
                _raise_to(inside, step[source].reshape(-1))
        for x in range(out.shape[1]):
            first = row[x * stride * channels :]
            second = row[(x * stride + 1) * channels :]
            last = row[(x * stride + side - 1) * channels :]
            pixel = out[y, x]
            for c in range(channels):
                pixel[c] = max(first[c], second[c], last[c])


@njit(cache=True, nogil=True)
def interleave(frames: tuple[np.ndarray, ...], top: int, left: int, out: np.ndarray) -> None:
    """Put frames of 2 or 3 channels side by side in `out`, from row `top` and column `left`."""
    height, width, channels = frames[0].shape
    for y in range(height):
        for tap in range(len(frames)):
            source = frames[tap][y]
            target = out[top + y, left:, tap * channels :]
            for x in range(width):
                target[x, 0] = source[x, 0]
                target[x, 1] = source[x, 1]
                target[x, channels - 1] = source[x, channels - 1]
