import json

import numpy as np
import pytest
from sklearn import metrics

from hotpool.learning.scores import score


def test_scores_equal_scikit_learns_even_with_ties():
    rng = np.random.default_rng(0)
    classes = np.array(["walk", "007", "NA"])
    labels = rng.choice(classes, 200, p=[0.6, 0.3, 0.1])
    probabilities = (rng.random((200, 3)) + 0.3 * (labels[:, None] == classes)).round(1)
    predicted = classes[probabilities.argmax(axis=1)]

    scores = score(probabilities, labels, classes)

    assert scores["accuracy"] == pytest.approx(metrics.accuracy_score(labels, predicted))
    assert scores["balanced_accuracy"] == pytest.approx(
        metrics.balanced_accuracy_score(labels, predicted)
    )
    assert scores["mean_ap"] == pytest.approx(
        metrics.average_precision_score(labels[:, None] == classes, probabilities)
    )
    assert json.loads(json.dumps(scores)) == scores


def test_an_unknown_label_is_an_error_and_an_untested_class_is_left_out():
    scores = score(np.array([[0.9, 0.1], [0.8, 0.2]]), ["run", "swim"], ["run", "walk"])

    assert scores["classes"] == {
        "run": {"videos": 1, "accuracy": 1.0, "ap": 1.0},
        "swim": {"videos": 1, "accuracy": 0.0, "ap": 0.0},
    }
    assert scores["accuracy"] == scores["mean_ap"] == 0.5


def test_a_wrong_shape_is_named():
    with pytest.raises(ValueError, match=r"got shape \(2, 3\)"):
        score(np.ones((2, 3)), ["a", "b"], ["a", "b"])
