import numpy as np
import pytest
import torch
from sklearn import linear_model, metrics

from hotpool.learning.epochs import run_epochs
from hotpool.learning.losses import BinaryCrossEntropy
from hotpool.learning.progress import Progress
from hotpool.learning.ridge import Ridge
from hotpool.learning.samples import Samples


def fit(vectors, labels, groups=None, balanced=False, epochs=12):
    rows = torch.tensor(vectors, dtype=torch.float32)
    train = Samples(rows.__getitem__, labels.tolist(), 0)
    weights = train.class_weights(labels.max() + 1, balanced)
    solver = Ridge(train, groups or [None] * len(labels), weights, penalty=0.5, batch_size=16)
    run_epochs(solver, Samples(rows.__getitem__, [], 0), epochs, 0, Progress(None, lambda _: None))
    return lambda others: solver.model(torch.tensor(others, dtype=torch.float32))


def clouds(count, signal, seed, size=200):
    """Vectors of about unit length, three of whose entries tell the class."""
    rng = np.random.default_rng(seed)
    labels = rng.choice(3, count, p=[0.5, 0.3, 0.2])
    return (rng.normal(size=(count, size)) + signal * np.eye(3, size)[labels]) / size**0.5, labels


@pytest.mark.parametrize("balanced", [False, True])
def test_the_logits_are_scikit_learns_ridge_scores_times_one_factor(balanced):
    vectors, labels = clouds(60, 3, seed=0)
    others, _ = clouds(20, 3, seed=1)
    weights = 60 / (3 * np.bincount(labels))[labels] if balanced else None
    expected = linear_model.Ridge(0.5).fit(vectors, np.eye(3)[labels], weights).predict(others)

    logits = fit(vectors, labels, balanced=balanced, epochs=25)(others).numpy()
    np.testing.assert_allclose(logits / logits.sum(1, keepdims=True), expected, atol=1e-4)


@pytest.mark.parametrize("signal", [1.5, 3])
def test_confidence_on_new_videos_is_close_to_their_accuracy(signal):
    others, truth = clouds(2000, signal, seed=1)
    confidence, predicted = fit(*clouds(300, signal, seed=0))(others).softmax(1).max(1)
    assert confidence.mean() == pytest.approx(np.mean(predicted.numpy() == truth), abs=0.08)


def test_clips_of_one_source_do_not_vouch_for_each_other():
    vectors, labels = clouds(30, 0, seed=0)
    copies = np.repeat(vectors, 3, axis=0), np.repeat(labels, 3)
    others, _ = clouds(200, 0, seed=1)

    def confidence(groups):
        return fit(*copies, groups)(others).softmax(1).amax(1).mean()

    assert confidence([str(index // 3) for index in range(90)]) < 0.6 < confidence(None)


def test_one_video_a_class_is_enough():
    assert fit(np.eye(2), np.arange(2))(np.eye(2)).argmax(1).tolist() == [0, 1]


def test_the_training_curve_ends_at_the_loss_of_the_fitted_head():
    vectors, classes = clouds(60, 3, seed=0)
    rows, labels = torch.tensor(vectors, dtype=torch.float32), np.eye(3)[classes]
    train = Samples(rows.__getitem__, labels.tolist(), 0)
    solver = Ridge(train, [None] * 60, torch.ones(3), 0.5, 16, BinaryCrossEntropy())
    torch.manual_seed(0)
    *_, [loss] = map(solver.learn, range(20))
    chances = solver.model(rows).sigmoid()
    assert loss == pytest.approx(metrics.log_loss(labels.ravel(), chances.ravel()), rel=1e-3)


def test_a_wrong_validation_label_does_not_keep_the_flat_head_of_the_first_epoch():
    vectors, labels = clouds(34, 20, seed=0)
    labels[-1] = (labels[-1] + 1) % 3
    rows = torch.tensor(vectors, dtype=torch.float32)
    train = Samples(rows.__getitem__, labels[:30].tolist(), 0)
    validation = Samples(rows[30:].__getitem__, labels[30:].tolist(), 0)
    solver = Ridge(train, [None] * 30, torch.ones(3), penalty=0.5, batch_size=32)
    curves = run_epochs(solver, validation, 4, 0, Progress(None, lambda _: None))
    assert curves["validation_loss"].argmin() == 0
    assert solver.model(rows[:30]).softmax(1).amax(1).mean() > 0.8


def test_among_few_videos_noise_is_seldom_taken_for_an_overlooked_class():
    def is_named(seed):
        rows = torch.tensor(clouds(14, 0, seed)[0] / 4, dtype=torch.float32)
        train = Samples(rows.__getitem__, [0] * 10 + [1] * 4, 0)
        solver = Ridge(train, [None] * 14, torch.ones(2), penalty=0.5, batch_size=16)
        solver.learn(0), solver.learn(1)
        return any(solver.overlooked_classes())

    assert np.mean([is_named(seed) for seed in range(100)]) < 0.06
