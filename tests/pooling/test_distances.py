import warnings

import numpy as np
import pytest
from torch.autograd import gradcheck
from torch.testing import assert_close

from hotpool.pooling import pool, spectrum, unpack
from hotpool.pooling.distances import (
    cholesky_euclidean,
    log_euclidean,
    power_euclidean,
    tensor_distance,
    tensor_product,
)
from tests.pooling.reference import unit_vectors

matrix_distances = pytest.mark.parametrize(
    "distance", [power_euclidean, log_euclidean, cholesky_euclidean]
)


def matrices(vectors):
    return unpack(pool(vectors, operator="none"))


@pytest.mark.parametrize(
    ("distance", "expected"),
    [(power_euclidean, 4), (log_euclidean, np.log(9)), (cholesky_euclidean, 2)],
)
def test_hand_worked_distances(distance, expected):
    assert distance(np.diag([9, 4]), np.diag([1, 4]), ridge=0) == pytest.approx(expected)


@pytest.mark.parametrize("order", [2, 3])
def test_the_tensor_metric_is_that_of_the_tensor_product(order):
    first, second = unit_vectors(11, 6).split([4, 7])
    pairs = [(first, first), (first, second), (second, second)]
    xx, xy, yy = (tensor_product(*pair, order=order) for pair in pairs)
    assert_close(tensor_distance(first, second, order=order) ** 2, xx - 2 * xy + yy)


def test_power_euclidean_is_the_tensor_metric_of_gamma():
    first, second = unit_vectors(2, 3, 8)
    expected = tensor_distance(first, second, operator="gamma", strength=0.1) / 0.1
    assert_close(power_euclidean(matrices(first), matrices(second), 0.1), expected)


@pytest.mark.parametrize("seed", range(3))
def test_power_euclidean_tends_to_log_euclidean(seed):
    first, second = matrices(unit_vectors(2, 4, 6, seed=seed))
    limit = log_euclidean(first, second, ridge=1e-3)
    errors = [
        abs(power_euclidean(first, second, power, ridge=1e-3) / limit - 1)
        for power in (0.5, 0.1, 1e-2, 1e-5)
    ]
    assert errors == sorted(errors, reverse=True) and errors[-1] < 1e-4


@matrix_distances
def test_singular_float32_matrices_give_the_distances_of_float64(distance):
    many = matrices(unit_vectors(4, 3, 20))
    table = distance(many.float()[:, None], many.float()[None])
    assert table.shape == (4, 4) and not table.diagonal().any()
    assert_close(table[1, 2], distance(many[1], many[2]).float(), rtol=1e-4, atol=0)


@matrix_distances
def test_gradients_are_right_on_singular_matrices(distance):
    vectors = unit_vectors(2, 2, 4).requires_grad_()
    assert gradcheck(lambda both: distance(*matrices(both), ridge=1e-2), vectors)


@pytest.mark.parametrize("distance", [log_euclidean, cholesky_euclidean])
def test_a_singular_matrix_asks_for_a_ridge(distance):
    with pytest.raises(ValueError, match=r"singular.*ridge"):
        distance(np.diag([1, 0]), np.eye(2), ridge=0)


@matrix_distances
@pytest.mark.parametrize(
    ("first", "message"),
    [
        (np.ones((3, 2)), r"got \(3, 2\) and \(2, 2\)"),
        (np.tri(2), "symmetric"),
        (np.full((2, 2), np.nan), "finite"),
        (-np.eye(2), "negative eigenvalue"),
    ],
)
def test_other_matrices_are_refused(distance, first, message):
    with pytest.raises(ValueError, match=message):
        distance(first, np.eye(2))


def test_sequences_of_different_widths_are_refused():
    with pytest.raises(ValueError, match=r"got \(3, 4\) and \(3, 5\)"):
        tensor_distance(np.ones((3, 4)), np.ones((3, 5)))


@pytest.mark.parametrize(
    "compute",
    [
        pool,
        spectrum,
        lambda x, **o: tensor_product(x, x, **o),
        lambda x, **o: tensor_distance(x, 2 * x, **o),
    ],
)
def test_a_result_beyond_float16_is_warned_of(compute):
    large = np.full((4, 3), 300, np.float16)
    with warnings.catch_warnings(action="error"):
        assert np.isfinite(compute(large)).all()
    with pytest.warns(RuntimeWarning, match="too large for float16"):
        compute(large, operator="none", normalize="none")


def test_small_products_of_float16_descriptors_still_add_up():
    rows = np.random.default_rng(0).normal(size=(2, 400, 200)).astype(np.float16)
    exact = tensor_product(*rows.astype(np.float64), operator="gamma", strength=1)
    assert tensor_product(*rows, operator="gamma", strength=1) == pytest.approx(exact, rel=1e-3)


@pytest.mark.parametrize("distance", [log_euclidean, power_euclidean, cholesky_euclidean])
def test_float16_keeps_the_eigenvalues_that_it_can_hold_and_warns_of_others(distance):
    rows = np.abs(np.random.default_rng(0).normal(size=(2, 200, 64))) + 1
    full, singular = (unpack(pool(part, operator="none")) for part in (rows, rows[:, :10]))
    with warnings.catch_warnings(action="error"):
        assert distance(*full.astype(np.float16)) == pytest.approx(distance(*full), rel=0.01)
    with pytest.warns(RuntimeWarning, match="cannot tell some eigenvalues from 0"):
        distance(*singular.astype(np.float16))
    # Few distinct values are all rounded alike, which gives larger false eigenvalues.
    few = np.random.default_rng(0).integers(1, 4, (2, 2, 128)) / 7
    coarse = few.transpose(0, 2, 1) @ few
    with pytest.warns(RuntimeWarning):
        assert distance(*coarse.astype(np.float16)) == pytest.approx(distance(*coarse), rel=0.02)


def test_a_list_of_masked_or_ragged_sequences_is_refused_with_the_way_out():
    rows = np.ones((6, 5))
    masked = np.ma.array(rows, mask=np.arange(30).reshape(6, 5) >= 15)
    for sequences in [masked, rows], [rows, rows[:3]], [masked, masked[:3]]:
        with pytest.raises(ValueError, match="mask="):
            pool(sequences)
    np.testing.assert_allclose(pool([masked], mask=np.arange(6) < 3)[0], pool(rows[:3]))
