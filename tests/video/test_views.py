import numpy as np
import pytest

from hotpool.video.views import Rectangle, Views, fixed_crops, region_rectangle


@pytest.mark.parametrize(
    ("size", "count", "corners"),
    [
        ((10, 6), 1, [(3, 1)]),
        ((10, 6), 3, [(3, 1), (0, 1), (6, 1)]),
        ((6, 10), 3, [(1, 3), (1, 0), (1, 6)]),
        ((10, 6), 5, [(3, 1), (0, 0), (6, 0), (0, 2), (6, 2)]),
    ],
)
def test_crops_are_the_centre_then_the_ends_or_corners(size, count, corners):
    assert fixed_crops(size, 4, count) == [Rectangle(*corner, 4, 4) for corner in corners]


def test_a_tiny_region_keeps_one_pixel_inside_the_frame():
    assert region_rectangle((10, 6), (0.99, 0.99, 1, 1)) == Rectangle(9, 5, 1, 1)


def test_flipping_adds_each_crop_mirrored():
    frame = np.random.default_rng(0).integers(0, 256, (6, 10, 3), np.uint8)
    views = Views([Rectangle(3, 1, 4, 4)], 4, flip=True)
    assert len(views) == 2
    assert np.array_equal(views(frame), [frame[1:5, 3:7], frame[1:5, 6:2:-1]])


def test_flow_stretches_and_mirrors_with_the_picture():
    field = np.full((8, 16, 2), (40, -100), np.int8)
    views = Views([Rectangle(0, 0, 8, 8), Rectangle(0, 0, 16, 4)], 8, flip=True).flow(field)
    assert views.dtype == np.int8
    assert views[:, 3, 3].tolist() == [[40, -100], [20, -127], [-40, -100], [-20, -127]]
    assert (field == (40, -100)).all()


def test_each_rectangle_is_squeezed_into_one_square():
    frame = np.arange(8, dtype=np.uint8).repeat(6).reshape(1, 16, 3).repeat(4, 0)
    views = Views([Rectangle(0, 0, 8, 4), Rectangle(8, 0, 8, 4)], 4)(frame)
    assert views[:, 0, :, 0].tolist() == [[0, 1, 2, 3], [4, 5, 6, 7]]
