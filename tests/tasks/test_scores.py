import numpy as np
import pytest
from scipy import stats
from sklearn import metrics

from hotpool.datasets.catalog import Video
from hotpool.settings import Settings
from hotpool.tasks import task_of
from hotpool.tasks.base import Predictions


def scores(task, fit, labels, outputs):
    videos = [Video(str(n), "/a", label) for n, label in enumerate(labels)]
    return task_of(Settings(task=task)).scores(Predictions(fit, videos, list(outputs)))


def test_multilabel_scores_are_scikit_learns():
    rng, classes = np.random.default_rng(0), np.array(list("abcd"))
    truth = rng.random((60, 4)) < [0.1, 0.3, 0.5, 0.7]
    probabilities = (0.3 * truth + 0.7 * rng.random((60, 4))).round(1)
    labels = [";".join(classes[row]) or ";" for row in truth]
    found, said = (
        scores("multilabel", {"classes": classes}, labels, probabilities),
        probabilities >= 0.5,
    )
    by_class = found.pop("classes").values()
    assert found == pytest.approx(
        {
            "mean_ap": metrics.average_precision_score(truth, probabilities),
            "micro_f1": metrics.f1_score(truth, said, average="micro"),
            "macro_f1": metrics.f1_score(truth, said, average="macro"),
            "exact_match": metrics.accuracy_score(truth, said),
        }
    )
    ours = [[row[name] for row in by_class] for name in ("precision", "recall", "f1", "videos")]
    np.testing.assert_allclose(
        ours, metrics.precision_recall_fscore_support(truth, said, average=None)
    )


def test_classes_that_only_one_side_has():
    """`a` is right, `b` is only predicted, `c` never occurs, and `new` was not trained."""
    outputs = np.array([[0.9, 0.8, 0.1], [0.2, 0.1, 0.1]])
    found = scores("multilabel", {"classes": np.array(list("abc"))}, ["a", "new"], outputs)
    assert [row["ap"] for row in found["classes"].values()] == [1, None, None, 0]
    assert [row["f1"] for row in found["classes"].values()] == [1, 0, None, 0]
    assert (found["mean_ap"], found["macro_f1"], found["micro_f1"]) == (1 / 2, 1 / 3, 1 / 2)


def test_regression_scores_are_scikit_learns_and_scipys():
    rng = np.random.default_rng(0)
    truth = rng.integers(-3, 8, 50)
    values = (truth + 2 * rng.normal(size=50)).round()
    assert scores("regress", {"mean": np.array(1.0)}, map(str, truth), values) == pytest.approx(
        {
            "mae": metrics.mean_absolute_error(truth, values),
            "rmse": metrics.root_mean_squared_error(truth, values),
            "r2": metrics.r2_score(truth, values),
            "pearson": stats.pearsonr(truth, values)[0],
            "spearman": stats.spearmanr(truth, values)[0],
            "mae_of_mean": metrics.mean_absolute_error(truth, np.ones(50)),
        }
    )


def test_labels_that_do_not_vary_have_errors_and_no_correlation():
    found = scores("regress", {"mean": np.array(0.0)}, ["0.1"] * 3, [1.1, 0.1, -1.9])
    assert found["mae"] == pytest.approx(1)
    assert (found["r2"], found["pearson"], found["spearman"]) == (None, None, None)
