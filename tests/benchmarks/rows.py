"""Rows that put the harness itself to the test."""

import os
import subprocess
import sys

from benchmarks.row import Row, Timed, Unavailable

BALLAST_MB = 200


def takes_six_seconds(bench):
    return lambda: Timed(1.0, seconds=6, peak_mb=10)


def speeds_up(bench):
    times = iter([4, 2, 3])
    return lambda: Timed(1.5, next(times), peak_mb=10)


def threads_in_use(bench):
    import cv2
    import numba

    return lambda: (cv2.getNumThreads(), numba.config.NUMBA_NUM_THREADS, os.getpid())


def holds_memory(bench):
    return lambda: len(b"x" * (BALLAST_MB << 20))


def child_holds_memory(bench):
    # It keeps the memory for long enough to be sampled.
    script = f"import time; held = b'x' * ({BALLAST_MB} << 20); time.sleep(1)"
    return lambda: subprocess.run([sys.executable, "-c", script], check=True).returncode


def frees_memory_before_the_call(bench):
    return holds_memory(bench)().bit_length


def lacks_hardware(bench):
    raise Unavailable("no such instructions")


def crashes(bench):
    return lambda: 1 / 0


def signs(bench):
    def call():
        with bench.clips[0].open("a") as file:
            print(os.getpid(), file=file)

    return call


ROWS = [
    Row("shared a", "slow", takes_six_seconds, speeds_up, 2, lambda a, b: a - b, repeats=2),
    Row("shared b", "slow", takes_six_seconds, speeds_up, 4, repeats=2),
    Row("threads", "", threads_in_use, threads_in_use, 1, repeats=1),
    Row("own memory", "", frees_memory_before_the_call, holds_memory, 0, repeats=1),
    Row("child memory", "", takes_six_seconds, child_holds_memory, 0, repeats=1),
    Row("trouble a", "", crashes, lacks_hardware, 1),
    Row("trouble b", "", takes_six_seconds, crashes, 1),
    Row("turns", "", signs, signs, 0, repeats=4, in_turns=True),
    Row("turns, alone", "", crashes, speeds_up, 0, repeats=2, in_turns=True),
]
