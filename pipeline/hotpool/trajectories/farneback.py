"""Farnebäck's flow, coarse to fine, keeping the field of every level.

Around each pixel an image is fitted by a quadratic, xᵀAx + bᵀx + c. A shift d changes b by
−2Ad, which gives two linear equations a pixel; they are averaged over a window and solved.
The fit is the costly part, and belongs to one frame, so it is made once and shared by pairs.
"""

from collections.abc import Sequence

import cv2
import numpy as np
from numba import njit

from hotpool.trajectories.scales import Level, rescale_flow

FIT_RADIUS = 7
FIT_SIGMA = 1.5
WINDOW_RADIUS = 5
WINDOW_SIGMA = 1.5
ITERATIONS = 2
MEDIAN_SIZE = 5
# Fits this near the border saw repeated pixels, and count for less.
BORDER = 5
# Keeps the flow at zero where there is no texture.
REGULARISER = 1e-3

# The planes of a fit: b, the diagonal of A, and its off-diagonal entry.
BX, BY, AXX, AYY, AXY = range(5)
TERMS = 5

f32 = np.float32


def _gaussian(radius: int, sigma: float) -> np.ndarray:
    weights = np.exp(-0.5 * (np.arange(-radius, radius + 1) / sigma) ** 2)
    return weights / weights.sum()


def _fit_filters() -> np.ndarray:
    """1-d filters for the constant, linear and square terms of a weighted least-squares fit.

    1, x and x² − E[x²] are orthogonal under the weights, so each term is one separable filter.
    """
    x = np.arange(-FIT_RADIUS, FIT_RADIUS + 1)
    weights = _gaussian(FIT_RADIUS, FIT_SIGMA)
    basis = np.stack([x**0, x, x**2 - weights @ x**2])
    return (basis * weights / (basis**2 @ weights)[:, None]).astype(f32)


FLAT, SLOPE, CURVE = _fit_filters()
# The filters across and down that give each plane of a fit.
FIT_FILTERS = ((SLOPE, FLAT), (FLAT, SLOPE), (CURVE, FLAT), (FLAT, CURVE), (SLOPE, SLOPE / 2))
WINDOW = _gaussian(WINDOW_RADIUS, WINDOW_SIGMA).astype(f32)


class FarnebackFlow:
    def __init__(self, levels: Sequence[Level]) -> None:
        self._levels = levels

    def prepare(self, frame: np.ndarray) -> list[np.ndarray]:
        image = frame.astype(f32)
        return [_fit_quadratics(image, level) for level in self._levels]

    def between(self, first: list[np.ndarray], second: list[np.ndarray]) -> list[np.ndarray]:
        levels = self._levels
        still = np.zeros((2, levels[-1].height, levels[-1].width), f32)
        fields = [_refine(first[-1], second[-1], still)]
        for k in reversed(range(len(levels) - 1)):
            guess = rescale_flow(fields[-1], levels[k + 1], levels[k])
            fields.append(_refine(first[k], second[k], guess))
        return fields[::-1]


def _fit_quadratics(image: np.ndarray, level: Level) -> np.ndarray:
    """(TERMS, H, W) at one level of the full-size `image`."""
    sigma = (level.scale - 1) / 2
    # At full size σ is 0, which OpenCV takes as its 3-tap binomial filter.
    side = max(3, round(5 * sigma) | 1)
    shrunk = cv2.resize(cv2.GaussianBlur(image, (side, side), sigma), level.size)
    fit = np.empty((TERMS, level.height, level.width), f32)
    for plane, (across, down) in zip(fit, FIT_FILTERS, strict=True):
        cv2.sepFilter2D(shrunk, -1, across, down, dst=plane, borderType=cv2.BORDER_REPLICATE)
    return fit


