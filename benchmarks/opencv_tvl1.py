"""The TV-L1 baseline, for an interpreter that has only NumPy and OpenCV's contrib build.

`python -m benchmarks.opencv_tvl1 RUNS.npy OUT.npz`, where RUNS is (clips, frames, H, W).
"""

import sys
import time
from itertools import pairwise

import cv2
import numpy as np

from benchmarks.memory import peak_mb


def main(runs_file: str, out_file: str) -> None:
    runs = np.load(runs_file)
    solver = cv2.optflow.DualTVL1OpticalFlow_create()  # type: ignore[attr-defined]
    # To warm up: OpenCV allocates its buffers at the first call.
    solver.calc(runs[0, 0], runs[0, 0], None)
    start = time.perf_counter()
    fields = [solver.calc(first, second, None) for run in runs for first, second in pairwise(run)]
    seconds = time.perf_counter() - start
    np.savez(out_file, peak_mb=peak_mb(), seconds=seconds, fields=fields)


if __name__ == "__main__":
    main(*sys.argv[1:])
