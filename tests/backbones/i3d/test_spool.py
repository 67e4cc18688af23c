from contextlib import closing

import numpy as np
import pytest

from hotpool.backbones.i3d.spool import Spool


@pytest.mark.parametrize("far", [4, 10**6], ids=["in memory", "on disk"])
def test_rows_come_back_from_wherever_they_were_written(far):
    rows = np.arange(24, dtype=np.float16).reshape(4, 2, 3)
    with closing(Spool()) as spool:
        spool.write(2, rows[2:])
        spool.write(far, rows[::-1])
        spool.write(0, rows[:2])
        np.testing.assert_array_equal(spool.read(0, 4), rows, strict=True)
        np.testing.assert_array_equal(spool.read(far + 1, far + 3), rows[[2, 1]])
