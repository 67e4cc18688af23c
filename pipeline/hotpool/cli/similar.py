"""`hotpool similar`."""

from pathlib import Path

import click

from hotpool.cli import options, printing


@click.command()
@options.run_folder
@click.argument("video")
@click.option("--top", type=click.IntRange(1), default=10, metavar="K", help="10 by default.")
@printing.formats
@click.option("--fold", metavar="NAME", help="Whose descriptors to compare; the first by default.")
@click.option(
    "--boxes",
    type=options.UserPath(exists=True, dir_okay=False),
    metavar="FILE",
    help="The video's person boxes.",
)
@options.fps
def similar(
    folder: Path,
    video: str,
    top: int,
    style: str,
    fold: str | None,
    boxes: Path | None = None,
    fps: str | None = None,
) -> None:
    """List the run's videos that are nearest to one, under the tensor metric.

    VIDEO is an id in the run, or any video file. A run without labels has no descriptors, so its
    frozen features are pooled with equal weights.

    \b
    Example:
      hotpool similar runs/first catch/clip.avi --top 5
    """
    from hotpool.api.similarity import Neighbour, nearest
    from hotpool.runs.run import Run
    from hotpool.tasks import task_of

    run = Run.load(folder)
    for change in (*run.input_changes, *run.misread()):
        printing.warn(change)
    found = nearest(run, video, top, fold, printing.warn, boxes=boxes, fps=options.rate_of(fps))
    cell = task_of(run.settings).cell
    rows = ((id_, label and cell(label), distance) for id_, label, distance in found)
    printing.print_rows(style, Neighbour._fields, rows)
