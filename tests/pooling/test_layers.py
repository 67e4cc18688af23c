import numpy as np
import pytest
import torch
from torch.testing import assert_close

from hotpool.pooling import TensorPool, pool
from hotpool.pooling.attention import GroupAttention
from hotpool.pooling.buckets import sketch_table
from hotpool.pooling.sketch import CountSketch
from tests.pooling.reference import unit_vectors


def test_the_layer_pools_and_then_normalises_each_entry():
    vectors, options = unit_vectors(2, 5, 4), {"center": True, "normalize": "kappa"}
    layer = TensorPool(3, "asinhe", 7, power=0.5, **options)
    pooled = pool(vectors, order=3, operator="asinhe", strength=7, **options)
    assert_close(layer(vectors), pooled.sign() * pooled.abs().sqrt())
    assert layer.output_size(4) == pooled.shape[-1]


@pytest.mark.parametrize("options", [{"order": 1}, {"strength": 0}, {"power": 2}])
def test_the_layer_refuses_bad_options_when_it_is_built(options):
    with pytest.raises(ValueError, match="must be"):
        TensorPool(**options)


def test_buckets_are_balanced_and_follow_the_seed():
    buckets, signs = sketch_table(103, 10, seed=1)
    assert set(np.bincount(buckets)) == {10, 11} and set(signs) == {-1, 1}
    np.testing.assert_array_equal((buckets, signs), sketch_table(103, 10, seed=1))
    assert (buckets != sketch_table(103, 10, seed=2)[0]).any()


def test_sketches_keep_dot_products_on_average():
    # Positive vectors and few buckets show up any correlation between signs.
    pair = unit_vectors(2, 24).abs()
    products = torch.stack([CountSketch(24, 4, seed)(pair).prod(0).sum() for seed in range(2000)])
    assert abs(products.mean() - pair[0] @ pair[1]) < 4 * products.std() / len(products) ** 0.5


def test_a_sketch_that_is_wide_enough_loses_nothing():
    vectors = unit_vectors(2, 5, 7)
    sketched = CountSketch(7, 9, seed=0)(vectors)
    assert_close(sketched @ sketched.mT, vectors @ vectors.mT)


def test_a_sketch_names_a_wrong_size():
    with pytest.raises(ValueError, match=r"\(\.\.\., 7\), got \(2, 1\)"):
        CountSketch(7, 3)(torch.ones(2, 1))
    with pytest.raises(ValueError, match="positive sizes"):
        CountSketch(7, 0)


def test_attention_scores_the_mean_of_each_group_and_ignores_masked_rows():
    torch.manual_seed(0)
    attention = GroupAttention(4, 8)
    groups = torch.tensor([[7, 2, 7, 7], [2, 2, 900, -1]])
    mask = torch.tensor([[1, 1, 1, 0], [1, 1, 1, 0]]).bool()
    vectors = torch.randn(2, 4, 4).where(mask[..., None], torch.nan).requires_grad_()
    weights = attention(vectors, groups, mask)
    for sequence, rows in [(0, [0, 2]), (0, [1]), (1, [0, 1]), (1, [2])]:
        expected = attention.score(vectors[sequence, rows].mean(0))
        assert_close(weights[sequence, rows], expected.expand(len(rows)))
    assert not weights[~mask].any()
    TensorPool()(vectors, weights, mask).sum().backward()
    for tensor in (vectors, *attention.parameters()):
        assert tensor.grad.isfinite().all() and tensor.grad.any()


def test_attention_names_wrong_shapes():
    with pytest.raises(ValueError, match=r"got \(2, 3, 4\), \(2, 5\)"):
        GroupAttention(4, 8)(torch.ones(2, 3, 4), torch.ones(2, 5, dtype=torch.long))
