"""`hotpool export`."""

import sys
from itertools import islice
from pathlib import Path

import click

from hotpool.cli import options, printing
from hotpool.cli.stop_signals import StopSignals


@click.command()
@options.run_folder
@click.option("--out", required=True, type=options.PATH, help="The file, or a new folder.")
@click.option("--npy", is_flag=True, help="Write one .npy for each video, with its timestamps.")
@click.option(
    "--layout",
    type=click.Choice(["actionformer", "opentad", "mstcn"], case_sensitive=False),
    help="Write the features and the bouts as this tool loads them.",
)
@click.option("--model", is_flag=True, help="Write the trained model, for `hotpool predict`.")
@click.option("--fold", metavar="NAME", help="The fold to take; the first by default.")
@click.option("--refit", is_flag=True, help="With --model: train again on all labelled videos.")
@click.option(
    "--only",
    multiple=True,
    metavar="NAME",
    help="A backbone, such as i3d_rgb; for HDF5 also idt, descriptors and so on. Repeat it.",
)
def export(
    folder: Path,
    out: Path,
    npy: bool,
    layout: str | None,
    model: bool,
    fold: str | None,
    refit: bool,
    only: tuple[str, ...],
) -> None:
    """Copy a run's features and descriptors into one HDF5 file that needs no cache.

    Videos that failed or are not finished are named and left out, and the exit status is 3. A
    --model only warns of them.

    \b
    Example:
      hotpool export runs/first --out features.h5
      hotpool export runs/first --npy --out features/
      hotpool export runs/lab --layout actionformer --out data/lab
      hotpool export runs/first --model --refit --out model.safetensors
    """
    for wrong, cause in (
        (npy and model, "choose --npy or --model"),
        (layout and (npy or model), "--layout goes with neither --npy nor --model"),
        (refit and not model, "--refit needs --model"),
        (refit and fold, "choose --fold or --refit, which trains on every labelled video"),
        (npy and fold, "--npy writes the frozen features, which belong to no --fold"),
        (only and model, "--only chooses features, and a --model needs all that it was trained on"),
    ):
        if wrong:
            raise click.UsageError(cause)
    from hotpool.api import exporting
    from hotpool.runs.failures import NAMED_FAILURES
    from hotpool.runs.run import Run

    # Without this, a time limit would leave the unfinished copy behind, under its hidden name.
    click.get_current_context().with_resource(StopSignals().at_once())
    run, left_out = Run.load(folder, needs_features=not model), {}
    for change in run.changes():
        printing.warn(change)
    if model:
        written = exporting.export_model(
            run, out, fold, refit, lambda step: click.echo(f"Refitting: {step}")
        )
        for cause in written.warnings:
            printing.warn(f"{out}: {cause}")
    elif npy:
        left_out = exporting.export_npy(run, out, only)
    elif layout:
        left_out = exporting.export_layout(run, out, layout, fold, only, printing.warn)
    else:
        left_out = exporting.export_hdf5(run, out, fold, only, printing.warn)
    click.echo(f"Wrote {out}" + (f", without {len(left_out)} video(s):" if left_out else "."))
    for name, cause in islice(left_out.items(), NAMED_FAILURES):
        click.echo(f"  {name}: {cause}")
    sys.exit(3 if left_out else 0)
