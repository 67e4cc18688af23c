"""Going through the videos of `hotpool predict`, so that a bad one or a stop loses no other."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NoReturn, TypeVar

import click

from hotpool.cli.stop_signals import StopSignals
from hotpool.datasets.catalog import first_few
from hotpool.errors import InputError, VideoError
from hotpool.store.places import Places

Answer = TypeVar("Answer")


class VideoByVideo:
    """Within `saving`, print what `answers` gives, or save it where `places` says."""

    def __init__(self, names: Sequence[str], out: Path | None) -> None:
        self.places = Places()
        self._names, self._out = names, out
        self._scored = self._failed = 0
        self._signals = StopSignals()

    @contextmanager
    def saving(self) -> Iterator[None]:
        """Handle stop signals within the block, and then end the command with its exit status."""
        with self._signals.handled():
            yield
        self._finish()

    def answers(self, of_video: Callable[[int], Iterator[Answer]]) -> Iterator[Answer]:
        """`of_video` takes a video's place among the names."""
        for number, name in enumerate(self._names):
            try:
                found = self._signals.stoppable(of_video(number))
                # A file gets all of a video's answers or none.
                yield from list(found) if self._out else found
                self._scored += 1
            except VideoError as error:
                click.echo(f"{name}: {error}", err=True)
                self._failed += 1
            except (Exception, KeyboardInterrupt) as error:
                if not self._scored:
                    raise
                self.places.stopped_by = error
                return
        if self._out and not self._scored:
            # Exit before an empty table replaces an earlier one.
            click.echo(f"No video was scored, so nothing is written to {self._out}", err=True)
            sys.exit(3)

    def _finish(self) -> NoReturn:
        taken = self.places.taken
        edited = "\n".join(
            f"{path}: changed during the prediction, so it is kept. "
            f"The new predictions are in {taken[path]}"
            for path in self.places.edited
        )
        if self.places.stopped_by:
            done = self._scored + self._failed
            stop = f"Stopped at {self._names[done]} ({done + 1} of {len(self._names)})."
            if taken:
                stop += f" The videos scored before it are in {first_few(map(str, taken.values()))}"
            click.echo(f"{stop}\n{edited}".rstrip(), err=True)
            raise self.places.stopped_by
        if edited:
            raise InputError(edited)
        sys.exit(3 if self._failed else 0)
