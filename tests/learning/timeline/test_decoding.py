import numpy as np
import pytest

from hotpool.learning.timeline import decoding


def above(probabilities, threshold, start=0, edge_share=0, hysteresis=1):
    edges = start + np.arange(len(probabilities) + 1.0)
    curve = decoding.curve_of(edges, np.array(probabilities))
    return decoding.stretches_above(curve, threshold, edge_share, hysteresis)


def test_a_bout_begins_and_ends_where_the_probability_crosses():
    assert above([0, 1, 1, 0], 0.5).tolist() == [[1, 3]]
    assert above([0, 1, 1, 0], 0.25).tolist() == [[0.75, 3.25]]
    assert above([0.1, 0.1], 0.5).shape == (0, 2)


def test_a_clear_bout_and_a_faint_one_of_the_same_shape_are_equally_long():
    bouts = above([0, 1, 1, 0, 0, 0.25, 0.25, 0], 0.1, edge_share=0.5)
    assert bouts.tolist() == [[1, 3], [5, 7]]


def test_a_bout_loses_its_faint_ends_and_is_not_split_at_a_dip():
    assert above([0, 0.25, 0.75, 0.25, 1, 0], 0.1, edge_share=0.5).tolist() == [[2, 5]]


def test_with_hysteresis_a_dip_splits_no_bout_and_a_faint_stretch_is_none():
    probabilities = [0, 0.5, 1, 0.375, 0.5, 0, 0.375, 0.375, 0]
    assert above(probabilities, 0.5, hysteresis=0.5).tolist() == [[1, 5]]
    assert len(above(probabilities, 0.5)) == len(above(probabilities, 0.25)) == 2


def test_a_bout_reaches_the_ends_of_a_recording_and_no_further():
    assert above([1, 0, 1], 0.5, start=10).tolist() == [[10, 11], [12, 13]]


def test_short_stretches_are_dropped_and_an_instant_is_the_middle_of_one():
    stretches = np.array([[0, 0.5], [2, 3], [5, 5]])
    assert decoding.kept(stretches, 1, is_instant=False).tolist() == [[2, 3]]
    assert decoding.kept(stretches, 0, is_instant=True).tolist() == [[0.25, 0.25], [2.5, 2.5]]


def test_a_bouts_probability_is_its_mean_over_time():
    chances = decoding.mean_probabilities(
        np.arange(4.0), np.array([0.2, 0.8, 0.6]), np.array([[0.5, 2], [3, 3]])
    )
    assert chances == pytest.approx([(0.1 + 0.8) / 1.5, 0.6])
    uneven = np.array([0, 0.5, 2]), np.array([1, 0.2])
    assert decoding.mean_probabilities(*uneven, np.array([[0, 2]])) == pytest.approx([0.4])


@pytest.mark.parametrize("step", [0.1, 0.4])
def test_smoothing_is_in_seconds_whatever_the_step(step):
    times = step * np.arange(-100, 101)
    spread = decoding.smoothed(step * np.arange(202), (times == 0) * 1.0, seconds=1.5)
    assert (spread @ times**2) ** 0.5 == pytest.approx(1.5, abs=0.01)
