"""The improved Fisher vector of a set of points under a diagonal Gaussian mixture."""

import numpy as np
from numba import njit

from hotpool.trajectories.distances import padded, squared_distances

# Points that are scored at once, few enough to stay in the processor's cache.
BLOCK = 512
# A Gaussian that costs a point this much more than its best, in −2 log likelihood, has a
# posterior near float32's rounding. In 213 dimensions that is nearly all of them.
NEGLIGIBLE = 32


class FisherSums:
    """Takes points in pieces. `weights` is (K,); `means` and `variances` are (K, d)."""

    def __init__(self, weights: np.ndarray, means: np.ndarray, variances: np.ndarray) -> None:
        self._weights, self._size = weights, means.shape[1]
        deviations = np.sqrt(variances)
        self._gains, self._shifts = padded(1 / deviations), padded(means / deviations)
        self._bases = np.zeros(len(self._gains), np.float32)
        self._bases[: len(weights)] = np.log(variances).sum(axis=1) - 2 * np.log(weights)
        self._moments = np.zeros((2, len(weights), self._gains.shape[1]))

    def add(self, points: np.ndarray) -> None:
        # Single precision is enough within a piece, and twice as quick.
        first, second = (padded(np.zeros_like(self._gains)) for _ in range(2))
        for start in range(0, len(points), BLOCK):
            block = points[start : start + BLOCK]
            rows = padded(block)
            costs = squared_distances(rows, self._gains, self._shifts, self._bases)
            pairs = _posteriors(costs[: len(block), : len(self._weights)])
            _add_moments(rows, *pairs, self._gains, self._shifts, first, second)
        self._moments[0] += first[: len(self._weights)]
        self._moments[1] += second[: len(self._weights)]

    def vector(self) -> np.ndarray:
        """Gradients by the means, then by the deviations: (2, K, d), zero for no points.

        With γ the posterior and z = (x − μ)/σ, they are Σ γz / √w and Σ γ(z² − 1) / √(2w).
        Each then takes its signed square root, and the whole has unit length.
        """
        norms = np.sqrt([self._weights, 2 * self._weights])
        return root_normalise(self._moments[..., : self._size] / norms[..., None])


def root_normalise(values: np.ndarray) -> np.ndarray:
    """Signed square roots, scaled to unit length. Zeros stay zeros."""
    sizes = np.abs(values)
    return np.copysign(np.sqrt(sizes / (sizes.sum() or 1)), values).astype(np.float32)


def _posteriors(costs: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The point, the Gaussian and the posterior of each pair that is not negligible."""
    # Four times as quick as `min` on short rows.
    least = costs[np.arange(len(costs)), costs.argmin(axis=1)]
    near = np.flatnonzero(costs <= (least + NEGLIGIBLE)[:, None])
    point, gaussian = np.divmod(near, costs.shape[1])
    odds = np.exp((least[point] - costs[point, gaussian]) / 2)
    return point, gaussian, (odds / np.bincount(point, odds)[point]).astype(np.float32)


@njit(cache=True, nogil=True, fastmath=True)
def _add_moments(
    rows: np.ndarray,
    point: np.ndarray,
    gaussian: np.ndarray,
    posterior: np.ndarray,
    gains: np.ndarray,
    shifts: np.ndarray,
    first: np.ndarray,
    second: np.ndarray,
) -> None:
    """Add γz to `first`, and γ(z² − 1) to `second`."""
    for pair in range(len(point)):
        i, k, share = point[pair], gaussian[pair], posterior[pair]
        for j in range(rows.shape[1]):
            z = rows[i, j] * gains[k, j] - shifts[k, j]
            first[k, j] += share * z
            second[k, j] += share * (z * z - np.float32(1))
