import numpy as np
import pytest

from hotpool.trajectories.distances import padded, squared_distances


@pytest.mark.parametrize(("count", "components", "size"), [(1, 1, 1), (7, 5, 213), (8, 4, 16)])
def test_distances_equal_plain_numpy_at_any_shape(count, components, size):
    random = np.random.default_rng(0)
    points, means = random.normal(size=(count, size)), random.normal(size=(components, size))
    deviations = random.uniform(0.5, 2, means.shape)
    gains, shifts = padded(1 / deviations), padded(means / deviations)
    bases = np.arange(len(gains), dtype=np.float32)

    found = squared_distances(padded(points), gains, shifts, bases)

    expected = (((points[:, None] - means) / deviations) ** 2).sum(axis=2) + bases[:components]
    np.testing.assert_allclose(found[:count, :components], expected, rtol=1e-5)
