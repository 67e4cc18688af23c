import numpy as np
import pytest

from hotpool.video.windows import plan_windows, window_frames


def test_windows_overlap_by_half_and_lie_inside_the_sequence_at_their_rate():
    assert plan_windows(17, lengths=(8, 4, 8), rates=(2, 1)).tolist() == [
        *([first, 4, 1] for first in (0, 2, 4, 6, 8, 10, 12)),
        *([first, 8, 1] for first in (0, 4, 8)),
        *([first, 4, 2] for first in (0, 4, 8)),
        [0, 8, 2],
    ]


def test_stride_counts_frames_at_the_windows_rate():
    assert plan_windows(30, (4,), (3,), stride=3)[:, 0].tolist() == [0, 9, 18]


@pytest.mark.parametrize("count", [1, 2, 9, 15])
def test_a_short_clip_gives_one_looped_window_for_each_rate(count):
    windows = plan_windows(count, (48, 64), (1, 2))
    assert windows.tolist() == [[0, 48, 1], [0, 48, 2]]
    for window in windows:
        expected = np.resize(np.arange(0, count, window[2]), 48)
        assert window_frames(window, count).tolist() == expected.tolist()


def test_a_window_takes_every_rth_frame_from_its_first():
    assert window_frames((6, 4, 3), 16).tolist() == [6, 9, 12, 15]


def test_a_clip_that_fits_only_the_shortest_length_is_not_looped():
    assert plan_windows(6, (4, 8), (1,)).tolist() == [[0, 4, 1], [2, 4, 1]]
