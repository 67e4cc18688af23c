"""What the paper claims of the descriptor, on seeded random input."""

import pytest
import torch
from torch.testing import assert_close

from hotpool.pooling import pool
from hotpool.pooling.decomposition import decompose, scale_core
from tests.pooling.reference import unit_vectors

pytestmark = [
    pytest.mark.parametrize("order", [2, 3, 4]),
    pytest.mark.parametrize("seed", range(3)),
]


def test_the_dot_product_is_a_sum_of_polynomial_kernels(order, seed):
    first, second = unit_vectors(13, 6, seed=seed).split([4, 9])
    weights = unit_vectors(4, seed=seed).abs()
    raw = {"order": order, "operator": "none", "normalize": "none"}
    kernels = (weights[:, None] * (first @ second.T)) ** order
    assert_close(pool(first, weights=weights, **raw) @ pool(second, **raw), kernels.mean())


# Heat diffusion erases entries below t, so its t must lie below those of the rare windows.
@pytest.mark.parametrize(
    ("operator", "strength"),
    [("gamma", None), ("maxexp", None), ("asinhe", None), ("sigme", None), ("hdp", 0.003)],
)
def test_a_repeated_window_moves_a_normalised_descriptor_less(order, seed, operator, strength):
    vectors = unit_vectors(5, 24, seed=seed)
    bursty = torch.cat([vectors, vectors[:1].expand(10, -1)])

    def similarity(name):
        options = {"order": order, "operator": name, "strength": strength}
        pair = [pool(sequence, **options) for sequence in (vectors, bursty)]
        return torch.cosine_similarity(*pair, dim=0)

    assert similarity(operator) > similarity("none")


def test_the_order_of_windows_does_not_matter(order, seed):
    vectors, weights = unit_vectors(7, 9, seed=seed), unit_vectors(7, seed=seed).abs()
    shuffle = weights.argsort()
    shuffled = pool(vectors[shuffle], order=order, weights=weights[shuffle], center=True)
    assert_close(shuffled, pool(vectors, order=order, weights=weights, center=True))


def test_core_entries_with_distinct_indices_keep_within_kappa(order, seed):
    windows = 5
    core, _ = decompose(unit_vectors(50, windows, 6, seed=seed) * windows ** (-1 / order), order)
    distinct = torch.combinations(torch.arange(windows), order).T
    assert scale_core(core, "kappa")[(slice(None), *distinct)].abs().max() <= 1


def test_a_vector_at_equal_angles_to_the_basis_reaches_kappa(order, seed):
    basis = torch.linalg.qr(unit_vectors(6, order, seed=seed)).Q
    coordinates = basis.T @ (basis.sum(1) / order**0.5)
    entry = coordinates.prod().view(1, *[1] * order)
    assert scale_core(entry, "kappa").item() == pytest.approx(1)
