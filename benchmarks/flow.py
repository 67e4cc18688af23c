"""TV-L1 beside OpenCV's DualTVL1, on two cores, and on a GPU."""

import os
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from benchmarks.frames import grey_frames
from benchmarks.row import Bench, Rate, Row, Timed, Unavailable
from hotpool.video.flow.tvl1 import tvl1_fields

SIZE = (340, 256)
# (clips, pairs from each). OpenCV takes about a second a pair; a GPU needs full batches.
FEW = (10, 2)
STREAM = (4, 24)
BATCHES = (4, 128)

Fields = list[np.ndarray]


def _runs(bench: Bench, clips: int, pairs: int) -> np.ndarray:
    """Consecutive grey frames, (clips, pairs + 1, H, W). A short clip plays to and fro."""
    if len(bench.clips) < clips:
        raise Unavailable(f"needs {clips} clips")
    runs = []
    for path in bench.clips[:clips]:
        frames = np.stack(list(grey_frames(path, SIZE)))
        middle = np.arange(len(frames))[max(len(frames) - pairs - 1, 0) // 2 :]
        runs.append(frames[np.pad(middle, (0, pairs), mode="reflect")[: pairs + 1]])
    return np.stack(runs)


def _warmed(
    estimate: Callable[[np.ndarray], Iterator[np.ndarray]], runs: np.ndarray
) -> Callable[[], Fields]:
    """The call to time, once its kernels are compiled."""
    list(estimate(runs[0]))
    return lambda: [field for run in runs for field in estimate(run)]


def opencv(bench: Bench) -> Callable[[], Timed]:
    if bench.contrib_python is None:
        raise Unavailable("needs --contrib-python, an interpreter with OpenCV's contrib build")
    command = [bench.contrib_python, "-m", "benchmarks.opencv_tvl1"]
    runs = _runs(bench, *FEW)

    def call() -> Timed:
        with tempfile.TemporaryDirectory() as folder:
            frames, fields = Path(folder, "runs.npy"), Path(folder, "fields.npz")
            np.save(frames, runs)
            subprocess.run([*map(str, command), frames, fields], check=True)
            with np.load(fields) as saved:
                return Timed(saved["fields"], float(saved["seconds"]), float(saved["peak_mb"]))

    return call


def on_cpu(bench: Bench) -> Callable[[], Fields]:
    return _warmed(partial(tvl1_fields, threads=bench.threads), _runs(bench, *FEW))


def on_cores(cores: int, bench: Bench) -> Callable[[], Fields]:
    if len(os.sched_getaffinity(0)) < cores:
        raise Unavailable(f"needs {cores} cores")
    cv2.setNumThreads(cores)
    return _warmed(partial(tvl1_fields, threads=cores), _runs(bench, *STREAM))


def batches_on_cpu(bench: Bench) -> Callable[[], Fields]:
    return _warmed(partial(tvl1_fields, threads=bench.threads), _runs(bench, *BATCHES))


def batches_on_cuda(bench: Bench) -> Callable[[], Fields]:
    if bench.device == "cpu":
        raise Unavailable("needs --device cuda")
    from hotpool.video.flow.tvl1_batched import batched_tvl1_fields

    return _warmed(partial(batched_tvl1_fields, device=bench.device), _runs(bench, *BATCHES))


def endpoint_difference(ours: Fields, theirs: Fields) -> float:
    distances = (np.linalg.norm(a - b, axis=-1).mean() for a, b in zip(ours, theirs, strict=True))
    return float(np.mean(list(distances)))


_row = partial(Row, error=endpoint_difference, error_name="px apart", error_limit=0.15)

ROWS = [
    _row(
        work="TV-L1, 340x256",
        baseline_name="OpenCV's DualTVL1",
        baseline=opencv,
        ours=on_cpu,
        target=5,
        repeats=1,
        rate=Rate(FEW[0] * FEW[1], "pairs"),
    ),
    _row(
        work="TV-L1 on two cores",
        baseline_name="one core",
        baseline=partial(on_cores, 1),
        ours=partial(on_cores, 2),
        target=1.7,
        repeats=2,
    ),
    _row(
        work="TV-L1 on CUDA, 340x256",
        baseline_name="ours on the CPU",
        baseline=batches_on_cpu,
        ours=batches_on_cuda,
        target=1,
        repeats=1,
        rate=Rate(BATCHES[0] * BATCHES[1], "pairs", target=1000),
    ),
]
