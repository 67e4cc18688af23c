import math

import pytest
import torch
from torch.testing import assert_close

from hotpool.pooling import conversions
from hotpool.pooling.operators import gamma, hdp, maxexp, spectral_function

GRID = torch.linspace(0, 1, 5001, dtype=torch.float64)


@pytest.mark.parametrize(
    ("operator", "formula"),
    [
        ("none", lambda x: x),
        ("gamma", math.sqrt),
        ("maxexp", lambda x: 1 - (1 - min(x, 1)) ** 20),
        ("asinhe", lambda x: math.asinh(20 * x)),
        ("sigme", lambda x: 2 / (1 + math.exp(-40 * x)) - 1),
        ("hdp", lambda x: math.exp(-0.03 / x)),
    ],
)
@pytest.mark.parametrize("x", [1e-3, 0.1, 1.0, 3.0])
def test_default_operators_follow_their_formula_and_keep_the_sign(operator, formula, x):
    found = spectral_function(operator, None)(torch.tensor([-x, 0, x], dtype=torch.float64))
    assert found.tolist() == pytest.approx([-formula(x), 0, formula(x)])


@pytest.mark.parametrize("trials", [1, 1.5, 2, 5, 20, 100, 1000])
def test_maxexp_lies_above_heat_diffusion(trials):
    assert (maxexp(GRID, trials) >= hdp(GRID, conversions.maxexp_to_hdp(trials))).all()


@pytest.mark.parametrize("power", [0.02, 0.3, 0.5, 1])
def test_gamma_lies_above_heat_diffusion_and_touches_it(power):
    time, touch = conversions.gamma_to_hdp(power), torch.tensor(1 / math.e)
    assert (gamma(GRID, power) >= hdp(GRID, time)).all()
    assert_close(gamma(touch, power), hdp(touch, time))


@pytest.mark.parametrize(("trials", "time"), [(1, 0.39549), (5, 0.10596), (100, 0.00579)])
def test_maxexp_converts_to_known_times(trials, time):
    assert conversions.maxexp_to_hdp(trials) == pytest.approx(time, abs=5e-6)


@pytest.mark.parametrize("trials", [1.2, 20, 1e6])
def test_conversions_have_inverses(trials):
    assert conversions.hdp_to_maxexp(conversions.maxexp_to_hdp(trials)) == pytest.approx(trials)
    assert conversions.gamma_to_maxexp(conversions.maxexp_to_gamma(trials)) == pytest.approx(trials)


@pytest.mark.parametrize(
    ("convert", "value"),
    [
        (conversions.maxexp_to_hdp, 0.5),
        (conversions.maxexp_to_gamma, 1),
        (conversions.hdp_to_maxexp, 0.4),
        (conversions.hdp_to_gamma, 0),
        (conversions.gamma_to_hdp, 1.5),
    ],
)
def test_conversions_refuse_a_strength_out_of_range(convert, value):
    with pytest.raises(ValueError, match="must be"):
        convert(value)
