"""What `hotpool predict` gives for a model of the task `timeline`."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import click

from hotpool.annotations.predicted import BOUT_COLUMNS, FRAME_COLUMNS, SUMMARY_COLUMNS, Predicted
from hotpool.api.annotation_files import AnnotationFiles, one_text
from hotpool.cli import printing
from hotpool.cli.destination import TABLE_STYLES, summary_beside
from hotpool.cli.saved_tables import check_table_replaceable, give_rows
from hotpool.errors import InputError
from hotpool.store.places import Places


def give_bouts(
    recordings: Iterable[Predicted],
    names: Sequence[str],
    behaviours: Sequence[str],
    style: str,
    out: Path | None,
    summary: bool,
    places: Places,
    has_rates: bool = False,
) -> None:
    """Print or save the recordings' bouts, or their summary, in the format `style`.

    `recordings` are predicted as they are asked for, and `names` are theirs. `has_rates` says that
    some may have been given a rate. CSV then says which, so that it reads back with the same
    frames.
    """
    totals: list[Sequence[object]] = []
    beside = summary_beside(out, style) if out and not summary else None
    if beside:
        check_table_replaceable(beside)

    def counted() -> Iterator[Predicted]:
        for recording in recordings:
            totals.extend(recording.summary_rows())
            yield recording

    if style not in TABLE_STYLES:
        _give_file(counted(), names, style, out, places)
    elif style == "frames":
        rows = (row for recording in counted() for row in recording.frame_rows())
        named = (_column_name(name, behaviours) for name in behaviours)
        give_rows(out, "csv", (*FRAME_COLUMNS, *named), rows, places)
    elif summary:
        rows = (row for recording in recordings for row in recording.summary_rows())
        give_rows(out, style, SUMMARY_COLUMNS, rows, places)
    elif has_rates and style == "csv":
        rows = ((*row, own.given_fps) for own in counted() for row in own.bout_rows())
        give_rows(out, style, (*BOUT_COLUMNS, "fps"), rows, places)
    else:
        rows = (row for recording in counted() for row in recording.bout_rows())
        give_rows(out, style, BOUT_COLUMNS, rows, places)
    # The summary is saved before it is printed, since the terminal may be gone.
    if totals and beside:
        give_rows(beside, "csv", SUMMARY_COLUMNS, totals, places)
    if totals and (out or style == "table"):
        click.echo()
        printing.print_rows("table", SUMMARY_COLUMNS, totals)
    if totals and out and beside:
        click.echo(f"Wrote {places.taken.get(out, out)}, and this table as {places.taken[beside]}")


def _give_file(
    recordings: Iterable[Predicted],
    names: Sequence[str],
    tool: str,
    out: Path | None,
    places: Places,
) -> None:
    if out is None and tool == "elan" and len(names) > 1:
        raise InputError("ELAN has a file for each recording. Give --out a folder")
    for name in names if tool == "elan" else ():
        if name != name.encode(errors="replace").decode():
            raise InputError(
                f"{name!a}: an ELAN file cannot link a name that is not UTF-8. Rename it"
            )
    files = AnnotationFiles(tool, out, names) if out else None
    if not (predicted := list(recordings)):
        return
    if files:
        files.write(predicted, places)
    else:
        click.echo(one_text(tool, predicted, Path()), nl=False)


def _column_name(behaviour: str, behaviours: Sequence[str]) -> str:
    """The behaviour's column in the table of frames, renamed if a fixed column has its name."""
    name = behaviour
    while name in FRAME_COLUMNS or (name != behaviour and name in behaviours):
        name += " (behaviour)"
    return name
