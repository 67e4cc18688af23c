import numpy as np

from hotpool.video.flow.quantize import quantize


def test_twenty_pixels_is_full_scale_and_zero_is_exact():
    levels = quantize(np.float32([-1e6, -20, -0.01, 0, 0.01, 1, 20, 20.2]))
    assert levels.dtype == np.int8
    assert levels.tolist() == [-127, -127, 0, 0, 0, 6, 127, 127]


def test_opposite_motions_get_opposite_levels_within_half_a_step():
    field = np.linspace(0, 20, 1001, dtype=np.float32)
    np.testing.assert_array_equal(quantize(-field), -quantize(field))
    np.testing.assert_allclose(quantize(field) / 127 * 20, field, atol=10 / 127 + 1e-5)
