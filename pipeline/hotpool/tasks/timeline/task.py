"""The task: which behaviours go on at each moment of a recording."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from hotpool.datasets.bouts import Bout
from hotpool.datasets.catalog import Catalog, Folds, Video
from hotpool.learning.timeline.intervals import behaviour_seconds
from hotpool.learning.timeline.scores import F1_PERCENTS, Scored, score_bouts
from hotpool.store.result import Arrays
from hotpool.tasks.base import Metric, Panel, Predictions, Row, Scores, Task, Thumbnails, Tile
from hotpool.tasks.strata import by_rarest_class
from hotpool.tasks.timeline.labels import behaviours_in, bout_count, bouts_in
from hotpool.tasks.timeline.output import Timeline
from hotpool.tasks.timeline.panel import panel
from hotpool.tasks.timeline.rows import NOTHING
from hotpool.tasks.timeline.samples import divided, fold_warnings, samples_of
from hotpool.tasks.timeline.weak_behaviours import weak_behaviours

FRAME_F1 = Metric("frame_f1", "frame F1", "Frame F1")
F1_AT = {k: Metric(f"f1_at_{k}", f"F1@{k}", f"F1@{k}") for k in F1_PERCENTS}
EDIT = Metric("edit", "edit score", "edit score")
SEGMENT_MAP = Metric("segment_map", "segment mAP", "segment mAP")
# What cross-validation chose for each behaviour: its key in `metrics.json`, and the fit's array.
CHOSEN = {
    "smoothing": "smoothing",
    "threshold": "thresholds",
    "shortest": "shortest",
    "second_order": "uses_second_order",
}


@dataclass(frozen=True)
class Total:
    """The count and the total time of one behaviour's bouts in one recording."""

    name: str
    bouts: int
    seconds: float

    def __str__(self) -> str:
        return f"{self.name} {bout_count(self.bouts)}, {self.seconds:.1f} s"


class Timelines(Task):
    name = "timeline"
    metrics = (FRAME_F1, *F1_AT.values(), EDIT, SEGMENT_MAP)
    headline = (FRAME_F1, F1_AT[50], SEGMENT_MAP)
    skipped_stages = ("idt", "dictionary", "encode", "adapt", "describe")
    # The other presets' windows are too long for a timeline.
    preset = grid = "timeline"
    rows_are_bouts = True
    prediction_columns = ("id", "label", "start", "end", "probability")
    answer_columns = ("label", "start", "end", "probability")

    def samples(self, rows: Catalog, origin: Path) -> Catalog:
        return samples_of(rows, origin, self.settings)

    def strata(self, videos: Sequence[Video]) -> list[Video]:
        return by_rarest_class(videos, behaviours_in)

    def divided(self, video: Video, start: float, end: float) -> tuple[Video, Video] | None:
        return divided(video, start, end, self.settings.split.validation_fraction)

    def fold_warnings(self, videos: Sequence[Video], folds: Folds) -> list[str]:
        return list(fold_warnings(videos, folds))

    def classes(self, labels: Iterable[str]) -> list[str]:
        return sorted({name for label in labels for name in behaviours_in(label)})

    def targets(self, labels: Sequence[str | None], classes: Sequence[str]) -> np.ndarray:
        """An object for each recording: rows of (place in `classes`, start, end), or None."""
        targets = np.empty(len(labels), object)
        for number, label in enumerate(labels):
            if label is not None:
                rows = [
                    (classes.index(bout.label), bout.start_seconds, bout.end_seconds)
                    for bout in bouts_in(label)
                ]
                targets[number] = np.array(rows, np.float64).reshape(-1, 3)
        return targets

    def shown(self, label: str) -> str:
        return bout_count(len(bouts_in(label)))

    def kinds(self, labels: Collection[str]) -> dict[str, str]:
        """The map's legend has no entries, since a recording is of no one kind."""
        return {}

    def output(self, result: Arrays) -> Timeline:
        return Timeline.from_arrays(result)

    def prediction_rows(self, predicted: Predictions) -> Iterator[Row]:
        """A row for each bout. With none the label is `;`, and it is empty if reading failed."""
        for video, timeline in zip(predicted.videos, predicted.outputs, strict=True):
            rows = [_row(bout) for bout in timeline.bouts] or [(NOTHING, None, None, None)]
            yield from ((video.id, *row) for row in rows)
        yield from ((video.id, *(None,) * 4) for video in predicted.failed)

    def answers(self, output: Timeline, fit: Arrays, top: int | None, brief: bool) -> list[Row]:
        """Every bout, or the `top` likeliest, in the order of time."""
        likeliest = set(sorted(output.bouts, key=lambda bout: -(bout.probability or 0))[:top])
        return [_row(bout) for bout in output.bouts if bout in likeliest]

    def likeliest(self, output: Timeline, fit: Arrays) -> list[Total]:
        counts = Counter(bout.label for bout in output.bouts)
        return [
            Total(name, counts[name], behaviour_seconds(output.bouts, name))
            for name in output.behaviours
        ]

    def tile(self, likeliest: Sequence[Total], label: str | None) -> Tile:
        return Tile(bout_count(sum(total.bouts for total in likeliest)), "predicted")

    def scores(self, tested: Predictions) -> Scores:
        behaviours = tested.fit["classes"].tolist()
        scores = score_bouts(_recordings(tested), behaviours)
        for key, array in CHOSEN.items():
            for name, value in zip(behaviours, tested.fit[array].tolist(), strict=True):
                scores["classes"][name][key] = value
        return self.arranged(scores)

    def scores_together(self, folds: Sequence[Predictions]) -> Scores:
        return score_bouts([recording for fold in folds for recording in _recordings(fold)])

    def score_warnings(
        self, labels: Iterable[str], tested: Iterable[tuple[str, Timeline | None]]
    ) -> Iterator[str]:
        tests: dict[str, list[Scored]] = {name: [] for name in self.classes(labels)}
        seconds = dict.fromkeys(tests, 0.0)
        missing = count = 0
        for label, found in tested:
            count += 1
            if found is None:
                missing += 1
                continue
            scored = Scored(found.marked(label), found.bouts)
            # A fold that had no bout of a behaviour to learn from says nothing about it.
            for name in found.behaviours:
                tests[name].append(scored)
                seconds[name] += found.end_seconds - found.start_seconds
        if missing:
            yield (
                f"{missing:,} of {count:,} test recording(s) have no result, so the model is not "
                "fully checked. `hotpool status` says why"
            )
        if not missing or missing < count:
            yield from weak_behaviours(tests, seconds)

    def arranged(self, scores: Scores) -> Scores:
        return scores | {"f1_at": {str(k): scores[metric.name] for k, metric in F1_AT.items()}}

    def panel(
        self, tested: Mapping[str, Predictions], scores: Mapping[str, Scores], pictures: Thumbnails
    ) -> Panel:
        return panel(tested, scores, pictures)


def _recordings(tested: Predictions) -> list[Scored]:
    """A recording's stretches count as one, or each empty one would add a perfect edit score."""
    true, predicted = defaultdict[str, list[Bout]](list), defaultdict[str, list[Bout]](list)
    for video, label, found in zip(tested.videos, tested.labels, tested.outputs, strict=True):
        true[video.path] += found.marked(label)
        predicted[video.path] += found.bouts
    return [Scored(true[path], predicted[path]) for path in true]


def _row(bout: Bout) -> Row:
    return bout.label, bout.start_seconds, bout.end_seconds, bout.probability
