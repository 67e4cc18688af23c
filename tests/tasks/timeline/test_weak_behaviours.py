import pytest

from hotpool.datasets.bouts import Bout
from hotpool.learning.timeline.scores import Scored
from hotpool.tasks.timeline.weak_behaviours import weak_behaviours

TEN = [(20 * n, 20 * n + 4) for n in range(10)]
INSTANTS = [(start, start) for start, _ in TEN]


def bouts(name, times):
    return [Bout(name, start, end, 1.0) for start, end in times]


def said(true, predicted):
    return "".join(weak_behaviours([Scored(bouts("a", true), bouts("a", predicted))], ["a"]))


@pytest.mark.parametrize(
    ("true", "predicted", "figures"),
    [
        (TEN, [(a + 3, b + 3) for a, b in TEN], "frame F1 25%; 10 bouts predicted for 10 true"),
        (TEN, [(a, b + 4) for a, b in TEN], "frame F1 67%; 10 bouts predicted for 10 true; 80.0 s"),
        (TEN, [(a, b - 2) for a, b in TEN], "20.0 s for 40.0 s)"),
        (TEN, [(a + n, a + n + 1.9) for a, _ in TEN for n in (0, 2)], "20 bouts predicted for 10"),
        (TEN, [], "frame F1 0%; 0 bouts predicted for 10 true; 0.0 s for 40.0 s)"),
        ([], TEN, "10 bouts predicted for 0 true"),
        (INSTANTS, INSTANTS[:5], "(frame F1 67%; 5 bouts predicted for 10 true)"),
    ],
)
def test_misplaced_bouts_and_wrong_totals_are_named_with_figures(true, predicted, figures):
    assert figures in said(true, predicted)


@pytest.mark.parametrize(
    ("true", "predicted"),
    [(TEN, TEN[:7]), (INSTANTS, INSTANTS), ([(0, 9)], [(0, 4), (5, 9)]), ([], [])],
)
def test_small_errors_give_no_warning(true, predicted):
    assert not said(true, predicted)


def test_one_warning_names_the_worst_first_and_none_that_the_model_lacks():
    true = [bout for name in ("good", "half", "missed", "untrained") for bout in bouts(name, TEN)]
    recording = Scored(true, bouts("good", TEN) + bouts("half", TEN[:5]))
    [warning] = weak_behaviours([recording], ["good", "half", "missed"])
    assert warning.split("'")[1::2] == ["missed", "half"]
