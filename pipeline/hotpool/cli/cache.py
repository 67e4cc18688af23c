"""`hotpool status`, `verify` and `clean`."""

import json
import sys
from dataclasses import asdict
from pathlib import Path

import click

from hotpool.cli import options
from hotpool.errors import DamagedFile


@click.command()
@options.run_folder
@options.as_json
def status(folder: Path, as_json: bool) -> None:
    """Show what is done, pending and failed in each stage, and why.

    \b
    Example:
      hotpool status runs/first
    """
    from rich.filesize import decimal

    from hotpool.console import console, duration, print_table
    from hotpool.runs.publishing import broken
    from hotpool.runs.status import refreshed, report_status, stage_statuses

    run, unreachable = refreshed(folder)
    stages, failures = stage_statuses(run) | {"report": report_status(run)}, run.failures()
    if unreachable:
        click.echo(f"Showing the input as the last run saw it, because {unreachable}", err=True)
    damaged = [str(path) for name in run.steps for path in run.cache_of(name).damaged()]
    unlinked = [
        f"{path}: some of its links are broken. Use `hotpool verify`, and repeat `hotpool run`."
        for path in broken(run)
    ]
    warnings = [*unlinked, *run.warnings()]
    if as_json:
        content = {
            "preset": run.preset,
            "videos": len(run.videos),
            "stages": {name: asdict(stage) for name, stage in stages.items()},
            "failures": {name: failure._asdict() for name, failure in failures.items()},
            "warnings": warnings,
            "video_warnings": run.video_warnings(),
            "damaged": damaged,
        }
        click.echo(json.dumps(content, indent=2))
        sys.exit(1 if damaged else 0)
    console.print(f"Preset {run.preset}, {len(run.videos)} videos from {run.input}.")
    print_table(
        ("stage", "done", "pending", "failed", "time", "disk", "why pending"),
        [
            (name, s.done, s.pending, s.failed, duration(s.seconds), decimal(s.bytes), why)
            for name, s in stages.items()
            for why in ["; ".join(s.why_pending)]
        ],
    )
    for name, failure in failures.items():
        console.print(f"{name} failed in {failure.stage}: {failure.cause}")
    for warning in warnings:
        console.print(f"Warning: {warning}")
    for path in damaged:
        console.print(str(DamagedFile(path)))
    sys.exit(1 if damaged else 0)


@click.command()
@options.run_folder
def verify(folder: Path) -> None:
    """Find truncated or altered cache files, and set them aside for the next run to rebuild.

    The exit status is 1 if there are any.

    \b
    Example:
      hotpool verify runs/first
    """
    from hotpool.runs import damage, locks

    checked, damaged = damage.verify(folder)
    remedy = "the next run rebuilds it"
    if locks.is_read_only(folder):
        remedy = f"{folder} is read-only, so repeat this in a copy to have it rebuilt"
    for path in damaged:
        click.echo(f"{path}: damaged (truncated or altered); {remedy}")
    click.echo(f"{checked} files checked, {len(damaged)} damaged.")
    sys.exit(1 if damaged else 0)


@click.command()
@options.run_folder
@click.option("--dry-run", is_flag=True, help="Only say how much would be freed.")
@click.option(
    "--forget-missing",
    is_flag=True,
    help="In a shared cache, also free what was kept for run folders that are gone.",
)
def clean(folder: Path, dry_run: bool, forget_missing: bool) -> None:
    """Free the cache that the last run's settings and videos do not use.

    In a shared cache, whatever another run needs is kept too.

    \b
    Example:
      hotpool clean runs/first
    """
    from rich.filesize import decimal

    from hotpool.runs import cleaning

    cleaned = cleaning.clean(folder, dry_run, forget_missing)
    for other in cleaned.missing_runs:
        click.echo(
            f"Keeping the features of a run that was at {other}. "
            "If it was deleted, add --forget-missing."
        )
    freed = decimal(cleaned.bytes)
    click.echo(f"Would free at least {freed}." if dry_run else f"Freed {freed}.")
