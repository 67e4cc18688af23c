"""Fitting every row as ordinary jobs, and scoring it."""

import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import fmean, stdev
from typing import Any, NamedTuple

import numpy as np

from hotpool import disk
from hotpool.compare.grids import Row, read_grid
from hotpool.compare.notes import doubted_fits, misleading_mean, notes_on, uneven_failures
from hotpool.compare.variants import VALIDATION, Variants, settings_of, variants_of
from hotpool.datasets.catalog import first_few
from hotpool.errors import InputError
from hotpool.execution.cached import run_step
from hotpool.report import comparison, outputs
from hotpool.report.metrics import fold_scores, predictions
from hotpool.runs import damage, locks, shared_cache
from hotpool.runs.request import Request
from hotpool.runs.resolving import resolve_device
from hotpool.runs.run import Run
from hotpool.runs.status import stage_statuses
from hotpool.scheduling import launch, planning
from hotpool.scheduling.estimate import Estimator
from hotpool.scheduling.shards import plan_stages
from hotpool.scheduling.supervision import Supervisor
from hotpool.steps.base import Machine
from hotpool.steps.graph import CLASSIFY, HEAD, all_steps
from hotpool.steps.parts import chooses_parts
from hotpool.steps.stages import REPORT
from hotpool.store.files import read_json
from hotpool.tasks import task_of
from hotpool.tasks.base import Metric, Task


class Grid(NamedTuple):
    name: str
    rows: Sequence[Row]
    seeds: int
    # By default, the task's first.
    metric: str | None = None


def default_grid(folder: Path) -> str:
    """The task's own grid if it has one, and else `parts` or `default`.

    Most rows of `default` would change nothing for a head that pools by itself.
    """
    settings = Run.load(folder).settings
    return task_of(settings).grid or ("parts" if chooses_parts(settings) else "default")


def compare(
    folder: Path, grid: Grid, request: Request, warn: Callable[[str], None] = warnings.warn
) -> dict[str, Any] | None:
    """The table, which is also written under DIR/compare. None if the jobs did not finish."""
    with locks.owning(Run.load(folder).folder):
        run = Run.load(folder)
        if not run.folds:
            raise InputError(f"{folder}: has no labelled folds, so there is nothing to compare")
        for change in run.changes():
            warn(change)
        task = task_of(run.settings)
        metric = _metric(task, grid.metric)
        left_out: list[str] = []
        rows = [r for r in grid.rows if not r.tasks or task.name in r.tasks]
        if list(grid.rows) == read_grid("default")[1]:
            rows = [row for row in rows if _suits(row, run, left_out.append)]
        grid = grid._replace(rows=_with_comparable_figures(rows, metric, left_out.append))
        if not grid.rows:
            cause = f"the grid {grid.name} has no row for the task {task.name}"
            raise InputError("\n".join([cause, *left_out[:1]]))
        of_rows = (settings_of(r, values, run) for r in grid.rows for values in r.candidates())
        is_int8 = any("int8" in (own.i3d.precision, own.hub.precision) for own in of_rows)
        here = run.settings.model_copy(update={"device": "cpu" if is_int8 else "auto"})
        device = resolve_device(here, request.on_cluster)
        variants = variants_of(run, grid.rows, grid.seeds, device)
        for note in (notes := [*left_out, *notes_on(grid.rows, variants)]):
            warn(note)
        runs = [v for row in variants for seeds in row for v in seeds]
        shared_cache.claim([run, *runs])
        run.refuse_damage(CLASSIFY)
        damage.discard_orphans([run, *runs])
        has_scores = disk.exists(run.folder / outputs.METRICS)
        failed = read_json(run.folder / outputs.METRICS)["failures"] if has_scores else {}
        if failed:
            # The rows try some failed videos again. If that succeeds, or did in a comparison that
            # was interrupted, the run's own fits are outdated.
            runs.append(run.variant(run.settings.model_copy(update={"device": device}), run.folds))
        stages = plan_stages([(v, v.needed()) for v in runs], Estimator(run, {}), request)
        with Supervisor(planning.freeze(runs, stages, request)) as supervisor:
            launch.call_snakemake(supervisor, request)
            if not supervisor.finish() or supervisor.unfinished():
                return None
        run = Run.load(folder)
        if mended := sorted(failed.keys() - run.failures().keys()):
            warn(f"{first_few(mended)} could be read this time, so the run's own results changed.")
        variants = variants_of(run, grid.rows, grid.seeds, device)
        for note in (
            *uneven_failures(grid.rows, variants),
            *doubted_fits(grid.rows, variants),
            *misleading_mean(grid.rows[0], variants[0][0][0], metric),
        ):
            warn(note)
            notes.append(note)
        table = _table(run, grid, metric, variants) | {"notes": notes}
        table["row_plugins"] = _row_plugins(run, variants)
        finished = has_scores and not any(stage.pending for stage in stage_statuses(run).values())
        comparison.write(run.folder, table)
        if finished:
            run_step(run, REPORT, None, [], Machine())
        return table


