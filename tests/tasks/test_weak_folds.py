"""Folds that test few classes or groups, as when each subject is left out and has one diagnosis."""

import json
from pathlib import Path

import numpy as np
import pytest
from sklearn import metrics

from hotpool.compare import notes
from hotpool.compare.grids import Row
from hotpool.datasets.catalog import Catalog, Video
from hotpool.learning.scores import score, score_multilabel
from hotpool.report import outputs
from hotpool.report.metrics import scores_together
from hotpool.settings import Settings
from hotpool.tasks import metric_named, task_of
from hotpool.tasks.base import Predictions
from hotpool.tasks.folds import settle_folds
from tests.report.synthetic import synthetic_run


def warnings_of(*tested, task="classify"):
    """Each of `tested` has the labels of a fold's test videos, such as a letter for each."""
    videos = [Video(f"{k}-{n}", "", c) for k, own in enumerate(tested) for n, c in enumerate(own)]
    folds = {
        f"split{k}": {v.id: "test" if v.id.startswith(f"{k}-") else "train" for v in videos}
        for k in range(len(tested))
    }
    return " ".join(task_of(Settings(task=task)).fold_warnings(videos, folds))


def fold(fit, labels, outputs):
    videos = [Video(str(n), "", label) for n, label in enumerate(labels)]
    return Predictions({name: np.array(v) for name, v in fit.items()}, videos, list(outputs))


def test_a_class_that_every_test_video_has_gets_no_average_precision():
    scores = score(np.array([[0.1, 0.9], [0.2, 0.8]]), ["a", "a"], ["a", "b"])
    assert (scores["mean_ap"], scores["classes"]["a"]["ap"], scores["accuracy"]) == (None, None, 0)

    truth = np.array([[True, True], [True, False]])
    scores = score_multilabel(np.array([[0.1, 0.1], [0.1, 0.9]]), truth, ["a", "b"], trained=2)
    assert (scores["classes"]["a"]["ap"], scores["mean_ap"]) == (None, 0.5)


@pytest.mark.parametrize(
    ("tested", "alone", "flatters"),
    [
        (["aa", "bb"], "split0, split1", True),
        (["aa"], "split0", False),
        (["ab", "cd", "ef"], None, True),
        (["ab", "aab", ""], None, False),
        (["abcdef", "abcde", "abcde"], None, False),
    ],
)
def test_folds_that_make_guessing_pay_are_warned_of(tested, alone, flatters):
    text = warnings_of(*tested)
    assert (f"one label is tested in {alone}," in text) if alone else ("one label" not in text)
    assert ("may be too high" in text) == flatters


def test_classes_are_matched_by_name_when_folds_are_scored_together():
    first = fold({"classes": ["b", "c"]}, "abc", [[0.6, 0.4], [0.9, 0.1], [0.7, 0.3]])
    second = fold({"classes": ["a", "c"]}, ["a", "c", None], [[0.8, 0.2], [0.3, 0.7], [1, 0]])
    joined = [[0, 0.6, 0.4], [0, 0.9, 0.1], [0, 0.7, 0.3], [0.8, 0, 0.2], [0.3, 0, 0.7]]
    truth = np.array(list("abcac"))[:, None] == np.array(list("abc"))
    expected = metrics.average_precision_score(truth, joined)

    scores = scores_together(task_of(Settings()), [first, second])
    assert scores == pytest.approx(
        {"accuracy": 3 / 5, "balanced_accuracy": 2 / 3, "mean_ap": expected}
    )
    scores = scores_together(task_of(Settings(task="multilabel")), [first, second])
    assert (scores["mean_ap"], scores["exact_match"]) == pytest.approx((expected, 3 / 5))
    assert scores_together(task_of(Settings()), [first]) is None


def test_subjects_with_one_number_each_have_an_r2_together():
    folds = [fold({"mean": 9}, "11", [1.0, 2.0]), fold({"mean": 1}, "999", [8.0, 9.0, 7.0])]
    scores = scores_together(task_of(Settings(task="regress")), folds)
    assert scores["r2"] == pytest.approx(metrics.r2_score([1, 1, 9, 9, 9], [1, 2, 8, 9, 7]))


