"""Strengths at which MaxExp (η), Gamma (γ) and heat diffusion (t) have a like effect.

These come from bounds, not equalities: on [0, 1], MaxExp and Gamma each lie above heat
diffusion at the corresponding t.
"""

import math

# Halvings that take an interval [x, 2x] down to float64's precision.
_BISECTIONS = 60


def maxexp_to_hdp(trials: float) -> float:
    """t(η) = e/(e − 1) · η^η / (η + 1)^(η + 1), for η ≥ 1."""
    if not 1 <= trials < math.inf:
        raise ValueError(f"MaxExp's η must be finite and at least 1, got {trials!r}")
    return math.e / (math.e - 1) * math.exp(-trials * math.log1p(1 / trials)) / (trials + 1)


def hdp_to_maxexp(time: float) -> float:
    """The inverse of `maxexp_to_hdp`, for 0 < t ≤ t(1) ≈ 0.395."""
    if not 0 < time <= maxexp_to_hdp(1):
        raise ValueError(f"t must be above 0 and at most {maxexp_to_hdp(1):.5f}, got {time!r}")
    low, high = 1.0, 2.0
    while maxexp_to_hdp(high) > time:
        low, high = high, 2 * high
    for _ in range(_BISECTIONS):
        middle = (low + high) / 2
        low, high = (middle, high) if maxexp_to_hdp(middle) > time else (low, middle)
    return low


def gamma_to_hdp(power: float) -> float:
    """t = γ/e, for 0 < γ ≤ 1. The two curves touch at x = 1/e."""
    if not 0 < power <= 1:
        raise ValueError(f"Gamma's γ must be above 0 and at most 1, got {power!r}")
    return power / math.e


def hdp_to_gamma(time: float) -> float:
    """γ = e·t, for 0 < t ≤ 1/e."""
    if not 0 < time <= 1 / math.e:
        raise ValueError(f"t must be above 0 and at most 1/e for γ to be at most 1, got {time!r}")
    return math.e * time


def maxexp_to_gamma(trials: float) -> float:
    """γ = e·t(η). It passes 1, and is refused, for η below about 1.11."""
    return hdp_to_gamma(maxexp_to_hdp(trials))


def gamma_to_maxexp(power: float) -> float:
    """The inverse of `maxexp_to_gamma`."""
    return hdp_to_maxexp(gamma_to_hdp(power))
