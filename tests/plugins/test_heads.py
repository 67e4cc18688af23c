import json
import random

import numpy as np
import pytest
from scipy.special import softmax
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression, SGDClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, LinearSVC

from hotpool.api.prediction import Predictor
from hotpool.errors import InputError
from hotpool.learning.plugin_head import PluginHead
from hotpool.plugins import Plugin
from hotpool.runs.run import Run
from tests.plugins.commands import run
from tests.running import hotpool

LABELS = np.arange(30) % 3
VECTORS = (np.random.default_rng(0).normal(size=(30, 3)) + 5 * np.eye(3)[LABELS]).astype("f4")


def forest():
    return RandomForestClassifier(5)


def scaled():
    return make_pipeline(StandardScaler(), LogisticRegression())


def giving(change):
    class Changed(LogisticRegression):
        def predict_proba(self, vectors):
            return change(super().predict_proba(vectors))

    return Changed


def head(seed=0, balanced=False):
    return PluginHead(Plugin("head", "theirs"), seed, balanced)


def test_the_scores_of_three_pairs_are_not_taken_for_those_of_three_classes(install):
    install(head={"theirs": lambda: make_pipeline(SVC(decision_function_shape="ovo"))})
    (fitted := head()).fit(VECTORS, LABELS)
    assert (fitted.probabilities(VECTORS).argmax(1) == LABELS).all()


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(
    ("make", "is_plain"),
    [(GaussianNB, True), (LinearSVC, True), (SVC, True), (forest, False), (scaled, False)],
)
def test_a_classifier_comes_back_from_its_arrays_or_from_its_videos(
    install, make, is_plain, classes
):
    install(head={"theirs": make})
    vectors, labels = VECTORS[classes > LABELS], LABELS[classes > LABELS]
    first, second = head(), head()
    arrays, is_whole = first.fit(vectors, labels)
    assert is_whole == is_plain
    second.restore(arrays) if is_whole else second.fit_again(vectors, labels, arrays)
    assert np.array_equal(second.probabilities(vectors), first.probabilities(vectors))
    assert (second.probabilities(vectors).argmax(1) == labels).all()


def test_the_seed_decides_a_random_classifier(install):
    install(head={"theirs": lambda: make_pipeline(SGDClassifier(alpha=0.1))})
    first, again, other = (head(seed).fit(VECTORS, LABELS)[0]["answers"] for seed in (1, 1, 2))
    assert np.array_equal(first, again) and not np.array_equal(first, other)


def test_the_seed_reaches_numpys_own_generator_which_is_then_put_back(install):
    class Drawing(LogisticRegression):
        def fit(self, vectors, labels):
            return super().fit(vectors, np.random.permutation(labels))

    install(head={"theirs": Drawing})
    np.random.seed(7)
    first, again, other = (head(seed).fit(VECTORS, LABELS)[0]["answers"] for seed in (1, 1, 2))
    assert np.array_equal(first, again) and not np.array_equal(first, other)
    assert np.random.random() == np.random.RandomState(7).random()


def test_decision_values_rank_the_videos_where_there_are_no_probabilities(install):
    install(head={"theirs": LinearSVC})
    (fitted := head()).fit(VECTORS, LABELS)
    expected = softmax(LinearSVC().fit(VECTORS, LABELS).decision_function(VECTORS), axis=1)
    np.testing.assert_allclose(fitted.probabilities(VECTORS), expected, atol=1e-4)


def test_balanced_gives_a_rare_class_its_share(install):
    install(head={"theirs": LogisticRegression})
    alike, rare = np.zeros((30, 2), "f4"), (np.arange(30) < 3).astype(int)
    for balanced, share in ((False, 0.1), (True, 0.5)):
        answers = head(balanced=balanced).fit(alike, rare)[0]["answers"]
        assert answers[0, 1] == pytest.approx(share, abs=0.01)


def test_a_classifier_that_no_seed_repeats_is_refused(install):
    install(head={"theirs": lambda: RandomForestClassifier(5, random_state=random.getrandbits(32))})
    labels = np.random.default_rng(0).permutation(LABELS)
    arrays, _ = head().fit(VECTORS, labels)
    with pytest.raises(InputError, match=r"theirs .* other probabilities when it was fitted again"):
        head().fit_again(VECTORS, labels, arrays)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: 1 / 0, "failed to make its classifier: ZeroDivisionError"),
        (LinearRegression, "must give a scikit-learn classifier, and gave LinearRegression"),
        (lambda: "GaussianNB", "scikit-learn classifier, and gave str"),
        (lambda: LogisticRegression(C=-1), "failed to fit.*InvalidParameterError"),
        (KNeighborsClassifier, "with the sample weights of head.balanced"),
        (giving(lambda p: p[:, :2]), r"of shape \(15, 3\), and gave \(15, 2\)"),
        (giving(lambda p: p * [1, 1, np.nan]), "NaN or infinity"),
        (giving(lambda p: 2 * p), "do not sum to 1"),
        (giving(lambda p: p + np.array([1, -1, 0])), "are negative"),
    ],
)
def test_a_faulty_head_is_named(install, make, cause):
    install(head={"theirs": make})
    with pytest.raises(InputError, match=rf"head plug-in theirs \(lab 1.0\) .*{cause}"):
        head(balanced=True).fit(VECTORS, LABELS)


@pytest.mark.parametrize(("make", "is_plain"), [(SVC, True), (forest, False)])
def test_predict_repeats_the_run_and_only_plain_arrays_are_exported(
    install, features, tmp_path, make, is_plain
):
    install(head={"theirs": make})
    out, model = tmp_path / "run", tmp_path / "m.safetensors"
    run(features, out, "head.solver=theirs")
    said = hotpool("export", out, "--model", "--out", model, status=0 if is_plain else 2)
    assert model.exists() == is_plain == ("not plain arrays" not in " ".join(said.split()))
    stored = Run.load(out)
    for source in (out, model) if is_plain else (out,):
        predictor = Predictor(source)
        for video in stored.videos:
            expected = stored.result("classify", video, next(iter(stored.folds)))["probabilities"]
            np.testing.assert_allclose(predictor.whole(video).probabilities, expected, atol=1e-6)


@pytest.mark.slow
def test_compare_varies_poolings_and_heads_that_the_run_did_not_use(install, features, tmp_path):
    install(head={"theirs": SVC}, pooling={"blind": lambda v, w: v.new_ones(2)})
    run(features, out := tmp_path / "run")
    varied = ("--vary", "pooling.method=mean,blind", "--vary", "head.solver=theirs", "--seeds", 1)
    hotpool("compare", out, *varied)
    [table] = out.glob("compare/*.json")
    scores = [row["test"]["mean"] for row in json.loads(table.read_text())["rows"]]
    assert scores[0] == 1 and scores[1] < 0.6
    assert "known: adam" in hotpool("compare", out, "--vary", "head.solver=their", status=2)
