import pytest

from hotpool.datasets.bouts import Bout
from hotpool.learning.timeline.scores import Scored
from hotpool.tasks.timeline.weak_behaviours import weak_behaviours

TEN = [(20 * n, 20 * n + 4) for n in range(10)]
INSTANTS = [(start, start) for start, _ in TEN]


def bouts(name, times):
    return [Bout(name, start, end, 1.0) for start, end in times]


def said(true, predicted):
    return "".join(weak_behaviours({"a": [Scored(bouts("a", true), bouts("a", predicted))]}))


@pytest.mark.parametrize(
    ("true", "predicted", "words"),
    [
        (TEN, [(a + 3, b + 3) for a, b in TEN], "F1 25.0%; predicted 10 bouts, 40.0 s; true 10"),
        (TEN, [(a, b + 4) for a, b in TEN], "F1 66.7%; predicted 10 bouts, 80.0 s; true 10"),
        (TEN, [(a, b - 2) for a, b in TEN], "20.0 s; true 10 bouts, 40.0 s)"),
        (TEN, [(a + n, a + n + 1.9) for a, _ in TEN for n in (0, 2)], "predicted 20 bouts"),
        (TEN[:1], [], "(frame F1 0.0%; predicted 0 bouts; true 1 bout, 4.0 s)"),
        ([], TEN, "predicted 10 bouts, 40.0 s; true 0 bouts)"),
        (INSTANTS, INSTANTS[:5], "(frame F1 66.7%; predicted 5 bouts; true 10 bouts)"),
        ([], [], "not tested on 'a'"),
        ([], [(3, 3.5)], "not tested on 'a'"),
    ],
)
def test_a_behaviour_that_is_misplaced_miscounted_or_untested_is_named(true, predicted, words):
    assert words in said(true, predicted) and said(true, predicted).count("'a'") == 1


@pytest.mark.parametrize(
    ("true", "predicted"), [(TEN, TEN[:7]), (INSTANTS, INSTANTS), ([(0, 9)], [(0, 4), (5, 9)])]
)
def test_small_errors_give_no_warning(true, predicted):
    assert not said(true, predicted)


def test_one_warning_names_all_weak_behaviours_the_worst_first():
    found = dict(zip("abcdefg", (10, 5, 4, 3, 2, 1, 0), strict=True))
    tests = {name: [Scored(bouts(name, TEN), bouts(name, TEN[:n]))] for name, n in found.items()}
    [warning] = weak_behaviours(tests)
    assert warning.split("'")[1::2] == list("gfedcb")


@pytest.mark.parametrize(
    ("predicted", "is_named"), [([(0, 100)], True), ([(0, 96)], True), ([(0, 85)], False)]
)
def test_a_common_behaviour_that_is_always_predicted_is_named(predicted, is_named):
    tests = {"a": [Scored(bouts("a", [(0, 80)]), bouts("a", predicted))]}
    assert not list(weak_behaviours(tests))
    assert ("time without 'a'" in "".join(weak_behaviours(tests, {"a": 100}))) == is_named
