import random

import numpy as np
import pytest
import torch
from sklearn.linear_model import Ridge
from sklearn.metrics import log_loss

from hotpool.learning import kernels
from hotpool.learning.cross_validation import CrossValidation, deal_folds
from hotpool.learning.kernels import KernelRidge, standard_kernel
from hotpool.learning.losses import CROSS_ENTROPY, BinaryCrossEntropy
from hotpool.learning.samples import Samples


def drawn(*shape, seed=0):
    return torch.randn(*shape, generator=torch.Generator().manual_seed(seed))


def kernel_of(vectors):
    return standard_kernel(Samples(vectors.__getitem__, [0] * len(vectors), 0))


@pytest.mark.parametrize("block_bytes", [1, 100, 10**6])
def test_a_kernel_is_of_centred_vectors_whatever_the_blocks(monkeypatch, block_bytes):
    monkeypatch.setattr(kernels, "BLOCK_BYTES", block_bytes)
    vectors = drawn(11, 6) + 2
    kernel, centre, scale = kernel_of(vectors)
    scaled = scale * (vectors - vectors.mean(0))
    torch.testing.assert_close(centre, vectors.mean(0))
    torch.testing.assert_close(kernel, scaled @ scaled.T)
    assert float(kernel.trace()) == pytest.approx(11)


def test_vectors_that_differ_by_rounding_give_no_kernel():
    kernel, _, scale = kernel_of(0.3 + 1e-7 * drawn(9, 4))
    assert scale == 0 and not kernel.any()


def test_the_fit_and_its_held_out_scores_equal_scikit_learns_refits():
    x, y, weights = drawn(20, 7).double() + 1, drawn(20, 3, seed=1), drawn(20, seed=2).abs() + 0.1
    fitted = KernelRidge(x @ x.T, y, weights, 0.7)
    whole = Ridge(0.7).fit(x, y, weights.numpy())
    np.testing.assert_allclose(fitted.duals.T @ x, whole.coef_, atol=1e-5)
    np.testing.assert_allclose(fitted.bias, whole.intercept_, atol=1e-5)
    rest = Ridge(0.7).fit(x[4:], y[4:], weights[4:].numpy())
    np.testing.assert_allclose(fitted.without(torch.arange(4)), rest.predict(x[:4]), atol=1e-5)


def test_folds_cover_every_video_keep_groups_whole_and_differ_between_repeats():
    labels = [n % 3 for n in range(90)]
    groups = [f"g{n // 4}" if n < 60 else None for n in range(90)]
    draws = random.Random(0)
    first, second = ([fold.tolist() for fold in deal_folds(labels, groups, draws)] for _ in "12")
    assert len(first) == 10 and first != second
    assert sorted(video for fold in first for video in fold) == list(range(90))
    places = {(groups[video], n) for n, fold in enumerate(first) for video in fold if groups[video]}
    assert len(places) == 15


def test_a_single_group_is_split_since_nothing_else_could_be_held_out():
    assert len(deal_folds([0, 1, 0, 1], ["one"] * 4, random.Random(0))) == 4


def test_copies_within_a_group_do_not_count_as_knowledge():
    labels = (torch.arange(60) % 2).repeat_interleave(2)
    kernel = kernel_of(drawn(60, 200).repeat_interleave(2, 0))[0]

    def accuracy(groups):
        return CrossValidation(labels, groups, torch.ones(2), CROSS_ENTROPY, 0)(
            kernel, 0.3
        ).figures[1]

    assert accuracy([None] * 120) > 0.9
    assert accuracy([str(n // 2) for n in range(120)]) < 0.7


def test_held_out_probabilities_of_several_classes_have_each_classes_share_and_their_loss():
    vectors = drawn(150, 5)
    labels = (vectors[:, :2] + 0.5 * drawn(150, 2, seed=1) > torch.tensor([0, 1.2])).float()
    validate = CrossValidation(labels, [None] * 150, torch.ones(2), BinaryCrossEntropy(), 0)
    found = validate(kernel_of(vectors)[0], 0.3)
    chances = found.logits.sigmoid()
    torch.testing.assert_close(chances.mean(0), labels.mean(0), atol=0.01, rtol=0)
    assert found.figures[0] == pytest.approx(log_loss(labels.ravel(), chances.ravel()), abs=0.01)
