"""numba shares some compiled helpers between kernels, which must not change what a kernel gives."""

import hashlib
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from hotpool.trajectories.fisher import FisherSums
from hotpool.video.flow.tvl1 import tvl1_fields
from tests.trajectories.scenes import extract, scene


def trajectories():
    return extract(scene(patch=(2, 1)), "farneback").descriptors


def flow():
    return next(tvl1_fields(scene(frames=2, patch=(2, 1))))


def fisher():
    random = np.random.default_rng(0)
    # The Gaussians overlap, so that the posteriors show any rounding of the distances.
    sums = FisherSums(np.full(4, 0.25), random.normal(0, 0.05, (4, 213)), np.ones((4, 213)))
    sums.add(random.normal(size=(100, 213)))
    return sums.vector()


def digests(names, cache):
    """Of each named result, from a process that compiles their kernels in this order."""
    output = subprocess.check_output(
        [sys.executable, "-m", "tests.test_compile_order", *names],
        cwd=Path(__file__).parents[1],
        env=os.environ | {"NUMBA_CACHE_DIR": str(cache)},
    )
    return json.loads(output)


@pytest.mark.slow
def test_results_do_not_depend_on_which_kernel_was_compiled_first(tmp_path):
    names = ["trajectories", "flow", "fisher"]
    assert digests(names, tmp_path / "forward") == digests(names[::-1], tmp_path / "backward")


if __name__ == "__main__":
    results = {name: globals()[name]() for name in sys.argv[1:]}
    assert all(array.any() for array in results.values())
    print(
        json.dumps({name: hashlib.sha256(a.tobytes()).hexdigest() for name, a in results.items()})
    )
