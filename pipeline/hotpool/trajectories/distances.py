"""Squared distances from points to diagonal Gaussians, which are most of a Fisher vector's cost.

As a matrix product on [x, x²] they need as many operations, lose digits to cancellation, and
took half as long again in NumPy's BLAS on a processor with AVX-512.
"""

import numpy as np
from numba import njit

# Four points meet two Gaussians at a time: eight sums stay in registers even with AVX2's sixteen.
TILE = 4
# float32 values in a cache line, which is also the widest vector.
LINE = 16

Four = tuple[np.float32, np.float32, np.float32, np.float32]


def padded(array: np.ndarray) -> np.ndarray:
    """A float32 copy with zeros up to whole tiles and lines, each row starting on a line."""
    rows, columns = -(-len(array) // TILE) * TILE, -(-array.shape[1] // LINE) * LINE
    memory = np.zeros(rows * columns + LINE, np.float32)
    start = -(memory.ctypes.data // memory.itemsize) % LINE
    copy = memory[start : start + rows * columns].reshape(rows, columns)
    copy[: len(array), : array.shape[1]] = array
    return copy


@njit(cache=True, nogil=True, fastmath=True)
def squared_distances(
    points: np.ndarray, gains: np.ndarray, shifts: np.ndarray, bases: np.ndarray
) -> np.ndarray:
    """base + Σ (x/σ − μ/σ)² for each point and Gaussian, from `padded` x, 1/σ and μ/σ."""
    out = np.empty((len(points), len(gains)), np.float32)
    zero = np.float32(0)
    for k in range(0, len(gains), 2):
        for i in range(0, len(points), TILE):
            a = b = (zero, zero, zero, zero)
            for j in range(points.shape[1]):
                x = points[i, j], points[i + 1, j], points[i + 2, j], points[i + 3, j]
                a = _add_squares(a, x, gains[k, j], shifts[k, j])
                b = _add_squares(b, x, gains[k + 1, j], shifts[k + 1, j])
            for n in range(TILE):
                out[i + n, k], out[i + n, k + 1] = bases[k] + a[n], bases[k + 1] + b[n]
    return out


@njit(cache=True, nogil=True, fastmath=True, inline="always")
def _add_squares(sums: Four, x: Four, gain: np.float32, shift: np.float32) -> Four:
    a, b, c, d = x[0] * gain - shift, x[1] * gain - shift, x[2] * gain - shift, x[3] * gain - shift
    # Not `** 2`: numba compiles that once in a process, with the `fastmath` of the first kernel to
    # use it. The rounding here would then depend on what was compiled before.
    return sums[0] + a * a, sums[1] + b * b, sums[2] + c * c, sums[3] + d * d
