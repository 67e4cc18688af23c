"""The improved Fisher vector of a set of points under a diagonal Gaussian mixture."""

import numpy as np
from numba import njit

# Points whose likelihoods are held at once, few enough to stay in the processor's cache.
BLOCK = 512
# A Gaussian this far below a point's best, in log likelihood, has a posterior near float32's
# rounding. In 213 dimensions that is nearly all of them.
NEGLIGIBLE = 16


class FisherSums:
    """Takes points in pieces. `weights` is (K,); `means` and `variances` are (K, d)."""

    def __init__(self, weights: np.ndarray, means: np.ndarray, variances: np.ndarray) -> None:
        self._weights, self._means, self._variances = weights, means, variances
        # The log likelihood is linear in [x, x²], so one product gives it for every Gaussian.
        self._slopes = np.hstack([means / variances, -0.5 / variances]).T
        spread = (means**2 / variances + np.log(variances)).sum(axis=1)
        self._intercepts = np.log(weights) - spread / 2
        self._mass = np.zeros(len(weights))
        self._moments = np.zeros((2, *means.shape))

    def add(self, points: np.ndarray) -> None:
        for start in range(0, len(points), BLOCK):
            block = points[start : start + BLOCK]
            scores = np.hstack([block, block * block]) @ self._slopes
            scores += self._intercepts
            _add_moments(block, scores, scores.max(axis=1), self._means, self._mass, self._moments)

    def vector(self) -> np.ndarray:
        """Gradients by the means, then by the deviations: (2, K, d), zero for no points.

        With γ the posterior and z = (x − μ)/σ, they are Σ γz / √w and Σ γ(z² − 1) / √(2w).
        Each then takes its signed square root, and the whole has unit length.
        """
        first, second = self._moments
        by_mean = first / np.sqrt(self._variances)
        by_deviation = (second / self._variances - self._mass[:, None]) / np.sqrt(2)
        gradients = np.stack([by_mean, by_deviation]) / np.sqrt(self._weights)[:, None]
        return root_normalise(gradients)


def root_normalise(values: np.ndarray) -> np.ndarray:
    """Signed square roots, scaled to unit length. Zeros stay zeros."""
    sizes = np.abs(values)
    return np.copysign(np.sqrt(sizes / (sizes.sum() or 1)), values).astype(np.float32)


@njit(cache=True, nogil=True, fastmath=True)
def _add_moments(
    points: np.ndarray,
    scores: np.ndarray,
    best: np.ndarray,
    means: np.ndarray,
    mass: np.ndarray,
    moments: np.ndarray,
) -> None:
    """Add Σγ, Σγ(x − μ) and Σγ(x − μ)² for the few Gaussians that each point is near."""
    near, odds = np.empty(len(means), np.int64), np.empty(len(means))
    for i in range(len(points)):
        count, total = 0, 0.0
        for k in range(len(means)):
            if scores[i, k] >= best[i] - NEGLIGIBLE:
                near[count], odds[count] = k, np.exp(scores[i, k] - best[i])
                total += odds[count]
                count += 1
        for j in range(count):
            k, posterior = near[j], odds[j] / total
            mass[k] += posterior
            for axis in range(points.shape[1]):
                offset = points[i, axis] - means[k, axis]
                moments[0, k, axis] += posterior * offset
                moments[1, k, axis] += posterior * offset * offset
