import numpy as np
import pytest

from hotpool.learning.timeline.tuning import Candidates, Track, choose, tally

CANDIDATES = Candidates((0, 1, 2), (0.2, 0.35, 0.5, 0.65), (0, 1.5, 3, 6))


def chosen(probabilities, true):
    """Two recordings, whose clocks overlap."""
    edges = np.arange(len(probabilities) + 1.0)
    tracks = [Track(edges + start, probabilities, np.add(true, start)) for start in (0.0, 3.0)]
    return choose(tally(tracks, CANDIDATES, is_instant=False)[None, None], CANDIDATES)[0]


def test_long_flickering_bouts_are_smoothed_and_short_clean_ones_are_not():
    flickering = np.r_[np.zeros(20), np.tile([0.9, 0.9, 0], 10), np.zeros(20)]
    assert chosen(flickering, [[20, 49]]).smoothing > 0
    short = chosen(np.tile([0, 0, 0.9], 10), [[n, n + 1] for n in range(2, 30, 3)])
    assert (short.smoothing, short.shortest) == (0, 0)


def test_faint_bouts_get_a_low_threshold_and_false_alarms_a_shortest_bout():
    assert chosen(np.repeat([0, 0.3, 0], 10), [[10, 20]]).threshold == 0.2
    alarms = np.r_[np.tile([0, 0, 0, 1, 1, 0, 0, 0], 3), np.ones(10), np.zeros(5)]
    assert chosen(alarms, [[24, 34]]).shortest >= 3


def test_a_hard_behaviour_guesses_less_beside_an_easy_one():
    """Its lower threshold gives four more hits for twelve more bouts."""
    candidates = Candidates([0], [0.2, 0.5], [0])
    hard, easy = [(0.4, 8, 40), (0.4, 4, 28)], [(1, 100, 200)] * 2
    tallies = np.reshape([hard, easy], (2, 1, 1, 2, 1, 3))
    assert choose(tallies[:1], candidates)[0].threshold == 0.2
    assert choose(tallies, candidates)[0].threshold == 0.5


def test_a_tally_has_the_frame_f1_hits_and_bouts_of_recordings_kept_apart():
    """Their clocks overlap, and a bout at the end of one would touch that at the next's start."""
    first = Track(np.arange(7.0), np.array([0, 0, 0, 0, 1, 1]), np.array([[3.0, 6]]))
    second = Track(np.arange(5, 14.0), np.array([1, 1, 0, 0, 0, 0, 1, 0]), np.array([[5.0, 7]]))
    third = Track(np.arange(3.0), np.zeros(2), np.array([[0.0, 2]]))
    [found] = tally([first, second, third], Candidates([0], [0.5], [0]), False).reshape(-1, 3)
    # 4 s are shared, of 7 true and 5 found. Two of the three found hit one of the three true.
    assert found == pytest.approx([8 / 12, 2, 6])


@pytest.mark.parametrize("behaviours", [1, 3])
@pytest.mark.parametrize(("frame_f1", "threshold"), [(0.65, 0.2), (0.75, 0.5)])
def test_a_point_of_f1_at_50_is_worth_two_of_frame_f1(behaviours, frame_f1, threshold):
    """The higher threshold takes F1@50 from 0.4 to 0.5, and frame F1 down from 0.9."""
    tallies = np.tile([(0.9, 20, 100), (frame_f1, 25, 100)], (behaviours, 1))
    found = choose(tallies.reshape(behaviours, 1, 1, 2, 1, 3), Candidates([0], [0.2, 0.5], [0]))
    assert {decoding.threshold for decoding in found} == {threshold}
