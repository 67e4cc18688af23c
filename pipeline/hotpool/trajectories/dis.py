"""The quick flow: OpenCV's dense inverse search, run once and shrunk to each level."""

from collections.abc import Sequence

import cv2
import numpy as np

from hotpool.trajectories.scales import Level, pyramid


class DisFlow:
    def __init__(self, levels: Sequence[Level]) -> None:
        self._levels = levels
        self._search = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_FAST)
        # The preset stops at a quarter of the size, which blurs the boundaries that MBH is about.
        self._search.setFinestScale(1)
        self._search.setGradientDescentIterations(12)
        self._search.setVariationalRefinementIterations(3)

    def prepare(self, frame: np.ndarray) -> list[np.ndarray]:
        return [np.ascontiguousarray(frame)]

    def between(self, first: list[np.ndarray], second: list[np.ndarray]) -> list[np.ndarray]:
        field = self._search.calc(first[0], second[0], None)  # type: ignore[call-overload]
        xs, ys = (pyramid(plane, self._levels) for plane in cv2.split(field))
        fields = [np.stack(planes) for planes in zip(xs, ys, strict=True)]
        for shrunk, level in zip(fields[1:], self._levels[1:], strict=True):
            shrunk *= 1 / level.scale
        return fields
