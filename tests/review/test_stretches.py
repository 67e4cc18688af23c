import numpy as np
import pytest

from hotpool.datasets.bouts import Bout
from hotpool.datasets.catalog import Video
from hotpool.review.reviewing import review
from hotpool.review.stretches import contradicted, least_certain, mean_doubt
from hotpool.tasks.timeline import Timeline, label_of
from tests.review.made_up import MemoryRun, videos_with


def timeline(threshold, *probabilities):
    """One behaviour, in steps of two seconds from second 100."""
    edges = 100 + 2.0 * np.arange(len(probabilities) + 1)
    return Timeline(("dig",), edges, np.array([probabilities]).T, np.array([threshold]), ())


def rows(findings):
    return [
        (f.start_seconds, f.end_seconds, f.suggestion, pytest.approx(f.score)) for f in findings
    ]


def test_doubt_is_nearness_to_the_behaviours_own_threshold_summed_over_time():
    predicted = timeline(0.2, 0.2, 0.15, 0.05, 0.7, 1, 0.4)
    found = rows(least_certain(Video("a", "/a"), "split", predicted))
    assert found == [(100, 104, None, 2 + 1.5), (110, 112, None, 1.5)]


def test_a_sure_prediction_contradicts_a_missing_bout_and_a_stray_one():
    video = Video("a", "/a", label_of([Bout("dig", 106.5, 111), Bout("never learned", 100, 104)]))
    predicted = timeline(0.5, 1, 0.9, 0.6, 1, 0, 0.4, 0)
    found = rows(contradicted(video, "split", predicted))
    assert found == [(100, 104, "present", 2 + 1.6), (108, 110, "absent", 2)]


def test_a_stray_instant_is_contradicted_and_a_true_one_is_not():
    video = Video("a", "/a", label_of([Bout("dig", 1.27, 1.27), Bout("dig", 3, 3)]))
    edges, probabilities = 0.32 * np.arange(13), np.zeros((12, 1))
    probabilities[2:6] = 1
    predicted = Timeline(("dig",), edges, probabilities, np.array([0.5]), ())
    [(start, end, suggestion, score)] = rows(contradicted(video, "split", predicted))
    assert (start, end) == pytest.approx((2.56, 3.52)) and (suggestion, score) == ("absent", 0.96)


def test_a_recordings_doubt_is_that_of_each_steps_most_doubtful_behaviour():
    probabilities = np.array([[0.5, 1], [0, 0.75], [1, 0]])
    predicted = Timeline(("dig", "eat"), np.arange(4.0), probabilities, np.full(2, 0.5), ())
    assert mean_doubt(predicted) == pytest.approx((1 + 0.5 + 0) / 3)


def test_a_recording_is_judged_by_the_fold_that_tests_it_and_an_unscored_one_by_the_first():
    folds = {
        "first": {"0": "train", "1": "test", "2": "train"},
        "second": {"0": "test", "1": "train", "2": "train"},
    }
    videos = videos_with([label_of([])] * 3 + [None])
    run = MemoryRun(videos, np.eye(4), folds, "timeline")
    run.stored |= {("classify", v.id): timeline(0.5, 0.5, 1).to_arrays() for v in videos}
    found = {
        kind: [(f.video.id, f.fold) for f in findings]
        for kind, findings in review(run).findings.items()
    }
    assert found["label"] == [("0", "second"), ("1", "first")]
    assert found["stretch"] == [*found["label"], ("3", "first")]


def test_a_bout_after_the_picture_ends_is_not_disputed_in_its_last_step():
    video = Video("a", "/a", label_of([Bout("dig", 130, 133)]))
    assert not list(contradicted(video, "split", timeline(0.5, 0, 0, 0)))
