"""The tables of `hotpool compare`, as JSON, CSV and a chart under DIR/compare."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from hotpool import disk
from hotpool.csv_text import write_csv
from hotpool.errors import InputError
from hotpool.plugins import Kind, Plugin
from hotpool.report.source import ReportedRun
from hotpool.settings import Settings
from hotpool.settings.in_keys import chosen_values
from hotpool.store.files import read_json, replacing, write_json
from hotpool.tasks import metric_named
from hotpool.tasks.base import rounded

Table = dict[str, Any]


def current_tables(run: ReportedRun) -> list[Table]:
    """The tables that were made from the run's present videos and settings."""
    tables = [read_json(path) for path in disk.matching(run.folder, "compare/[!.]*.json")]
    fingerprint = run.fingerprint() if tables else None
    return [
        table
        for table in tables
        if table["run_digest"] == fingerprint
        # A table of format version 1 has neither the inherited values nor `row_plugins`.
        and all(table.get(key, value) == value for key, value in inherited(run.settings).items())
        and not any(_is_upgraded(*plugin) for plugin in table.get("row_plugins", ()))
    ]


def inherited(settings: Settings) -> dict[str, Any]:
    """What a table's rows take from a run, though the run itself may have no use for it."""
    share = settings.split.validation_fraction
    return {"validation_fraction": share, "run_settings": chosen_values(settings)}


def _is_upgraded(kind: Kind, name: str, stamp: str) -> bool:
    """Whether a plug-in has changed since a table was made.

    One that is no longer installed counts as unchanged, so its scores stand.
    """
    with suppress(InputError):
        return Plugin(kind, name).stamp() != stamp
    return False


def outdated_tables(run: ReportedRun) -> list[str]:
    """The names of the tables that are not current.

    Their files stay, since they hold again if the change is undone.
    """
    current = {table["grid"] for table in current_tables(run)}
    return sorted({path.stem for path in disk.matching(run.folder, "compare/[!.]*.json")} - current)


def write(run_folder: Path, table: Table) -> None:
    folder, name = run_folder / "compare", table["grid"]
    records = [_record(row, metric_named(table["metric"]).is_share) for row in table["rows"]]
    header = list(dict.fromkeys(column for record in records for column in record))
    write_csv(folder / f"{name}.csv", header, [[r.get(c) for c in header] for r in records])
    _draw(folder / f"{name}.svg", table)
    write_json(folder / f"{name}.json", table, indent=2)


def printable(table: Table) -> tuple[list[str], list[list[str]]]:
    """A header and rows, with shares in percent. The paper's figures stand beside ours."""
    is_share = metric_named(table["metric"]).is_share

    def shown(value: float) -> str:
        return f"{100 * value:.1f}" if is_share else rounded(value)

    def cell(spread: dict[str, float], paper: float | None = None) -> str:
        ours = f"{shown(spread['mean'])} ± {shown(spread['std'])}"
        return ours if paper is None else f"{ours} (paper: {shown(paper)})"

    folds = list(table["rows"][0]["folds"])
    folds = folds if len(folds) > 1 else []
    lines = []
    for row in table["rows"]:
        paper = row["paper"] or {}
        by_fold = [cell(row["folds"][fold], paper.get(fold)) for fold in folds]
        scores = [cell(row["validation"]), *by_fold, cell(row["test"], paper.get("mean"))]
        lines.append([row["name"], *scores, ", ".join(row["chosen_for"])])
    return ["settings", "validation", *folds, "test", "best on validation in"], lines


def _record(row: dict[str, Any], is_share: bool) -> dict[str, Any]:
    def short(value: float) -> float:
        return round(value, 6) if is_share else float(f"{value:.6g}")

    spreads = {"validation": row["validation"], "test": row["test"], **row["folds"]}
    return {
        "name": row["name"],
        **{f"{part}_{k}": short(v) for part, s in spreads.items() for k, v in s.items()},
        "chosen_for": " ".join(row["chosen_for"]),
        "settings": json.dumps(row["settings"]),
        **{f"paper_{fold}": short(value) for fold, value in (row["paper"] or {}).items()},
    }


def _draw(path: Path, table: Table) -> None:
    from matplotlib.figure import Figure

    rows, metric = table["rows"], metric_named(table["metric"])
    scale, unit = (100, " (%)") if metric.is_share else (1, "")
    figure = Figure(figsize=(8, 1.2 + 0.34 * len(rows)), layout="constrained")
    axes = figure.subplots()
    for part, shift, colour in (("validation", -0.14, "#9aa5b1"), ("test", 0.14, "#c2410c")):
        axes.errorbar(
            [scale * row[part]["mean"] for row in rows],
            [number + shift for number in range(len(rows))],
            xerr=[scale * row[part]["std"] for row in rows],
            fmt="o",
            color=colour,
            label=part,
        )
    paper = {
        n: scale * r["paper"]["mean"] for n, r in enumerate(rows) if "mean" in (r["paper"] or {})
    }
    if paper:
        axes.plot(list(paper.values()), list(paper), "x", color="#1d4ed8", label="the paper's")
    axes.set_yticks(range(len(rows)), [row["name"] for row in rows], parse_math=False)
    axes.invert_yaxis()
    axes.set_xlabel(f"{metric.name}{unit}, mean and deviation over {table['seeds']} seeds")
    axes.grid(axis="x", alpha=0.3)
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside upper right", ncols=3, frameon=False)
    with replacing(path) as scratch:
        figure.savefig(scratch, format="svg", metadata={"Date": None})
