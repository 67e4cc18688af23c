"""Predictions for videos, whole or over time."""

import os
import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache, cached_property, partial
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from hotpool import disk
from hotpool.annotations.predicted import Predicted
from hotpool.api.model import Model
from hotpool.api.model_file import read_model
from hotpool.api.names import (
    choose_fold,
    files_with_true_rates,
    find_video,
    is_unchanged,
    video_at,
    with_boxes,
)
from hotpool.datasets.catalog import Source, Video
from hotpool.datasets.features import check_widths
from hotpool.datasets.folder import find_files, skipped_warnings
from hotpool.datasets.sheets import WORKBOOK_SUFFIXES
from hotpool.errors import InputError, VideoError
from hotpool.execution.chain import Chain, Warn
from hotpool.runs.run import Run
from hotpool.steps.base import Inputs
from hotpool.steps.decode import open_clip
from hotpool.steps.graph import CLASSIFY, HEAD
from hotpool.store.result import Result
from hotpool.tasks import task_of
from hotpool.tasks.base import Row
from hotpool.tasks.timeline import Timeline
from hotpool.video.doubts import was_misread
from hotpool.video.probe import presume
from hotpool.video.record import Record
from hotpool.video.timing import frame_numbers


class Prediction(NamedTuple):
    """`output` is the task's. `seconds` is the start and end of a timeline's segment."""

    output: Any
    seconds: tuple[float, float] | None = None

    @property
    def probabilities(self) -> np.ndarray:
        """The output of a task that has classes."""
        return self.output


def segment_cuts(start: float, end: float, every_seconds: float) -> list[float]:
    """The edges of segments of `every_seconds`, from `start` to `end`.

    A remainder of less than half a segment joins the segment before it.
    """
    # A remainder of exactly half stands alone, even where the division comes out a hair short.
    count = max(int(round((end - start) / every_seconds, 6) + 0.5), 1)
    return [*(start + number * every_seconds for number in range(count)), end]


def _as_named(name: str, video: Video) -> str:
    """The video's path with no link followed, since a lab's files know it by the link's name."""
    typed = Path(os.path.normpath(Path(name).absolute()))
    return str(typed) if typed.resolve() == Path(video.path).resolve() else video.path


