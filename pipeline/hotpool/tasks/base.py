"""What a task decides.

A *file* is what is decoded. A *sample* is the part of a file that is described and predicted as
one, and is a `Video`. Its *target* is what should be predicted for it. A sample holds its target
as text, in `label`, which only the task interprets. The text is part of each fit's key, and is
None where the target is unknown.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np

from hotpool.datasets.catalog import Catalog, Folds, Video
from hotpool.settings import Settings
from hotpool.store.result import Arrays

# One fold's entry in `metrics.json`.
Scores = dict[str, Any]
Row = tuple[object, ...]
# Gives a picture's address by id, for the first few of the samples that can be read.
Thumbnails = Callable[[Iterable[Video]], dict[str, str]]


def rounded(value: float) -> str:
    """Four digits, or all those before the point."""
    return f"{value:.0f}" if 1e3 <= abs(value) < 1e12 else f"{value:.4g}"


class Metric(NamedTuple):
    """`name` is its key in `metrics.json`, `title` heads a column, and `short` is for a line."""

    name: str
    title: str
    short: str
    # A share lies in [0, 1] and is shown in percent.
    is_share: bool = True
    lower_is_better: bool = False

    def show(self, value: float | None) -> str:
        if value is None:
            return "undefined"
        return f"{value:.1%}" if self.is_share else rounded(value)

    def differs(self, one: float | None, other: float | None) -> bool:
        """Whether two values are far apart: by five points, or an error by a tenth."""
        if one is None or other is None:
            return one != other
        return abs(one - other) > (0.1 * max(one, other) if self.lower_is_better else 0.05)


@dataclass(frozen=True)
class Predictions:
    """For a fold's test samples and the unlabelled ones. `outputs` are from `Task.output`.

    `fit` is the fold's head. The samples that `failed` have no output.
    """

    fit: Arrays
    videos: list[Video]
    outputs: list[Any]
    failed: list[Video] = field(default_factory=list)

    def labelled(self) -> "Predictions":
        kept = [n for n, video in enumerate(self.videos) if video.label is not None]
        failed = [video for video in self.failed if video.label is not None]
        return Predictions(
            self.fit, [self.videos[n] for n in kept], [self.outputs[n] for n in kept], failed
        )

    @property
    def labels(self) -> list[str]:
        """The labels of the samples that have one."""
        return [video.label for video in self.videos if video.label is not None]


class Panel(NamedTuple):
    """The task's part of the report: a file in `templates/`, which sees `content` as `panel`.

    `sections` has the title of each of its sections, by the section's HTML id. Its
    script may call `player.play` for the samples in `played`.
    """

    template: str
    sections: dict[str, str]
    content: dict[str, Any]
    played: Sequence[Video] = ()


class Tile(NamedTuple):
    """A prediction at the top of one sample's page."""

    text: str
    caption: str
    is_wrong: bool = False


class Task(ABC):
    name: str
    # In the order of the report's columns. `compare` goes by the first, unless it is told another.
    metrics: tuple[Metric, ...]
    # The metrics that end a run's output and head its report.
    headline: tuple[Metric, ...]
    # Stages that the task does without. A fold's other stages must still end in steps named `head`
    # and `classify`.
    skipped_stages: tuple[str, ...] = ()
    # The preset of a new run that names none, and the grid of `compare`, if it has its own.
    preset: str | None = None
    grid: str | None = None
    # Settings that the task prefers to a preset's. The user's own still come first.
    defaults: Mapping[str, Any] = MappingProxyType({})
    # Whether a manifest's rows are bouts, many of which make one sample.
    rows_are_bouts = False
    # Whether copies of one file that differ in label may be on both sides of a made split.
    splits_copies = False
    # Whether the `kinds` are ranges on a scale, and so take their colours from one.
    has_ordered_kinds = False
    kinds_noun = "classes"
    # The columns of `predictions.csv`.
    prediction_columns: tuple[str, ...]
    # The columns that `hotpool predict` gives after the video and its times.
    answer_columns: tuple[str, ...]

    def __init__(self, settings: Settings) -> None:
        self.settings = settings

    def identity(self) -> dict[str, Any]:
        """What the task adds to the key of a fit that reads targets."""
        return {"task": self.name}

    # Targets and splitting

    @abstractmethod
    def samples(self, rows: Catalog, origin: Path) -> Catalog:
        """The checked samples that an input's rows stand for. An error names a line of `origin`."""

    def strata(self, videos: Sequence[Video]) -> list[Video]:
        """The labelled samples, each under a label that a made split should spread evenly."""
        return list(videos)

    def divided(self, video: Video, start: float, end: float) -> tuple[Video, Video] | None:
        """Parts of a sample to train and to validate on, if it can be split between its times."""
        return None

    def fold_warnings(self, videos: Sequence[Video], folds: Folds) -> list[str]:
        """What the settled folds leave wanting, in whole sentences."""
        return []

    @abstractmethod
    def classes(self, labels: Iterable[str]) -> list[str]:
        """The sorted names of the classes in these labels, if the task has classes."""

    @abstractmethod
    def targets(self, labels: Sequence[str | None], classes: Sequence[str]) -> np.ndarray:
        """One entry for each label, as a user's own training code would want it."""

    def shown(self, label: str) -> str:
        """A label for people to read."""
        return label

    def cell(self, label: str) -> str | float:
        """A label for a spreadsheet or JSON."""
        return label

    # Predictions

    def output(self, result: Arrays) -> Any:
        """One sample's prediction, read from its result in the `classify` step."""
        return result["probabilities"]

    @abstractmethod
    def prediction_rows(self, predicted: Predictions) -> Iterable[Row]:
        """The rows under `prediction_columns`, those of the failed samples included."""

    @abstractmethod
    def answers(self, output: Any, fit: Arrays, top: int | None, brief: bool) -> list[Row]:
        """The rows that `hotpool predict` gives for one output, under `answer_columns`.

        Unless the user asks for the `top` ones, a `brief` answer has few rows.
        """

    @abstractmethod
    def likeliest(self, output: Any, fit: Arrays) -> list[Any]:
        """For `inspect`: a few dataclasses, whose `str` is for people."""

    @abstractmethod
    def tile(self, likeliest: Sequence[Any], label: str | None) -> Tile: ...

    # Scores and the report

    @abstractmethod
    def scores(self, tested: Predictions) -> Scores:
        """At least each of `metrics`, or None for one that is undefined.

        `tested` has one sample or more, and all are labelled.
        """

    @abstractmethod
    def scores_together(self, folds: Sequence[Predictions]) -> Scores:
        """At least each of `metrics`, for the tests of several folds as one set."""

    def score_warnings(
        self, labels: Iterable[str], tested: Iterable[tuple[str, Any]]
    ) -> Iterable[str]:
        """What the model cannot be relied on for, among the classes in the run's `labels`.

        `tested` has the label and output of every fold's test samples, with None for a missing one.
        """
        return []

    def arranged(self, scores: Scores) -> Scores:
        """These values of `metrics`, with whatever else `metrics.json` makes of them."""
        return scores

    @abstractmethod
    def panel(
        self, tested: Mapping[str, Predictions], scores: Mapping[str, Scores], pictures: Thumbnails
    ) -> Panel:
        """The task's part of the report.

        `tested` and `scores` are by fold, for the one or more folds that have a labelled test
        sample.
        """

    def kinds(self, labels: Collection[str]) -> dict[str, str]:
        """By label, its entry in the legend of the report's map, in the legend's order."""
        return {label: self.shown(label) for label in sorted(set(labels))}
