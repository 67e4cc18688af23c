import cv2
import numpy as np

from hotpool.trajectories.farneback import FarnebackFlow
from hotpool.trajectories.scales import plan_levels
from tests.trajectories.scenes import texture


def fields(first, second, levels):
    flow = FarnebackFlow(levels)
    return flow.between(flow.prepare(first), flow.prepare(second))


def test_one_level_equals_opencv_away_from_the_border():
    first = texture(160, 120)
    second = cv2.warpAffine(first, cv2.getRotationMatrix2D((80, 60), 1, 1.01), (160, 120))
    expected = cv2.calcOpticalFlowFarneback(
        first, second, None, 0.5, 0, 10, 2, 7, 1.5, cv2.OPTFLOW_FARNEBACK_GAUSSIAN
    )

    (field,) = fields(first, second, plan_levels(160, 120)[:1])

    for ours, theirs in zip(field, cv2.split(expected), strict=True):
        difference = ours - cv2.medianBlur(theirs, 5)
        assert np.abs(difference[20:-20, 20:-20]).max() < 1e-3
