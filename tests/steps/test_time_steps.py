import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from hotpool.errors import VideoError
from hotpool.settings import loading
from hotpool.steps.time_steps import TimeSteps
from hotpool.store.result import Result
from hotpool.video.windows import plan_windows


def result(frames, lengths, rates, stride, width=2):
    """At 25 frames a second from second 10, with each window's number as its features."""
    windows = plan_windows(frames, lengths, rates, stride)
    first, length, rate = windows.T
    seconds = 10 + np.column_stack([first, first + length * rate]) / 25
    pooled = np.arange(len(windows), dtype=np.float32)[:, None].repeat(width, axis=1)
    return Result({"windows": windows, "seconds": seconds, "pooled": pooled})


def test_the_timeline_preset_has_a_step_every_third_of_a_second_or_finer():
    settings = loading.validate(loading.from_preset("timeline"))
    windows = settings.windows
    steps = TimeSteps([result(100, windows.lengths, windows.rates, windows.stride)])
    assert settings.video.fps == 25
    assert_allclose(steps.edges, 10 + 0.32 * np.arange(13))


def test_overlapping_windows_stand_for_their_middles_and_longer_ones_are_left_out():
    steps = TimeSteps([result(43, [16, 32], [1, 2], 8)], end_seconds=11.72)
    assert_allclose(steps.edges, [10, 10.48, 10.8, 11.12, 11.72])
    assert_array_equal(steps.rows()[:, 0], [0, 1, 2, 3])


def test_backbones_lie_side_by_side():
    steps = TimeSteps([result(43, [16, 32], [1], 8, width) for width in (1, 2)])
    assert steps.widths == [1, 2]
    assert_array_equal(steps.rows(2, 99), [[2, 2, 2], [3, 3, 3]])


def test_peaks_follow_their_backbones_features_only_if_they_are_asked_for():
    plain = result(43, [16], [1], 8)
    results = [Result({**plain, "peaks": np.full((4, 1824), 7, np.float16)}), plain]
    assert TimeSteps(results).widths == [2, 2]
    steps = TimeSteps(results, peaks=True)
    assert steps.widths == [2, 480, 512, 832, 2]
    assert_array_equal(steps.rows(3)[0], [3, 3, *[7] * 1824, 3, 3])


def test_features_without_times_are_refused():
    with pytest.raises(VideoError, match="no times"):
        TimeSteps([Result({"pooled": np.ones((3, 2)), "windows": np.ones((3, 3), int)})])
