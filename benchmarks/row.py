"""One line of the benchmark table."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Bench:
    """What every row is measured on. Threads are already limited when a row is built."""

    clips: list[Path]
    threads: int
    device: str
    # An interpreter that has OpenCV's contrib build.
    contrib_python: Path | None
    # The length of the long recording.
    minutes: float = 10


class Unavailable(Exception):
    """This machine cannot measure the row; the message says why."""


@dataclass(frozen=True)
class Timed:
    """The output of a side that timed itself, because it ran in another process."""

    output: Any
    seconds: float
    peak_mb: float


@dataclass(frozen=True)
class Rate:
    """How much work one call of ours does, for a row that also reports a rate."""

    # A number, or a function that counts the work from our output.
    count: int | Callable[[Any], int]
    unit: str
    # Least count a second.
    target: float | None = None


@dataclass(frozen=True)
class Row:
    """Each side is a function that sets up, untimed, and returns the call to time.

    The harness runs each side in a process of its own, so that peak memory is that side's.
    A function that several rows name is measured once.
    """

    work: str
    baseline_name: str
    baseline: Callable[[Bench], Callable[[], Any]]
    ours: Callable[[Bench], Callable[[], Any]]
    # Least baseline time / our time. "At most 4 times the baseline" is 1 / 4.
    target: float
    # A function from (our output, the baseline's output) to the error.
    error: Callable[[Any, Any], float] | None = None
    error_name: str = ""
    error_limit: float | None = None
    repeats: int = 3
    # Targets that differ on a GPU.
    cuda_target: float | None = None
    # Most our peak memory / the baseline's, child processes included.
    memory_target: float | None = None
    rate: Rate | None = None
    # For sides that differ by a few percent: their calls alternate, and so meet the same noise.
    in_turns: bool = False
