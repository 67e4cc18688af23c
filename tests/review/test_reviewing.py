from dataclasses import replace

import numpy as np
import pytest

from hotpool.review.reviewing import review
from tests.review.made_up import CLASSES, MemoryRun, clusters, videos_with


def doubted(run):
    return {f.video.id: f.suggestion for f in review(run).for_people()["label"]}


def test_swapped_labels_head_a_ranking_of_all_and_get_their_true_class_suggested():
    labels, features = clusters(80)
    assert doubted(MemoryRun(videos_with(labels), features)) == {}
    labels[4], labels[9], labels[30] = "eat", "run", "a typo"
    ranked = review(MemoryRun(videos_with(labels), features)).findings["label"]
    assert {f.video.id: f.suggestion for f in ranked[:3]} == {"4": "dig", "9": "eat", "30": "rest"}
    assert [f.suggestion for f in ranked[3:]] == [None] * 77
    assert ranked[2].score > 0.5 > ranked[3].score


def test_a_source_whose_clips_all_have_the_wrong_label_cannot_vouch_for_itself():
    labels, features = clusters(80, width=200)
    source = [0, 4, 8, 12]
    features[source] = features[0] + 0.1 * features[[1, 2, 3, 5]]
    for n in source:
        labels[n] = "run"
    groups = ["source" if n in source else None for n in range(80)]
    scores = [
        min(f.score for f in review(run).findings["label"] if int(f.video.id) in source)
        for run in (MemoryRun(videos_with(labels, known), features) for known in (None, groups))
    ]
    assert scores[0] < 0.1 and scores[1] > 0.3


def test_a_group_that_holds_a_whole_class_is_not_judged_without_it():
    labels, features = clusters(80)
    run = MemoryRun(videos_with(labels, labels), features)
    assert max(finding.score for finding in review(run).findings["label"]) < 0.2


@pytest.mark.parametrize("numbers", [10**6, 1])
def test_trajectories_tell_what_the_backbones_cannot(monkeypatch, numbers):
    monkeypatch.setattr("hotpool.review.vectors.FISHER_NUMBERS", numbers)
    labels, motion = clusters(80, width=1500)
    labels[4] = "eat"
    noise = np.random.default_rng(1).normal(size=(80, 24))
    folds = {"split": dict.fromkeys(map(str, range(80)), "train")}
    run = MemoryRun(videos_with(labels), noise, folds, steps=("encode",))
    assert doubted(run) != {"4": "dig"}
    # The last video is not encoded yet.
    run.stored |= {("encode", str(n)): {"fisher": motion[n]} for n in range(79)}
    assert doubted(run).items() - {("79", name) for name in CLASSES} == {("4", "dig")}


@pytest.mark.parametrize("kept_as", ["folds", "untrained_folds"])
def test_test_labels_are_checked_but_teach_nothing(kept_as):
    labels, features = clusters(90)
    folds = {"split": {str(n): "train" if n < 20 else "test" for n in range(90)}}
    wrong = dict.fromkeys(range(20, 90, 4), "dig")
    labels = ["eat" if n in wrong else label for n, label in enumerate(labels)]
    found = doubted(MemoryRun(videos_with(labels), features, **{kept_as: folds}))
    assert found == {str(n): label for n, label in wrong.items()}


def test_a_forgotten_class_and_a_stray_one_are_found_among_several():
    random = np.random.default_rng(0)
    present = random.random((120, 3)) < 0.4
    present[:2] = [True, True, False], [False, False, False]
    features = np.repeat(present, 6, axis=1) + 0.2 * random.normal(size=(120, 18))
    labels = [";".join(np.array(CLASSES[:3])[row]) or ";" for row in present]
    labels[:2] = "dig", "rest"
    run = MemoryRun(videos_with(labels), features, task="multilabel")
    assert doubted(run) == {"0": "dig;eat", "1": ";"}


def test_a_slipped_decimal_point_is_found_and_drags_no_other_value_along():
    random = np.random.default_rng(0)
    features = random.uniform(size=(100, 5))
    values = 20 + 10 * features[:, 0] + random.uniform(-0.5, 0.5, 100)
    labels = [f"{value * (100 if n == 7 else 1):.2f}" for n, value in enumerate(values)]
    found = doubted(MemoryRun(videos_with(labels), features, task="regress"))
    assert list(found) == ["7"]
    assert float(found["7"]) == pytest.approx(values[7], abs=1)


def test_videos_of_a_kind_that_nobody_has_labelled_come_first_and_only_one_of_them():
    labels, features = clusters(120, noise=0.3)
    labels = [None if n >= 60 or label == "run" else label for n, label in enumerate(labels)]
    picks = review(MemoryRun(videos_with(labels), features)).findings["unlabelled"]
    assert int(picks[0].video.id) % 4 == 3
    assert picks[0].score > 10 * picks[1].score
    assert all(labels[int(pick.video.id)] is None for pick in picks)


def test_without_any_label_the_first_picks_are_one_of_each_kind():
    _, features = clusters(40, noise=0.3)
    found = review(MemoryRun(videos_with([None] * 40), features))
    assert list(found.findings) == ["unlabelled"] and not found.notes
    assert {int(pick.video.id) % 4 for pick in found.findings["unlabelled"][:4]} == {0, 1, 2, 3}


def test_what_cannot_be_checked_is_said_and_not_passed_as_clean():
    labels, features = clusters(7)
    found = review(MemoryRun(videos_with(labels), features, failed=("0", "1")))
    assert found.findings == {}
    assert "left out: 0, 1." in found.notes[0] and "Labels are not checked" in found.notes[1]


def test_labels_that_are_all_alike_are_not_checked():
    found = review(MemoryRun(videos_with(["dig"] * 8 + [None]), clusters(9)[1]))
    assert "label" not in found.findings and "two labels that differ" in found.notes[0]


def test_a_video_between_two_classes_is_worth_more_than_one_that_the_model_is_sure_of():
    labels, features = clusters(42, noise=0.3)
    features[41] = (features[0] + features[1]) / 2
    # Further from every labelled video than the other, but plainly of the third class.
    features[40] = features[2] + np.random.default_rng(1).normal(size=24)
    picks = review(MemoryRun(videos_with([*labels[:40], None, None]), features))
    between, sure = picks.findings["unlabelled"]
    assert (between.video.id, sure.suggestion) == ("41", "rest")


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("task", ["classify", "multilabel", "regress"])
@pytest.mark.parametrize("value", [0, 1, np.nan])
def test_features_that_tell_nothing_give_finite_scores(task, value):
    videos = videos_with([*"12121212", None, None])
    folds = {"split": {str(n): "train" if n < 6 else "test" for n in range(8)}}
    found = review(MemoryRun(videos, np.full((10, 4), value), folds, task))
    assert len(found.findings["label"]) == 8
    assert np.isfinite([f.score for of in found.findings.values() for f in of]).all()


def test_a_copy_does_not_vouch_for_a_wrong_label():
    labels, features = clusters(40, width=64)
    labels[0] = "eat"
    videos = videos_with(labels)
    videos.append(replace(videos[0], id="40"))
    found = review(MemoryRun(videos, np.vstack([features, features[:1]])))
    first, second, *_ = found.findings["label"]
    assert [(f.video.id, f.suggestion) for f in (first, second)] == [("0", "dig"), ("40", "dig")]
    assert first.score == second.score
