"""The functions g that flatten a spectrum. Each keeps the sign, and maps 0 to 0."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Real

import torch
from torch import Tensor

# exp(-700) is about the least float64, so clamping there changes no value.
_LARGEST_DECAY = 700


def gamma(spectrum: Tensor, power: float) -> Tensor:
    """x^γ. The slope at 0 is infinite for γ < 1, and is taken as 0."""
    if power == 1:
        return spectrum
    return spectrum.sign() * spectrum.abs().clamp(min=torch.finfo(spectrum.dtype).tiny) ** power


def maxexp(spectrum: Tensor, trials: float) -> Tensor:
    """1 − (1 − min(x, 1))^η: the chance of at least one occurrence in η trials."""
    # With sign() and abs(), autograd would find no slope at 0.
    sign = torch.ones_like(spectrum).copysign(spectrum.detach())
    chance = (sign * spectrum).clamp(max=1 - torch.finfo(spectrum.dtype).eps)
    return -sign * torch.expm1(trials * torch.log1p(-chance))


def asinhe(spectrum: Tensor, slope: float) -> Tensor:
    """asinh(γ′x)."""
    return torch.asinh(slope * spectrum)


def sigme(spectrum: Tensor, steepness: float) -> Tensor:
    """2 / (1 + exp(−η′x)) − 1, which is tanh(η′x / 2)."""
    return torch.tanh(steepness / 2 * spectrum)


def hdp(spectrum: Tensor, time: float) -> Tensor:
    """exp(−t/x): heat diffusion for a time t."""
    return spectrum.sign() * torch.exp(-time / spectrum.abs().clamp(min=time / _LARGEST_DECAY))


def grassmann(eigenvalues: Tensor, rank: float) -> Tensor:
    """1 for the q largest positive eigenvalues along the last axis, and 0 for the others."""
    place = eigenvalues.argsort(dim=-1, descending=True, stable=True).argsort(dim=-1)
    return eigenvalues.sign() * (place < rank)


@dataclass(frozen=True)
class Operator:
    function: Callable[[Tensor, float], Tensor]
    default: float
    accepts: Callable[[float], bool]
    requirement: str


OPERATORS = {
    "none": Operator(lambda spectrum, _: spectrum, 1, lambda _: True, "a finite number"),
    "gamma": Operator(gamma, 0.5, lambda x: 0 < x <= 1, "above 0 and at most 1"),
    "maxexp": Operator(maxexp, 20, lambda x: x >= 1, "at least 1"),
    "asinhe": Operator(asinhe, 20, lambda x: x > 0, "above 0"),
    "sigme": Operator(sigme, 40, lambda x: x >= 1, "at least 1"),
    "hdp": Operator(hdp, 0.03, lambda x: x > 0, "above 0"),
    "grassmann": Operator(
        grassmann, 5, lambda x: x >= 1 and x % 1 == 0, "a whole number, at least 1"
    ),
}


def spectral_function(operator: str, strength: float | None) -> Callable[[Tensor], Tensor]:
    """The named operator at a checked strength; `None` takes its default."""
    if operator not in OPERATORS:
        raise ValueError(f"operator must be one of {', '.join(OPERATORS)}; got {operator!r}")
    chosen = OPERATORS[operator]
    value = chosen.default if strength is None else strength
    if not isinstance(value, Real):
        raise ValueError(f"the strength of {operator} must be a plain number, got {value!r}")
    if not (math.isfinite(value) and chosen.accepts(float(value))):
        raise ValueError(f"the strength of {operator} must be {chosen.requirement}, got {value!r}")
    return lambda spectrum: chosen.function(spectrum, float(value))
