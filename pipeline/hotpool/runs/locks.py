"""One run at a time in a folder. These locks die with their process, so none is ever stale."""

import errno
import fcntl
import os
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

import psutil

from hotpool import disk
from hotpool.console import console
from hotpool.errors import InputError
from hotpool.store.files import write_text

WATCH_SECONDS = 1.0
# The file under DIR/work that names the plan whose jobs may write.
CURRENT = "current"
# The errors from Lustre that is mounted without `flock`, or from NFS without its lock service.
UNSUPPORTED = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP)


@contextmanager
def owning(folder: Path) -> Iterator[None]:
    """Be the folder's only writer. Jobs that outlived an earlier run are stopped first."""
    work = folder / "work"
    try:
        work.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"{folder}: cannot make a run folder here ({error.strerror})") from error
    with (work / "run.lock").open("a+b", buffering=0) as lock:
        locked = _try_lock(lock)
        lock.seek(0)
        owner = lock.read().decode(errors="replace")
        if locked is False or (locked is None and owner in map(_owner, psutil.pids())):
            raise InputError(
                f"{folder}: another run is already using this folder ({owner});"
                " wait for it or stop it"
            )
        lock.truncate(0)
        # `hotpool clean` must work on a full disk.
        with suppress(OSError):
            lock.write(_owner(os.getpid()).encode())
        try:
            _stop_survivors(work)
            yield
        finally:
            lock.truncate(0)


def is_read_only(folder: Path) -> bool:
    """Whether this user cannot write to the folder, as with an archive or a colleague's run."""
    return not os.access(folder, os.W_OK)


def _owner(process: int) -> str:
    return f"process {process} on {socket.gethostname()}"


def _stop_survivors(work: Path) -> None:
    interrupted = disk.exists(work / CURRENT)
    (work / CURRENT).unlink(missing_ok=True)
    with (work / "jobs.lock").open("a+b") as jobs:
        locked = _try_lock(jobs)
        if locked is False:
            console.print("Waiting for the jobs of an interrupted run to stop.")
            fcntl.flock(jobs, fcntl.LOCK_EX)
        elif locked is None and interrupted:
            time.sleep(3 * WATCH_SECONDS)


def _try_lock(file: BinaryIO, kind: int = fcntl.LOCK_EX) -> bool | None:
    """Whether the lock was taken, or None where the file system has no locks."""
    try:
        fcntl.flock(file, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    except OSError as error:
        if error.errno in UNSUPPORTED:
            return None
        raise
    return True


def activate(plan_folder: Path) -> None:
    write_text(plan_folder.parent / CURRENT, plan_folder.name)


def is_active(plan_folder: Path) -> bool:
    try:
        return (plan_folder.parent / CURRENT).read_text() == plan_folder.name
    except OSError as error:
        # NFS reports a file that another machine has removed as stale.
        if error.errno in (errno.ENOENT, errno.ESTALE):
            return False
        raise


def deactivate(plan_folder: Path) -> None:
    """End the plan's jobs, wherever they run."""
    if is_active(plan_folder):
        (plan_folder.parent / CURRENT).unlink(missing_ok=True)


@contextmanager
def working_for(plan_folder: Path, is_stopped: Callable[[], bool]) -> Iterator[None]:
    """Be one of a plan's jobs. The process ends as soon as the plan is stopped or replaced."""

    def check() -> None:
        if is_stopped() or not is_active(plan_folder):
            with suppress(OSError):
                print("This job's run was stopped or replaced.", flush=True)
            # Every write is by rename, so there is nothing to unwind.
            os._exit(1)

    def watch() -> None:
        while True:
            time.sleep(WATCH_SECONDS)
            with suppress(OSError):
                check()

    with (plan_folder.parent / "jobs.lock").open("a+b") as jobs:
        # Only a new run holds this lock exclusively, and by then it has ended this plan.
        _try_lock(jobs, fcntl.LOCK_SH)
        check()
        threading.Thread(target=watch, daemon=True).start()
        yield


@contextmanager
def gpu_slot(plan_folder: Path, count: int) -> Iterator[int]:
    """The number of one of this machine's GPUs that no other job of the plan holds."""
    while True:
        for number in range(count):
            with (plan_folder / f"gpu{number}.lock").open("a+b") as lock:
                if _try_lock(lock) is not False:
                    yield number
                    return
        time.sleep(WATCH_SECONDS)
