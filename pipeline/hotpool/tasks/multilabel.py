"""Any number of classes for each sample. Its label is their sorted names, joined by `;`."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from heapq import nlargest
from itertools import compress
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from hotpool.datasets.catalog import Catalog, Video
from hotpool.datasets.checks import check_catalog, untrained_classes
from hotpool.datasets.labels import multilabel_warnings
from hotpool.errors import InputError
from hotpool.learning.scores import PRESENT_FROM, mean_of_defined, score_multilabel
from hotpool.store.result import Arrays
from hotpool.tasks.base import Metric, Panel, Predictions, Row, Scores, Thumbnails, Tile
from hotpool.tasks.classify import ANSWERED_CLASSES, INSPECTED_CLASSES, MEAN_AP, Chance, chances
from hotpool.tasks.pooled import Coding, PooledTask
from hotpool.tasks.strata import by_rarest_class
from hotpool.tasks.verdicts import OutOfFold, Verdict, on_sets

if TYPE_CHECKING:
    from torch import Tensor

    from hotpool.learning.losses import Loss

MICRO_F1 = Metric("micro_f1", "micro F1", "micro F1")
MACRO_F1 = Metric("macro_f1", "macro F1", "macro F1")
EXACT_MATCH = Metric("exact_match", "exact match", "exact match")
# The separator alone is the label of a sample that has none of the classes.
SEPARATOR = ";"
NO_CLASS = "(no class)"
LISTED_MISTAKES = 20


class Mistake(NamedTuple):
    """`size` is the greatest distance of a probability from the truth."""

    video: Video
    fold: str
    missed: list[Chance]
    added: list[Chance]
    size: float


class Multilabel(PooledTask):
    name = "multilabel"
    metrics = (MEAN_AP, MICRO_F1, MACRO_F1, EXACT_MATCH)
    headline = (MEAN_AP, MICRO_F1, MACRO_F1)
    solvers = ("ridge", "adam", "logistic", "parts")
    kinds_noun = "sets of classes"
    prediction_columns = ("id", "label", "prediction", "probability")
    answer_columns = ("rank", "label", "probability", "present")

    def samples(self, rows: Catalog, origin: Path) -> Catalog:
        """A row with a role and an empty cell has no class. Without a role, it is unlabelled."""
        with_role = {name for roles in rows.folds.values() for name in roles}
        videos = [
            replace(v, label=_joined(classes_in(v.label or "")))
            if v.label or v.id in with_role
            else v
            for v in rows.videos
        ]
        catalog = Catalog(videos, rows.folds, list(rows.warnings))
        check_catalog(catalog, origin, partial(untrained_classes, classes_in=classes_in))
        labels = {video.label for video in videos if video.label}
        if labels == {SEPARATOR}:
            raise InputError(f"{origin}: no video has a class, so there is nothing to learn")
        catalog.warnings += multilabel_warnings(self.classes(labels), origin)
        catalog.warnings += _blank_test_sets(rows, origin)
        return catalog

    def strata(self, videos: Sequence[Video]) -> list[Video]:
        return by_rarest_class(videos, classes_in)

    def classes(self, labels: Iterable[str]) -> list[str]:
        return sorted({name for label in set(labels) for name in classes_in(label)})

    def targets(self, labels: Sequence[str | None], classes: Sequence[str]) -> np.ndarray:
        """(samples, classes) of 0 and 1, with a row of NaN for no label."""
        columns = {name: n for n, name in enumerate(classes)}
        targets = np.zeros((len(labels), len(classes)), np.float32)
        for row, label in zip(targets, labels, strict=True):
            if label is None:
                row[:] = np.nan
            else:
                row[[columns[name] for name in classes_in(label) if name in columns]] = 1
        return targets

    def loss(self) -> "Loss":
        from hotpool.learning.losses import BinaryCrossEntropy

        return BinaryCrossEntropy()

    def coding(self, labels: Sequence[str]) -> Coding:
        if len(set(labels)) < 2:
            raise InputError(f"training needs videos that differ in label, got only {labels[0]!r}")
        classes = self.classes(labels)
        return Coding(len(classes), {"classes": np.array(classes)})

    def encode(self, labels: Sequence[str], coding: Coding) -> list[list[float]]:
        return self.targets(labels, coding.arrays["classes"].tolist()).tolist()

    def result(self, logits: "Tensor", fit: Arrays) -> Arrays:
        return {"probabilities": logits.sigmoid().numpy()}

    def verdicts(self, labels: Sequence[str | None], model: OutOfFold) -> list[Verdict]:
        classes = self.classes(label for label in labels if label is not None)
        targets = self.targets(labels, classes)
        return on_sets(targets, lambda present: _joined(compress(classes, present)), model)

    def prediction_rows(self, predicted: Predictions) -> Iterator[Row]:
        classes = predicted.fit["classes"]
        for video, row in zip(predicted.videos, predicted.outputs, strict=True):
            present = row >= PRESENT_FROM
            probabilities = SEPARATOR.join(f"{value:.6f}" for value in row[present])
            yield video.id, video.label, _joined(classes[present].tolist()), probabilities
        yield from ((video.id, video.label, None, None) for video in predicted.failed)

    def answers(self, output: np.ndarray, fit: Arrays, top: int | None, brief: bool) -> list[Row]:
        count = top or _with_all_present(output, 1 if brief else ANSWERED_CLASSES)
        return [
            (rank, chance.name, chance.probability, chance.probability >= PRESENT_FROM)
            for rank, chance in enumerate(chances(output, fit["classes"], count), 1)
        ]

    def likeliest(self, output: np.ndarray, fit: Arrays) -> list[Chance]:
        best = chances(output, fit["classes"], _with_all_present(output, INSPECTED_CLASSES))
        return [chance for chance in best if np.isfinite(chance.probability)]

    def tile(self, likeliest: Sequence[Chance], label: str | None) -> Tile:
        predicted = _joined(c.name for c in likeliest if c.probability >= PRESENT_FROM)
        return Tile(self.shown(predicted), "predicted", label not in (None, predicted))

    def shown(self, label: str) -> str:
        return NO_CLASS if label == SEPARATOR else label

    def scores(self, tested: Predictions) -> Scores:
        classes, truth, probabilities = self._matrices(tested)
        return score_multilabel(probabilities, truth, classes, len(tested.fit["classes"]))

    def panel(
        self, tested: Mapping[str, Predictions], scores: Mapping[str, Scores], pictures: Thumbnails
    ) -> Panel:
        mistakes = (m for fold, of_fold in tested.items() for m in self._mistakes(fold, of_fold))
        worst = nlargest(LISTED_MISTAKES, mistakes, key=lambda mistake: mistake.size)
        return Panel(
            "multilabel.html",
            {"classes": "Classes", "mistakes": "Mistakes"},
            {
                "classes": _class_rows(scores),
                "mistakes": worst,
                "pictures": pictures(mistake.video for mistake in worst),
                "threshold": PRESENT_FROM,
            },
        )

    def _matrices(self, tested: Predictions) -> tuple[list[str], np.ndarray, np.ndarray]:
        """Classes, truth and probabilities. Classes that training never saw come last, at 0."""
        trained = tested.fit["classes"].tolist()
        unseen = sorted(set(self.classes(tested.labels)) - set(trained))
        probabilities = np.pad(np.array(tested.outputs), [(0, 0), (0, len(unseen))])
        return trained + unseen, self.targets(tested.labels, trained + unseen) > 0, probabilities

    def _mistakes(self, fold: str, tested: Predictions) -> Iterator[Mistake]:
        classes, truths, probabilities = self._matrices(tested)
        for video, truth, row in zip(tested.videos, truths, probabilities, strict=True):
            wrong = truth != (row >= PRESENT_FROM)
            if wrong.any():
                missed, added = (
                    [Chance(classes[n], float(row[n])) for n in np.flatnonzero(wrong & side)]
                    for side in (truth, ~truth)
                )
                yield Mistake(video, fold, missed, added, float(np.abs(row - truth).max()))


def classes_in(label: str) -> list[str]:
    return sorted({name.strip() for name in label.split(SEPARATOR)} - {""})


def _joined(names: Iterable[str]) -> str:
    return SEPARATOR.join(sorted(names)) or SEPARATOR


def _with_all_present(probabilities: np.ndarray, count: int) -> int:
    return max(count, int((probabilities >= PRESENT_FROM).sum()))


def _blank_test_sets(rows: Catalog, origin: Path) -> Iterator[str]:
    """Warn of a fold whose test labels are all empty, as those of a published set often are."""
    for fold, roles in rows.folds.items():
        tested = [video for video in rows.videos if roles.get(video.id) == "test"]
        if tested and not any(video.label for video in tested):
            yield (
                f"{origin}: every test video of {fold} has an empty label, and is scored as having "
                f"no class. If their classes are unknown, leave their {fold} cells empty too."
            )


def _class_rows(folds: Mapping[str, Scores]) -> list[dict[str, Any]]:
    """The lowest AP first. A score is the mean over the folds in which it is defined."""
    by_class: dict[str, list[Scores]] = defaultdict(list)
    for scores in folds.values():
        for name, of_class in scores["classes"].items():
            by_class[name].append(of_class)
    rows = []
    for name, of_folds in by_class.items():
        row = {"name": name, "videos": sum(scores["videos"] for scores in of_folds)}
        for score in ("ap", "f1", "precision", "recall"):
            row[score] = mean_of_defined(scores[score] for scores in of_folds)
        rows.append(row)
    return sorted(rows, key=lambda row: (row["ap"] is None, row["ap"] or 0, row["name"]))
