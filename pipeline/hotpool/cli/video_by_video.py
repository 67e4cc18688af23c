"""Going through the videos of `hotpool predict`, so that a bad one or a stop loses no other."""

import signal
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NoReturn, TypeVar

import click

from hotpool.datasets.catalog import first_few
from hotpool.errors import InputError, VideoError
from hotpool.store.places import Places

Answer = TypeVar("Answer")


class VideoByVideo:
    """Save what `answers` gives where `places` says, and then call `finish`."""

    def __init__(self, names: Sequence[str], out: Path | None) -> None:
        self.places = Places()
        self._names, self._out = names, out
        self._scored = self._failed = 0
        self._stopped_by: BaseException | None = None

    def answers(self, of_video: Callable[[int], Iterable[Answer]]) -> Iterator[Answer]:
        """`of_video` takes a video's place among the names."""
        for number, name in enumerate(self._names):
            try:
                if self._out:
                    # A file gets all of a video's answers or none.
                    with _sigterm_as_ctrl_c():
                        found = list(of_video(number))
                    yield from found
                else:
                    yield from of_video(number)
                self._scored += 1
            except VideoError as error:
                click.echo(f"{name}: {error}", err=True)
                self._failed += 1
            except (Exception, KeyboardInterrupt) as error:
                if not (self._out and self._scored):
                    raise
                self._stopped_by, self.places.stopped = error, True
                return
        if self._out and not self._scored:
            # Before an empty table replaces an earlier one.
            click.echo(f"No video was scored, so nothing is written to {self._out}", err=True)
            sys.exit(3)

    def finish(self) -> NoReturn:
        taken = self.places.taken
        edited = "\n".join(
            f"{path}: changed during the prediction, so it is kept. "
            f"The new predictions are in {taken[path]}"
            for path in self.places.edited
        )
        if self._stopped_by:
            done = self._scored + self._failed
            stop = (
                f"Stopped at {self._names[done]} ({done + 1} of {len(self._names)}). The videos "
                f"scored before it are in {first_few(map(str, taken.values()))}"
            )
            click.echo(f"{stop}\n{edited}".rstrip(), err=True)
            raise self._stopped_by
        if edited:
            raise InputError(edited)
        sys.exit(3 if self._failed else 0)


@contextmanager
def _sigterm_as_ctrl_c() -> Iterator[None]:
    """Slurm sends it at a job's time limit. Only the main thread may handle a signal."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)
