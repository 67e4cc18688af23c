"""What a run costs when there is next to nothing to compute."""

import ctypes
import os
import resource
from collections.abc import Callable
from contextlib import suppress

import numpy as np

from benchmarks import runs
from benchmarks.released import Released
from benchmarks.row import Bench, Row, Timed

TINY_FILES = 18
PR_SET_CHILD_SUBREAPER = 36


def tiny_run(bench: Bench) -> Callable[[], Timed]:
    """The call times itself, in the CPU seconds of every process that the command starts."""
    source, random = runs.scratch_folder(), np.random.default_rng(0)
    for number in range(TINY_FILES):
        (source / str(number % 3)).mkdir(exist_ok=True)
        np.save(source / str(number % 3) / f"{number}.npy", random.normal(size=(5, 16)))
    # A process whose parent ends first then becomes our child, and so is counted.
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1)

    def call() -> Timed:
        before = _children_seconds()
        runs.hotpool("run", source, "--out", runs.scratch_folder(), "--set", "device=cpu")
        with suppress(ChildProcessError):
            while True:
                os.wait()
        largest_mb = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024
        return Timed(None, _children_seconds() - before, largest_mb)

    return call


def _children_seconds() -> float:
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return used.ru_utime + used.ru_stime


ROWS = [
    Row(
        f"fixed cost: CPU time of a run on {TINY_FILES} tiny .npy files",
        "the release",
        Released(tiny_run),
        tiny_run,
        target=3,
        repeats=2,
    ),
]