class Predictor:
    """`source` is a run folder or a model file."""

    def __init__(
        self, source: Path, fold: str | None = None, warn: Callable[[str], None] = warnings.warn
    ) -> None:
        self._source, self._warn = source, warn
        self._run = Run.load(source, needs_features=False) if disk.is_dir(source) else None
        if self._run:
            self.model = Model.of_run(self._run, choose_fold(self._run, fold))
            for change in self._run.input_changes:
                warn(change)
        elif fold is None:
            self.model = read_model(source)
        else:
            raise InputError(f"{source}: a model file has no folds; choose one when you export it")
        self.task = task_of(self.model.settings)
        for cause in self.model.warnings:
            warn(f"{source}: {cause}")

    def find(self, text: str, boxes: Path | None = None) -> Video:
        """A file, or an id if the model is a run folder."""
        video = find_video(self._run, text, self._warn) if self._run else video_at(text)
        # A file that is named by its path is simply read anew, unless the run's row adds to it.
        if self._run and (video.boxes or video.fps or not disk.exists(text)):
            for path in sorted(self._run.changed_files([video])):
                self._warn(f"{text}: is predicted from {path}, which is not as the run found it")
        if self.model.settings.source == "features":
            layout = self.model.settings.reading.feature_layout
            for warning in check_widths([replace(video, id=text)], self._source, layout):
                self._warn(warning)
        return with_boxes(video, boxes)

    def names_in(self, text: str) -> list[str]:
        """The videos in a folder. Anything else, and a folder of frames, is one video."""
        if text.lower().endswith((".csv", ".tsv", *WORKBOOK_SUFFIXES)):
            self._warn(f"{text}: a list of videos is for `hotpool run`. Give the videos themselves")
        if not (text and disk.is_dir(text)):
            return [text]
        source: Source = "features" if self.model.settings.source == "features" else "videos"
        found = find_files(Path(text), source, skipped := Counter[str]())
        if [video.path for video in found] in ([], [str(Path(text).resolve())]):
            return [text]
        for warning in skipped_warnings(Path(text), source, skipped):
            self._warn(warning)
        return [str(Path(text, video.id)) for video in found]

    def lacks_boxes(self, video: Video) -> bool:
        """Whether the model was trained with person boxes, and would see none in this video."""
        return self.model.lacks_boxes(video)

    def doubts_about(self, video: Video) -> Iterator[str]:
        has_true_rate = self.model.had_fps and video.path in self._files_with_true_rates
        return self.model.doubts_about(video, has_true_rate)

    @cached_property
    def _files_with_true_rates(self) -> set[str]:
        return files_with_true_rates(self._run) if self._run else set()

    def whole(self, video: Video) -> Prediction:
        with self._chain.of_video(video, warn=self._warn_of(video)) as results:
            self._check_reading(video, results)
            return Prediction(self.task.output(results[CLASSIFY]))

    def recording(self, video: Video, name: str, key: str) -> Predicted:
        """The bouts that a model of the task `timeline` finds, in one pass over the video."""
        # If the file is not as presumed, it is read again, and each cause is still given once.
        known, warn = self._cached(video), cache(self._warn_of(video))
        if not known and self._reads_every_frame(video):
            # The backbone's reading checks the frames, and so saves decoding the file twice.
            with suppress(VideoError):
                record = presume(video.path, self.model.settings.video.timeout_seconds)
                presumed = {"decode": Result(record.to_arrays())}
                return self._recording(video, name, key, presumed, warn)
        return self._recording(video, name, key, known, warn)

    def _reads_every_frame(self, video: Video) -> bool:
        settings, i3d = self.model.settings, self.model.settings.i3d
        is_one_pass = "rgb" in i3d.streams and i3d.mode == "shared" and 1 in settings.windows.rates
        return is_one_pass and settings.video.decoder != "decord" and not video.is_segment

    def _recording(self, video: Video, name: str, key: str, known: Inputs, warn: Warn) -> Predicted:
        with self._chain.of_video(video, known, warn) as results:
            timeline: Timeline = self.task.output(results[CLASSIFY])
            record = open_clip(video, results, self.model.settings).record
        bouts = [
            replace(b, start_seconds=round(b.start_seconds, 3), end_seconds=round(b.end_seconds, 3))
            for b in timeline.bouts
        ]
        return Predicted(
            *(name, key, _as_named(name, video), timeline.behaviours, timeline.instants),
            bouts=tuple(bouts),
            frame_edges=np.append(record.seconds, record.duration_seconds),
            stretch=(timeline.start_seconds, timeline.end_seconds) if video.is_segment else None,
            frame_numbers=frame_numbers(record),
            given_fps=video.fps,
        )

    def timeline(self, video: Video, every_seconds: float) -> Iterator[Prediction]:
        """Each segment is scored as a run would score it if a manifest listed it."""
        if self.model.settings.source == "features":
            raise InputError("a timeline needs videos: your own features have no times")
        # A cause is given once, and not for every segment.
        said: set[str] = set()

        def warn(cause: str, where: str = "") -> None:
            if cause not in said:
                said.add(cause)
                self._warn(f"{video.id}{where}: {cause}")

        with self._chain.of_file(video, warn) as shared:
            self._check_reading(video, shared)
            for start, end in pairwise(self._cuts(video, shared, every_seconds)):
                segment = replace(
                    video, start_seconds=start, end_seconds=end, start_frame=None, end_frame=None
                )
                warn_here = partial(warn, where=f", first from {start:g} to {end:g} s")
                with self._chain.of_video(segment, shared, warn_here) as results:
                    output = self.task.output(results[CLASSIFY])
                yield Prediction(output, (start, end))

    def answers(self, prediction: Prediction, top: int | None = None) -> list[Row]:
        """Rows under the task's `answer_columns`."""
        brief = prediction.seconds is not None
        return self.task.answers(prediction.output, self.model.fits[HEAD], top, brief)

    def _cached(self, video: Video) -> Inputs:
        """The features that the run already has of this video, unless its files have changed."""
        run = self._run
        if run is None or not is_unchanged(run, video):
            return {}
        names = (name for name in run.needed() if run.scope(name) == "video")
        return {name: run.result(name, video) for name in names if run.locate(name, video)}

    def _check_reading(self, video: Video, results: Inputs) -> None:
        if not (self.model.is_version_1 and "decode" in results):
            return
        if was_misread(Record.from_arrays(results["decode"])):
            self._warn_of(video)(
                f"is read otherwise than by hotpool 0.1, which trained {self._source}. If its "
                "training videos were of this kind, repeat `hotpool run`"
            )

    def _warn_of(self, video: Video) -> Warn:
        return lambda cause: self._warn(f"{video.id}: {cause}")

    def _cuts(self, video: Video, shared: Inputs, every_seconds: float) -> list[float]:
        edges = open_clip(video, shared, self.model.settings).edges
        return segment_cuts(video.start_seconds or float(edges[0]), float(edges[-1]), every_seconds)

    @cached_property
    def _chain(self) -> Chain:
        return self.model.load()
