"""One vector for each video, from its frozen features.

Descriptors would not do: they were fitted to the very labels that are in question.
"""

from collections.abc import Sequence
from functools import cache

import numpy as np

from hotpool.datasets.catalog import Video
from hotpool.pooling.buckets import sketch_table
from hotpool.review.source import ReviewedRun
from hotpool.steps.encode import Encode
from hotpool.store.result import Result

# Wider features are sketched to this many columns.
WIDEST = 1024
# Rows that are worked on at a time.
BLOCK = 4096
# The most videos that `gaussian_features` compares each video with.
LANDMARKS = 2000
# All videos' Fisher vectors together are sketched to this many numbers, or to `WIDEST` for each.
FISHER_NUMBERS = 30_000_000
# The Fisher vectors' mean square length, where the Gaussian kernel of a video with itself is 1.
FISHER_WEIGHT = 0.5
# No video counts as further from the middle than this many times the median distance.
FURTHEST = 10

_sketch_table = cache(sketch_table)


def frozen_vectors(
    run: ReviewedRun, backbones: Sequence[str], videos: Sequence[Video]
) -> np.ndarray:
    """float32 (videos, D), centred, with a mean square length of 1. Backbones weigh the same."""
    parts = [np.stack([_mean(run.result(name, video)) for video in videos]) for name in backbones]
    power = run.settings.pooling.feature_power
    parts = [np.sign(part) * np.abs(part) ** power for part in parts]
    return np.hstack([standardized(_reined_in(part)) / len(parts) ** 0.5 for part in parts])


def fisher_vectors(run: ReviewedRun, videos: Sequence[Video]) -> np.ndarray | None:
    """The trajectories (videos, D) under the first fold's dictionary, which knows no label.

    They are centred, and zero for a video that has none yet. None if no video has any.
    """
    fold = next(iter(run.folds), None)
    if fold is None or Encode.name not in run.steps:
        return None
    places = [n for n, video in enumerate(videos) if run.locate(Encode.name, video, fold)]
    if not places:
        return None
    width = max(FISHER_NUMBERS // len(videos), WIDEST)
    stored = (run.result(Encode.name, videos[n], fold)["fisher"] for n in places)
    found = standardized(np.stack([_at_most(width, fisher) for fisher in stored]))
    vectors = np.zeros((len(videos), found.shape[1]), np.float32)
    vectors[places] = found
    return FISHER_WEIGHT**0.5 * vectors


def standardized(vectors: np.ndarray) -> np.ndarray:
    vectors = vectors - vectors.mean(0, dtype=float).astype(np.float32)
    return vectors / (float(np.linalg.norm(vectors)) / len(vectors) ** 0.5 or 1)


def gaussian_features(
    vectors: np.ndarray, known: np.ndarray, linear: np.ndarray | None = None
) -> np.ndarray:
    """Rows whose dot products are exp(−‖x − y‖² / 2), plus those of any `linear` rows.

    This is Nyström's method: exact for the `known` vectors, up to `LANDMARKS` of them.
    """
    landmarks = np.random.default_rng(0).permutation(np.flatnonzero(known))[:LANDMARKS]

    def kernel(places: np.ndarray) -> np.ndarray:
        rows, columns = vectors[places].astype(float), vectors[landmarks].astype(float)
        squares = np.square(rows).sum(1)[:, None] + np.square(columns).sum(1)
        products = 0 if linear is None else linear[places] @ linear[landmarks].T
        return np.exp(rows @ columns.T - squares / 2) + products

    values, axes = np.linalg.eigh(kernel(landmarks))
    kept = values > 1e-6
    whitening = axes[:, kept] / np.sqrt(values[kept])
    blocks = np.split(np.arange(len(vectors)), range(BLOCK, len(vectors), BLOCK))
    return np.vstack([(kernel(block) @ whitening).astype(np.float32) for block in blocks])


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-12)


def _reined_in(vectors: np.ndarray) -> np.ndarray:
    """Pull vectors in to at most `FURTHEST` times the median distance from the middle.

    Beside one video with a wild value, all the others would otherwise look alike.
    """
    middle = np.median(vectors[:: 1 + len(vectors) // BLOCK], axis=0)
    offsets = vectors - middle
    distances = np.sqrt(np.einsum("ij,ij->i", offsets, offsets, dtype=float))
    if limit := FURTHEST * np.median(distances):
        far = distances > limit
        vectors[far] = middle + offsets[far] * (limit / distances[far, None])
    return vectors


def _mean(result: Result) -> np.ndarray:
    count = result.shape("pooled")[0]
    blocks = (result.rows("pooled", start, start + BLOCK) for start in range(0, count, BLOCK))
    # A value that is not finite must not spoil every other video's verdict.
    mean = np.nan_to_num(sum(b.sum(0, dtype=float) for b in blocks) / count, posinf=0, neginf=0)
    return _at_most(WIDEST, mean)


def _at_most(width: int, vector: np.ndarray) -> np.ndarray:
    if len(vector) > width:
        buckets, signs = _sketch_table(len(vector), width, 0)
        vector = np.bincount(buckets, signs * vector, width)
    return np.asarray(vector, np.float32)
