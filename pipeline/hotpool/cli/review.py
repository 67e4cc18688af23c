"""`hotpool review`."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import click

from hotpool.cli import options, printing

if TYPE_CHECKING:
    from hotpool.review.finding import Finding, Review

COLUMNS = ("id", "label", "suggestion", "other", "start", "end", "fold", "score")
TABLE_ROWS = 20


@click.command()
@options.run_folder
@click.option(
    "--top",
    type=click.IntRange(1),
    metavar="K",
    help=f"Rows of each list. By default {TABLE_ROWS} in a table, and all in CSV or JSON.",
)
@printing.formats
def review(folder: Path, top: int | None, style: str) -> None:
    """List likely wrong labels, near-duplicates across a split, and what to label next.

    For a timeline it also lists the least certain stretches. Each list has its most pressing row
    first. CSV and JSON rank every label, and give a suggestion only where the model disagrees.

    \b
    Example:
      hotpool review runs/first --csv > review.csv
    """
    from hotpool.review import reviewing
    from hotpool.runs.run import Run
    from hotpool.tasks import task_of

    run = Run.load(folder)
    for change in run.changes():
        printing.warn(change)
    found = reviewing.review(run)
    if style == "table":
        _print_tables(found, top or TABLE_ROWS)
    else:
        cell = task_of(run.settings).cell
        rows = ((kind, *_row(f, cell)) for kind, of in found.findings.items() for f in of[:top])
        printing.print_rows(style, ("kind", *COLUMNS), rows)
    for note in found.notes:
        click.echo(note, err=True)


def _print_tables(found: "Review", top: int) -> None:
    from hotpool.review.finding import TITLES

    for kind, findings in found.for_people().items():
        some = f" (the first {top:,})" if len(findings) > top else ""
        click.echo(f"{TITLES[kind]}: {f'{len(findings):,}' if findings else 'none'}{some}")
        if rows := list(map(_row, findings[:top])):
            used = [n for n in range(len(COLUMNS)) if any(row[n] is not None for row in rows)]
            cells = ([row[n] for n in used] for row in rows)
            printing.print_rows("table", [COLUMNS[n] for n in used], cells)
        click.echo()


def _row(finding: "Finding", cell: Callable[[str], object] = str) -> tuple[object, ...]:
    video, score, label, suggestion, other, start, end, fold = finding
    labels = (text and cell(text) for text in (label, suggestion))
    return video.id, *labels, other and other.id, start, end, fold, score
