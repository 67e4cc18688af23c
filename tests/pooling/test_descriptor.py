import json
import subprocess
import sys

import numpy as np
import pytest
import torch
from torch.testing import assert_close

from hotpool.pooling import descriptor_size, pool, power_normalize, spectrum, unpack
from tests.pooling.reference import literal_pool, unit_vectors, whole_tensor

orders = pytest.mark.parametrize("order", [2, 3, 4])


def test_equals_the_golden_values(shared):
    golden = json.loads((shared / "golden" / "pooling.json").read_text())
    assert golden["cases"]
    for case in golden["cases"]:
        np.testing.assert_allclose(
            pool(**case["arguments"]), case["expected"], rtol=0, atol=golden["absolute_tolerance"]
        )


def test_hand_worked_case():
    descriptor = pool(np.array([[1.0, 2.0], [3.0, 0.0]]), operator="none", normalize="none")
    np.testing.assert_allclose(descriptor, [5, np.sqrt(2), 2])


@orders
@pytest.mark.parametrize("windows", [1, 3, 6, 9, 3000])
def test_equals_a_decomposition_of_the_whole_tensor(order, windows):
    vectors = unit_vectors(windows, 6).numpy()
    expected = literal_pool(vectors, order, lambda x: 2 / (1 + np.exp(-40 * x)) - 1)
    np.testing.assert_allclose(pool(vectors, order=order), expected, atol=1e-9)


@orders
def test_weights_apply_after_centring(order):
    vectors, weights = unit_vectors(5, 4), torch.linspace(0.2, 1, 5).double()
    expected = pool((vectors - vectors.mean(0)) * weights[:, None], order=order)
    assert_close(pool(vectors, order=order, weights=weights, center=True), expected)


@pytest.mark.parametrize(("order", "size"), [(2, 6), (2, 400), (3, 6), (3, 45), (4, 6)])
@pytest.mark.parametrize("center", [False, True])
def test_a_batch_row_equals_that_sequence_alone_whatever_the_padding_holds(order, size, center):
    lengths = torch.tensor([3, 50, 1, 44, 2, 48, 7])
    mask = (torch.arange(50) < lengths[:, None])[:, unit_vectors(50).argsort()]
    vectors = unit_vectors(7, 50, size).where(mask[..., None], torch.nan)
    weights = (unit_vectors(7, 50, seed=1) + 1).where(mask, torch.inf)
    options = {"order": order, "operator": "gamma", "center": center}
    batch = pool(vectors, weights=weights, mask=mask, **options)
    for row, sequence, factors, kept in zip(batch, vectors, weights, mask, strict=True):
        assert_close(row, pool(sequence[kept], weights=factors[kept], **options))


@orders
def test_leading_axes_are_kept_and_may_share_a_mask(order):
    vectors = unit_vectors(2, 3, 5, 4)
    batch = pool(vectors, order=order, mask=[1, 1, 1, 0, 0])
    assert batch.shape == (2, 3, descriptor_size(4, order))
    assert_close(batch[1, 2], pool(vectors[1, 2, :3], order=order))
    assert pool(vectors[:0], order=order).shape == (0, 3, descriptor_size(4, order))


@orders
def test_a_sequence_with_nothing_to_pool_gives_zeros(order):
    vectors = unit_vectors(1, 5).expand(7, 5)
    assert not pool(vectors, order=order, mask=torch.zeros(7), center=True).any()
    assert not pool(vectors, order=order, operator="gamma", center=True).any()
    assert not pool(0 * vectors, order=order, operator="hdp").any()


def test_terms_that_cancel_leave_no_amplified_noise():
    assert not pool(unit_vectors(2, 5), order=3, operator="gamma", center=True).any()


@orders
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_gamma_does_not_amplify_the_null_space(order, dtype):
    vector = unit_vectors(1, 5)
    parallel = (torch.linspace(0.3, 2, 9)[:, None] * vector).to(dtype)
    descriptor = pool(parallel, order=order, operator="gamma", strength=0.05)
    assert_close(descriptor, pool(vector, order=order, operator="none").to(dtype))


@orders
@pytest.mark.parametrize("scale", [1e-30, 1e30])
def test_sum_normalisation_removes_any_scale(order, scale):
    vectors = unit_vectors(4, 6).float()
    assert_close(pool(vectors * scale, order=order), pool(vectors, order=order))


