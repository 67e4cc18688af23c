"""Run decoders in processes of their own, so that a hang or a crash costs one video.

Workers are kept between videos, because starting one takes longer than decoding a short clip.
Each open stream has a worker to itself. `worker.py` is the other end.
"""

import atexit
import os
import pickle
import signal
import socket
import subprocess
import sys
import sysconfig
from collections.abc import Generator
from contextlib import suppress
from typing import Any

from hotpool.errors import VideoError
from hotpool.video.limits import MAX_PIXELS
from hotpool.video.slots import Slots, Ticket, new_memory
from hotpool.video.worker import Signal

# Importing from a busy network file system is slow, and is not a video's fault.
START_SECONDS = 120
ENVIRONMENT = {
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "OPENCV_FOR_THREADS_NUM": "1",
    "OPENCV_IO_MAX_IMAGE_PIXELS": str(MAX_PIXELS),
    # Freed frames stay with malloc. Fresh pages for each would cost more than decoding it.
    "MALLOC_MMAP_THRESHOLD_": str(32 << 20),
    "MALLOC_TRIM_THRESHOLD_": str(64 << 20),
}


class Worker:
    def __init__(self) -> None:
        self._socket, theirs = socket.socketpair()
        # If the caller has used `socket.setdefaulttimeout`, the worker's end would otherwise not
        # wait for a request.
        theirs.setblocking(True)
        self._replies = self._socket.makefile("rb")
        # A caller's own `signal.py` must not hide Python's. Imports skip entries that are no text.
        pythons = sysconfig.get_path("stdlib")
        folders = [pythons, f"{pythons}/lib-dynload", *(f for f in sys.path if isinstance(f, str))]
        with theirs, os.fdopen(memory := new_memory(), "rb"):
            self._slots = Slots(memory)
            program = f"from hotpool.video.worker import serve; serve({memory})"
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-c", program],
                stdin=theirs.fileno(),
                pass_fds=[memory],
                # FFmpeg remarks on many healthy files.
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                env=os.environ | ENVIRONMENT | {"PYTHONPATH": os.pathsep.join(folders)},
            )
        try:
            self.receive(START_SECONDS)
        except VideoError as error:
            cause = "as it started, before any video. `hotpool doctor` checks the libraries"
            raise VideoError(f"{error}, {cause}", transient=True) from None

    def alive(self) -> bool:
        return not self._replies.closed and self._process.poll() is None

    def send(self, message: Any) -> None:
        # If the worker has died, the next `receive` says how.
        with suppress(OSError):
            self._socket.sendall(pickle.dumps(message))

    def receive(self, timeout_seconds: float) -> Any:
        self._socket.settimeout(timeout_seconds)
        try:
            reply = pickle.load(self._replies)
        except BaseException as error:
            # Half a message may be left in the socket, so this worker is of no further use.
            self.stop()
            if isinstance(error, TimeoutError):
                cause = f"hung: no frame in {timeout_seconds:g} s (video.timeout_seconds)"
            elif isinstance(error, EOFError | OSError | pickle.UnpicklingError):
                status = self._process.returncode
                cause = f"crashed: {signal.strsignal(-status) if status < 0 else f'exit {status}'}"
            else:
                raise
            raise VideoError(f"the decoder {cause}", transient=True) from None
        if isinstance(reply, Ticket):
            self.send(Signal.TAKEN)
            return self._slots.take(reply)
        return reply

    def stop(self) -> None:
        self._process.kill()
        # A process that waits for a dead file server cannot even be killed.
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(5)
        self.disconnect()

    def disconnect(self) -> None:
        self._replies.close()
        self._socket.close()


_idle: list[Worker] = []


def isolated(task: str, *arguments: Any, timeout_seconds: float) -> Generator[Any, None, None]:
    """Yield what the generator function named `module:function` yields in a worker.

    The task yields None to show that it is making progress; those are not passed on. Its arrays
    are frames, and arrive several at a time.
    """
    worker = _take_worker()
    worker.send((task, arguments))
    reply = None
    try:
        while (reply := worker.receive(timeout_seconds)) is not Signal.DONE:
            if isinstance(reply, Exception):
                raise reply
            if reply is not None:
                yield reply
    finally:
        with suppress(VideoError):
            if worker.alive() and reply is not Signal.DONE:
                worker.send(Signal.CANCEL)
                while worker.receive(timeout_seconds) is not Signal.DONE:
                    pass
        _idle.append(worker)


def _take_worker() -> Worker:
    with suppress(IndexError):
        while not (worker := _idle.pop()).alive():
            worker.disconnect()
        return worker
    return Worker()


@atexit.register
def stop_workers() -> None:
    while _idle:
        _idle.pop().stop()


def _leave_workers_to_parent() -> None:
    while _idle:
        _idle.pop().disconnect()


os.register_at_fork(after_in_child=_leave_workers_to_parent)