def _suits(row: Row, run: Run, note: Callable[[str], None]) -> bool:
    """The default grid must serve any run, so a row that its settings rule out is left out."""
    try:
        for values in row.candidates():
            all_steps(settings_of(row, values, run))[HEAD].inputs()
    except InputError as error:
        note(f"Left out the row {row.name!r}: {str(error).removeprefix(f'row {row.name!r}: ')}")
        return False
    return True


def _with_comparable_figures(
    rows: Sequence[Row], metric: Metric, note: Callable[[str], None]
) -> list[Row]:
    """The rows, without those of the paper's figures that are of another score than `metric`."""
    others = {row.paper_metric for row in rows if row.paper and row.paper_metric} - {metric.name}
    for name in sorted(others):
        note(f"Left out the paper's figures, which are of {name}. To see them, add --metric {name}")
    return [r.model_copy(update={"paper": None}) if r.paper_metric in others else r for r in rows]


def _row_plugins(run: Run, variants: Variants) -> list[tuple[str, str, str]]:
    """The kind, name and stamp of each plug-in that a row uses and the run itself does not."""
    steps = (s for row in variants for seeds in row for s in seeds[0].steps.values())
    found = {plugin for step in steps for plugin in step.plugins() if plugin.id not in run.plugins}
    return sorted((plugin.kind, plugin.name, plugin.stamp()) for plugin in found)


def _metric(task: Task, name: str | None) -> Metric:
    metrics = {metric.name: metric for metric in task.metrics}
    if name and name not in metrics:
        raise InputError(f"--metric {name}: the task {task.name} has {', '.join(metrics)}")
    return metrics[name] if name else task.metrics[0]


def _table(run: Run, grid: Grid, metric: Metric, variants: Variants) -> dict[str, Any]:
    """The comparison's scores, and the candidates and rows that validation chooses.

    Every choice is made for each fold alone: its training videos may be another's tests.
    """
    task, folds = task_of(run.settings), list(run.folds)
    sign = -1 if metric.lower_is_better else 1

    def scores(seeds: list[Run], fold: str) -> list[float]:
        found = [fold_scores(task, predictions(varied, fold)) for varied in seeds]
        if not all(scores["test_videos"] for scores in found):
            raise InputError(f"{run.input}: fold {fold} tests no video that can be read")
        if any(scores[metric.name] is None for scores in found):
            raise InputError(
                f"{run.input}: {metric.name} is undefined in fold {fold}, whose videos are too few "
                "or too alike. Choose another --metric"
            )
        return [scores[metric.name] for scores in found]

    rows: list[dict[str, Any]] = []
    validated = []
    for row, candidates in zip(grid.rows, variants, strict=True):
        # Candidate, fold, seed.
        tried = np.array([[scores(c, fold + VALIDATION) for fold in folds] for c in candidates])
        best = (sign * tried.mean(axis=2)).argmax(axis=0)
        validation = tried[best, range(len(folds))]
        test = np.array([scores(candidates[b], fold) for b, fold in zip(best, folds, strict=True)])
        validated.append(sign * validation.mean(axis=1))
        picked = [row.candidates()[b] for b in best]
        rows.append(
            {
                "name": row.name,
                "settings": row.settings | {k: _per_fold(k, picked) for k in row.choose},
                "validation": _spread(validation.mean(axis=0)),
                "test": _spread(test.mean(axis=0)),
                "folds": {fold: _spread(seeds) for fold, seeds in zip(folds, test, strict=True)},
                "paper": row.paper and {fold: value / 100 for fold, value in row.paper.items()},
            }
        )
    winners = np.argmax(validated, axis=0)
    for number, scored in enumerate(rows):
        chosen_for = [fold for fold, won in zip(folds, winners, strict=True) if won == number]
        scored |= {"chosen": bool(chosen_for), "chosen_for": chosen_for}
    about: dict[str, Any] = {"grid": grid.name, "seeds": grid.seeds, "metric": metric.name}
    about |= comparison.inherited(run.settings)
    return about | {"run_digest": run.fingerprint(), "rows": rows}


def _per_fold(key: str, picked: list[dict[str, Any]]) -> Any:
    values = [settings[key] for settings in picked]
    return values[0] if all(value == values[0] for value in values) else values


def _spread(by_seed: np.ndarray) -> dict[str, float]:
    values = by_seed.tolist()
    return {"mean": fmean(values), "std": stdev(values) if len(values) > 1 else 0.0}
