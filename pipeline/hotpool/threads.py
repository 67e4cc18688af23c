"""Keeping every library to the threads that a job was given."""

import ctypes
import os
import sys
from contextlib import ExitStack

from hotpool.process_wide import ProcessWide

VARIABLES = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "OPENCV_FOR_THREADS_NUM",
)
# From glibc's malloc.h.
M_ARENA_MAX = -8
# How long an OpenMP thread spins for the others before it sleeps. Its default, 300,000 turns, is
# for threads that each have a core.
SHORT_WAITS = {"GOMP_SPINCOUNT": "1000"}


def allowed_threads() -> int:
    """The cores that this process may use, or fewer if `OMP_NUM_THREADS` says so."""
    from joblib import cpu_count

    stated = os.environ.get("OMP_NUM_THREADS", "")
    return max(min(cpu_count(), int(stated)), 1) if stated.isdecimal() else cpu_count()


def limit_threads(count: int) -> None:
    """Limit the libraries that are loaded, and through the environment those that load later.

    OpenMP keeps its limit for each thread, so a new thread calls this too. Our numba kernels
    start no threads of their own.
    """
    from threadpoolctl import threadpool_limits

    os.environ.update(dict.fromkeys(VARIABLES, str(count)))
    threadpool_limits(count)
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(count)
    if cv2 := sys.modules.get("cv2"):
        cv2.setNumThreads(count)


@ProcessWide
def limits_kept(undo: ExitStack) -> None:
    """After `with limits_kept():`, what `limit_threads` changes is as it was."""
    from threadpoolctl import threadpool_limits

    for name in VARIABLES:
        if name in os.environ:
            undo.callback(os.environ.update, {name: os.environ[name]})
        else:
            undo.callback(os.environ.pop, name, None)
    # torch also sets the pools, so they are put back after it.
    undo.enter_context(threadpool_limits(None))
    if torch := sys.modules.get("torch"):
        undo.callback(torch.set_num_threads, torch.get_num_threads())
    if cv2 := sys.modules.get("cv2"):
        undo.callback(cv2.setNumThreads, cv2.getNumThreads())


def is_one_thread_worker() -> bool:
    """Whether this is a child process with torch on one thread, such as a DataLoader's worker.

    It may have been forked, and more threads can then hang OpenMP.
    """
    from multiprocessing import parent_process

    torch = sys.modules.get("torch")
    return bool(parent_process() and torch and torch.get_num_threads() == 1)


def make_room_for_a_decoder() -> None:
    """Let a waiting thread give up its core. OpenMP reads this once, when torch is imported.

    A network that has a thread on every core shares them with its decoder. The thread that the
    decoder displaces could otherwise not go on while the others spin for it.
    """
    if not {"OMP_WAIT_POLICY", *SHORT_WAITS} & os.environ.keys():
        os.environ.update(SHORT_WAITS)


def share_freed_memory(device: str) -> None:
    """Stop malloc from giving each new thread a heap of its own, which no other can reuse.

    Not beside a GPU: there the large arrays are on the card, and threads would queue for malloc.
    """
    if device == "cpu":
        ctypes.CDLL(None).mallopt(M_ARENA_MAX, 1)
