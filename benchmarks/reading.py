"""What checking costs a reader. The files are in memory, where a check weighs most."""

from collections.abc import Callable
from statistics import median
from time import perf_counter
from typing import Any

import numpy as np

from benchmarks import runs
from benchmarks.released import Released
from benchmarks.row import Bench, Row

CLIPS = 12
# Own features, of the size that I3D gives for clips of three seconds to a minute.
SEQUENCES, MOST_WINDOWS, WIDTH = 200, 90, 1024
REPEATS = 200
Side = Callable[[Bench], Callable[[], Any]]


def features(bench: Bench) -> Callable[[], int]:
    """Every array of I3D and the trajectories. Most of the bytes are in a few large ones."""
    import hotpool

    folder = runs.scratch_folder()
    flags = ("--preset", "laptop", "--set", "device=cpu", "--until", "i3d", "--until", "idt")
    runs.hotpool("run", runs.linked(bench.clips[:CLIPS]), "--out", folder, *flags)

    def call() -> int:
        run = hotpool.open(folder)
        results = (result for video in run.ids for result in run.features(video).values())
        return sum(array.nbytes for result in results for array in result.values())

    return call


def sequences(bench: Bench) -> Callable[[], int]:
    """One array of each video, as a training loop reads them."""
    import hotpool

    source, folder, random = runs.scratch_folder(), runs.scratch_folder(), np.random.default_rng(0)
    for number, windows in enumerate(np.geomspace(2, MOST_WINDOWS, SEQUENCES).astype(int)):
        np.save(source / f"{number}.npy", random.random((windows, WIDTH), np.float32))
    runs.hotpool("run", source, "--out", folder, "--set", "device=cpu", "--until", "i3d")

    def call() -> int:
        run = hotpool.open(folder)
        return sum(run.sequence(video).nbytes for video in run.ids)

    return call


def with_share(side: Side) -> Side:
    """The side, changed to give the median share of its time spent hashing and comparing arrays.

    Two processes differ by a few percent, so the share is measured within one process.
    """

    def set_up(bench: Bench) -> Callable[[], float]:
        from hotpool.store import checksums

        read, compare = side(bench), checksums.compare
        checks: list[float] = []
        shares: list[float] = []

        def timed_compare(*arguments: Any) -> None:
            start = perf_counter()
            compare(*arguments)
            checks.append(perf_counter() - start)

        def call() -> float:
            checks.clear()
            start = perf_counter()
            read()
            shares.append(sum(checks) / (perf_counter() - start))
            assert checks
            return median(shares)

        checksums.compare = timed_compare  # type: ignore[assignment]
        return call

    return set_up


ROWS = [
    Row(
        f"checked reading: {work}",
        "the release, unchecked",
        Released(side),
        with_share(side),
        target=1 / 1.05,
        error=lambda share, _: share,
        error_name="the check's share",
        error_limit=0.05,
        repeats=REPEATS,
        in_turns=True,
    )
    for work, side in (
        (f"all features of {CLIPS} clips", features),
        (f"{SEQUENCES} sequences", sequences),
    )
]
