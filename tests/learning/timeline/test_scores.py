from dataclasses import replace
from itertools import groupby

import numpy as np
import pytest
from sklearn.metrics import f1_score

from hotpool.datasets.bouts import Bout
from hotpool.learning.timeline.scores import Scored, edit_score, score_bouts


def scored(true, predicted, behaviours=()):
    pair = Scored([Bout(*row) for row in true], [Bout(*row) for row in predicted])
    return score_bouts([pair], behaviours)


def test_a_case_worked_by_hand():
    true = [("a", 0, 10), ("b", 12, 16), ("a", 20, 30)]
    # Their overlaps are 0.8, 0.2, none and 0.4.
    found = [("a", 0, 8, 0.9), ("b", 15, 17, 0.6), ("a", 17, 19, 0.8), ("a", 20, 24, 0.7)]
    scores = scored(true, found)
    # a: 12 s shared, of 20 true and 14 found. b: 1 s, of 4 and 2.
    assert scores["frame_f1"] == pytest.approx((24 / 34 + 2 / 6) / 2)
    assert [scores[f"f1_at_{k}"] for k in (10, 25, 50)] == pytest.approx([6 / 7, 4 / 7, 2 / 7])
    # a b a against a b a a.
    assert scores["edit"] == 3 / 4
    # a is hit, miss, hit up to an overlap of 0.4, and then hit, miss, miss. b is never hit.
    assert scores["segment_map"] == pytest.approx((2 * (1 + 2 / 3) / 2 + 3 * 1 / 2) / 5 / 2)
    assert scores["classes"]["a"]["predicted_seconds"] == 14
    assert scores["classes"]["a"]["f1_at_50"] == pytest.approx(2 / 5)


def test_a_true_bout_is_taken_once_and_only_in_its_own_recording():
    assert scored([("a", 0, 10)], [("a", 0, 4), ("a", 5, 10)])["f1_at_25"] == pytest.approx(2 / 3)
    apart = score_bouts([Scored([Bout("a", 0, 5)], []), Scored([], [Bout("a", 0, 5, 1)])])
    assert apart["frame_f1"] == apart["f1_at_10"] == apart["segment_map"] == apart["edit"] == 0


def test_a_predicted_bout_over_two_true_ones_leaves_one_for_the_next():
    true, found = [("a", 0, 4.5), ("a", 5.5, 9.5)], [("a", 0, 10, 0.9), ("a", 5.5, 9.5, 0.8)]
    # Both hit up to an overlap of 0.4. From 0.5 the first misses.
    assert scored(true, found)["segment_map"] == pytest.approx((2 * 1 + 3 * 1 / 4) / 5)


def test_an_overlap_of_exactly_the_limit_counts():
    assert scored([("a", 0.1, 0.7)], [("a", 0.1, 0.4)])["f1_at_50"] == 1


def test_overlapping_bouts_of_one_behaviour_are_one_and_of_two_are_scored_apart():
    scores = scored([("a", 0, 6), ("a", 4, 10), ("b", 2, 8)], [("a", 0, 10, 1), ("b", 2, 8, 1)])
    assert scores["frame_f1"] == scores["f1_at_50"] == scores["edit"] == scores["segment_map"] == 1


def test_an_instant_is_scored_as_a_second_but_adds_no_time():
    scores = scored([("a", 5, 5)], [("a", 5.5, 5.5, 1)])
    assert (scores["frame_f1"], scores["f1_at_25"], scores["f1_at_50"]) == (0.5, 1, 0)
    assert scores["classes"]["a"]["seconds"] == 0


def test_a_behaviour_that_neither_side_has_is_left_out_of_the_means():
    scores = scored([("a", 0, 2)], [("a", 0, 2, 1), ("c", 0, 1, 1)], ["a", "b", "c"])
    assert scores["classes"]["b"]["frame_f1"] is None
    assert (scores["frame_f1"], scores["segment_map"]) == (0.5, 1)
    assert scored([], [], ["a"])["frame_f1"] is None


@pytest.mark.parametrize(
    ("first", "second", "distance"),
    [("kitten", "sitting", 3), ("sunday", "saturday", 3), ("", "ab", 2), ("ab", "ba", 2)],
)
def test_the_edit_score_has_the_textbook_distances(first, second, distance):
    expected = 1 - distance / max(len(first), len(second))
    assert (
        edit_score(list(first), list(second)) == edit_score(list(second), list(first)) == expected
    )


def runs_of(frames):
    """(label, set of frames) for each run that is not background."""
    runs = [(name, {n for n, _ in run}) for name, run in groupby(enumerate(frames), lambda p: p[1])]
    return [run for run in runs if run[0] != "-"]


def overlap(first, second):
    return (first[0] == second[0]) * len(first[1] & second[1]) / len(first[1] | second[1])


def average_precision(true, ranked, least):
    free, hits = list(true), []
    for run in ranked:
        best = max(free, key=lambda other: overlap(run, other), default=None)
        hits.append(best is not None and overlap(run, best) >= least)
        if hits[-1]:
            free.remove(best)
    precisions = np.cumsum(hits) / np.arange(1, len(hits) + 1)
    return sum(precisions[n:].max() for n in np.flatnonzero(hits)) / len(true)


@pytest.mark.parametrize("seed", range(10))
def test_the_scores_equal_their_definitions_on_one_label_a_frame(seed):
    random = np.random.default_rng(seed)
    frames = random.choice(list("ab-"), 60).repeat(random.integers(1, 12, 60))
    noise = random.choice(list("ab-"), len(frames))
    said = np.where(random.random(len(frames)) < 0.1, noise, np.roll(frames, 2))
    true, found = runs_of(frames), runs_of(said)
    chances = random.random(len(found))
    scores = scored(
        [(name, min(run) / 30, (max(run) + 1) / 30) for name, run in true],
        [(n, min(r) / 30, (max(r) + 1) / 30, p) for (n, r), p in zip(found, chances, strict=True)],
    )
    by_frame = f1_score(frames, said, labels=["a", "b"], average="macro")
    assert scores["frame_f1"] == pytest.approx(by_frame)
    overlaps = np.array([[overlap(run, other) for other in true] for run in found])
    for k in (10, 25, 50):
        taken = {row.argmax() for row in overlaps if row.max() >= k / 100}
        assert scores[f"f1_at_{k}"] == pytest.approx(2 * len(taken) / (len(true) + len(found)))
    ranked = [found[n] for n in np.argsort(-chances)]
    precisions = [
        average_precision(*([run for run in runs if run[0] == name] for runs in (true, ranked)), k)
        for name in "ab"
        for k in (0.3, 0.4, 0.5, 0.6, 0.7)
    ]
    assert scores["segment_map"] == pytest.approx(np.mean(precisions))


@pytest.mark.parametrize("names", ["ab", "ba"])
def test_bouts_that_start_together_may_be_predicted_in_either_order(names):
    true = [Bout(label=name, start_seconds=1, end_seconds=3) for name in names]
    predicted = [replace(true[0], start_seconds=1.1), replace(true[1], start_seconds=0.9)]
    assert score_bouts([Scored(true, predicted)])["edit"] == 1
    assert score_bouts([Scored(predicted, true)])["edit"] == 1
