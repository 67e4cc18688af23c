"""One class for each sample."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from hotpool.datasets.catalog import Catalog
from hotpool.datasets.loading import one_class_each
from hotpool.errors import InputError
from hotpool.learning.scores import mean_of_defined, score
from hotpool.store.result import Arrays
from hotpool.tasks.base import Metric, Panel, Predictions, Row, Scores, Thumbnails, Tile
from hotpool.tasks.bout_hint import timeline_hints
from hotpool.tasks.confusion import Confusion
from hotpool.tasks.pooled import Coding, PooledTask
from hotpool.tasks.verdicts import OutOfFold, Verdict, on_classes

if TYPE_CHECKING:
    from torch import Tensor

    from hotpool.learning.losses import Loss

ACCURACY = Metric("accuracy", "accuracy", "Accuracy")
BALANCED_ACCURACY = Metric("balanced_accuracy", "balanced accuracy", "balanced accuracy")
MEAN_AP = Metric("mean_ap", "mean AP", "mAP")
# Classes that `predict` and `inspect` show.
ANSWERED_CLASSES = 5
INSPECTED_CLASSES = 3


@dataclass(frozen=True)
class Chance:
    name: str
    probability: float

    def __str__(self) -> str:
        return f"{self.name} {self.probability:.0%}"


class ClassRow(NamedTuple):
    """`accuracy` and `ap` are means over the folds that test the class."""

    name: str
    videos: int
    accuracy: float
    ap: float | None
    by_fold: dict[str, float]
    mistake: tuple[str, int] | None


class Classification(PooledTask):
    name = "classify"
    metrics = (ACCURACY, BALANCED_ACCURACY, MEAN_AP)
    headline = (ACCURACY, MEAN_AP)
    # One clip may show two actions, and be filed under both.
    splits_copies = True
    prediction_columns = ("id", "label", "prediction", "probability")
    answer_columns = ("rank", "label", "probability")

    def identity(self) -> dict[str, Any]:
        """This task adds nothing to a fit's key, so that released keys stay as they are."""
        return {}

    def samples(self, rows: Catalog, origin: Path) -> Catalog:
        catalog = one_class_each(rows, origin)
        catalog.warnings += timeline_hints(catalog.videos, origin)
        return catalog

    def classes(self, labels: Iterable[str]) -> list[str]:
        return sorted(set(labels))

    def targets(self, labels: Sequence[str | None], classes: Sequence[str]) -> np.ndarray:
        """Places in `classes`, and -1 for no label."""
        numbers: dict[str | None, int] = {name: n for n, name in enumerate(classes)}
        return np.array([numbers.get(label, -1) for label in labels], np.int64)

    def loss(self) -> "Loss":
        from hotpool.learning.losses import CROSS_ENTROPY

        return CROSS_ENTROPY

    def coding(self, labels: Sequence[str]) -> Coding:
        classes = self.classes(labels)
        if len(classes) < 2:
            raise InputError(f"training needs videos of two classes or more, got only {classes}")
        return Coding(len(classes), {"classes": np.array(classes)})

    def encode(self, labels: Sequence[str], coding: Coding) -> list[int | None]:
        numbers = {name: n for n, name in enumerate(coding.arrays["classes"].tolist())}
        return [numbers.get(label) for label in labels]

    def result(self, logits: "Tensor", fit: Arrays) -> Arrays:
        return {"probabilities": logits.softmax(0).numpy()}

    def verdicts(self, labels: Sequence[str | None], model: OutOfFold) -> list[Verdict]:
        classes = self.classes(label for label in labels if label is not None)
        return on_classes(self.targets(labels, classes), classes, model)

    def prediction_rows(self, predicted: Predictions) -> Iterator[Row]:
        classes = predicted.fit["classes"]
        for video, row in zip(predicted.videos, predicted.outputs, strict=True):
            yield video.id, video.label, str(classes[row.argmax()]), round(float(row.max()), 6)
        yield from ((video.id, video.label, None, None) for video in predicted.failed)

    def answers(self, output: np.ndarray, fit: Arrays, top: int | None, brief: bool) -> list[Row]:
        best = chances(output, fit["classes"], top or (1 if brief else ANSWERED_CLASSES))
        return [(rank, c.name, c.probability) for rank, c in enumerate(best, 1)]

    def likeliest(self, output: np.ndarray, fit: Arrays) -> list[Chance]:
        best = chances(output, fit["classes"], INSPECTED_CLASSES)
        return [chance for chance in best if np.isfinite(chance.probability)]

    def tile(self, likeliest: Sequence[Chance], label: str | None) -> Tile:
        best = likeliest[0]
        return Tile(best.name, f"predicted, {best.probability:.1%}", label not in (None, best.name))

    def scores(self, tested: Predictions) -> Scores:
        scores = score(np.array(tested.outputs, np.float32), tested.labels, tested.fit["classes"])
        count = len(tested.videos)
        strict = scores["accuracy"] * count / (count + len(tested.failed))
        return {"accuracy_with_failed_as_wrong": strict, **scores}

    def panel(
        self, tested: Mapping[str, Predictions], scores: Mapping[str, Scores], pictures: Thumbnails
    ) -> Panel:
        confusion = Confusion.of(tested)
        shown = pictures(guess.video for _, guess in confusion.listed())
        return Panel(
            "classify.html",
            {"confusion": "Confusion", "classes": "Classes"},
            {"classes": _class_rows(scores, confusion), "confusion": confusion.for_script(shown)},
        )


def chances(probabilities: np.ndarray, classes: np.ndarray, count: int) -> list[Chance]:
    """The likeliest first."""
    best = (-probabilities).argsort(kind="stable")[:count]
    return [Chance(str(classes[n]), float(probabilities[n])) for n in best]


def _class_rows(folds: Mapping[str, Scores], confusion: Confusion) -> list[ClassRow]:
    """The least accurate first."""
    by_class: dict[str, dict[str, Any]] = defaultdict(dict)
    for fold, scores in folds.items():
        for name, of_class in scores.get("classes", {}).items():
            by_class[name][fold] = of_class
    mistakes = confusion.commonest_mistakes()
    rows = [
        ClassRow(
            name,
            sum(scores["videos"] for scores in by_fold.values()),
            fmean(scores["accuracy"] for scores in by_fold.values()),
            mean_of_defined(scores["ap"] for scores in by_fold.values()),
            {fold: scores["accuracy"] for fold, scores in by_fold.items()},
            mistakes.get(name),
        )
        for name, by_fold in by_class.items()
    ]
    return sorted(rows, key=lambda row: (row.accuracy, row.ap or 0, row.name))
