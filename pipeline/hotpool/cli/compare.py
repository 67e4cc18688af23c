"""`hotpool compare`."""

import sys
from pathlib import Path

import click

from hotpool.cli import options, printing


@click.command()
@options.run_folder
@click.argument("snakemake", metavar="[-- SNAKEMAKE ARGS]", nargs=-1)
@click.option(
    "--grid",
    metavar="NAME|FILE",
    help="default, parts, timeline, backbones, paper, paper-yup, paper-mpii or YAML.",
)
@click.option("--vary", multiple=True, metavar="KEY=A,B", help="Make a grid of these values.")
@click.option("--seeds", type=click.IntRange(1), default=5, show_default=True)
@click.option(
    "--metric",
    metavar="NAME",
    help="A score in metrics.json. By default accuracy, or by task mean_ap, mae or frame_f1.",
)
@options.execution
def compare(
    folder: Path,
    snakemake: tuple[str, ...],
    grid: str | None,
    vary: tuple[str, ...],
    seeds: int,
    metric: str | None,
    cores: int,
    profile: str | None,
) -> None:
    """Score a grid of settings on DIR's cached features, for several seeds.

    Each row is fitted once without some validation videos, and once on all training videos for
    its test score. The table and its chart go to DIR/compare. The same command resumes.

    \b
    Example:
      hotpool compare runs/first --vary pooling.order=2,3 --seeds 3
    """
    from hotpool.compare import grids, running
    from hotpool.console import console, print_table
    from hotpool.report.comparison import printable
    from hotpool.runs.request import Request
    from hotpool.scheduling.arguments import with_snakemake
    from hotpool.scheduling.launch import FAILED

    if grid and vary:
        raise click.UsageError("give --grid or --vary, not both")
    if vary:
        name, rows = "varied", grids.varied_rows(vary)
    else:
        name, rows = grids.read_grid(grid or running.default_grid(folder), printing.warn)
    request = with_snakemake(Request({}, cores=cores), profile, snakemake)
    table = running.compare(folder, running.Grid(name, rows, seeds, metric), request, printing.warn)
    if table is None:
        sys.exit(FAILED)
    print_table(*printable(table))
    console.print(f"Table and chart: {folder / 'compare' / name}.csv and .svg")
