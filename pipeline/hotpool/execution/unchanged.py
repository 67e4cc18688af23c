"""A key holds the checksums that files had at planning, and a job may read them hours later.

A result of other bytes would be served to every run that has the right ones, so none is saved.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from hotpool.datasets.catalog import Video
from hotpool.errors import InputError, VideoError
from hotpool.runs.run import Run
from hotpool.steps.base import Compute, Inputs, Step
from hotpool.store.result import Arrays, in_pieces


class WatchedFiles:
    """`planned` has each path's checksum. Files are read only if their size or times have moved."""

    def __init__(self, run: Run, planned: Mapping[str, str]) -> None:
        self._run, self._planned = run, planned
        self._at_first = {path: last_write(path) for path in planned}

    def changed(self) -> str | None:
        """A file that is not as planned, or that was written to since this watch began."""
        for path, checksum in self._planned.items():
            was_written = last_write(path) != self._at_first[path]
            if was_written or self._run.hashes.current(path) != checksum:
                return path
        return None


def last_write(path: str) -> int | None:
    try:
        return Path(path).stat().st_mtime_ns
    except OSError:
        return None


def watch_weights(run: Run, step: Step) -> WatchedFiles:
    """Start watching the pretrained files that the step loads. Call it before they are loaded."""
    planned: dict[str, str] = {}
    for name in run.models.keys() & step.loads_weights_of():
        # The files' checksums come first, in their order. An earlier release may have fewer.
        checksums = iter(run.models[name])
        files = run.steps[name].model_files(download=False)
        planned |= {str(file): next(checksums, "") for file in files}
    return WatchedFiles(run, planned)


def refuse_changed(weights: WatchedFiles) -> None:
    if path := weights.changed():
        raise InputError(
            f"{path}: is not as it was when the last `hotpool run` began. Repeat that command"
        )


def checked(compute: Compute, run: Run, step: Step, weights: WatchedFiles) -> Compute:
    """Wrap `compute`, so that it fails at its end if a file that it may have read has changed."""

    def checked_compute(video: Video, inputs: Inputs, *piece: range) -> Iterator[Arrays]:
        with _video_unchanged(run, step, video):
            yield from in_pieces(compute(video, inputs, *piece))
        refuse_changed(weights)

    return checked_compute


@contextmanager
def _video_unchanged(run: Run, step: Step, video: Video) -> Iterator[None]:
    paths = [video.path, video.boxes] if step.reads_boxes else [video.path]
    if run.scope(step.name) == "fold":
        paths = []  # Such a step reads only the cache.
    files = WatchedFiles(run, {path: run.checksums[path] for path in paths if path})

    def check() -> None:
        if path := files.changed():
            cause = f"{path} changed or went away after `hotpool run` began. Run it again"
            raise VideoError(cause, transient=True)

    try:
        yield
    except VideoError:
        # A half-copied file looks truncated, and that must not be remembered of the whole one.
        check()
        raise
    check()
