"""Memory that a decoder process shares with its parent, through which frames cross.

A socket takes ten times as long as a copy, and the fresh pages at its far end twice that again.
"""

import ctypes
import math
import mmap
import os
import resource
import weakref
from typing import NamedTuple

import numpy as np

SLOT_BYTES = 2 << 20
# Spare slots cost no memory: pages count only once used, and the first free slot is always taken.
SLOT_COUNT = 48
# The memory starts with a byte for each slot. The decoder sets it, and the parent clears it.
_FLAGS_BYTES = mmap.PAGESIZE
_FREE, _IN_USE = 0, 1


class Ticket(NamedTuple):
    """Sent in place of a uint8 array that waits in a slot."""

    slot: int
    shape: tuple[int, ...]


def new_memory() -> int:
    """A file descriptor for `Slots`. It takes no room in /dev/shm, which containers keep small."""
    # conda's Python is built without `os.memfd_create`.
    close_on_exec = 1
    descriptor = ctypes.CDLL(None, use_errno=True).memfd_create(b"frames", close_on_exec)
    if descriptor < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    size, limit = _FLAGS_BYTES + SLOT_COUNT * SLOT_BYTES, resource.getrlimit(resource.RLIMIT_FSIZE)
    # `ulimit -f` applies to this file too.
    os.ftruncate(descriptor, size if limit[0] == resource.RLIM_INFINITY else min(size, limit[0]))
    return descriptor


class Slots:
    def __init__(self, descriptor: int) -> None:
        self._memory = mmap.mmap(descriptor, 0)
        self._count = max(len(self._memory) - _FLAGS_BYTES, 0) // SLOT_BYTES

    def reserve(self, shape: tuple[int, ...]) -> Ticket | None:
        """The decoder claims a slot. None if the array is too large, or every slot is in use."""
        slot = self._memory.find(bytes([_FREE]), 0, self._count)
        if slot < 0 or math.prod(shape) > SLOT_BYTES:
            return None
        self._memory[slot] = _IN_USE
        return Ticket(slot, shape)

    def take(self, ticket: Ticket) -> np.ndarray:
        """The parent takes the array. Its slot is free once it and all views of it are gone."""
        array = self.array(ticket)
        weakref.finalize(array, self._free, ticket.slot, os.getpid())
        return array

    def array(self, ticket: Ticket) -> np.ndarray:
        offset = _FLAGS_BYTES + ticket.slot * SLOT_BYTES
        return np.ndarray(ticket.shape, np.uint8, self._memory, offset)

    def _free(self, slot: int, owner: int) -> None:
        # A forked child drops its copy of the array while the parent may still use it.
        if os.getpid() == owner:
            self._memory[slot] = _FREE
