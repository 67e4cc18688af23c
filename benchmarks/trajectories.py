"""Trajectories against one Farnebäck call a frame, and the Fisher vector against scikit-image."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice, pairwise
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from benchmarks.frames import grey_frames
from benchmarks.row import Bench, Row, Unavailable
from hotpool.trajectories.dictionary import fit_dictionary, reduce
from hotpool.trajectories.extraction import Trajectories, extract_trajectories
from hotpool.trajectories.fisher import FisherSums
from hotpool.trajectories.sampling import Reservoir

SIZE = (320, 240)
CLIPS = 4
FRAMES = 60
COMPONENTS = 256
LAPTOP_PRESET = Path(__file__).parents[1] / "manifests" / "laptop.yaml"


def _videos(bench: Bench) -> list[list[np.ndarray]]:
    spread = bench.clips[:: max(1, len(bench.clips) // CLIPS)][:CLIPS]
    return [list(islice(grey_frames(path, SIZE), FRAMES)) for path in spread]


def _extract(video: list[np.ndarray], flow: str) -> Iterator[Trajectories]:
    return extract_trajectories(video, SIZE, len(video), flow)


def _farneback_calls(bench: Bench) -> Callable[[], None]:
    pairs = [pair for video in _videos(bench) for pair in pairwise(video)]
    farneback: Any = cv2.calcOpticalFlowFarneback

    def run() -> None:
        for first, second in pairs:
            farneback(first, second, None, 0.5, 3, 10, 2, 7, 1.5, 0)

    return run


def _paper(bench: Bench) -> Callable[[], int]:
    videos = _videos(bench)
    return lambda: sum(len(b.info) for video in videos for b in _extract(video, "farneback"))


def _laptop(bench: Bench) -> Callable[[], None]:
    import yaml

    videos, idt = _videos(bench), yaml.safe_load(LAPTOP_PRESET.read_text())["idt"]

    def run() -> None:
        for video in videos:
            reservoir = Reservoir(idt["max_trajectories"], seed=0)
            for batch in _extract(video, idt["flow"]):
                reservoir.add(batch)
            reservoir.sample()

    return run


def _points_and_mixture(bench: Bench) -> tuple[np.ndarray, tuple[np.ndarray, ...]]:
    """Real descriptors, reduced, and the mixture of a dictionary fitted on half of them."""
    found = Trajectories.join(batch for video in _videos(bench) for batch in _extract(video, "dis"))
    if len(found.info) < 2 * COMPONENTS:
        raise Unavailable(f"too few trajectories in these clips for {COMPONENTS} components")
    fitted = fit_dictionary(found.descriptors[::2], words=1, components=COMPONENTS, seed=0)
    points = reduce(found.descriptors[1::2], fitted.offset, fitted.projection)
    return points, (fitted.weights, fitted.means, fitted.variances)


def _scikit_image(bench: Bench) -> Callable[[], np.ndarray]:
    from skimage.feature import fisher_vector
    from sklearn.mixture import GaussianMixture

    points, (weights, means, variances) = _points_and_mixture(bench)
    mixture = GaussianMixture(COMPONENTS, covariance_type="diag")
    mixture.weights_, mixture.means_, mixture.covariances_ = weights, means, variances
    mixture.precisions_cholesky_ = variances**-0.5
    return partial(fisher_vector, points, mixture, improved=True)


def _fisher(bench: Bench) -> Callable[[], np.ndarray]:
    points, mixture = _points_and_mixture(bench)

    def run() -> np.ndarray:
        sums = FisherSums(*mixture)
        sums.add(points)
        return sums.vector()

    return run


def _distance(ours: np.ndarray, theirs: np.ndarray) -> float:
    """scikit-image adds gradients by the weights, and negates those by the deviations."""
    expected = theirs[COMPONENTS:].reshape(ours.shape) * np.array([1, -1])[:, None, None]
    return float(np.abs(ours - expected / np.linalg.norm(expected)).max())


ROWS = [
    Row("trajectories, 320x240", "one Farnebäck call a frame", _farneback_calls, _paper, 1 / 4),
    Row(
        "trajectories, 320x240, laptop preset",
        "one Farnebäck call a frame",
        _farneback_calls,
        _laptop,
        1 / 1.5,
    ),
    Row(
        "Fisher vector, 256 components, 213-d",
        "scikit-image",
        _scikit_image,
        _fisher,
        4,
        error=_distance,
        error_name="largest difference",
        error_limit=1e-3,
    ),
]
