"""All that a run or a file holds about one video."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import h5py
import numpy as np
from scipy.special import softmax

from hotpool import disk
from hotpool.api.names import find_video, videos_of_file
from hotpool.backbones.weights import class_names
from hotpool.datasets.catalog import first_few
from hotpool.errors import InputError
from hotpool.inspection.contents import Contents, Unreadable, check_id, open_contents
from hotpool.inspection.survey import FileSurvey, datasets_of, survey_file
from hotpool.runs.publishing import public_files
from hotpool.runs.run import Run
from hotpool.steps.graph import CLASSIFY, HEAD
from hotpool.store.links import published_digest
from hotpool.store.result import Result
from hotpool.tasks import task_of
from hotpool.tasks.classify import Chance

TOP_CLASSES = 3


@dataclass(frozen=True)
class Window:
    """`kinetics` has the likeliest classes by each I3D stream. What is not stored is None."""

    first_frame: int | None
    length: int | None
    rate: int | None
    start_seconds: float | None
    end_seconds: float | None
    attention: float | None
    kinetics: dict[str, list[Chance]]


@dataclass(frozen=True)
class VideoSurvey:
    id: str
    files: list[FileSurvey]
    windows: list[Window]
    notes: list[str]
    # A file alone knows none of these.
    path: str | None = None
    label: str | None = None
    fold: str | None = None
    role: str | None = None
    # From `Task.likeliest`.
    prediction: list[Any] | None = None
    # From `Task.shown`.
    shown_label: str | None = None


class Findings(NamedTuple):
    """`results` are by step name, and read from files that must stay open."""

    survey: VideoSurvey
    results: Mapping[str, Result]
    run: Run | None = None


def video_in_file(contents: Contents, name: str, everything: bool = False) -> Findings:
    check_id(name, contents.ids, contents.path)
    try:
        results = _by_step(datasets_of(contents.group(name)), contents.provenance.get("step", ""))
    except Unreadable:
        # The survey gives the cause as a warning.
        results = {}
    files = [survey_file(contents, [name], everything, alone=True)]
    return Findings(VideoSurvey(name, files, *_windows(results)), results)


def id_of_file(run: Run, name: str) -> str:
    """The id of the run's video at the path `name`, or of its only segment of that file."""
    found = find_video(run, name)
    if found.id in run.by_id:
        return found.id
    parts = [video.id for video in videos_of_file(run, name)]
    if len(parts) > 1:
        raise InputError(f"{run.folder}: has {name} in parts. Name one: {first_few(parts)}")
    return parts[0] if parts else name


def video_in_run(run: Run, name: str, fold: str | None, everything: bool = False) -> Findings:
    """What the run holds about one video.

    Without a `fold`, it takes the first fold that tests the video, or else the first that has it.
    """
    if name not in run.by_id and disk.exists(name):
        name = id_of_file(run, name)
    check_id(name, run.by_id, run.folder)
    video, fold = run.by_id[name], _choose_fold(run, name, fold)
    files = []
    for path, (_, of_fold) in public_files(run).items():
        if of_fold in (None, fold) and published_digest(path):
            with open_contents(path) as contents:
                if name in contents.ids:
                    files.append(survey_file(contents, [name], everything))
    steps = [
        step_name
        for step_name, step in run.steps.items()
        if step.per_video and (fold or run.scope(step_name) == "video")
    ]
    results = {s: run.result(s, video, fold) for s in steps if run.locate(s, video, fold)}
    windows, notes = _windows(results)
    notes += [*run.input_changes, *run.replaced([video]), *run.misread()]
    for step, result in results.items():
        notes += [f"{name}: {cause}" for cause in run.steps[step].warnings(video, result)]
    if absent := [step for step in run.needed() if step in steps and step not in results]:
        failure = next(filter(None, (run.failure(video, step, fold) for step in absent)), None)
        unfinished = f"No result yet from {', '.join(absent)}; finish the run."
        notes.append(f"It failed in {failure.stage}: {failure.cause}" if failure else unfinished)
    task, prediction = task_of(run.settings), None
    if CLASSIFY in results:
        prediction = task.likeliest(task.output(results[CLASSIFY]), run.fit(HEAD, fold))
    role = run.folds[fold].get(name) if fold else None
    shown = video.label and task.shown(video.label)
    survey = VideoSurvey(
        name, files, windows, notes, video.path, video.label, fold, role, prediction, shown
    )
    return Findings(survey, results, run)


def holding(results: Mapping[str, Result], array: str) -> Result | None:
    """The first result that has this array."""
    return next((result for result in results.values() if array in result), None)


def _by_step(datasets: Mapping[str, h5py.Dataset], own_step: str) -> dict[str, Result]:
    """An exported file joins several steps, and calls its arrays `i3d_rgb.logits` and so on."""
    steps: dict[str, dict[str, h5py.Dataset]] = defaultdict(dict)
    for name, dataset in datasets.items():
        step, _, array = name.rpartition(".")
        steps[step or own_step][array] = dataset
    return {step: Result(arrays) for step, arrays in steps.items()}


def _choose_fold(run: Run, name: str, asked: str | None) -> str | None:
    unlabelled = run.by_id[name].label is None
    folds = [fold for fold, roles in run.folds.items() if unlabelled or name in roles]
    if asked is not None and asked not in folds:
        known = ", ".join(folds) or "none"
        raise InputError(f"{run.folder}: {name} is in no fold named {asked} (its folds: {known})")
    testing = [fold for fold in folds if run.folds[fold].get(name) == "test"]
    return asked or next(iter(testing + folds), None)


def _windows(results: Mapping[str, Result]) -> tuple[list[Window], list[str]]:
    """The video's windows, and any notes about them for the reader.

    Every backbone has the same windows, and attention has a weight for each.
    """
    # The decode record's `seconds` are of frames, so times come from beside the windows.
    backbone, adapted = holding(results, "windows"), holding(results, "attention")
    places, spans = _rows(backbone, "windows"), _rows(backbone, "seconds")
    weights = _rows(adapted, "attention")
    logits = {s: r["logits"] for s, r in results.items() if s.startswith("i3d_") and "logits" in r}
    names = class_names() if logits else None
    with np.errstate(invalid="ignore"):
        tops = {
            s: [_top(row, names) for row in softmax(rows, axis=1)] for s, rows in logits.items()
        }
    windows = []
    for n in range(max(len(places), len(weights))):
        first, length, rate = places.get(n, [None] * 3)
        start, end = spans.get(n, [None] * 2)
        (weight,) = weights.get(n, [None])
        kinetics = {step: rows[n] for step, rows in tops.items() if n < len(rows)}
        windows.append(Window(first, length, rate, start, end, weight, kinetics))
    unnamed = "Kinetics classes are shown by number; `hotpool weights` fetches their names."
    return windows, [unnamed] if logits and names is None else []


def _rows(result: Result | None, array: str) -> dict[int, list[Any]]:
    """The array's rows as plain numbers, by window. JSON has no NaN, so that becomes None."""
    rows = result[array] if result and array in result else np.empty(0)
    return {
        number: [value if math.isfinite(value) else None for value in np.ravel(row).tolist()]
        for number, row in enumerate(rows)
    }


def _top(probabilities: np.ndarray, names: Sequence[str] | np.ndarray | None) -> list[Chance]:
    return [
        Chance(f"class {i}" if names is None else str(names[i]), float(probabilities[i]))
        for i in np.argsort(-probabilities)[:TOP_CLASSES]
        if np.isfinite(probabilities[i])
    ]
