"""The `report` stage: `metrics.json`, each fold's `predictions.csv`, and `report.html`."""

import os
from collections.abc import Iterator, Mapping
from functools import cache, partial
from pathlib import Path
from typing import Any

from hotpool import disk
from hotpool.console import console
from hotpool.csv_text import write_csv
from hotpool.datasets.catalog import first_few
from hotpool.report.comparison import current_tables, outdated_tables
from hotpool.report.metrics import averages, fold_scores, predictions, scores_together
from hotpool.report.source import ReportedRun
from hotpool.steps.graph import CLASSIFY
from hotpool.store.edits import note_written, remove_with_note, set_aside_if_edited
from hotpool.store.files import read_json, write_json
from hotpool.store.hashing import checksum, digest
from hotpool.tasks import task_of
from hotpool.tasks.base import Scores, Task

METRICS, PAGE, PREDICTIONS = "metrics.json", "report.html", "predictions.csv"
# Says which results the files were made from.
RECEIPT = Path("work", "report.json")
# Raise it when the same results would give other files.
VERSION = 1


def write(run: ReportedRun, stages: Mapping[str, Any]) -> None:
    """Write the report's files and their receipt. `stages` has the status of each stage."""
    # Planning imports this module, and has no use for matplotlib or OpenCV.
    from hotpool.report.page import write_report

    task = task_of(run.settings)
    predicted = {fold: predictions(run, fold) for fold in run.folds}
    for fold, of_fold in predicted.items():
        path = run.folder / "folds" / fold / PREDICTIONS
        _keep_edits(path)
        write_csv(path, task.prediction_columns, task.prediction_rows(of_fold))
        note_written(path, "run")
    failures = run.failures()
    folds = {fold: fold_scores(task, of_fold) for fold, of_fold in predicted.items()}
    metrics = {
        **averages(task, folds),
        "videos": len(run.videos),
        "failed_videos": len(failures),
        "folds": folds,
        "failures": {name: failure.cause for name, failure in failures.items()},
    }
    if together := scores_together(task, predicted.values()):
        metrics["folds_together"] = together
    if run.folds:
        write_json(run.folder / METRICS, metrics, indent=2)
    warnings = run.warnings()
    write_report(run.folder / PAGE, run, predicted, metrics, stages, warnings)
    made_from = _made_from(run)
    digests = {"digest": digest(made_from + warnings), "without_warnings": digest(made_from)}
    checksums = {name: checksum(run.folder / name) for name in _files(run)}
    write_json(run.folder / RECEIPT, digests | {"places": _places(run), "checksums": checksums})


def _files(run: ReportedRun) -> list[str]:
    scores = [METRICS] if run.folds else []
    return [PAGE, *scores, *(f"folds/{fold}/{PREDICTIONS}" for fold in run.folds)]


def are_current(run: ReportedRun) -> bool:
    if not all(disk.exists(run.folder / name) for name in (str(RECEIPT), *_files(run))):
        return False
    return read_json(run.folder / RECEIPT)["digest"] == digest(_made_from(run) + run.warnings())


def written(folder: Path) -> dict[Path, str]:
    """The checksum that each of the report's files had when written. An older receipt has none."""
    noted = (
        read_json(folder / RECEIPT).get("checksums", {}) if disk.exists(folder / RECEIPT) else {}
    )
    return {folder / name: value for name, value in noted.items() if disk.exists(folder / name)}


def outdate(folder: Path) -> None:
    """Have the next run write the files again."""
    write_json(folder / RECEIPT, read_json(folder / RECEIPT) | {"digest": ""})


def _have_current_scores(run: ReportedRun) -> bool:
    """Whether the written files are up to date, apart from their warnings.

    A receipt of format version 1 has only `digest`, which there covers no warnings.
    """
    if not disk.exists(run.folder / RECEIPT):
        return False
    receipt = read_json(run.folder / RECEIPT)
    return receipt.get("without_warnings", receipt.get("digest")) == digest(_made_from(run))


def finds_videos(run: ReportedRun) -> bool:
    """Whether the written page can still play the videos.

    A receipt of format version 1 does not say where they were, so the answer is then yes.
    """
    places = _places(run)
    return not set(places).isdisjoint(read_json(run.folder / RECEIPT).get("places", places))


def present(folder: Path) -> list[Path]:
    """The files in `folder` that have the names of the report's files or of its receipt."""
    paths = [folder / name for name in (RECEIPT, METRICS, PAGE)]
    return [
        path
        for path in (*paths, *disk.matching(folder, f"folds/*/{PREDICTIONS}"))
        if disk.exists(path)
    ]


def withdraw(run: ReportedRun) -> None:
    """Remove the report's files if anything but their warnings is out of date.

    Scores of other settings or other videos must not pass for this run's.
    """
    only_lack_warnings = _have_current_scores(run)
    for path in present(run.folder):
        _keep_edits(path)
        if not only_lack_warnings:
            remove_with_note(path)


def _keep_edits(path: Path) -> None:
    if copy := set_aside_if_edited(path):
        console.print(f"Warning: {path} was edited, and is kept as {copy.name}.")


def summary(run: ReportedRun) -> list[str]:
    lines: list[str] = []
    if disk.exists(run.folder / METRICS):
        lines += _headlines(task_of(run.settings), read_json(run.folder / METRICS))
    elif not run.folds:
        why = "There are no labels" if run.settings.classify else "`classify` is off"
        lines.append(f"{why}, so nothing was trained.")
    if names := outdated_tables(run):
        lines.append(
            f"The tables {first_few(names)} in {run.folder / 'compare'} are of other videos or "
            "settings. `hotpool compare` makes them again."
        )
    page = run.folder / PAGE
    return [*lines, f"Report: {page}" if disk.exists(page) else f"Results: {run.folder}"]


def _headlines(task: Task, metrics: Scores) -> Iterator[str]:
    """The main scores, and also those of all folds together if they tell another story."""
    tested = [scores for scores in metrics["folds"].values() if scores["test_videos"]]
    means = []
    for metric in task.headline:
        if count := sum(scores.get(metric.name) is not None for scores in tested):
            partly = f" (defined in {count})" * (count < len(tested))
            means.append(f"{metric.short} {metric.show(metrics[metric.name])}{partly}")
    if means:
        yield ", ".join(means) + f", the mean of {len(tested)} folds" * (len(tested) > 1) + "."
    together = metrics.get("folds_together")
    if together and any(m.differs(metrics[m.name], together[m.name]) for m in task.headline):
        shown = (f"{m.short} {m.show(together[m.name])}" for m in task.headline)
        yield f"{', '.join(shown)}, with all folds together."


def _made_from(run: ReportedRun) -> list[Any]:
    """All that the files depend on, but for the warnings."""
    return [
        VERSION,
        run.generations.get("report", 0),
        run.fingerprint(),
        [[run.fit_key(fit, fold) for fit in run.lineage[CLASSIFY].fits] for fold in run.folds],
        current_tables(run),
        # In a run that trains nothing, the report's review goes by the input's own folds.
        *([run.untrained_folds] if run.untrained_folds else []),
    ]


def _places(run: ReportedRun) -> list[str]:
    """Digests of the videos' two addresses in the player: absolute, and relative to the page."""
    paths = [video.path for video in run.videos] if run.settings.source == "videos" else []
    from_page = cache(partial(os.path.relpath, start=run.folder))
    ways = [(from_page(folder), name) for folder, name in map(os.path.split, paths)]
    return [digest(paths), digest(ways)]
