"""Ctrl-C, Slurm's time limit and a closed terminal, as a stop that spares what is being saved."""

import signal
import threading
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import TypeVar

Item = TypeVar("Item")
SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


class StopSignals:
    """A signal raises `KeyboardInterrupt` only within `stoppable`. A second Ctrl-C does at once."""

    def __init__(self) -> None:
        self._is_asked = self._is_stoppable = False

    @contextmanager
    def handled(self) -> Iterator[None]:
        with ExitStack() as undo:
            # Only the main thread may handle a signal, and `nohup` asks that one be ignored.
            for number in SIGNALS if threading.current_thread() is threading.main_thread() else ():
                if signal.getsignal(number) != signal.SIG_IGN:
                    undo.callback(signal.signal, number, signal.signal(number, self._ask))
            yield

    def at_once(self) -> AbstractContextManager[None]:
        """`handled`, for work that has nothing to save, but cleans up after itself."""
        self._is_stoppable = True
        return self.handled()

    def stoppable(self, work: Iterable[Item]) -> Iterator[Item]:
        """Yield the items. A signal may stop the work on one, but not the caller who has one."""
        try:
            self._is_stoppable = True
            if self._is_asked:
                raise KeyboardInterrupt
            for item in work:
                # The signal came while the caller had the item before.
                if self._is_asked:
                    raise KeyboardInterrupt
                self._is_stoppable = False
                yield item
                self._is_stoppable = True
        finally:
            self._is_stoppable = False

    def _ask(self, number: int, _: object) -> None:
        # The other signals may come twice for one cause: from the system, and passed on by a shell.
        at_once = number == signal.SIGINT if self._is_asked else self._is_stoppable
        self._is_asked = True
        if at_once:
            raise KeyboardInterrupt
