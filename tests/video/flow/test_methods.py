"""What holds for every way of computing flow."""

from functools import partial

import numpy as np
import pytest

from hotpool.video.flow.dis import dis_fields
from hotpool.video.flow.quantize import quantize
from hotpool.video.flow.tvl1 import tvl1_fields
from hotpool.video.flow.tvl1_batched import batched_tvl1_fields
from tests.video.flow.scenes import endpoint_error, panning

pytestmark = pytest.mark.parametrize(
    "method",
    [tvl1_fields, partial(batched_tvl1_fields, device="cpu"), dis_fields],
    ids=["tvl1", "batched", "dis"],
)


def test_known_shifts_are_recovered_in_order(method):
    shifts = [(3, -2), (-0.5, 1.25)]
    for field, shift in zip(method(panning(shifts, (81, 67))), shifts, strict=True):
        assert endpoint_error(field[8:-8, 8:-8], shift) < 0.1


def test_a_still_scene_is_stored_as_zero(method):
    (field,) = method(panning([(0, 0)]))
    assert not quantize(field).any()


def test_a_blank_scene_that_brightens_has_finite_flow(method):
    (field,) = method([np.full((40, 40), level, np.uint8) for level in (0, 255)])
    assert np.isfinite(field).all()


@pytest.mark.parametrize("count", [0, 1])
def test_fewer_than_two_frames_give_no_field(method, count):
    assert list(method(panning([])[:count])) == []


@pytest.mark.parametrize("size", [(1, 1), (2, 3), (1, 9), (9, 1), (21, 37), (1031, 3)])
def test_odd_and_tiny_frames_give_a_field_of_their_size(method, size):
    (field,) = method(panning([(0.5, 0.5)], size))
    assert field.shape == (size[1], size[0], 2)
    assert field.dtype == np.float32
    assert np.isfinite(field).all()
