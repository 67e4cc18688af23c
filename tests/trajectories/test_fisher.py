import numpy as np
import pytest
from sklearn.mixture import GaussianMixture

from hotpool.trajectories.fisher import FisherSums


def test_one_gaussian_by_hand():
    sums = FisherSums(np.ones(1), np.zeros((1, 1)), np.full((1, 1), 4.0))
    assert not sums.vector().any()

    sums.add(np.array([[-4.0]]))

    by_mean, by_deviation = -2, 3 / 2**0.5
    expected = np.array([-(abs(by_mean) ** 0.5), by_deviation**0.5])
    np.testing.assert_allclose(sums.vector().ravel(), expected / np.linalg.norm(expected), 1e-6)


def test_pieces_equal_scikit_image_up_to_its_signs():
    feature = pytest.importorskip("skimage.feature")
    random = np.random.default_rng(0)
    mixture = GaussianMixture(8, covariance_type="diag", random_state=0)
    mixture.fit(random.normal(size=(500, 20)) * random.random(20))
    points = random.normal(size=(1500, 20))
    by_mean, by_deviation = feature.fisher_vector(points, mixture, improved=True)[8:].reshape(2, -1)
    expected = np.concatenate([by_mean, -by_deviation])

    sums = FisherSums(mixture.weights_, mixture.means_, mixture.covariances_)
    sums.add(points[:100])
    sums.add(points[100:])

    np.testing.assert_allclose(
        sums.vector().ravel(), expected / np.linalg.norm(expected), atol=1e-5
    )
