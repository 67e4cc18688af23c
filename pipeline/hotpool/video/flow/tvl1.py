"""TV-L1 optical flow on the CPU."""

from collections.abc import Iterable, Iterator
from itertools import pairwise

import cv2
import numpy as np

from hotpool.video.flow.kernels import iterate
from hotpool.video.flow.parallel import threaded_starmap
from hotpool.video.flow.parameters import OUTER_ITERATIONS, SCALE_STEP, WARPS, scale_count


def tvl1_fields(frames: Iterable[np.ndarray], threads: int = 1) -> Iterator[np.ndarray]:
    """The flow from each uint8 grey frame to the next."""
    return threaded_starmap(_pair_flow, pairwise(map(_pyramid, frames)), threads)


def _pyramid(frame: np.ndarray) -> list[np.ndarray]:
    levels = [frame.astype(np.float32)]
    for _ in range(scale_count(*frame.shape) - 1):
        levels.append(cv2.resize(levels[-1], None, fx=SCALE_STEP, fy=SCALE_STEP))
    return levels[::-1]


def _pair_flow(firsts: list[np.ndarray], seconds: list[np.ndarray]) -> np.ndarray:
    field = np.zeros((2, 1, 1), np.float32)
    for first, second in zip(firsts, seconds, strict=True):
        h, w = first.shape
        flow = np.zeros((2, h + 1, w), np.float32)
        for coarse, fine in zip(field, flow[:, :-1]):
            cv2.resize(coarse / SCALE_STEP, (w, h), dst=fine)
        field = flow[:, :-1]
        dual = np.zeros((4, h + 1, w), np.float32)
        grads = [
            cv2.Sobel(second, -1, a, 1 - a, ksize=1, scale=0.5, borderType=cv2.BORDER_REPLICATE)
            for a in (1, 0)
        ]
        ys, xs = np.indices((h, w), np.float32)
        for _ in range(WARPS):
            mx, my = xs + field[0], ys + field[1]
            terms = np.stack([cv2.remap(p, mx, my, cv2.INTER_CUBIC) for p in (*grads, second)])
            terms[2] -= first + terms[0] * field[0] + terms[1] * field[1]
            for _ in range(OUTER_ITERATIONS):
                for plane in field:
                    cv2.medianBlur(plane, 5, dst=plane)
                if iterate(flow, dual, terms):
                    break
    return cv2.merge(list(field))
