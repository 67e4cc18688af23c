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

import numpy as np

from hotpool.errors import VideoError
from hotpool.video.slots import SLOT_BYTES, Slots

# How far decoding may run ahead of the reader: about 64 frames of 340x256.
READ_AHEAD_BYTES = 16 << 20


class Signal(Enum):
    READY = auto()
    DONE = auto()
    CANCEL = auto()
    # The parent has read a ticket, so the decoder may go on by one slot.
    TAKEN = auto()


class Line:
    """The worker's end of the socket. A thread listens, so that it is heard while a task runs."""

    def __init__(self, connection: socket.socket, slots: Slots) -> None:
        self.requests: SimpleQueue[tuple[str, tuple]] = SimpleQueue()
        self.cancelled = False
        self._connection, self._slots = connection, slots
        self._room = threading.Semaphore(READ_AHEAD_BYTES // SLOT_BYTES)
        threading.Thread(target=self._listen, daemon=True).start()

    def send(self, reply: Any) -> None:
        """Pixels go through a slot if they can, and all else through the socket."""
        is_pixels = isinstance(reply, np.ndarray) and reply.dtype == np.uint8
        ticket = self._slots.put(reply) if is_pixels else None
        self._connection.sendall(pickle.dumps(ticket or reply, protocol=5))
        if ticket:
            self._room.acquire()

    def _listen(self) -> None:
        incoming = self._connection.makefile("rb")
        try:
            while True:
                message = pickle.load(incoming)
                if message is Signal.TAKEN:
                    self._room.release()
                elif message is Signal.CANCEL:
                    self.cancelled = True
                else:
                    self.cancelled = False
                    self.requests.put(message)
        finally:
            # The socket closes however the parent ends, and this works even if the decoder hangs.
            os._exit(0)


def serve(memory: int) -> None:
    """`memory` is the descriptor of the slots."""
    # Ctrl-C reaches the whole process group, and must not look like a decoder's crash.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # A core dump for each bad file could fill a shared disk.
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    line = Line(socket.socket(fileno=0), Slots(memory))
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
