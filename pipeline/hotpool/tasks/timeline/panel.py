"""The report's panel: scores by behaviour, bouts on a time axis, and total times."""

import random
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import accumulate
from statistics import fmean
from typing import Any, NamedTuple

from hotpool.datasets.bouts import Bout
from hotpool.datasets.catalog import Video
from hotpool.learning.scores import mean_of_defined
from hotpool.learning.timeline.intervals import behaviour_seconds
from hotpool.tasks.base import Panel, Predictions, Scores, Thumbnails

# The page holds at most this many bouts, true and predicted together, in about 4 MB.
DRAWN_BOUTS = 200_000
DRAWN_RECORDINGS = 1000
PLOTTED_BEHAVIOURS = 24
PLOTTED_RECORDINGS = 300
SUMMED = ("bouts", "predicted_bouts", "seconds", "predicted_seconds")
AVERAGED = ("frame_f1", "precision", "recall", "f1_at_50", "ap")
# The first unit whose least total is reached: (least seconds, seconds in the unit, name).
TIME_UNITS = ((18_000, 3600, "hours"), (300, 60, "minutes"), (0, 1, "seconds"))

# By behaviour, its bouts in the order of their starts.
Lanes = Mapping[str, list[Bout]]


class Recording(NamedTuple):
    """A tested recording, or one watched stretch of it. Each fold that tests it has its own."""

    video: Video
    fold: str
    start_seconds: float
    end_seconds: float
    true: Lanes
    predicted: Lanes

    @property
    def bout_count(self) -> int:
        return sum(map(len, (*self.true.values(), *self.predicted.values())))


class Dot(NamedTuple):
    """`number` is the place of the recording, or of its first stretch, among the panel's."""

    number: int
    id: str
    true: float
    predicted: float


def panel(
    tested: Mapping[str, Predictions], scores: Mapping[str, Scores], pictures: Thumbnails
) -> Panel:
    recordings = [
        Recording(
            video,
            fold,
            timeline.start_seconds,
            timeline.end_seconds,
            _by_behaviour(timeline.marked(label)),
            _by_behaviour(timeline.bouts),
        )
        for fold, of in tested.items()
        for video, label, timeline in zip(of.videos, of.labels, of.outputs, strict=True)
    ]
    counts = accumulate(recording.bout_count for recording in recordings[:DRAWN_RECORDINGS])
    drawn = recordings[: max(1, sum(count <= DRAWN_BOUTS for count in counts))]
    behaviours = sorted({name for r in recordings for name in (*r.true, *r.predicted)})
    commonest = sorted(behaviours, key=lambda b: -sum(len(r.true.get(b, ())) for r in recordings))
    by_file = defaultdict(list)
    for number, recording in enumerate(recordings):
        by_file[recording.fold, recording.video.path].append(number)
    files = list(by_file.values())
    plotted = sorted(commonest[:PLOTTED_BEHAVIOURS])
    return Panel(
        "timeline.html",
        {"bouts": "Bouts", "totals": "Total time", "classes": "Behaviours"},
        {
            "count": len(recordings),
            "recordings": [_for_script(recording) for recording in drawn],
            "behaviours": behaviours,
            "dot_count": len(files),
            "plots": [_plot(name, recordings, files) for name in plotted],
            "classes": _behaviour_rows(scores),
        },
        played=[recording.video for recording in drawn],
    )


def _by_behaviour(bouts: Iterable[Bout]) -> Lanes:
    lanes = defaultdict(list)
    for bout in bouts:
        lanes[bout.label].append(bout)
    return dict(lanes)


def _for_script(recording: Recording) -> dict[str, Any]:
    """What `timeline.js` reads. A bout is [start, end], and a predicted one adds its percent."""

    def listed(bout: Bout) -> list[float]:
        percent = [] if bout.probability is None else [round(100 * bout.probability)]
        return [round(bout.start_seconds, 2), round(bout.end_seconds, 2), *percent]

    def lanes(bouts: Lanes) -> list[tuple[str, list[list[float]]]]:
        return [(name, list(map(listed, of_name))) for name, of_name in bouts.items()]

    return {
        "id": recording.video.id,
        "fold": recording.fold,
        "start": recording.start_seconds,
        "end": recording.end_seconds,
        "true": lanes(recording.true),
        "predicted": lanes(recording.predicted),
    }


def _plot(
    behaviour: str, recordings: Sequence[Recording], files: Sequence[list[int]]
) -> dict[str, Any]:
    """A dot for each of `files`, which lists the places of its stretches among `recordings`.

    A behaviour that is only ever an instant has no time, so its events are counted.
    """
    from matplotlib.ticker import MaxNLocator

    sides = [
        (
            [bout for n in numbers for bout in recordings[n].true.get(behaviour, [])],
            [bout for n in numbers for bout in recordings[n].predicted.get(behaviour, [])],
        )
        for numbers in files
    ]
    marked = [bout for true, _ in sides for bout in true]
    predicted = (bout for _, found in sides for bout in found)
    is_counted = not any(bout.seconds for bout in marked or predicted)
    totals = [
        [len(bouts) if is_counted else behaviour_seconds(bouts, behaviour) for bouts in pair]
        for pair in sides
    ]
    highest = max(map(max, totals)) or 1
    size, unit = next((size, name) for least, size, name in TIME_UNITS if highest >= least)
    if is_counted:
        size, unit = 1, "events"
    dots = [
        Dot(first, _name(recordings[first].video, len(rest)), true / size, predicted / size)
        for (first, *rest), (true, predicted) in zip(files, totals, strict=True)
    ]
    locator = MaxNLocator(4, steps=[1, 2, 5, 10], integer=is_counted)
    return {
        "behaviour": behaviour,
        "unit": unit,
        "ticks": list(locator.tick_values(0, highest / size)),
        "dots": random.Random(0).sample(dots, min(len(dots), PLOTTED_RECORDINGS)),
        "error": fmean(abs(dot.predicted - dot.true) for dot in dots),
    }


def _name(first: Video, other_stretches: int) -> str:
    return f"{first.id} and {other_stretches:,} more" if other_stretches else first.id


def _behaviour_rows(folds: Mapping[str, Scores]) -> list[dict[str, Any]]:
    """The lowest frame F1 first. A score is the mean over the folds in which it is defined."""
    by_behaviour: dict[str, list[Scores]] = defaultdict(list)
    for scores in folds.values():
        for name, of_behaviour in scores["classes"].items():
            by_behaviour[name].append(of_behaviour)
    rows = []
    for name, of_folds in by_behaviour.items():
        row = {"name": name} | {key: sum(scores[key] for scores in of_folds) for key in SUMMED}
        for key in AVERAGED:
            row[key] = mean_of_defined(scores[key] for scores in of_folds)
        rows.append(row)
    return sorted(rows, key=lambda r: (r["frame_f1"] is None, r["frame_f1"] or 0, r["name"]))
