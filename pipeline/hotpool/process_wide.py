"""Changing a setting that all threads share, and putting it back."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from threading import Lock


class ProcessWide:
    """Makes a context of `change`, which adds what puts the setting back to the stack it is given.

    The first thread in makes the change, and the last one out undoes it.
    """

    def __init__(self, change: Callable[[ExitStack], None]) -> None:
        self._change = change
        self._lock = Lock()
        self._users = 0
        self._undo = ExitStack()

    @contextmanager
    def __call__(self) -> Iterator[None]:
        with self._lock:
            if not self._users:
                self._change(self._undo)
            self._users += 1
        try:
            yield
        finally:
            with self._lock:
                self._users -= 1
                if not self._users:
                    self._undo.close()
