"""`hotpool.open`: a run's features and descriptors, by video or by fold. It needs no torch."""

import os
import warnings
from collections.abc import Iterator
from functools import cached_property, partial
from typing import TYPE_CHECKING, get_args

import numpy as np

from hotpool import disk
from hotpool.api.names import choose_fold, feature_steps, video_by_id
from hotpool.datasets.catalog import Folds, Role, Video
from hotpool.errors import InputError
from hotpool.runs.run import Run
from hotpool.settings import Settings
from hotpool.steps.graph import backbone_steps
from hotpool.store.result import Result
from hotpool.tasks import task_of

if TYPE_CHECKING:
    from hotpool.api.dataset import VideoDataset


def open(folder: str | os.PathLike[str]) -> "Reader":
    """Read a run folder. While a run is writing to it, open it again to see what is new."""
    run = Run.load(disk.expanded(folder))
    for change in (*run.input_changes, *run.misread()):
        warnings.warn(change, stacklevel=2)
    return Reader(run)


class Reader:
    """Nothing is read until it is asked for. `fold` is the first one wherever it is left out."""

    def __init__(self, run: Run) -> None:
        self._run = run

    def __repr__(self) -> str:
        return f"<hotpool run {self._run.folder}: {len(self.ids)} videos, folds {list(self.folds)}>"

    @property
    def settings(self) -> Settings:
        return self._run.settings

    @cached_property
    def ids(self) -> list[str]:
        """Of every video, those that failed or are not finished included."""
        return list(self._run.by_id)

    @cached_property
    def labels(self) -> dict[str, str]:
        """By id, for the videos that have one."""
        return {video.id: video.label for video in self._run.videos if video.label is not None}

    @cached_property
    def classes(self) -> list[str]:
        """Sorted, and empty under `regress`. A `Subset`'s targets refer to this list."""
        return task_of(self.settings).classes(self.labels.values())

    @cached_property
    def folds(self) -> Folds:
        """For each fold, the role of each id in it: `train`, `val` or `test`."""
        # A copy, since the run finds its results by its own roles, and a caller may edit these.
        return {fold: dict(roles) for fold, roles in self._run.folds.items()}

    @cached_property
    def failures(self) -> dict[str, str]:
        """The cause, by id."""
        return {name: failure.cause for name, failure in self._run.failures().items()}

    @cached_property
    def finished(self) -> list[str]:
        """The ids whose features from every backbone are there."""
        run = self._run
        return [v.id for v in run.videos if all(run.locate(name, v) for name in self._backbones)]

    def features(self, video: str) -> dict[str, Result]:
        """As `hotpool.extract` gives them: `features(id)["i3d_rgb"]["pooled"]`.

        Each array is read when it is indexed. What is not computed yet is left out.
        """
        run, found = self._run, video_by_id(self._run, video)
        names = feature_steps(run.steps)
        # With none computed, reading them raises the error that says why.
        ready = {title: name for title, name in names.items() if run.locate(name, found)} or names
        return {title: run.result(name, found) for title, name in ready.items()}

    def sequence(self, video: str, array: str = "pooled") -> np.ndarray:
        """One array of every backbone, side by side: (N, 2048) for both streams' `pooled`."""
        found = video_by_id(self._run, video)
        results = [self._run.result(name, found) for name in self._backbones]
        for name, result in zip(self._backbones, results, strict=True):
            if array not in result:
                cause = f"{name} has no array {array!r} (it has {', '.join(result)})"
                raise InputError(cause + ". `features` gives each backbone's" * (len(results) > 1))
        return np.concatenate([result[array] for result in results], axis=-1, dtype=np.float32)

    def descriptor(self, video: str, fold: str | None = None) -> np.ndarray:
        """The tensor descriptor, (D,), of unit length."""
        found, fold = video_by_id(self._run, video), choose_fold(self._run, fold)
        if "describe" in (task := task_of(self.settings)).skipped_stages:
            cause = f"a {task.name} has no descriptors"
            raise InputError(f"{self._run.folder}: {cause}. Use `sequence`")
        if found.label is not None and video not in self.folds[fold]:
            raise InputError(f"{self._run.folder}: {video} takes no part in the fold {fold}")
        return self._run.result("describe", found, fold)["descriptor"].astype(np.float32)

    def subset(self, role: Role | None = None, fold: str | None = None) -> "Subset":
        """A fold's videos, or those with one role in it; with neither argument, every video.

        Videos that failed are left out.
        """
        if role not in (None, *get_args(Role)):
            raise InputError(f"the role must be train, val or test, got {role!r}")
        videos = self._run.videos
        if role or fold:
            fold = choose_fold(self._run, fold)
            roles = self.folds[fold]
            videos = [v for v in videos if v.id in roles and role in (None, roles[v.id])]
        return Subset(self, [v for v in videos if v.id not in self.failures], fold)

    @cached_property
    def _backbones(self) -> list[str]:
        return [step.name for step in backbone_steps(self.settings)]


class Subset:
    """`targets` has each video's place in the run's `classes`, or -1 if it has no label.

    Under `multilabel` it has a row of 0 and 1 over them, and under `regress` the number. No label
    is then NaN.
    """

    def __init__(self, reader: Reader, videos: list[Video], fold: str | None) -> None:
        self._reader, self._fold = reader, fold
        self.ids = [video.id for video in videos]
        self.labels = [video.label for video in videos]
        self.targets = task_of(reader.settings).targets(self.labels, reader.classes)

    def __len__(self) -> int:
        return len(self.ids)

    def __iter__(self) -> Iterator[str]:
        return iter(self.ids)

    def __repr__(self) -> str:
        return f"<{len(self)} videos of {self._reader!r}>"

    def sequences(self, array: str = "pooled") -> list[np.ndarray]:
        """`Reader.sequence` of each video."""
        return [self._reader.sequence(video, array) for video in self.ids]

    def descriptors(self) -> np.ndarray:
        """(videos, D)"""
        size = len(self._reader.descriptor(self.ids[0], self._fold)) if self.ids else 0
        rows = (self._reader.descriptor(video, self._fold) for video in self.ids)
        return np.fromiter(rows, (np.float32, size), len(self)) if size else np.empty((0, 0), "f4")

    def dataset(self, array: str = "descriptor") -> "VideoDataset":
        """A torch `Dataset` of (tensor, target): descriptors, or sequences such as `pooled`."""
        from hotpool.api.dataset import VideoDataset

        if array == "descriptor":
            read = partial(self._reader.descriptor, fold=self._fold)
        else:
            read = partial(self._reader.sequence, array=array)
        return VideoDataset(read, self.ids, self.targets)
