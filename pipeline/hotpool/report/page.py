"""`report.html`. Whatever grows with the number of videos is sampled or cut short."""

import json
from collections.abc import Mapping, Sequence
from functools import partial
from operator import itemgetter
from pathlib import Path
from typing import Any

from hotpool import disk
from hotpool.report import comparison, plots
from hotpool.report.combination import combinations
from hotpool.report.descriptor_map import draw_map
from hotpool.report.playing import sources
from hotpool.report.rendering import svg_address, write_page
from hotpool.report.review import review_section
from hotpool.report.source import ReportedRun
from hotpool.report.thumbnails import thumbnails
from hotpool.steps.graph import HEAD
from hotpool.tasks import metric_named, task_of
from hotpool.tasks.base import Panel, Predictions, Scores

LISTED_VIDEOS = 200
CURVES = ("loss", "accuracy", "validation_loss", "validation_accuracy")
TRAINED = {"adapter": "Sub-streams and attention", HEAD: "Head"}


def write_report(
    path: Path,
    run: ReportedRun,
    predicted: Mapping[str, Predictions],
    metrics: Mapping[str, Any],
    stages: Mapping[str, Any],
    warnings: Sequence[str],
) -> None:
    task, failures = task_of(run.settings), run.failures()
    panel = _panel(run, predicted, metrics["folds"])
    review = review_section(run)
    write_page(
        path,
        "report.html",
        run=run,
        metrics=metrics,
        task=task,
        class_count=len(task.classes(v.label for v in run.videos if v.label is not None)),
        panel=panel,
        review=review,
        sources=sources(run, [*(panel.played if panel else ()), *review.played]),
        combinations=combinations(run),
        curves=_curves(run),
        map=draw_map(run, set(failures)),
        comparisons=[_comparison(run, table) for table in comparison.current_tables(run)],
        stages=stages,
        warnings=warnings,
        failures=list(failures.items()),
        motionless=_without_trajectories(run),
        listed=LISTED_VIDEOS,
        settings=_settings(run),
    )


def _panel(
    run: ReportedRun, predicted: Mapping[str, Predictions], folds: Mapping[str, Scores]
) -> Panel | None:
    scores = {fold: scores for fold, scores in folds.items() if scores["test_videos"]}
    tested = {fold: predicted[fold].labelled() for fold in scores}
    return task_of(run.settings).panel(tested, scores, partial(thumbnails, run)) if scores else None


def _curves(run: ReportedRun) -> dict[str, str]:
    """A plot for each fit that was trained in epochs."""
    images = {}
    for name, title in TRAINED.items():
        fits = {fold: run.fit(name, fold) for fold in run.folds if name in run.steps}
        folds = {fold: {c: fit[c] for c in CURVES if c in fit} for fold, fit in fits.items()}
        if any(folds.values()):
            images[title] = plots.training_curves(folds)
    return images


def _comparison(run: ReportedRun, table: comparison.Table) -> dict[str, Any]:
    chart = run.folder / "compare" / f"{table['grid']}.svg"
    header, lines = comparison.printable(table)
    image = svg_address(chart.read_bytes()) if disk.exists(chart) else None
    metric = metric_named(table["metric"])
    return {**table, "metric": metric, "header": header, "lines": lines, "chart": image}


def _without_trajectories(run: ReportedRun) -> list[str] | None:
    """The ids of the videos that have no trajectories, or None if the run has no `idt` stage."""
    if "idt" not in run.steps:
        return None
    # In the order of the packs, so that each is opened once.
    places = sorted(((p, v) for v in run.videos if (p := run.locate("idt", v))), key=itemgetter(0))
    return sorted(video.id for _, video in places if not run.result("idt", video)["count"])


def _settings(run: ReportedRun) -> dict[str, dict[str, str]]:
    """The run's settings by section, with each value as `--set` would take it."""
    values = run.settings.model_dump(mode="json")
    sections = {name: value for name, value in values.items() if isinstance(value, dict)}
    general = {name: value for name, value in values.items() if name not in sections}
    return {
        name: {key: v if isinstance(v, str) else json.dumps(v) for key, v in section.items()}
        for name, section in {"general": general, **sections}.items()
    }
