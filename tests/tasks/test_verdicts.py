"""The scores of `hotpool review`, from out-of-fold predictions that are given."""

import numpy as np
import pytest
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from hotpool.tasks.verdicts import OutOfFold, on_classes, on_numbers, on_sets


def giving(scores):
    """A model for which the last sample has no label."""
    return OutOfFold(np.arange(len(scores)) < len(scores) - 1, lambda _: scores)


def test_a_label_is_doubted_by_its_strongest_rival_alone():
    """The third class ties with the label in one video, and with the prediction in another."""
    scores = np.array([[1, 0, 0], [0, 1, 0], [0, 1, 0], [0.5, -1, 0.5], [-1, 0.5, 0.5]])
    right, _, wrong, tied, new = on_classes(np.array([0, 1, 0, 0, -1]), "abc", giving(scores))
    assert (wrong.prediction, wrong.disagrees, right.disagrees) == ("b", True, False)
    assert wrong.doubt > 0.5 and wrong.doubt + right.doubt == pytest.approx(1)
    assert (tied.doubt, new.doubt) == pytest.approx((0.5, 1))


def test_the_chance_that_a_class_is_missing_or_stray_is_linear_discriminant_analysiss():
    rng = np.random.default_rng(0)
    truth = (rng.random((200, 1)) < 0.25).astype(float)
    scores = 0.3 + 0.5 * np.r_[truth, [[0.5]]] + 0.3 * rng.normal(size=(201, 1))
    # Each side is counted with one more video, so that no class is certain.
    priors = (np.bincount(truth[:, 0].astype(int)) + 1) / 202
    model = LinearDiscriminantAnalysis(priors=priors).fit(scores[:-1], truth[:, 0])
    *chances, unknown = model.predict_proba(scores)[:, 1]
    *verdicts, new = on_sets(np.r_[truth, [[np.nan]]], str, giving(scores))
    doubts = [verdict.doubt for verdict in verdicts]
    np.testing.assert_allclose(doubts, np.abs(truth[:, 0] - chances), atol=0.005)
    assert new.doubt == pytest.approx(2 * min(unknown, 1 - unknown), abs=0.01)


def test_a_suggested_number_keeps_the_places_in_which_the_labels_differ():
    labels = np.r_[2001.125, 2001.375, np.nan]
    assert on_numbers(labels, giving(np.zeros((3, 1))))[-1].prediction == "2001.25"


def test_a_numbers_doubt_is_its_error_in_deviations_of_the_others_errors():
    """A model that says the mean is off by a normal error, whose deviation is 20."""
    labels = np.r_[np.random.default_rng(0).normal(500, 20, 4000), 540, 400, np.nan]
    *_, near, far, new = on_numbers(labels, giving(np.zeros((len(labels), 1))))
    assert (near.doubt, far.doubt) == pytest.approx((2, 5), rel=0.05)
    assert (near.disagrees, far.disagrees, new.disagrees) == (False, True, False)
    assert float(far.prediction) == pytest.approx(500, abs=1)


@pytest.mark.parametrize(
    "judge",
    [
        lambda truth, model: on_classes(truth, "ab", model),
        lambda truth, model: on_sets(np.eye(2)[truth], str, model),
        lambda truth, model: on_numbers(truth * 5.0, model),
    ],
)
def test_labels_that_do_not_teach_change_no_other_verdict(judge):
    rng = np.random.default_rng(0)
    truth, teaches = np.arange(40) % 2, np.arange(40) < 20
    scores = np.eye(2)[truth] + 0.4 * rng.normal(size=(40, 2))
    model = OutOfFold(teaches, lambda _: scores)
    swapped = np.where(teaches, truth, 1 - truth)
    assert judge(truth, model)[:20] == judge(swapped, model)[:20]
