import numpy as np
import pytest
from sklearn.metrics import pairwise_distances_argmin

from hotpool.trajectories.dictionary import fit_dictionary, reduce
from hotpool.trajectories.encoding import encode
from tests.trajectories.scenes import descriptors


def test_words_are_the_roots_of_the_nearest_centres_shares():
    dictionary, video = fit_dictionary(descriptors(300), 12, 4, seed=0), descriptors(200, seed=1)

    words, _ = encode([video[:50], video[50:]], dictionary, 12, 4)

    reduced = reduce(video, dictionary.offset, dictionary.projection)
    nearest = pairwise_distances_argmin(reduced, dictionary.centres)
    np.testing.assert_allclose(words**2, np.bincount(nearest, minlength=12) / 200, atol=1e-6)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("sample", "length"),
    [
        pytest.param(descriptors(0), 0, id="none"),
        pytest.param(descriptors(1), 0, id="one"),
        pytest.param(descriptors(2), 1, id="two"),
        pytest.param(descriptors(5), 1, id="fewer than centres"),
        pytest.param(descriptors(1).repeat(50, axis=0), 1, id="identical"),
    ],
)
def test_a_poor_sample_still_gives_vectors_of_full_size(sample, length):
    words, fisher = encode([descriptors(20, seed=1)], fit_dictionary(sample, 16, 8, 0), 16, 8)

    assert (words.shape, fisher.shape) == ((16,), (2 * 8 * 213,))
    assert (np.linalg.norm(words), np.linalg.norm(fisher)) == pytest.approx((length, length), 1e-4)
