import numpy as np

from benchmarks.review import group_swaps, shares_found
from tests.review.made_up import MemoryRun, clusters, videos_with


def test_swaps_are_all_found_where_features_tell_the_class_and_hardly_where_they_do_not():
    labels, features = clusters(200)
    folds = {"split": {str(n): "train" if n < 160 else "test" for n in range(200)}}
    assert shares_found(MemoryRun(videos_with(labels), features, folds), seed=0) == (1, 1)
    noise = np.random.default_rng(1).normal(size=features.shape)
    assert max(shares_found(MemoryRun(videos_with(labels), noise, folds), seed=0)) < 0.5


def test_a_group_is_swapped_whole_and_its_videos_of_one_class_alike():
    labels, _ = clusters(400)
    videos = videos_with(labels, [f"source {n // 8}" for n in range(400)])
    swapped = group_swaps(videos, np.random.default_rng(0))
    assert len(swapped) == 16
    assert len({int(name) // 8 for name in swapped}) == 2
    assert all(swapped[str(int(n) ^ 4)] == new != labels[int(n)] for n, new in swapped.items())
