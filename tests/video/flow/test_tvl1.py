import cv2
import numpy as np
import pytest

from hotpool.video.flow.parameters import scale_count
from hotpool.video.flow.tvl1 import tvl1_fields
from hotpool.video.flow.warp import linearize, texture
from tests.video.flow.scenes import endpoint_error, panning


def test_threads_do_not_change_the_flow():
    frames = panning([(n % 3, -1) for n in range(14)])
    np.testing.assert_array_equal(list(tvl1_fields(frames, 3)), list(tvl1_fields(frames)))


def test_a_still_scene_has_no_flow_even_before_rounding():
    (field,) = tvl1_fields(panning([(0, 0)]))
    assert not field.any()


def test_a_moving_patch_keeps_its_edge():
    first, second = panning([(2, 0)], (96, 64))
    second[:, :48] = first[:, :48]
    (field,) = tvl1_fields([first, second])
    assert endpoint_error(field[:, :42], (0, 0)) < 0.1
    assert endpoint_error(field[:, 52:88], (2, 0)) < 0.1


@pytest.mark.parametrize("reach", [2, 1000])
def test_the_warp_is_opencvs_bicubic_inside_and_outside_the_frame(reach):
    first, second = np.float32(panning([(1, 1)]))
    # Some versions of OpenCV round positions to 1/32 px.
    flow = np.float32(np.random.default_rng(0).integers(-32 * reach, 32 * reach, (2, 48, 64)) / 32)
    x, y = np.indices((48, 64), np.float32)[::-1] + flow
    dy, dx = (slope[1:-1, 1:-1] for slope in np.gradient(np.pad(second, 1, "edge")))
    gx, gy, warped = (cv2.remap(plane, x, y, cv2.INTER_CUBIC) for plane in (dx, dy, second))
    expected = [gx, gy, warped - first - gx * flow[0] - gy * flow[1]]
    np.testing.assert_allclose(linearize(first, texture(second), flow), expected, atol=2e-3)


@pytest.mark.parametrize(("side", "count"), [(256, 5), (25, 3), (20, 2), (19, 1), (1, 1)])
def test_the_pyramid_stops_at_sixteen_pixels(side, count):
    assert scale_count(side, 1000) == count
