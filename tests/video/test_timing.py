from fractions import Fraction
from types import SimpleNamespace

import numpy as np
import pytest

from hotpool.video.scanning import _timing

STREAM = SimpleNamespace(time_base=Fraction(1, 1000), guessed_rate=1000)


def test_one_repeated_stamp_keeps_the_timing_of_the_rest():
    stamps = np.array([0, 40, 80, 80, 160, 200, 240, 280.0])
    seconds, duration = _timing(stamps, STREAM)
    np.testing.assert_allclose(seconds, stamps / 1000)
    assert duration == pytest.approx(0.32)


@pytest.mark.parametrize("stamps", [[0, 0, 0, 0.0], [0, 40, np.nan, 120]])
def test_useless_stamps_give_way_to_the_frame_rate(stamps):
    assert _timing(np.array(stamps), STREAM)[1] == pytest.approx(0.004)
