"""Jobs start as forks of one process, so that a run imports torch once and not once a job.

Each job is still a process of its own. multiprocessing's fork server is not used because it runs
the caller's main script again in every child.
"""

import gc
import json
import multiprocessing
import os
import signal
import socket
import subprocess
import sys
import threading
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any

from hotpool import disk
from hotpool.devices import TORCH_JIT_OFF
from hotpool.threads import VARIABLES

JOB_MODULE = "hotpool.scheduling.job"
# Compute nodes may be offline, and a job must never wait on a download. Each job raises its own
# number of threads.
ENVIRONMENT = dict.fromkeys(("HF_HUB_OFFLINE", TORCH_JIT_OFF, *VARIABLES), "1")
SUCCEEDED = b"1"
CLOSING_SECONDS = 5


class JobServer:
    """`modules` are imported ahead. Threads may call `run` together."""

    def __init__(self, folder: Path, modules: Sequence[str]) -> None:
        self._command = [sys.executable, "-P", "-m", __name__, JOB_MODULE, *modules]
        # A compute node may not see the folder in which the command was typed.
        self._folder = folder if disk.is_dir(folder) else None
        self._process: subprocess.Popen[bytes] | None = None
        self._starting = threading.Lock()

    def start(self) -> None:
        """Start the process that jobs are forked from, unless it is running."""
        with self._starting:
            if self._process is None or self._process.poll() is not None:
                self._socket, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
                with theirs:
                    self._process = subprocess.Popen(
                        self._command,
                        stdin=theirs.fileno(),
                        stdout=subprocess.DEVNULL,
                        stderr=subprocess.DEVNULL,
                        cwd=self._folder,
                        env=os.environ | ENVIRONMENT,
                    )

    def run(self, log: Path, *arguments: Any) -> bool:
        """Whether `job.main(*arguments)` succeeded, once its process has ended."""
        self.start()
        answer, theirs = socket.socketpair()
        with answer:
            with theirs:
                message = json.dumps([str(log), *arguments]).encode()
                socket.send_fds(self._socket, [message], [theirs.fileno()])
            return b"".join(iter(lambda: answer.recv(1), b"")) == SUCCEEDED

    def close(self) -> None:
        if self._process is not None:
            self._socket.close()
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(CLOSING_SECONDS)


def serve(modules: Sequence[str]) -> None:
    # Python would finish the videos in flight first, which may take hours.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    # Collecting garbage among the libraries' objects frees nothing, and costs each job a copy.
    gc.disable()
    for module in modules:
        # The job that needs it will fail in the same way, and has a log to say so in.
        with suppress(Exception):
            import_module(module)
    gc.freeze()
    gc.enable()
    requests, forking = socket.socket(fileno=0), multiprocessing.get_context("fork")
    while (request := socket.recv_fds(requests, 1 << 16, 1))[0]:
        message, (answer,), *_ = request
        forking.Process(target=_be_job, args=(answer, *json.loads(message))).start()
        os.close(answer)
    for running in multiprocessing.active_children():
        running.join()
    # Taking down an interpreter that holds torch takes half a second.
    os._exit(0)


def _be_job(answer: int, log: str, *arguments: Any) -> None:
    os.set_inheritable(answer, False)
    with Path(os.devnull).open("rb") as nothing, Path(log).open("wb") as output:
        for target, source in enumerate((nothing, output, output)):
            os.dup2(source.fileno(), target)
    if import_module(JOB_MODULE).main(*arguments):
        os.write(answer, SUCCEEDED)


if __name__ == "__main__":
    serve(sys.argv[1:])