def test_grassmann_projects_onto_the_leading_directions_that_exist():
    vectors = torch.diag(torch.tensor([1.0, 3, 0, 2]))
    for rank, diagonal in [(2, [0.0, 1, 0, 1]), (4, [1.0, 1, 0, 1])]:
        projector = unpack(pool(vectors, operator="grassmann", strength=rank))
        assert_close(projector, torch.diag(torch.tensor(diagonal)))


@orders
@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
def test_a_tensor_keeps_its_float_type(order, dtype):
    vectors = unit_vectors(8, 12).to(dtype)
    assert_close(pool(vectors, order=order), pool(vectors.double(), order=order).to(dtype))


@pytest.mark.parametrize(
    ("given", "returned"), [("f2", "f2"), ("f4", "f4"), (">f8", "f8"), ("u1", "f8"), ("i8", "f8")]
)
def test_any_real_numpy_array_gives_a_numpy_array(given, returned):
    values = np.random.default_rng(0).integers(0, 255, (4, 6))
    vectors = values.astype(given)[::-1]
    vectors.flags.writeable = False
    descriptor = pool(vectors)
    assert descriptor.dtype == returned
    np.testing.assert_allclose(descriptor, pool(torch.from_numpy(values)), atol=1e-3)


@orders
def test_unpack_gives_the_whole_tensor(order):
    vectors = unit_vectors(3, 5).numpy()
    descriptor = pool(vectors, order=order, operator="none", normalize="none")
    np.testing.assert_allclose(unpack(descriptor, order), whole_tensor(vectors, order), atol=1e-12)
    with pytest.raises(ValueError, match=f"no descriptor of order {order}"):
        unpack(descriptor[1:], order)


def test_spectrum_gives_sorted_magnitudes_before_and_after_the_operator():
    before, after = spectrum(np.diag([3.0, 4.0, 0.0]), operator="gamma")
    np.testing.assert_allclose(before, [0.64, 0.36, 0])
    np.testing.assert_allclose(after, [0.8, 0.6, 0])
    before, after = spectrum(np.diag([1.0, -2.0]), order=3, operator="maxexp", strength=2)
    np.testing.assert_allclose(before, [8 / 9, 1 / 9, 0, 0])
    np.testing.assert_allclose(after, [80 / 81, 17 / 81, 0, 0])


def test_power_normalisation_keeps_signs_and_the_smallest_half_floats():
    values = np.array([-4, 0, 9, 2**-20], np.float16)
    np.testing.assert_array_equal(power_normalize(values), [-2, 0, 3, 2**-10])
    with pytest.raises(ValueError, match="power must be above 0"):
        power_normalize(values, 0)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"features": np.ones(4)}, r"\(\.\.\., N, d\).*got \(4,\)"),
        ({"features": np.ones((0, 4))}, r"got \(0, 4\)"),
        ({"features": np.full((3, 4), np.nan)}, "NaN or infinity"),
        ({"features": np.ones((3, 400)), "order": 4}, "at most 90 numbers, got 400: sketch"),
        ({"weights": [1, np.inf, 1]}, "NaN or infinity"),
        ({"weights": np.ones(4)}, r"weights must have shape \(2, 3\).*got \(4,\)"),
        ({"mask": np.ones((2, 3, 1))}, r"mask must have shape \(2, 3\).*got \(2, 3, 1\)"),
        ({"mask": np.ones((5, 3))}, r"got \(5, 3\)"),
        ({"mask": [0.5, 1, 1]}, "only true and false"),
        ({"order": 5}, "order must be 2, 3 or 4"),
        ({"order": 2.0}, "order must be 2, 3 or 4"),
        ({"normalize": "trace"}, "normalize must be"),
        ({"operator": "sigmoid"}, "one of none, gamma"),
        ({"operator": "grassmann", "order": 3}, "needs order 2"),
        ({"operator": "grassmann", "strength": 1.5}, "whole number"),
        ({"operator": "gamma", "strength": 2}, "at most 1, got 2"),
        ({"operator": "hdp", "strength": 0}, "above 0"),
        ({"strength": np.inf}, "strength of sigme"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        pool(**{"features": np.ones((2, 3, 4)), **arguments})


@pytest.mark.parametrize("features", [np.ones((2, 3), complex), torch.ones(2, 3) * 1j, [["a"]]])
def test_only_real_numbers_are_taken(features):
    with pytest.raises(TypeError, match="real numbers"):
        pool(features)


def test_importing_loads_only_what_is_needed():
    script = """
import sys
import hotpool.pooling.buckets
assert "torch" not in sys.modules
from hotpool import TensorPool, pool
import hotpool.pooling.distances
assert not {"snakemake", "av", "decord", "cv2", "h5py", "sklearn"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)
