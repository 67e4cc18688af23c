"""What every layout is made from: a run's recordings, each with its time steps and its bouts."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from hotpool.api.file_names import LISTING
from hotpool.csv_text import write_csv
from hotpool.datasets.bouts import Bout
from hotpool.datasets.catalog import Folds, Video, first_few
from hotpool.errors import InputError
from hotpool.learning.timeline.intervals import widened
from hotpool.runs.run import Run
from hotpool.steps.decode import open_clip
from hotpool.steps.time_steps import TimeSteps
from hotpool.store.files import flush
from hotpool.tasks import task_of
from hotpool.tasks.timeline.labels import bouts_in, within
from hotpool.video.clip import Clip

FEATURES = "features"
BLOCK_ROWS = 1024


@dataclass(frozen=True)
class Source:
    """`videos` all have the results of `backbones`. `folds` has each id's role, for each fold.

    `folder` is where the files will be once all are written.
    """

    run: Run
    videos: Sequence[Video]
    backbones: Sequence[str]
    folds: Folds
    folder: Path
    warn: Callable[[str], None]

    def clip(self, video: Video, native: bool = False) -> Clip:
        """The frames that the backbones saw, or the file's own."""
        decoded = {"decode": self.run.result("decode", video)}
        return open_clip(video, decoded, self.run.settings, native)

    def steps(self, video: Video) -> TimeSteps:
        return TimeSteps([self.run.result(name, video) for name in self.backbones])

    @cached_property
    def width(self) -> int:
        return sum(self.steps(self.videos[0]).widths)

    @property
    def window_frames(self) -> int:
        """How many frames of a clip one time step's window spans."""
        windows = self.run.settings.windows
        return min(windows.lengths) * min(windows.rates)

    @property
    def stride_frames(self) -> int:
        return self.run.settings.windows.step_frames

    @cached_property
    def bouts(self) -> dict[str, list[Bout]]:
        """Each video's bouts, cut to the video, in a player's seconds. Instants get a length."""
        return {video.id: self._bouts_of(video) for video in self.videos}

    @cached_property
    def behaviours(self) -> list[str]:
        return sorted({bout.label for bouts in self.bouts.values() for bout in bouts})

    def spelled(self, spell: Callable[[str], str]) -> dict[str, str]:
        """Each behaviour's name in a file that cannot hold every character."""
        by_spelling: dict[str, list[str]] = {}
        for name in self.behaviours:
            by_spelling.setdefault(spell(name), []).append(name)
        for spelling, names in by_spelling.items():
            if len(names) > 1:
                raise InputError(
                    f"{self.run.input}: the labels {first_few(map(repr, names), ' and ')} would "
                    f"both be {spelling!r} in this layout; rename one, and run again"
                )
        return {name: spelling for spelling, [name] in by_spelling.items()}

    def _bouts_of(self, video: Video) -> list[Bout]:
        if video.label is None:
            return []
        task, (start, end) = task_of(self.run.settings), self.clip(video).edges[[0, -1]].tolist()
        if not task.rows_are_bouts:
            return [Bout(name, start, end) for name in task.classes([video.label])]
        marked = bouts_in(video.label)
        times = widened(np.array([(b.start_seconds, b.end_seconds) for b in marked]).reshape(-1, 2))
        lasting = [Bout(b.label, *span) for b, span in zip(marked, times.tolist(), strict=True)]
        return within(lasting, start, end)


def write_features(
    path: Path, steps: TimeSteps, chosen: np.ndarray, as_columns: bool = False
) -> None:
    """These time steps, in rising order, as a `.npy` file. Few are in memory at once."""
    shape = len(chosen), sum(steps.widths)
    # In Fortran's order, (d, T) has the same bytes as (T, d) has in C's.
    order = {"fortran_order": as_columns, "shape": shape[::-1] if as_columns else shape}
    path.parent.mkdir(exist_ok=True)
    with path.open("wb") as file:
        np.lib.format.write_array_header_1_0(file, {"descr": "<f4", **order})
        for block in _blocks(steps, chosen):
            file.write(block.astype("<f4").tobytes())
    flush(path)


def drift_seconds(clip: Clip) -> float:
    """How far frame n may lie from n / fps. It is 0 if that is within a frame."""
    drift = np.abs(clip.edges - clip.edges[0] - np.arange(len(clip) + 1) / clip.fps).max()
    return float(drift) if drift > 1 / clip.fps else 0


def write_listing(folder: Path, rows: Iterable[tuple[str, Video, Clip]]) -> None:
    """What it takes to turn a tool's predictions back into a player's seconds."""
    listed = [(name, v.id, round(float(c.edges[0]), 6), round(c.fps, 6)) for name, v, c in rows]
    write_csv(folder / f"{LISTING}.csv", ("name", "id", "start", "fps"), listed)


def lines(texts: Iterable[str]) -> str:
    return "".join(f"{text}\n" for text in texts)


def _blocks(steps: TimeSteps, chosen: np.ndarray) -> Iterator[np.ndarray]:
    for start in range(0, len(chosen), BLOCK_ROWS):
        some = chosen[start : start + BLOCK_ROWS]
        yield steps.rows(some[0], some[-1] + 1)[some - some[0]]
