import numpy as np
from sklearn.metrics.pairwise import rbf_kernel

from hotpool.review import vectors
from tests.review.made_up import MemoryRun, videos_with


def test_gaussian_features_give_the_kernel_with_every_known_vector(monkeypatch):
    monkeypatch.setattr(vectors, "BLOCK", 7)
    points = np.random.default_rng(0).normal(size=(30, 4)).astype(np.float32)
    points[1], known = points[0], np.arange(30) < 20
    features = vectors.gaussian_features(points, known)
    expected = rbf_kernel(points, points[known], gamma=0.5)
    np.testing.assert_allclose(features @ features[known].T, expected, atol=1e-4)


def test_a_videos_vector_is_the_mean_of_all_its_windows_and_a_wide_one_is_sketched(monkeypatch):
    monkeypatch.setattr(vectors, "BLOCK", 2)
    windows = np.random.default_rng(0).normal(size=(6, 5, 3000))
    run = MemoryRun(videos_with([None] * 6), windows)
    found = vectors.frozen_vectors(run, ["imported"], run.videos)
    expected = vectors.standardized(windows.mean(1))
    assert found.shape == (6, vectors.WIDEST)
    np.testing.assert_allclose(found @ found.T, expected @ expected.T, atol=0.1)


def test_backbones_weigh_the_same_whatever_their_scale_and_offset():
    run = MemoryRun(videos_with([None] * 2), np.array([[900.0], [400.0]]))
    run.stored |= {("small", str(n)): {"pooled": np.array([[0.1 * n]])} for n in range(2)}
    found = vectors.frozen_vectors(run, ["imported", "small"], run.videos)
    np.testing.assert_allclose(found, 0.5**0.5 * np.array([[1, -1], [-1, 1]]), atol=1e-5)


def test_one_wild_video_leaves_the_others_apart():
    windows = np.random.default_rng(0).normal(size=(90, 1, 16))
    windows[4, 0, 3] = 3e38
    run = MemoryRun(videos_with([None] * 90), windows)
    others = np.delete(vectors.frozen_vectors(run, ["imported"], run.videos), 4, axis=0)
    assert others.var(axis=0).sum() > 0.4
