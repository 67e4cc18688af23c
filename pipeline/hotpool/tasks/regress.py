"""One number for each sample. Its label is that number, spelt in one way."""

import math
import random
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from heapq import nlargest
from pathlib import Path
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from hotpool.datasets import cells
from hotpool.datasets.catalog import Catalog, Video, first_few
from hotpool.datasets.checks import check_catalog, lacking_labels, refuse
from hotpool.errors import InputError
from hotpool.learning.scores import score_regression
from hotpool.store.result import Arrays
from hotpool.tasks.base import Metric, Panel, Predictions, Row, Scores, Thumbnails, Tile
from hotpool.tasks.pooled import Coding, PooledTask
from hotpool.tasks.strata import by_range
from hotpool.tasks.verdicts import OutOfFold, Verdict, on_numbers

if TYPE_CHECKING:
    from torch import Tensor

    from hotpool.learning.losses import Loss

MAE = Metric("mae", "mean absolute error", "MAE", is_share=False, lower_is_better=True)
RMSE = Metric("rmse", "RMSE", "RMSE", is_share=False, lower_is_better=True)
R2 = Metric("r2", "R²", "R²", is_share=False)
PEARSON = Metric("pearson", "Pearson's r", "r", is_share=False)
SPEARMAN = Metric("spearman", "Spearman's ρ", "ρ", is_share=False)
# A prediction keeps this many decimal places beyond the first digit of the labels' deviation.
DECIMALS = 5
PLOTTED_VIDEOS = 2000
LISTED_ERRORS = 20
RANGES_IN_THE_MAP = 5
# A label is extreme if it lies outside the usual labels' range by this many times its width.
EXTREME_RANGES = 20
# Labels such as 99, 998 and -9999 may be codes for a missing value, if they lie outside the other
# labels' range by `CODE_RANGES` times its width.
MISSING_CODE = re.compile(r"-?9{2,}|99+[78]")
CODE_RANGES = 3
# Fewer test samples than these say too little to doubt a model by.
FEWEST_TESTED = 5


@dataclass(frozen=True)
class Estimate:
    value: float

    def __str__(self) -> str:
        return _text(self.value)


class Point(NamedTuple):
    video: Video
    fold: str
    truth: float
    prediction: float


