"""TV-L1's inner loops, on flat float32 planes so that they compile to vector instructions."""

import numba
import numpy as np

from hotpool.video.flow.parameters import (
    EPSILON,
    FLAT,
    INNER_ITERATIONS,
    LAMBDA,
    TAU,
    THETA,
)

kernel = numba.njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
f32 = np.float32
BAND_PIXELS = 1024


@kernel
def _primal(u, v, pux, puy, pvx, pvy, gx, gy, offset, start, stop, width):
    reach = f32(LAMBDA * THETA)
    moved = f32(0)
    one, w = np.uint64(1), np.uint64(width)
    for i in range(np.uint64(start), np.uint64(stop)):
        j = i + w
        residual = offset[i] + gx[i] * u[i] + gy[i] * v[i]
        step = min(max(residual / (gx[i] * gx[i] + gy[i] * gy[i] + f32(FLAT)), -reach), reach)
        du = f32(THETA) * (pux[j] - pux[j - one] + puy[j] - puy[i]) - step * gx[i]
        dv = f32(THETA) * (pvx[j] - pvx[j - one] + pvy[j] - pvy[i]) - step * gy[i]
        u[i] += du
        v[i] += dv
        moved += du * du + dv * dv
    return moved


@kernel
def _dual(u, v, pux, puy, pvx, pvy, inside, start, stop, width, below):
    rate = f32(TAU / THETA)
    one, w, b = np.uint64(1), np.uint64(width), np.uint64(below)
    s = np.uint64(start)
    for k in range(np.uint64(stop - start)):
        i = s + k
        j = i + w
        ux, uy = (u[i + one] - u[i]) * inside[k], (u[i + b] - u[i]) * rate
        vx, vy = (v[i + one] - v[i]) * inside[k], (v[i + b] - v[i]) * rate
        nu = f32(1) + np.sqrt(ux * ux + uy * uy)
        nv = f32(1) + np.sqrt(vx * vx + vy * vy)
        both = f32(1) / (nu * nv)
        pux[j] = (pux[j] + ux) * (both * nv)
        puy[j] = (puy[j] + uy) * (both * nv)
        pvx[j] = (pvx[j] + vx) * (both * nu)
        pvy[j] = (pvy[j] + vy) * (both * nu)


@kernel
def iterate(flow, dual, terms):
    _, height, width = terms.shape
    u, v = flow[0].ravel(), flow[1].ravel()
    pux, puy, pvx, pvy = dual[0].ravel(), dual[1].ravel(), dual[2].ravel(), dual[3].ravel()
    gx, gy, offset = terms[0].ravel(), terms[1].ravel(), terms[2].ravel()
    band = max(BAND_PIXELS // width, 1) * width
    inside = np.full(band, f32(TAU / THETA))
    inside[width - 1 :: width] = 0
    size = height * width
    for n in range(INNER_ITERATIONS):
        moved = 0.0
        for start in range(0, size, band):
            stop = min(start + band, size)
            moved += _primal(u, v, pux, puy, pvx, pvy, gx, gy, offset, start, stop, width)
            _dual(
                u, v, pux, puy, pvx, pvy, inside, max(start - width, 0), stop - width, width, width
            )
        _dual(u, v, pux, puy, pvx, pvy, inside, size - width, size, width, 0)
        if moved <= EPSILON**2 * size:
            return True
    return False
