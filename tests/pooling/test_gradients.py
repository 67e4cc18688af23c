import pytest
import torch
from torch.autograd import gradcheck
from torch.testing import assert_close

from hotpool.pooling import TensorPool, batching, pool, unpack
from tests.pooling.reference import SMOOTH_OPERATORS, unit_vectors

ROTATION = torch.linalg.qr(unit_vectors(5, 5)).Q
DEGENERATE = {
    "repeated eigenvalues": ROTATION[:3],
    "identity": torch.eye(5),
    "nearly equal eigenvalues": ROTATION[:3] * (1 + 1e-9 * torch.arange(3).double()[:, None]),
    "repeated windows": unit_vectors(2, 5).repeat(4, 1),
    "one window": unit_vectors(1, 5),
    "zeros": torch.zeros(3, 5),
}


def descriptor_and_gradient(vectors, **options):
    vectors = vectors.clone().requires_grad_()
    descriptor = pool(vectors, **options)
    descriptor.backward(unit_vectors(*descriptor.shape, seed=9).to(descriptor))
    return descriptor.detach(), vectors.grad


@pytest.mark.parametrize("order", [2, 3])
@pytest.mark.parametrize("operator", SMOOTH_OPERATORS)
@pytest.mark.parametrize("shape", [(1, 4), (3, 5), (7, 3)])
def test_gradients_equal_finite_differences(order, operator, shape):
    vectors = unit_vectors(*shape).requires_grad_()
    assert gradcheck(TensorPool(order, operator), vectors)


@pytest.mark.parametrize("order", [2, 3, 4])
@pytest.mark.parametrize("normalize", ["sum", "kappa", "none"])
@pytest.mark.parametrize(("size", "center"), [(3, True), (7, True), (4, False)])
def test_gradients_are_right_with_masks_weights_and_centring(order, normalize, size, center):
    mask = torch.tensor([[0, 1, 0, 1, 1], [1, 1, 1, 1, 1]]).bool()
    vectors = unit_vectors(2, 5, size).where(mask[..., None], torch.nan).requires_grad_()
    weights = (unit_vectors(2, 5, seed=1) + 1).where(mask, torch.nan).requires_grad_()
    torch.manual_seed(0)
    layer = TensorPool(order, strength=5, center=center, normalize=normalize)
    assert gradcheck(lambda *inputs: layer(*inputs, mask), (vectors, weights), fast_mode=order == 4)


@pytest.mark.parametrize("operator", SMOOTH_OPERATORS)
@pytest.mark.parametrize("case", list(DEGENERATE)[:3])
def test_gradients_are_right_on_tied_eigenvalues_at_order_two(operator, case):
    vectors = DEGENERATE[case].double().clone().requires_grad_()
    assert gradcheck(TensorPool(2, operator), vectors)


@pytest.mark.parametrize("order", [2, 3])
def test_gradients_are_right_on_repeated_windows(order):
    assert gradcheck(TensorPool(order), DEGENERATE["repeated windows"].clone().requires_grad_())


@pytest.mark.parametrize("operator", ["none", "maxexp", "asinhe", "sigme"])
def test_core_entries_that_are_zero_still_pass_a_gradient(operator):
    orthogonal = ROTATION[:3] * torch.tensor([[1.0], [0.8], [0.5]])
    assert gradcheck(TensorPool(3, operator, normalize="none"), orthogonal.requires_grad_())


def test_the_grassmann_gradient_turns_the_subspace():
    assert gradcheck(TensorPool(2, "grassmann", 2), unit_vectors(4, 5).requires_grad_())


@pytest.mark.parametrize("case", DEGENERATE)
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_gradients_stay_finite(case, dtype):
    choices = [(order, name) for order in (2, 3, 4) for name in SMOOTH_OPERATORS]
    for order, operator in [*choices, (2, "grassmann")]:
        for center, normalize in [(False, "sum"), (True, "sum"), (False, "kappa")]:
            vectors = DEGENERATE[case].to(dtype).clone().requires_grad_()
            layer = TensorPool(order, operator, center=center, normalize=normalize, power=0.5)
            descriptor = layer(vectors)
            descriptor.sum().backward()
            assert descriptor.isfinite().all() and vectors.grad.isfinite().all(), layer


@pytest.mark.parametrize("order", [2, 3])
def test_autocast_changes_neither_descriptor_nor_gradient(order):
    vectors = unit_vectors(2, 6, 10).float()
    with torch.autocast("cpu", torch.bfloat16):
        cast = descriptor_and_gradient(vectors, order=order)
    assert_close(cast, descriptor_and_gradient(vectors, order=order), rtol=0, atol=0)


def test_gradients_work_after_a_first_call_in_inference_mode():
    vectors = unit_vectors(2, 11)
    with torch.inference_mode():
        unpack(pool(vectors))
    assert gradcheck(lambda rows: unpack(pool(rows)), vectors.requires_grad_())


@pytest.mark.parametrize("order", [2, 3])
def test_the_size_of_groups_changes_nothing(order, monkeypatch):
    vectors, mask = unit_vectors(9, 8, 6), unit_vectors(9, 8, seed=1) > 0
    together = descriptor_and_gradient(vectors, order=order, mask=mask)
    monkeypatch.setattr(batching, "_CPU_ENTRIES", 80)
    assert_close(descriptor_and_gradient(vectors, order=order, mask=mask), together)


@pytest.mark.parametrize("order", [2, 3, 4])
def test_cuda_equals_the_cpu_even_under_autocast(order, cuda):
    vectors, mask = unit_vectors(9, 8, 12).float(), unit_vectors(9, 8, seed=1) > -0.2
    with torch.autocast(cuda):
        found = descriptor_and_gradient(vectors.to(cuda), order=order, mask=mask)
    expected = descriptor_and_gradient(vectors, order=order, mask=mask)
    assert_close(found, expected, check_device=False, rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize("order", [2, 3])
def test_a_feature_that_is_always_zero_gets_no_huge_gradient(order):
    torch.manual_seed(0)
    features = torch.randn(60, 16).relu().index_fill(1, torch.tensor(5), 0).requires_grad_()
    descriptor = TensorPool(order, power=0.5)(features)
    (descriptor * torch.randn_like(descriptor)).sum().backward()
    assert 0 < features.grad.abs().max() < 100


def test_a_mask_in_the_place_of_the_weights_is_warned_of():
    with pytest.warns(UserWarning, match="use mask="):
        TensorPool()(torch.ones(3, 2), torch.tensor([True, True, False]))
