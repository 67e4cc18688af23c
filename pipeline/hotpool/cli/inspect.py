"""`hotpool inspect`."""

import json
from dataclasses import asdict
from pathlib import Path

import click

from hotpool.cli import options, printing


@click.command()
@click.argument("place", metavar="DIR|FILE.h5", type=options.UserPath(exists=True))
@click.argument("video", required=False)
@options.as_json
@click.option(
    "--html",
    "page",
    type=options.UserPath(dir_okay=False),
    metavar="FILE",
    help="Draw the video's page: frames, flow, trajectories, attention and spectrum.",
)
@click.option("--fold", metavar="NAME", help="For VIDEO; by default, the first that tests it.")
@click.option("--all", "everything", is_flag=True, help="Check every value, not a sample.")
def inspect(
    place: Path,
    video: str | None,
    as_json: bool,
    page: Path | None,
    fold: str | None,
    everything: bool,
) -> None:
    """Show what a run or an HDF5 file holds, what made it, and what looks wrong.

    With the id of a VIDEO, show each of its windows: time span, Kinetics classes and attention.

    \b
    Examples:
      hotpool inspect runs/first
      hotpool inspect runs/first catch/clip.avi --html clip.html
    """
    if video is None and (page or fold):
        raise click.UsageError("--html and --fold need a VIDEO; a run's page is DIR/report.html")
    from hotpool.inspection.command import survey, survey_video
    from hotpool.inspection.text import print_survey

    found = (
        survey(place, everything)
        if video is None
        else survey_video(place, video, fold, page, everything, printing.warn)
    )
    if as_json:
        click.echo(json.dumps(asdict(found), indent=2))
    else:
        print_survey(found)
    if page:
        click.echo(f"Page: {page}", err=True)
