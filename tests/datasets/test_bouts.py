import numpy as np

from hotpool.datasets.bouts import Bout, frames_of


def test_an_instant_that_was_rounded_down_to_the_millisecond_keeps_its_frame():
    # Frame 1 begins at 0.0333... seconds.
    assert list(frames_of([Bout("a", 0.033, 0.033)], np.arange(4) / 30)) == [slice(1, 2)]
