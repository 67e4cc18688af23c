"""TV-L1's inner iterations on the CPU.

The loops run over flat float32 planes with unsigned indices and no branches, which lets numba
vectorise them. Planes of the flow have a spare row at the end, and planes of the dual variable
a row of zeros at the start, so that neighbours can be read without checking for an edge.
"""

import numba
import numpy as np
from numpy import float32, uint64

from hotpool.video.flow.parameters import EPSILON, FLAT, INNER_ITERATIONS, LAMBDA, TAU, THETA

# Both halves of an iteration visit this many pixels in turn, while they are in the L2 cache.
BAND_PIXELS = 8192

Planes = tuple[np.ndarray, ...]


@numba.njit(cache=True, nogil=True)
def iterate(flow: np.ndarray, dual: np.ndarray, terms: np.ndarray) -> bool:
    """Run one round of inner iterations in place, and say whether the flow has settled.

    `flow` is (2, H + 1, W), `dual` is (4, H + 1, W), and `terms` comes from `linearize`.
    """
    _, height, width = terms.shape
    size = height * width
    flows = flow[0].ravel(), flow[1].ravel()
    duals = dual[0].ravel(), dual[1].ravel(), dual[2].ravel(), dual[3].ravel()
    data = terms[0].ravel(), terms[1].ravel(), terms[2].ravel()
    band = max(BAND_PIXELS // width, 1) * width
    has_right = np.ones(band, float32)
    has_right[width - 1 :: width] = 0

    for _ in range(INNER_ITERATIONS):
        moved = float32(0)
        for start in range(0, size, band):
            stop = min(start + band, size)
            moved += _update_flow(flows, duals, data, start, stop, width)
            # The dual variable stays one row behind, as it needs the new flow of the row below.
            _update_dual(flows, duals, has_right, max(start - width, 0), stop - width, width, width)
        _update_dual(flows, duals, has_right, size - width, size, width, 0)
        if moved <= EPSILON**2 * size:
            return True
    return False


@numba.njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _update_flow(
    flow: Planes, dual: Planes, terms: Planes, start: int, stop: int, width: int
) -> float32:
    """Step towards brightness constancy, then smooth. Gives the sum of squared changes."""
    u, v = flow
    pux, puy, pvx, pvy = dual
    gx, gy, offset = terms
    reach = float32(LAMBDA * THETA)
    moved = float32(0)
    for i in range(uint64(start), uint64(stop)):
        here = i + uint64(width)
        # At a row's start this is the end of the row above, where `pux` and `pvx` stay zero.
        left = here - uint64(1)
        residual = offset[i] + gx[i] * u[i] + gy[i] * v[i]
        step = residual / (gx[i] * gx[i] + gy[i] * gy[i] + float32(FLAT))
        step = min(max(step, -reach), reach)
        du = float32(THETA) * (pux[here] - pux[left] + puy[here] - puy[i]) - step * gx[i]
        dv = float32(THETA) * (pvx[here] - pvx[left] + pvy[here] - pvy[i]) - step * gy[i]
        u[i] += du
        v[i] += dv
        moved += du * du + dv * dv
    return moved


@numba.njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _update_dual(
    flow: Planes, dual: Planes, has_right: np.ndarray, start: int, stop: int, width: int, down: int
) -> None:
    """p ← (p + g) / (1 + |g|), where g = τ/θ ∇flow. `down` is 0 in the last row, else `width`."""
    u, v = flow
    pux, puy, pvx, pvy = dual
    rate = float32(TAU / THETA)
    for k in range(uint64(stop - start)):
        i = uint64(start) + k
        here, right, below = i + uint64(width), i + uint64(1), i + uint64(down)
        ux, uy = (u[right] - u[i]) * rate * has_right[k], (u[below] - u[i]) * rate
        vx, vy = (v[right] - v[i]) * rate * has_right[k], (v[below] - v[i]) * rate
        shrink_u = float32(1) / (float32(1) + np.sqrt(ux * ux + uy * uy))
        shrink_v = float32(1) / (float32(1) + np.sqrt(vx * vx + vy * vy))
        pux[here] = (pux[here] + ux) * shrink_u
        puy[here] = (puy[here] + uy) * shrink_u
        pvx[here] = (pvx[here] + vx) * shrink_v
        pvy[here] = (pvy[here] + vy) * shrink_v
