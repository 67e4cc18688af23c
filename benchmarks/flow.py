"""TV-L1 beside OpenCV's DualTVL1, on two cores, and on a GPU."""

import os
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import islice
from pathlib import Path

import cv2
import numpy as np

from benchmarks import memory
from benchmarks.frames import grey_frames
from benchmarks.row import Bench, Rate, Row, Timed, Unavailable
from hotpool.video.flow.quantize import LEVELS, LIMIT_PIXELS, quantize
from hotpool.video.flow.tvl1 import tvl1_fields

SIZE = (340, 256)
# (clips, pairs from each). OpenCV takes about a second a pair; a GPU needs full batches.
FEW = (10, 2)
STREAM = (4, 24)
BATCHES = (4, 512)
# As a GPU's job does, this many threads each read a video. They share the clips of BATCHES.
VIDEOS_AT_ONCE = 16
GPU_PAIRS = VIDEOS_AT_ONCE * BATCHES[1]
# A CPU would take many minutes over those, so it does one pair in this many of each clip.
SAMPLE_STEP = 64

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


def sample_on_cpu(bench: Bench) -> Callable[[], Timed]:
    """The time of a sample of the GPU's pairs, one at a time, scaled up to all of them."""
    runs = _runs(bench, *BATCHES)
    pairs = [run[n : n + 2] for run in runs for n in range(0, BATCHES[1], SAMPLE_STEP)]
    list(tvl1_fields(pairs[0]))

    def call() -> Timed:
        start = time.perf_counter()
        fields = [quantize(field) for pair in pairs for field in tvl1_fields(pair)]
        seconds = (time.perf_counter() - start) * GPU_PAIRS / len(pairs)
        return Timed(_in_pixels(fields), seconds, memory.peak_mb())

    return call


def batches_on_cuda(bench: Bench) -> Callable[[], Fields]:
    """From grey frames on the host to quantised flow on the host."""
    if bench.device == "cpu":
        raise Unavailable("needs --device cuda")
    from hotpool.video.flow.kernels import kernels_for
    from hotpool.video.flow.tvl1_batched import quantized_tvl1_pieces

    if not kernels_for(bench.device).compiled:
        raise Unavailable("TV-L1 did not compile")
    runs = _runs(bench, *BATCHES)

    def sampled(number: int) -> Fields:
        pieces = quantized_tvl1_pieces(runs[number % len(runs)], bench.device)
        fields = (field for piece in pieces for field in piece)
        return [field.copy() for field in islice(fields, 0, None, SAMPLE_STEP)]

    def call() -> Fields:
        with ThreadPoolExecutor(VIDEOS_AT_ONCE) as threads:
            videos = list(threads.map(sampled, range(VIDEOS_AT_ONCE)))
        return _in_pixels([field for video in videos[: len(runs)] for field in video])

    return call


def _in_pixels(quantized: Fields) -> Fields:
    return [field * np.float32(LIMIT_PIXELS / LEVELS) for field in quantized]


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
        baseline_name="ours on one core, scaled from a sample",
        baseline=sample_on_cpu,
        ours=batches_on_cuda,
        target=1,
        repeats=2,
        rate=Rate(GPU_PAIRS, "pairs", target=2000),
    ),
]
