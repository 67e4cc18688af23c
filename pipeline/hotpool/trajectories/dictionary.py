"""What trajectories are encoded against: principal components, words and a Gaussian mixture."""

import warnings
from typing import NamedTuple

import numpy as np

from hotpool.trajectories.layout import DESCRIPTOR_SIZE, PARTS, REDUCED_SIZE

KMEANS_ITERATIONS = 15
MIXTURE_ITERATIONS = 25
# Added to every variance: well above float32's rounding, and below a real descriptor's spread.
VARIANCE_FLOOR = 1e-4


class Dictionary(NamedTuple):
    """All arrays are float32. A small sample gives fewer words and Gaussians than asked for."""

    # (426,) and (426, 213), with one block for each part of the descriptor.
    offset: np.ndarray
    projection: np.ndarray
    # (words, 213)
    centres: np.ndarray
    # (components,), and (components, 213) twice.
    weights: np.ndarray
    means: np.ndarray
    variances: np.ndarray


def even_shares(available: np.ndarray, total: int, random: np.random.Generator) -> np.ndarray:
    """How many trajectories to draw from each video: alike, as far as each has enough."""
    videos = random.permutation(np.flatnonzero(available))[:total]
    shares = np.zeros(len(available), int)
    # The videos with fewest trajectories go first, so that the others make up for what they lack.
    for done, video in enumerate(videos[np.argsort(available[videos], kind="stable")]):
        shares[video] = min(available[video], total // (len(videos) - done))
        total -= shares[video]
    return shares


def fit_dictionary(sample: np.ndarray, words: int, components: int, seed: int) -> Dictionary:
    """`sample` is (N, 426). Fewer than two trajectories give a dictionary with no entries."""
    from sklearn.exceptions import ConvergenceWarning

    if len(sample) < 2:
        nothing = np.empty((0, REDUCED_SIZE), np.float32)
        offset = np.zeros(DESCRIPTOR_SIZE, np.float32)
        projection = np.zeros((DESCRIPTOR_SIZE, REDUCED_SIZE), np.float32)
        return Dictionary(offset, projection, nothing, np.empty(0, np.float32), nothing, nothing)

    offset, projection = _principal_components(sample)
    reduced = reduce(sample, offset, projection)
    with warnings.catch_warnings():
        # The iterations are few on purpose, and repeated trajectories are no fault.
        warnings.simplefilter("ignore", ConvergenceWarning)
        centres = _kmeans(reduced, words, seed)
        mixture = _mixture(reduced, components, seed)
    return Dictionary(offset, projection, centres, *mixture)


def reduce(descriptors: np.ndarray, offset: np.ndarray, projection: np.ndarray) -> np.ndarray:
    """Project (N, 426) to (N, 213), block by block."""
    reduced = np.empty((len(descriptors), REDUCED_SIZE), np.float32)
    for part in PARTS.values():
        half = _half(part)
        np.matmul(descriptors[:, part], projection[part, half], out=reduced[:, half], dtype="f")
    reduced -= offset @ projection
    return reduced


def _half(part: slice) -> slice:
    return slice(part.start // 2, part.stop // 2)


def _principal_components(sample: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    from sklearn.decomposition import PCA

    offset = np.empty(DESCRIPTOR_SIZE, np.float32)
    projection = np.zeros((DESCRIPTOR_SIZE, REDUCED_SIZE), np.float32)
    for part in PARTS.values():
        block = projection[part, _half(part)]
        kept = min(block.shape[1], len(sample) - 1)
        # Identical trajectories have no variance, of which scikit-learn reports shares.
        with np.errstate(invalid="ignore"):
            fitted = PCA(kept, svd_solver="covariance_eigh").fit(sample[:, part].astype(float))
        offset[part], block[:, :kept] = fitted.mean_, fitted.components_.T
    return offset, projection


def _kmeans(reduced: np.ndarray, count: int, seed: int) -> np.ndarray:
    from sklearn.cluster import KMeans

    # A k-means++ start would take longer than all the iterations.
    kmeans = KMeans(
        min(count, len(reduced)),
        init="random",
        n_init=1,
        max_iter=KMEANS_ITERATIONS,
        random_state=seed,
    )
    return kmeans.fit(reduced).cluster_centers_


def _mixture(reduced: np.ndarray, count: int, seed: int) -> tuple[np.ndarray, ...]:
    from sklearn.mixture import GaussianMixture

    means = _kmeans(reduced, count, seed)
    mixture = GaussianMixture(
        len(means),
        covariance_type="diag",
        reg_covar=VARIANCE_FLOOR,
        max_iter=MIXTURE_ITERATIONS,
        # With the means and precisions given, this only makes the first weights equal.
        init_params="random_from_data",
        means_init=means,
        precisions_init=np.tile(1 / (reduced.var(axis=0) + VARIANCE_FLOOR), (len(means), 1)),
        random_state=seed,
    ).fit(reduced)
    fitted = mixture.weights_, mixture.means_, mixture.covariances_
    return tuple(array.astype(np.float32) for array in fitted)