def test_a_model_that_always_says_one_class_is_reported_at_chance(tmp_path):
    run = synthetic_run(tmp_path, list("aab" * 4), "a" * 12, folds=3)
    outputs.write(run, {})

    written = json.loads((tmp_path / "metrics.json").read_text())
    assert written["mean_ap"] is None
    assert written["folds_together"] == pytest.approx(
        {"accuracy": 2 / 3, "balanced_accuracy": 0.5, "mean_ap": 0.5}
    )
    assert outputs.summary(run)[1].startswith("Accuracy 66.7%, mAP 50.0%, with all folds together")
    page = (tmp_path / "report.html").read_text()
    assert "50.0%" in page.partition("all folds together</td>")[2].partition("</tr>")[0]


def test_several_classes_in_narrow_folds_flatter_too_and_numbers_have_none():
    assert "may be too high" in warnings_of(["a;b", "a", ";"], ["c;d", "d"], task="multilabel")
    assert not warnings_of(["a;b", "a", ";"], ["a;b", "a", ";"], task="multilabel")
    assert not warnings_of("11", "22", task="regress")


def grouped(task, solver="ridge", **roles):
    """By role, the label and the group of each of three clips, as two letters."""
    cast = [(role, *pair) for role, pairs in roles.items() for pair in pairs.split() * 3]
    videos = [Video(str(n), f"/{n}", label, group=g) for n, (_, label, g) in enumerate(cast)]
    catalog = Catalog(videos, {"split": {str(n): role for n, (role, *_) in enumerate(cast)}})
    settle_folds(catalog, {}, Settings(task=task, head={"solver": solver}), Path("run"), save=False)
    return " ".join(catalog.warnings)


@pytest.mark.parametrize("task", ["classify", "multilabel", "regress"])
def test_a_test_of_few_subjects_with_one_label_each_is_named(task):
    train = "1a 1b 2c 2d"
    assert "videos are of only 2 group(s)" in grouped(task, train=train, test="1e 2f")
    assert not grouped(task, train=train, test="1e 2e 1f 2f")
    assert not grouped(task, train=train, test="1e 1f 1g 1h 1i 2j 2k 2l 2m 2n")


def test_a_class_that_one_subject_alone_teaches_is_named():
    assert "learns '2' from one group" in grouped("classify", train="1a 1b 2c", test="1e 2e")
    assert not grouped("classify", train="1a 1b 2b", test="1e 2e")
    roles = {"train": "1a 2b", "val": "1c 2d", "test": "1e 2e"}
    assert "from one group" in grouped("classify", **roles)
    assert not grouped("classify", "parts", **roles)


def test_val_rows_of_training_subjects_are_named():
    roles = {"train": "1a 2a 1b 2b", "test": "1e 2e"}
    assert "trains and validates on the group 'a'" in grouped("classify", val="1a 2a", **roles)
    assert not grouped("classify", val="1c 2c", **roles)


def test_a_mean_over_unequal_folds_is_shown_beside_their_score_together(tmp_path):
    run = synthetic_run(tmp_path, list("ab" * 9), "ab" * 9, folds=2)
    assert not list(notes.misleading_mean(Row(name="x"), run, metric_named("accuracy")))
    outputs.write(run, {})
    assert outputs.summary(run)[:-1] == ["Accuracy 100.0%, mAP 100.0%, the mean of 2 folds."]

    run = synthetic_run(tmp_path / "narrow", list("aab" * 4), "a" * 12, folds=3)
    [note] = notes.misleading_mean(Row(name="x"), run, metric_named("balanced_accuracy"))
    assert "it is 66.7%, but 50.0% with all folds together" in note


def test_the_headline_says_in_how_many_folds_a_score_is_defined(tmp_path):
    outputs.write(run := synthetic_run(tmp_path, list("aabaabbab"), "a" * 9, folds=3), {})
    assert "mAP 50.0% (defined in 1), the mean of 3 folds." in outputs.summary(run)[0]
