"""TV-L1's warp on the CPU: one bicubic look-up gives a frame's brightness and its gradient."""

from collections.abc import Sequence
from functools import reduce
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.extending import intrinsic
from numpy import float32, uint64

# Zeros round a texture, so that a look-up outside the frame needs no branch.
BORDER = 4
# A texture's fourth channel is unused. It is there so that a pixel fills one vector.
CHANNELS = 4
# The slope of the cubic kernel at ±1 that OpenCV and torch use.
CUBIC = -0.75
# How LLVM numbers the elements of a vector.
LANE = ir.IntType(32)


@numba.njit(cache=True, nogil=True)
def texture(frame: np.ndarray) -> np.ndarray:
    """Each pixel's x derivative, y derivative and brightness, side by side, inside a border."""
    height, width = frame.shape
    pixels = np.zeros((height + 2 * BORDER, width + 2 * BORDER, CHANNELS), float32)
    for y in range(height):
        above, row, below = frame[max(y - 1, 0)], frame[y], frame[min(y + 1, height - 1)]
        out = pixels[y + BORDER, BORDER:]
        for x in range(width):
            out[x, 0] = (row[min(x + 1, width - 1)] - row[max(x - 1, 0)]) * float32(0.5)
            out[x, 1] = (below[x] - above[x]) * float32(0.5)
            out[x, 2] = row[x]
    return pixels


@numba.njit(cache=True, nogil=True, fastmath=True)
def linearize(first: np.ndarray, second: np.ndarray, flow: np.ndarray) -> np.ndarray:
    """Planes gx, gy and offset, where second(p + w) - first(p) ≈ offset + g · w for w near `flow`.

    `first` is a frame, and `second` is the `texture` of the next.
    """
    height, width = first.shape
    terms = np.empty((3, height, width), float32)
    # Corners and weights are found a row at a time, in loops of their own that vectorise.
    columns, rows = np.empty(width, np.int32), np.empty(width, np.int32)
    across, down = np.empty((4, width), float32), np.empty((4, width), float32)
    stride = second.shape[1] * CHANNELS
    for y in range(height):
        u, v = flow[0, y], flow[1, y]
        _place_taps(u, 0, 1, width, columns, across)
        _place_taps(v, y, 0, height, rows, down)
        for x in range(uint64(width)):
            gx, gy, warped = _blend(
                second,
                rows[x] * stride + columns[x] * CHANNELS,
                stride,
                (across[0, x], across[1, x], across[2, x], across[3, x]),
                (down[0, x], down[1, x], down[2, x], down[3, x]),
            )
            terms[0, y, x] = gx
            terms[1, y, x] = gy
            terms[2, y, x] = warped - first[y, x] - gx * u[x] - gy * v[x]
    return terms


@numba.njit(cache=True, nogil=True, fastmath={"contract", "nnan", "nsz"})
def _place_taps(
    shifts: np.ndarray, origin: int, step: int, size: int, firsts: np.ndarray, weights: np.ndarray
) -> None:
    """Along one axis, the first of the four taps round origin + i·step + shifts[i], and weights."""
    a, one = float32(CUBIC), float32(1)
    for i in range(uint64(len(shifts))):
        position = float32(np.int32(origin + np.int64(i) * step)) + shifts[i]
        position = min(max(position, float32(1 - BORDER)), float32(size + 1))
        whole = np.floor(position)
        t = position - whole
        s = one - t
        firsts[i] = np.int32(whole) + BORDER - 1
        weights[0, i] = a * t * s * s
        weights[1, i] = s + t * s * (one - (a + float32(2)) * t)
        weights[2, i] = t + t * s * (one - (a + float32(2)) * s)
        weights[3, i] = a * t * t * s


def _blend_code(_typing: Any, pixels: Any, corner: Any, stride: Any, across: Any, down: Any) -> Any:
    """The weighted sum of 4x4 pixels of a texture; `corner` and `stride` count floats.

    It is written as LLVM vectors because numba vectorises loops, but not a pixel's channels.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        array, start, row_stride, x_weights, y_weights = arguments
        data = context.make_array(signature.args[0])(context, builder, array).data
        four_pixels = ir.VectorType(ir.FloatType(), 4 * CHANNELS).as_pointer()
        rows = []
        for _ in range(4):
            address = builder.bitcast(builder.gep(data, [start]), four_pixels)
            rows.append(builder.load(address, align=4))
            start = builder.add(start, row_stride)
        row = _weighted_sum(builder, rows, y_weights)
        taps = [_pick(builder, row, range(n * CHANNELS, (n + 1) * CHANNELS)) for n in range(4)]
        total = _weighted_sum(builder, taps, x_weights)
        channels = [builder.extract_element(total, LANE(n)) for n in range(3)]
        return context.make_tuple(builder, signature.return_type, channels)

    result = numba.types.UniTuple(numba.float32, 3)
    return result(pixels, numba.int64, numba.int64, across, down), generate


_blend: Any = intrinsic(_blend_code)


def _weighted_sum(builder: ir.IRBuilder, vectors: list[ir.Value], weights: ir.Value) -> ir.Value:
    products = []
    for n, vector in enumerate(vectors):
        weight = builder.insert_element(vector, builder.extract_value(weights, n), LANE(0))
        products.append(builder.fmul(vector, _pick(builder, weight, [0] * vector.type.count)))
    return reduce(builder.fadd, products)


def _pick(builder: ir.IRBuilder, vector: ir.Value, lanes: Sequence[int]) -> ir.Value:
    return builder.shuffle_vector(vector, vector, ir.VectorType(LANE, len(lanes))(list(lanes)))
