"""The quick flow: OpenCV's dense inverse search, run once and shrunk to each level."""

from collections.abc import Sequence
from itertools import pairwise

import cv2
import numpy as np

from hotpool.trajectories.scales import Level, rescale_flow


class DisFlow:
    def __init__(self, levels: Sequence[Level]) -> None:
        self._levels = levels
        self._search = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_FAST)
        # The preset stops at a quarter of the size, which blurs the boundaries that MBH is about.
        self._search.setFinestScale(1)
        # Sparser patches and fewer iterations pay for that, and lose much less.
        self._search.setPatchStride(5)
        self._search.setGradientDescentIterations(12)
        self._search.setVariationalRefinementIterations(2)

    def prepare(self, frame: np.ndarray) -> list[np.ndarray]:
        return [frame]

    def between(self, first: list[np.ndarray], second: list[np.ndarray]) -> list[np.ndarray]:
        field = self._search.calc(first[0], second[0], None)  # type: ignore[call-overload]
        fields = [np.ascontiguousarray(field.transpose(2, 0, 1))]
        for finer, level in pairwise(self._levels):
            fields.append(rescale_flow(fields[-1], finer, level))
        return fields
