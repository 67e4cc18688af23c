"""`hotpool run`, `demo` and `weights`."""

import sys
from pathlib import Path
from typing import Any

import click

from hotpool.cli import options
from hotpool.steps.stages import STAGES

# No `click.Choice`: a plug-in may add stages, so planning checks the name.
STAGE: dict[str, Any] = {"type": str.lower, "multiple": True, "metavar": "STAGE"}


@click.command()
@click.argument("source", metavar="INPUT", type=options.PATH)
@click.argument("snakemake", metavar="[-- SNAKEMAKE ARGS]", nargs=-1)
@click.option("--out", required=True, type=options.PATH, metavar="DIR", help="The run folder.")
@click.option(
    "--cache",
    type=options.PATH,
    metavar="DIR",
    help="A cache of features to share with other runs; for a new run, HOTPOOL_CACHE by default.",
)
@click.option("--encoding", metavar="NAME", help="Of the manifest, if it is not UTF-8.")
@options.settings
@click.option("--until", **STAGE, help=f"Run this stage and what it needs: {', '.join(STAGES)}.")
@click.option("--force", **STAGE, help="Redo this stage and what follows it.")
@options.execution
@click.option("--dry-run", is_flag=True, help="Estimate time and disk space; compute nothing.")
@click.option("--json", "as_json", is_flag=True, help="With --dry-run: print JSON, for scripts.")
def run(
    source: Path,
    snakemake: tuple[str, ...],
    out: Path,
    cache: Path | None,
    encoding: str | None,
    preset: str | None,
    config: Path | None,
    flags: tuple[str, ...],
    until: tuple[str, ...],
    force: tuple[str, ...],
    cores: int,
    profile: str | None,
    dry_run: bool,
    as_json: bool,
) -> None:
    """Compute what DIR lacks, from videos to a scored classifier.

    INPUT is a manifest, or a folder of videos whose subfolders are the classes. It may also hold
    features of your own. The same command resumes an interrupted run.

    \b
    Example:
      hotpool run videos/ --out runs/first --set pooling.order=3
    """
    from hotpool.runs.request import Request
    from hotpool.scheduling import launch, planning
    from hotpool.scheduling.arguments import with_snakemake

    flags += (f"reading.encoding={encoding!r}",) if encoding else ()
    paths = {"input": source, "out": out} | ({"cache": cache} if cache else {})
    typed = options.typed_settings(preset, config, flags, **paths)
    request = with_snakemake(
        Request(typed, until, force, cores, dry_run=dry_run), profile, snakemake
    )
    if as_json:
        if not dry_run:
            raise click.UsageError("--json needs --dry-run; a run's scores are in DIR/metrics.json")
        click.echo(planning.dry_run_as_json(request))
        return
    sys.exit(launch.launch(request))


@click.command()
@click.option("--out", default="runs/demo", type=options.PATH, metavar="DIR", show_default=True)
@click.option("--set", "flags", multiple=True, metavar="KEY=VALUE", help="One setting.")
@options.execution
@click.argument("snakemake", metavar="[-- SNAKEMAKE ARGS]", nargs=-1)
def demo(
    out: Path, flags: tuple[str, ...], cores: int, profile: str | None, snakemake: tuple[str, ...]
) -> None:
    """Run every stage on generated clips whose classes differ only in motion.

    \b
    Example:
      hotpool demo --out runs/demo
    """
    from hotpool.demo.running import run_demo
    from hotpool.runs.request import Request
    from hotpool.scheduling.arguments import with_snakemake

    sys.exit(run_demo(out, flags, with_snakemake(Request({}, cores=cores), profile, snakemake)))


@click.command()
@options.settings
def weights(preset: str | None, config: Path | None, flags: tuple[str, ...]) -> None:
    """Fetch every pretrained model that the settings use, for machines that are offline.

    With no preset or task, that includes both I3D streams. They go to the folder that
    HOTPOOL_WEIGHTS names, or else to your cache folder.

    \b
    Example:
      hotpool weights --preset hmdb51
    """
    from hotpool.api.pretrained import fetch_models

    fetch_models(options.typed_settings(preset, config, flags))