def _refine(first: np.ndarray, second: np.ndarray, flow: np.ndarray) -> np.ndarray:
    equations, sums = np.empty_like(first), np.empty_like(first)
    for _ in range(ITERATIONS):
        _write_equations(first, second, flow, equations)
        for plane, out in zip(equations, sums, strict=True):
            cv2.sepFilter2D(plane, -1, WINDOW, WINDOW, dst=out, borderType=cv2.BORDER_REPLICATE)
        _solve(sums.reshape(TERMS, -1), flow[0].ravel(), flow[1].ravel())
    smooth = np.empty_like(flow)
    for plane, out in zip(flow, smooth, strict=True):
        cv2.medianBlur(plane, MEDIAN_SIZE, dst=out)
    return smooth


@njit(cache=True, nogil=True, fastmath=True)
def _write_equations(
    first: np.ndarray, second: np.ndarray, flow: np.ndarray, out: np.ndarray
) -> None:
    """The normal equations of Ad = Δb at each pixel: AᵀΔb and AᵀA, laid out like a fit."""
    _, height, width = first.shape
    moved = np.empty((TERMS, width), f32)
    for y in range(height):
        _follow(first, second, flow, y, moved)
        row_trust = f32(min(y + 1, height - y, BORDER) / BORDER)
        for x in range(width):
            xx = (first[AXX, y, x] + moved[AXX, x]) * f32(0.5)
            yy = (first[AYY, y, x] + moved[AYY, x]) * f32(0.5)
            xy = (first[AXY, y, x] + moved[AXY, x]) * f32(0.5)
            dx, dy = flow[0, y, x], flow[1, y, x]
            bx = (first[BX, y, x] - moved[BX, x]) * f32(0.5) + xx * dx + xy * dy
            by = (first[BY, y, x] - moved[BY, x]) * f32(0.5) + xy * dx + yy * dy
            trust = row_trust * f32(min(x + 1, width - x, BORDER)) * f32(1 / BORDER)
            weight = trust * trust
            out[BX, y, x] = weight * (xx * bx + xy * by)
            out[BY, y, x] = weight * (xy * bx + yy * by)
            out[AXX, y, x] = weight * (xx * xx + xy * xy)
            out[AYY, y, x] = weight * (yy * yy + xy * xy)
            out[AXY, y, x] = weight * xy * (xx + yy)


@njit(cache=True, nogil=True, fastmath=True)
def _follow(
    first: np.ndarray, second: np.ndarray, flow: np.ndarray, y: int, moved: np.ndarray
) -> None:
    """The second fit where the flow takes row `y`. Outside the image, the first fit."""
    _, height, width = first.shape
    # Unsigned indices spare numba its test for negative ones.
    flat, down = second.ravel(), np.uint64(width)
    for x in range(width):
        to_x, to_y = f32(x) + flow[0, y, x], f32(y) + flow[1, y, x]
        if 0 <= to_x < width - 1 and 0 <= to_y < height - 1:
            left, top = int(to_x), int(to_y)
            right_share, lower_share = to_x - f32(left), to_y - f32(top)
            for term in range(TERMS):
                at = np.uint64((term * height + top) * width + left)
                beside = at + np.uint64(1)
                upper = flat[at] + right_share * (flat[beside] - flat[at])
                lower = flat[at + down] + right_share * (flat[beside + down] - flat[at + down])
                moved[term, x] = upper + lower_share * (lower - upper)
        else:
            for term in range(TERMS):
                moved[term, x] = first[term, y, x]


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _solve(sums: np.ndarray, dx: np.ndarray, dy: np.ndarray) -> None:
    for x in range(len(dx)):
        xx, yy, xy = sums[AXX, x], sums[AYY, x], sums[AXY, x]
        # Rounding can take the determinant of a straight edge below zero.
        inverse = f32(1) / (max(xx * yy - xy * xy, f32(0)) + f32(REGULARISER))
        dx[x] = (yy * sums[BX, x] - xy * sums[BY, x]) * inverse
        dy[x] = (xx * sums[BY, x] - xy * sums[BX, x]) * inverse
