"""One run at a time in a folder. These locks die with their process, so none is ever stale."""

import fcntl
import os
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from hotpool.console import console
from hotpool.errors import InputError
from hotpool.store.files import write_text
from hotpool.workflow.plan import Plan

WATCH_SECONDS = 1.0


@contextmanager
def owning(folder: Path) -> Iterator[None]:
    """Be the folder's only writer. Jobs that outlived an earlier run are stopped first."""
    work = folder / "work"
    try:
        work.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"{folder}: cannot make a run folder here ({error.strerror})") from error
    with (work / "run.lock").open("a+") as lock:
        if not _try_lock(lock):
            lock.seek(0)
            raise InputError(
                f"{folder}: another run is already using this folder ({lock.read().strip()});"
                " wait for it or stop it"
            )
        lock.truncate(0)
        print(f"process {os.getpid()} on {socket.gethostname()}", file=lock, flush=True)
        (work / "current").unlink(missing_ok=True)
        with (work / "jobs.lock").open("a+") as jobs:
            if not _try_lock(jobs):
                console.print("Waiting for the jobs of an interrupted run to stop.")
                fcntl.flock(jobs, fcntl.LOCK_EX)
        yield


def activate(plan: Plan) -> None:
    write_text(plan.folder.parent / "current", plan.folder.name)


@contextmanager
def working_for(plan: Plan) -> Iterator[None]:
    """Be one of a plan's jobs. The process ends as soon as the plan is stopped or replaced."""

    def check() -> None:
        try:
            current = (plan.folder.parent / "current").read_text()
        except FileNotFoundError:
            current = ""
        if current != plan.folder.name or plan.stop_file.exists():
            print("This job's run was stopped or replaced.", flush=True)
            # Every write is by rename, so there is nothing to unwind.
            os._exit(1)

    def watch() -> None:
        while True:
            time.sleep(WATCH_SECONDS)
            check()

    with (plan.folder.parent / "jobs.lock").open("a+") as jobs:
        fcntl.flock(jobs, fcntl.LOCK_SH)
        check()
        threading.Thread(target=watch, daemon=True).start()
        yield


@contextmanager
def gpu_slot(plan: Plan, count: int) -> Iterator[int]:
    """The number of one of this machine's GPUs that no other job of the plan holds."""
    while True:
        for number in range(count):
            with (plan.folder / f"gpu{number}.lock").open("a+") as lock:
                if _try_lock(lock):
                    yield number
                    return
        time.sleep(WATCH_SECONDS)


def _try_lock(file: IO[str]) -> bool:
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
