"""What the report and `predict` make of a few predictions, under each task of whole videos."""

import numpy as np
import pytest

from hotpool.datasets.catalog import Video
from hotpool.settings import Settings
from hotpool.tasks import task_of
from hotpool.tasks.base import Predictions

CLASSIFY, MULTILABEL, REGRESS = (
    task_of(Settings(task=name)) for name in ("classify", "multilabel", "regress")
)
FIT = {"classes": np.array(list("abc")), "mean": np.array(100.0)}


def fold(failed=(), **videos):
    """Each video is its label and its output."""
    labelled = [Video(name, f"/{name}", label) for name, (label, _) in videos.items()]
    outputs = [np.array(output, float)[()] for _, output in videos.values()]
    return Predictions(FIT, labelled, outputs, [Video("lost", "/lost", label) for label in failed])


def content(task, **folds):
    scores = {name: task.scores(tested) for name, tested in folds.items()}
    return task.panel(folds, scores, lambda videos: {}).content


def test_only_a_failed_video_with_a_label_counts_as_wrong():
    right = [0.7, 0.2, 0.1]
    predicted = fold(["a", None], p=("a", right), q=("a", right), r=("b", right), s=(None, right))
    scores = CLASSIFY.scores(predicted.labelled())
    assert (scores["accuracy"], scores["accuracy_with_failed_as_wrong"]) == pytest.approx(
        (2 / 3, 2 / 4)
    )


def test_the_confusion_matrix_joins_the_folds_and_lists_the_surest_clips_first():
    first = fold(p=("a", [0.3, 0.6, 0.1]), q=("a", [0.1, 0.2, 0.7]), r=("b", [0.2, 0.5, 0.3]))
    shown = content(CLASSIFY, one=first, two=fold(s=("a", [0.1, 0.8, 0.1])))
    assert shown["confusion"]["cells"] == [
        (0, 1, 2, [("s", "two", 80), ("p", "one", 60)]),
        (0, 2, 1, [("q", "one", 70)]),
        (1, 1, 1, [("r", "one", 50)]),
    ]
    rows = [(row.name, row.videos, row.accuracy, row.mistake) for row in shown["classes"]]
    assert rows == [("a", 3, 0, ("b", 2)), ("b", 1, 1, None)]


@pytest.mark.parametrize(
    ("task", "label", "output", "row", "failed"),
    [
        (CLASSIFY, "a", [0.3, 0.6, 0.1], ("a", "b", 0.6), ("a", None, None)),
        (MULTILABEL, "a", [0.5, 0.4, 0.9], ("a", "a;c", "0.500000;0.900000"), ("a", None, None)),
        (MULTILABEL, "a", [0.1, 0.4, 0.2], ("a", ";", ""), ("a", None, None)),
        (REGRESS, "0", 1.5, (0.0, 1.5), (0.0, None)),
        (REGRESS, None, 1.5, (None, 1.5), (None, None)),
    ],
)
def test_a_row_of_predictions_has_the_label_and_what_was_said(task, label, output, row, failed):
    rows = task.prediction_rows(fold([label], p=(label, output)))
    assert list(rows) == [("p", *row), ("lost", *failed)]


def test_multilabel_mistakes_name_what_was_missed_and_added_the_surest_first():
    tested = fold(p=("a", [0.4, 0.1, 0.1]), q=("a;b", [0.6, 0.3, 0.9]), r=(";", [0.1, 0.2, 0.1]))
    mistakes = content(MULTILABEL, one=tested)["mistakes"]
    assert [(m.video.id, [*map(str, m.missed)], [*map(str, m.added)]) for m in mistakes] == [
        ("q", ["b 30%"], ["c 90%"]),
        ("p", ["a 40%"], []),
    ]
    assert [mistake.size for mistake in mistakes] == pytest.approx([0.9, 0.6])


def test_a_classs_scores_are_means_over_the_folds_that_define_them_the_lowest_first():
    first = fold(p=("b", [0.1, 0.3, 0.1]), q=(";", [0.1, 0.4, 0.1]))
    second = fold(r=("a;b", [0.9, 0.9, 0.1]), s=(";", [0.1, 0.1, 0.1]))
    rows = content(MULTILABEL, one=first, two=second)["classes"]
    assert [(row["name"], row["videos"], row["ap"], row["recall"]) for row in rows] == [
        ("b", 2, 0.75, 0.5),
        ("a", 1, 1, 1),
        ("c", 0, None, None),
    ]


@pytest.mark.parametrize(
    ("output", "top", "brief", "names"),
    [
        ([0.6, 0.1, 0.9], None, False, "cab"),
        ([0.6, 0.1, 0.9], None, True, "ca"),
        ([0.2, 0.4, 0.1], None, True, "b"),
        ([0.6, 0.1, 0.9], 1, False, "c"),
    ],
)
def test_an_answer_has_every_present_class_unless_top_says_otherwise(output, top, brief, names):
    assert "".join(row[1] for row in MULTILABEL.answers(np.array(output), FIT, top, brief)) == names


@pytest.mark.parametrize(
    ("output", "text", "is_wrong"),
    [([0.6, 0.1, 0.9], "a;c", False), ([0.2, 0.4, 0.1], "(no class)", True)],
)
def test_a_videos_page_names_its_present_classes(output, text, is_wrong):
    tile = MULTILABEL.tile(MULTILABEL.likeliest(np.array(output), FIT), "a;c")
    assert (tile.text, tile.is_wrong) == (text, is_wrong)


def test_the_largest_errors_come_first_and_each_dot_reads_true_against_the_ticks():
    first = fold(p=("110", 140), q=("120", 65))
    shown = content(REGRESS, one=first, two=fold(r=("95", 96)))
    assert [point.video.id for point in shown["errors"]] == ["q", "p", "r"]
    assert shown["guessing"] == "10"

    places, numbers = np.array(shown["plot"]["ticks"], float).T
    assert (places[0], places[-1]) == (0, 1)
    read = {p.video.id: np.interp([x, y], places, numbers) for x, y, p in shown["plot"]["dots"]}
    np.testing.assert_allclose([read[name] for name in "pqr"], [[110, 140], [120, 65], [95, 96]])


def test_the_maps_legend_has_ranges_that_hold_equally_many_numbers():
    kinds = REGRESS.kinds([str(n) for n in range(100, 0, -1)])
    counts = np.unique(list(kinds.values()), return_counts=True)[1]
    assert len(counts) > 1 and len(set(counts)) == 1
    assert kinds["1"] == f"1 to {counts[0]}"


def test_a_score_is_shown_in_percent_or_in_the_labels_unit_without_an_exponent():
    accuracy, mae = CLASSIFY.metrics[0], REGRESS.metrics[0]
    assert [accuracy.show(0.5), accuracy.show(None)] == ["50.0%", "undefined"]
    assert [mae.show(0.123456), mae.show(123456.7)] == ["0.1235", "123457"]


def test_labels_that_share_their_first_digits_still_get_ranges_of_their_own():
    kinds = REGRESS.kinds([str(1_700_000_000 + n) for n in range(10)])
    assert (len(set(kinds.values())), kinds["1700000001"]) == (5, "1700000000 to 1700000001")
