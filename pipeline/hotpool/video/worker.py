"""The main loop of a decoder process, which talks to `isolation.py` over its standard input."""

import os
import pickle
import pkgutil
import resource
import signal
import socket
import threading
import traceback
from enum import Enum, auto
from queue import SimpleQueue
from typing import Any

from hotpool.errors import VideoError

# How far decoding may run ahead of the reader: about 64 frames of 340x256.
READ_AHEAD_BYTES = 16 << 20


class Signal(Enum):
    READY = auto()
    DONE = auto()
    CANCEL = auto()


class Line:
    """The worker's end of the socket. A thread serves each direction, and the decoder neither."""

    def __init__(self, connection: socket.socket) -> None:
        self.requests: SimpleQueue[tuple[str, tuple]] = SimpleQueue()
        self.cancelled = False
        self._connection = connection
        self._unsent: SimpleQueue[bytes] = SimpleQueue()
        self._unsent_bytes = 0
        self._room = threading.Condition()
        threading.Thread(target=self._listen, daemon=True).start()
        threading.Thread(target=self._transmit, daemon=True).start()

    def send(self, reply: Any) -> None:
        message = pickle.dumps(reply, protocol=5)
        with self._room:
            self._room.wait_for(lambda: self._unsent_bytes < READ_AHEAD_BYTES)
            self._unsent_bytes += len(message)
        self._unsent.put(message)

    def _transmit(self) -> None:
        while True:
            message = self._unsent.get()
            self._connection.sendall(message)
            with self._room:
                self._unsent_bytes -= len(message)
                self._room.notify()

    def _listen(self) -> None:
        incoming = self._connection.makefile("rb")
        try:
            while True:
                message = pickle.load(incoming)
                self.cancelled = message is Signal.CANCEL
                if not self.cancelled:
                    self.requests.put(message)
        finally:
            # The socket closes however the parent ends, and this works even if the decoder hangs.
            os._exit(0)


def serve() -> None:
    # Ctrl-C reaches the whole process group, and must not look like a decoder's crash.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # A core dump for each bad file could fill a shared disk.
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    line = Line(socket.socket(fileno=0))
    line.send(Signal.READY)
    while True:
        task, arguments = line.requests.get()
        try:
            for reply in pkgutil.resolve_name(task)(*arguments):
                line.send(reply)
                if line.cancelled:
                    break
        except VideoError as error:
            line.send(error)
        except (OSError, MemoryError) as error:
            line.send(VideoError(f"cannot be read: {error}", transient=True))
        except Exception:
            line.send(RuntimeError(f"in the decoder process:\n{traceback.format_exc()}"))
        line.send(Signal.DONE)
