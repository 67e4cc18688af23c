import numpy as np
import pytest
from sklearn.decomposition import PCA

from hotpool.trajectories.dictionary import even_shares, fit_dictionary, reduce
from hotpool.trajectories.layout import PARTS
from tests.trajectories.scenes import descriptors


def test_long_videos_make_up_for_short_ones():
    random, available = np.random.default_rng(0), np.array([900, 0, 10, 50])

    assert even_shares(available, 90, random).tolist() == [40, 0, 10, 40]
    assert even_shares(available, 5000, random).tolist() == [900, 0, 10, 50]


def test_with_more_videos_than_room_a_video_is_chosen_whatever_its_length():
    shares = even_shares(np.arange(1, 10_001), 1000, np.random.default_rng(0))

    assert (shares.sum(), shares.max()) == (1000, 1)
    assert shares[:5000].sum() == pytest.approx(500, abs=50)


def test_each_part_is_halved_by_its_own_components():
    sample = descriptors(400)
    dictionary = fit_dictionary(sample, 4, 4, seed=0)

    parts = [sample[:, part].astype(float) for part in PARTS.values()]
    expected = np.hstack([PCA(part.shape[1] // 2).fit_transform(part) for part in parts])
    reduced = reduce(sample, dictionary.offset, dictionary.projection)
    np.testing.assert_allclose(reduced, expected, atol=1e-4)


def test_the_mixture_finds_the_spread_of_the_clusters():
    dictionary = fit_dictionary(descriptors(2000), 16, 16, seed=0)

    assert dictionary.weights.sum() == pytest.approx(1, abs=1e-5)
    assert np.median(dictionary.variances) == pytest.approx(0.02**2 + 1e-4, rel=0.3)
    assert dictionary.variances.max() < 0.005
