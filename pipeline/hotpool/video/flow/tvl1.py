"""TV-L1 optical flow on the CPU."""

from collections.abc import Iterable, Iterator
from itertools import pairwise

import cv2
import numpy as np

from hotpool.video.flow.iterations import iterate
from hotpool.video.flow.parallel import threaded_starmap
from hotpool.video.flow.parameters import OUTER_ITERATIONS, SCALE_STEP, WARPS, scale_count
from hotpool.video.flow.warp import linearize, texture


def tvl1_fields(frames: Iterable[np.ndarray], threads: int = 1) -> Iterator[np.ndarray]:
    """The flow from each uint8 grey frame to the next. It is the same for any `threads`."""
    return threaded_starmap(_pair_flow, pairwise(map(_pyramid, frames)), threads)


def _pyramid(frame: np.ndarray) -> list[np.ndarray]:
    """The frame at each scale, coarsest first."""
    levels: list[np.ndarray] = [frame.astype(np.float32, order="C")]
    for _ in range(scale_count(*frame.shape) - 1):
        levels.append(cv2.resize(levels[-1], None, fx=SCALE_STEP, fy=SCALE_STEP))
    return levels[::-1]


def _pair_flow(firsts: list[np.ndarray], seconds: list[np.ndarray]) -> np.ndarray:
    field = np.zeros((2, *firsts[0].shape), np.float32)
    for first, second in zip(firsts, seconds, strict=True):
        field = _refine(field, first, second)
    return cv2.merge(list(field))


def _refine(coarse: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The (2, H, W) flow at one scale, starting from that of the scale before."""
    height, width = first.shape
    flow = np.zeros((2, height + 1, width), np.float32)
    dual = np.zeros((4, height + 1, width), np.float32)
    field = flow[:, :height]
    for source, plane in zip(coarse, field, strict=True):
        cv2.resize(source / SCALE_STEP, (width, height), dst=plane)
    target = texture(second)
    for _ in range(WARPS):
        terms = linearize(first, target, flow)
        for _ in range(OUTER_ITERATIONS):
            for plane in field:
                cv2.medianBlur(plane, 5, dst=plane)
            if iterate(flow, dual, terms):
                break
    return field
