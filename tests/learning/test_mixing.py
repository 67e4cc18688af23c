from types import SimpleNamespace

import pytest
import torch

from hotpool.learning.mixing import Mixer


def chosen(loss_of):
    """Each kernel is one axis, so `loss_of` reads the shares of a (mean), a (max) and b off it."""
    mean, highest, other = map(torch.diag, torch.eye(3))

    def validate(kernel, penalty):
        return SimpleNamespace(figures=[loss_of(*kernel.diagonal().tolist(), penalty)])

    mix = Mixer({"a": {"mean": mean, "max": highest}, "b": {"mean": other}}, validate).best()
    return {(part, pooling): share for part, pooling, share in mix.shares()}, mix.penalty


def test_the_search_finds_the_best_shares_and_penalty():
    shares, penalty = chosen(lambda mean, _, b, penalty: 1 + abs(mean - 0.8) + abs(penalty - 3))
    assert shares == pytest.approx({("a", "mean"): 0.8, ("b", "mean"): 0.2})
    assert penalty == 3


def test_the_first_parts_pooling_is_chosen_again_beside_the_others():
    shares, _ = chosen(lambda mean, highest, b, _: 1 - 0.1 * mean - mean * b - 2 * highest * b)
    assert shares == pytest.approx({("a", "max"): 0.5, ("b", "mean"): 0.5})


@pytest.mark.parametrize(("gain", "parts"), [(0.004, 1), (0.006, 2)])
def test_a_part_must_lower_the_loss_by_half_a_percent(gain, parts):
    shares, _ = chosen(lambda mean, _, b, penalty: 10 * (1 - gain * bool(mean and b)))
    assert len(shares) == parts
