"""What the report and `predict` make of a few predicted bouts."""

import numpy as np
import pytest

from hotpool.datasets.bouts import Bout
from hotpool.datasets.catalog import Video
from hotpool.settings import Settings
from hotpool.tasks import task_of
from hotpool.tasks.base import Predictions
from hotpool.tasks.timeline.labels import label_of
from hotpool.tasks.timeline.output import Timeline
from hotpool.tasks.timeline.task import CHOSEN

TASK = task_of(Settings(task="timeline"))
NAMES = ("dig", "jump", "run")
FIT = {"classes": np.array(NAMES)} | dict.fromkeys(CHOSEN.values(), np.zeros(3))


def timeline(*bouts):
    edges, found = np.array([0, 1000.0]), tuple(Bout(*bout) for bout in bouts)
    return Timeline(NAMES, edges, np.zeros((1, 3)), np.zeros(3), found)


def fold(name, true, predicted):
    video = Video(name, f"/{name}", label_of(Bout(*bout) for bout in true))
    return Predictions(FIT, [video], [timeline(*predicted)])


@pytest.fixture(scope="module")
def content():
    folds = {
        "one": fold(
            "a",
            [("run", 0, 600), ("jump", 5, 5), ("jump", 9, 9)],
            [("run", 0, 120, 0.8), ("jump", 5, 5, 0.6), ("jump", 9, 9, 0.7)],
        ),
        "two": fold("b", [("run", 0, 60), ("run", 900, 900)], [("run", 0, 180, 0.9)]),
    }
    scores = {name: TASK.scores(tested) for name, tested in folds.items()}
    return TASK.panel(folds, scores, lambda videos: {}).content


def test_each_recording_is_drawn_with_its_true_and_predicted_bouts(content):
    first, second = content["recordings"]
    assert dict(first["true"]) == {"run": [[0, 600]], "jump": [[5, 5], [9, 9]]}
    assert (second["id"], second["predicted"]) == ("b", [("run", [[0, 180, 90]])])


def test_totals_are_plotted_in_a_unit_that_suits_them_and_instants_are_counted(content):
    jump, run = content["plots"]
    assert (jump["unit"], run["unit"]) == ("events", "minutes")
    assert sorted(jump["dots"]) == [(0, "a", 2, 2), (1, "b", 0, 0)]
    assert sorted(run["dots"]) == [(0, "a", 10, 2), (1, "b", 1, 3)]
    assert run["error"] == 5 and 10 <= run["ticks"][-1] < 20


def test_behaviours_have_summed_times_and_mean_scores_the_lowest_first(content):
    run, jump, dig = content["classes"]
    assert (run["bouts"], run["seconds"], run["predicted_seconds"]) == (3, 660, 300)
    # An instant counts as a second.
    assert run["frame_f1"] == pytest.approx((2 * 120 / 720 + 2 * 60 / 241) / 2)
    assert (jump["name"], jump["frame_f1"], dig["frame_f1"]) == ("jump", 1, None)


def test_a_recording_with_no_bout_and_one_that_failed_each_have_a_row():
    videos, failed = [Video("a", "/a"), Video("b", "/b")], [Video("c", "/c")]
    predicted = Predictions(FIT, videos, [timeline(("run", 1, 2, 0.8)), timeline()], failed)
    assert list(TASK.prediction_rows(predicted)) == [
        ("a", "run", 1, 2, 0.8),
        ("b", ";", None, None, None),
        ("c", None, None, None, None),
    ]


def test_top_keeps_the_likeliest_bouts_in_the_order_of_time():
    bouts = [("run", 1, 2, 0.5), ("dig", 3, 4, 0.7), ("run", 5, 6, 0.9)]
    assert TASK.answers(timeline(*bouts), FIT, 2, brief=False) == bouts[1:]
    assert TASK.answers(timeline(*bouts), FIT, None, brief=True) == bouts


def test_the_recordings_that_have_a_result_still_judge_the_model():
    label = label_of([Bout("run", 0, 60)])
    trained = label_of(Bout(name, 1, 2) for name in NAMES)
    missing, *others = TASK.score_warnings([trained], [(label, timeline()), (label, None)])
    assert missing.startswith("1 of 2 test recording(s) have no result")
    assert "'run' (frame F1 0.0%" in "".join(others)


def test_a_recording_that_was_watched_in_stretches_counts_once():
    def stretch(start, *bouts):
        return Video(f"a@{start}", "/a", label_of(Bout(*bout) for bout in bouts))

    videos = [stretch(0, ("run", 1, 3)), stretch(10), stretch(20), stretch(30, ("dig", 31, 32))]
    outputs = [timeline(), timeline(), timeline(("run", 21, 22, 0.9)), timeline()]
    tested = Predictions(FIT, videos, outputs)
    scores = TASK.scores(tested)
    # From run and dig to run is one edit of two. The stretches' own scores would average 1/4.
    assert scores["edit"] == 0.5
    dig, run = TASK.panel({"one": tested}, {"one": scores}, lambda videos: {}).content["plots"]
    assert run["dots"] == [(0, "a@0 and 3 more", 2, 1)] and dig["error"] == 1


def plots_of(true, predicted):
    tested = fold("a", true, predicted)
    panel = TASK.panel({"one": tested}, {"one": TASK.scores(tested)}, lambda videos: {})
    return [(plot["unit"], *plot["dots"][0][2:]) for plot in panel.content["plots"]]


def test_marks_after_the_picture_ends_are_no_part_of_the_true_total():
    true = [("run", 990, 1020), ("run", 1030, 1040)]
    assert plots_of(true, [("run", 990, 1000, 0.9)]) == [("seconds", 10, 10)]


def test_false_instants_are_counted_where_no_true_one_is_marked():
    assert plots_of([], [("jump", 5, 5, 0.6), ("jump", 9, 9, 0.7)]) == [("events", 0, 2)]


def test_together_a_false_bout_in_a_control_costs_only_its_own_time():
    right = fold("a", [("run", 0, 90)], [("run", 0, 90, 0.9)])
    scores = TASK.scores_together([right, fold("b", [], [("run", 0, 20, 0.95)])])
    assert (scores["frame_f1"], scores["f1_at_50"], scores["segment_map"]) == (0.9, 2 / 3, 0.5)
