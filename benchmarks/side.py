"""Time one side of one row in a fresh process."""

import importlib
import os
import pickle
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

from benchmarks import memory
from benchmarks.released import CHECKOUT, Released, released_environment
from benchmarks.row import Bench, Row, Timed, Unavailable
from hotpool.threads import VARIABLES

THREAD_VARIABLES = (*VARIABLES, "NUMBA_NUM_THREADS")
# A first call quicker than this is an extra one, to warm up.
WARM_UP_SECONDS = 5.0
SAMPLE_SECONDS = 0.1


class Crashed(Exception):
    """The side's process failed; its traceback has gone to standard error."""


@dataclass(frozen=True)
class Side:
    """Where a process finds the side: `module.ROWS[index].name`. Functions may not pickle."""

    module: str
    index: int
    name: Literal["ours", "baseline"]

    @property
    def row(self) -> Row:
        return importlib.import_module(self.module).ROWS[self.index]

    @property
    def set_up(self) -> Callable[[Bench], Callable[[], Any]]:
        return getattr(self.row, self.name)


def measure_in_turns(one: Side, other: Side, bench: Bench) -> list[Timed | Exception]:
    """Measure both sides at once. They pass a byte to and fro, and only its holder may call."""

    def measure_with(side: Side, partner: socket.socket) -> Timed | Exception:
        with partner:
            return measure(side, bench, partner.fileno())

    ends = socket.socketpair()
    ends[1].send(b".")
    with ThreadPoolExecutor(2) as threads:
        return list(threads.map(measure_with, (one, other), ends))


def measure(side: Side, bench: Bench, partner: int | None = None) -> Timed | Unavailable | Crashed:
    """The side's best time, last output and peak memory, or the reason why there are none."""
    environment = os.environ | dict.fromkeys(THREAD_VARIABLES, str(bench.threads))
    with tempfile.TemporaryDirectory() as folder:
        if isinstance(side.set_up, Released):
            try:
                environment |= released_environment(Path(folder))
            except Unavailable as reason:
                return reason
        exchange = Path(folder, "exchange.pickle")
        exchange.write_bytes(pickle.dumps((side, bench, partner)))
        # Under `-m`, the pickled classes would be defined twice.
        script = "import sys, benchmarks.side; benchmarks.side.serve(sys.argv[1])"
        with subprocess.Popen(
            [sys.executable, "-c", script, exchange],
            cwd=CHECKOUT,
            env=environment,
            pass_fds=() if partner is None else (partner,),
        ) as process:
            children_mb = _watch_children(process)
        if process.returncode:
            return Crashed(f"{side.name} ended with status {process.returncode}")
        outcome, timed_itself = pickle.loads(exchange.read_bytes())
    if isinstance(outcome, Unavailable) or timed_itself:
        return outcome
    return replace(outcome, peak_mb=outcome.peak_mb + children_mb)


def _watch_children(process: subprocess.Popen[bytes]) -> float:
    peak = before = 0.0
    while process.poll() is None:
        now = memory.descendants_mb(process.pid)
        # Between fork and exec a child shows its parent's memory, so a level must be seen twice.
        peak, before = max(peak, min(before, now)), now
        time.sleep(SAMPLE_SECONDS)
    return peak


def serve(exchange: str) -> None:
    """Replace the request in the file with its outcome."""
    side, bench, partner = pickle.loads(Path(exchange).read_bytes())
    reply: tuple[Timed | Unavailable, bool]
    try:
        reply = _best_of(side.set_up(bench), side.row.repeats, bench.device, partner)
    except Unavailable as reason:
        reply = reason, False
    except ModuleNotFoundError as missing:
        reply = Unavailable(f"{missing.name} is not installed"), False
    Path(exchange).write_bytes(pickle.dumps(reply))


def _best_of(
    call: Callable[[], Any], repeats: int, device: str, partner: int | None
) -> tuple[Timed, bool]:
    """The least time, with the last call's output and peak; and whether the call timed itself."""
    times: list[float] = []
    while len(times) < repeats or (len(times) == repeats and times[0] < WARM_UP_SECONDS):
        # The call before must not count towards this one's peak.
        output = timed = None
        memory.reset_peak()
        with _turn(partner):
            start = _clock(device)
            output = call()
            seconds = _clock(device) - start
        timed = output if isinstance(output, Timed) else Timed(output, seconds, memory.peak_mb())
        times.append(timed.seconds)
    assert timed is not None
    return replace(timed, seconds=min(times)), timed is output


@contextmanager
def _turn(partner: int | None) -> Iterator[None]:
    """Wait for this side's turn, and then pass it on. A partner that has ended is not awaited."""
    if partner is not None:
        with suppress(ConnectionError):
            os.read(partner, 1)
    yield
    if partner is not None:
        with suppress(ConnectionError):
            os.write(partner, b".")


def _clock(device: str) -> float:
    if device != "cpu":
        import torch

        torch.cuda.synchronize(device)
    return time.perf_counter()
