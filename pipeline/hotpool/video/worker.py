"""The main loop of a decoder process, which talks to `isolation.py` over its standard input."""

import os
import pickle
import pkgutil
import resource
import signal
import socket
import threading
import time
import traceback
from enum import Enum, auto
from queue import SimpleQueue
from typing import Any

import numpy as np

from hotpool.errors import VideoError
from hotpool.video.slots import SLOT_BYTES, Slots, Ticket

# How far decoding may run ahead of the reader: about 32 frames of 340x256.
READ_AHEAD_BYTES = 8 << 20
# A task that makes progress but has nothing to send says so this often, to show it has not hung.
REPORT_SECONDS = 0.05


class Signal(Enum):
    READY = auto()
    DONE = auto()
    CANCEL = auto()
    # The parent has read a ticket, so the decoder may go on by one slot.
    TAKEN = auto()


class Line:
    """The worker's end of the socket. A thread listens, so the parent is heard during a task."""

    def __init__(self, connection: socket.socket, slots: Slots) -> None:
        self.requests: SimpleQueue[tuple[str, tuple]] = SimpleQueue()
        self.cancelled = False
        self._connection, self._slots = connection, slots
        self._room = threading.Semaphore(READ_AHEAD_BYTES // SLOT_BYTES)
        self._block, self._filled = np.empty(0, np.uint8), 0
        self._ticket: Ticket | None = None
        self._last_sent = 0.0
        threading.Thread(target=self._listen, daemon=True).start()

    def send(self, reply: Any) -> None:
        """Arrays are uint8 frames of one shape, and leave in blocks that fill a slot.

        The process that drives a GPU has one interpreter lock for all its videos, so it should
        not handle a message for each frame.
        """
        if isinstance(reply, np.ndarray):
            self._add_to_block(reply)
        elif reply is not None:
            self._send_block()
            self._transmit(reply)
        if not isinstance(reply, Signal) and time.monotonic() - self._last_sent > REPORT_SECONDS:
            self._transmit(None)

    def _add_to_block(self, frame: np.ndarray) -> None:
        if not self._filled:
            shape = max(SLOT_BYTES // frame.size, 1), *frame.shape
            self._ticket = ticket = self._slots.reserve(shape)
            self._block = self._slots.array(ticket) if ticket else np.empty(shape, np.uint8)
        self._block[self._filled] = frame
        self._filled += 1
        if self._filled == len(self._block):
            self._send_block()

    def _send_block(self) -> None:
        block, self._filled = self._block[: self._filled], 0
        if len(block) and self._ticket:
            self._transmit(self._ticket._replace(shape=block.shape))
            self._room.acquire()
        elif len(block):
            self._transmit(block)

    def _transmit(self, message: Any) -> None:
        self._connection.sendall(pickle.dumps(message, protocol=5))
        self._last_sent = time.monotonic()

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
            # The socket closes however the parent ends. The decoders release the interpreter lock,
            # so this works even if one hangs.
            os._exit(0)


def serve(memory: int) -> None:
    """`memory` is the descriptor of the slots."""
    # Ctrl-C, Slurm's time limit and a closed terminal reach every process, and must not look like
    # a decoder's crash. The worker ignores them, and ends when its parent does.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)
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
        except (OSError, MemoryError, ImportError) as error:
            line.send(VideoError(f"cannot be read: {error}", transient=True))
        except Exception:
            line.send(RuntimeError(f"in the decoder process:\n{traceback.format_exc()}"))
        line.send(Signal.DONE)
