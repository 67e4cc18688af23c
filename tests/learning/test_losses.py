import pytest
import torch
from sklearn.metrics import log_loss
from torch.nn.functional import one_hot

from hotpool.learning.losses import CROSS_ENTROPY, BinaryCrossEntropy, SquaredError


def drawn(*shape):
    return torch.randn(*shape, generator=torch.Generator().manual_seed(0))


def test_the_loss_of_several_classes_is_a_mean_over_them():
    logits, labels = drawn(6, 3), (torch.arange(18).reshape(6, 3) % 2).float()
    total, videos = BinaryCrossEntropy().tally(logits, labels, torch.ones(3))
    assert videos == 6
    assert total / 6 == pytest.approx(log_loss(labels.ravel(), logits.sigmoid().ravel()), rel=1e-5)


def test_a_few_videos_that_were_all_right_give_no_certainty():
    """By Laplace's rule of succession, a tenth of the answers after eight is left to chance."""
    labels = torch.arange(8) % 2
    scores = 0.1 * one_hot(labels)
    factors, _ = CROSS_ENTROPY.calibrate([(scores, labels)], torch.ones(2), torch.ones(2))
    assert (factors * scores).softmax(1)[0, 0] == pytest.approx(0.9 + 0.1 / 2, abs=0.01)


def test_values_are_stretched_to_their_labels_as_far_as_the_videos_vouch_for_it():
    def stretch(count, shrinkage=1.0):
        labels = torch.tensor([[1.0], [-1.0]]).repeat(count // 2, 1)
        weights = torch.ones(1)
        return SquaredError().calibrate([(labels / 4, labels)], weights, shrinkage * weights)[0]

    assert stretch(2000) == pytest.approx(4, abs=0.01)
    assert stretch(2) == pytest.approx((4 + 1) / 2)
    # The fit on all videos already gives values twice as large.
    assert stretch(2000, shrinkage=0.5) == pytest.approx(2, abs=0.01)


def test_a_fit_whose_scores_are_larger_than_the_held_out_ones_gets_the_same_probabilities():
    labels = (drawn(200, 2) > 0.5).float()
    centred = 0.2 * (labels - labels.mean(0)) + 0.1 * drawn(200, 2).flip(0)
    held_out, ones = [(labels.mean(0) + centred, labels)], torch.ones(2)

    def logits(growth):
        factors, shifts = BinaryCrossEntropy().calibrate(held_out, ones, ones / growth)
        return factors * (labels.mean(0) + growth * centred) + shifts

    torch.testing.assert_close(logits(2), logits(1))
    torch.testing.assert_close(logits(1).sigmoid().mean(0), labels.mean(0), atol=0.01, rtol=0)