class Regression(PooledTask):
    name = "regress"
    metrics = (MAE, RMSE, R2, PEARSON, SPEARMAN)
    headline = (MAE, RMSE, R2)
    solvers = ("ridge", "adam", "parts")
    # A number often lies in the size of the features, which only their raw mean keeps whole.
    defaults = MappingProxyType(
        {"head.solver": "parts", "head.poolings": ["mean", "max", "order2", "raw_mean"]}
    )
    has_ordered_kinds = True
    prediction_columns = ("id", "label", "prediction")
    answer_columns = ("value",)

    def samples(self, rows: Catalog, origin: Path) -> Catalog:
        videos, problems = [], []
        typed = [video.label for video in rows.videos if video.label]
        doubtful = set(cells.doubtful_points(typed))
        for video in rows.videos:
            try:
                if video.label in doubtful:
                    raise ValueError(
                        f"label is {video.label!r}, whose point may mark thousands, since other "
                        "labels have decimal commas. Write it with no point"
                    )
                label = video.label and _text(cells.number(video.label, "label"))
                videos.append(replace(video, label=label))
            except ValueError as error:
                problems.append((video, str(error) if video.line else f"{video.id}: {error}"))
        refuse(iter(problems), origin)
        catalog = Catalog(videos, rows.folds, rows.warnings)
        check_catalog(catalog, origin, lacking_labels)
        if len(labels := {video.label for video in videos} - {None}) == 1:
            raise InputError(
                f"{origin}: every label is {labels.pop()}, so there is nothing to learn"
            )
        catalog.warnings += _extreme_labels(videos, origin)
        catalog.warnings += [f"{origin}: {w}." for w in cells.points_among_whole_numbers(typed)]
        return catalog

    def strata(self, videos: Sequence[Video]) -> list[Video]:
        return by_range(videos, self.targets([video.label for video in videos]).tolist())

    def classes(self, labels: Iterable[str]) -> list[str]:
        return []

    def targets(self, labels: Sequence[str | None], classes: Sequence[str] = ()) -> np.ndarray:
        """The numbers, with NaN for no label."""
        return np.array([np.nan if label is None else float(label) for label in labels])

    def cell(self, label: str) -> float:
        return float(label)

    def loss(self) -> "Loss":
        from hotpool.learning.losses import SquaredError

        return SquaredError()

    def coding(self, labels: Sequence[str]) -> Coding:
        """The head learns standard scores, so that no setting depends on the labels' unit."""
        if len(set(labels)) < 2:
            raise InputError(f"training needs videos that differ in label, got only {labels[0]}")
        values = self.targets(labels)
        return Coding(1, {"mean": np.array(values.mean()), "deviation": np.array(values.std())})

    def encode(self, labels: Sequence[str], coding: Coding) -> list[list[float]]:
        standard = (self.targets(labels) - coding.arrays["mean"]) / coding.arrays["deviation"]
        return standard[:, None].tolist()

    def result(self, logits: "Tensor", fit: Arrays) -> Arrays:
        mean, deviation = float(fit["mean"]), float(fit["deviation"])
        places = DECIMALS - math.floor(math.log10(deviation))
        return {"value": np.array(round(mean + deviation * float(logits[0]), places))}

    def output(self, result: Arrays) -> float:
        return float(result["value"])

    def verdicts(self, labels: Sequence[str | None], model: OutOfFold) -> list[Verdict]:
        return on_numbers(self.targets(labels), model)

    def prediction_rows(self, predicted: Predictions) -> Iterator[Row]:
        values = [*predicted.outputs, *[None] * len(predicted.failed)]
        for video, value in zip([*predicted.videos, *predicted.failed], values, strict=True):
            yield video.id, video.label and self.cell(video.label), value

    def answers(self, output: float, fit: Arrays, top: int | None, brief: bool) -> list[Row]:
        if top:
            raise InputError("--top counts classes, and this model predicts a number")
        return [(output,)]

    def likeliest(self, output: float, fit: Arrays) -> list[Estimate]:
        return [Estimate(output)] if math.isfinite(output) else []

    def tile(self, likeliest: Sequence[Estimate], label: str | None) -> Tile:
        return Tile(str(likeliest[0]), "predicted")

    def scores(self, tested: Predictions) -> Scores:
        truth = self.targets(tested.labels)
        guessing = float(np.abs(truth - tested.fit["mean"]).mean())
        return score_regression(np.array(tested.outputs), truth) | {"mae_of_mean": guessing}

    def scores_together(self, folds: Sequence[Predictions]) -> Scores:
        truth = self.targets([label for fold in folds for label in fold.labels])
        return score_regression(np.concatenate([fold.outputs for fold in folds]), truth)

    def score_warnings(
        self, labels: Iterable[str], tested: Iterable[tuple[str, float | None]]
    ) -> Iterator[str]:
        pairs = [(float(label), value) for label, value in tested if value is not None]
        if len(pairs) < FEWEST_TESTED:
            return
        truth, predicted = np.array(pairs).T
        mean = np.mean(self.targets(list(labels)))
        own, guessing = (np.sqrt(np.mean((truth - x) ** 2)) for x in (predicted, mean))
        if own >= guessing > 0:
            yield (
                f"on its test videos the model is no better than always saying {mean:g}, the "
                f"labels' mean (RMSE {own:.3g} against {guessing:.3g}), so do not rely on its "
                "numbers"
            )

    def panel(
        self, tested: Mapping[str, Predictions], scores: Mapping[str, Scores], pictures: Thumbnails
    ) -> Panel:
        points = [
            Point(video, fold, float(label), value)
            for fold, of in tested.items()
            for video, label, value in zip(of.videos, of.labels, of.outputs, strict=True)
        ]
        worst = nlargest(LISTED_ERRORS, points, key=lambda p: abs(p.prediction - p.truth))
        return Panel(
            "regress.html",
            {"agreement": "Agreement", "errors": "Largest errors"},
            {
                "plot": _plot(points),
                "count": len(points),
                "guessing": MAE.show(float(np.mean([s["mae_of_mean"] for s in scores.values()]))),
                "errors": worst,
                "pictures": pictures(point.video for point in worst),
            },
        )

    def kinds(self, labels: Collection[str]) -> dict[str, str]:
        """Ranges that hold about equally many samples."""
        in_order = sorted(labels, key=float)
        # Equal labels take the range of the last of them.
        ranges = {label: n * RANGES_IN_THE_MAP // len(in_order) for n, label in enumerate(in_order)}
        highest = {number: label for label, number in ranges.items()}
        lowest = {number: label for label, number in reversed(ranges.items())}
        ends = _told_apart({*lowest.values(), *highest.values()})
        return {
            label: " to ".join(dict.fromkeys(ends[end[n]] for end in (lowest, highest)))
            for label, n in ranges.items()
        }


def _told_apart(labels: Collection[str]) -> dict[str, str]:
    """Each label to six digits, or all in full if two would then look alike."""
    short = {label: f"{float(label):.6g}" for label in labels}
    return short if len(set(short.values())) == len(short) else {label: label for label in labels}


def _text(value: float) -> str:
    return f"{value + 0.0:.15g}"


def _plot(points: list[Point]) -> dict[str, Any]:
    """Places from 0 to 1 on the scale that both axes share: of the ticks, and of some points."""
    from matplotlib.ticker import MaxNLocator

    finite = [point for point in points if math.isfinite(point.prediction)]
    values = [p.truth for p in points] + [p.prediction for p in finite]
    ticks = list(MaxNLocator(6, steps=[1, 2, 5, 10]).tick_values(min(values), max(values)))
    low, span = ticks[0], ticks[-1] - ticks[0]
    shown = random.Random(0).sample(finite, min(len(finite), PLOTTED_VIDEOS))
    return {
        "ticks": [((tick - low) / span, f"{tick:.10g}") for tick in ticks],
        "dots": [((p.truth - low) / span, (p.prediction - low) / span, p) for p in shown],
    }


def _extreme_labels(videos: Sequence[Video], origin: Path) -> Iterator[str]:
    """Warn of labels that lie far from the others.

    Squared errors let one slip, or a code for a missing value, outweigh all other labels.
    """
    labelled = [(video, float(video.label)) for video in videos if video.label]
    values = [value for _, value in labelled]
    low, high = np.quantile(values or [0], [0.1, 0.9], method="nearest")
    reach = EXTREME_RANGES * (high - low)
    far = [f"{v.id} ({v.label})" for v, x in labelled if not low - reach <= x <= high + reach]
    if far and reach:
        yield (
            f"{origin}: most labels lie between {low:g} and {high:g}, far from that of "
            f"{first_few(far)}, which may outweigh them all. Correct it, or learn logarithms."
        )
    # A code for a missing value may be too common to lie outside those quantiles.
    elif usual := [x for v, x in labelled if not MISSING_CODE.fullmatch(v.label or "")]:
        low, high = min(usual), max(usual)
        reach = CODE_RANGES * (high - low)
        codes = [v.label or "" for v, x in labelled if not low - reach <= x <= high + reach]
        if codes and reach:
            yield (
                f"{origin}: the other labels lie between {low:g} and {high:g}, so "
                f"{first_few(dict.fromkeys(codes))} may be a code for a missing value. If so, "
                "leave those cells empty."
            )
