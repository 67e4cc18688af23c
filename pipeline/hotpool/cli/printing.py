"""Rows as a table, CSV or JSON, and the options that choose between them."""

import csv
import json
import sys
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import click

from hotpool.cli import options
from hotpool.csv_text import escaped

DIGITS = 6
# Columns in the user's own unit, which may be tiny, are not rounded.
UNROUNDED = ("value", "label", "suggestion")

STYLES = ("table", "csv", "json")


def formats_among(styles: Sequence[str], **about: Any) -> Callable:
    """`about` goes to the option `--format`."""
    return options.together(
        click.option("--format", "style", type=click.Choice(styles), **about),
        click.option("--csv", "style", flag_value="csv", help="Short for --format csv."),
        click.option("--json", "style", flag_value="json", help="Short for --format json."),
    )


formats = formats_among(STYLES, default="table")


def print_rows(style: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """CSV is printed as it comes, so that a long job can be followed."""
    from hotpool.console import print_table

    rounded = (list(map(_rounded, header, row)) for row in rows)
    if style == "csv":
        writer = csv.writer(sys.stdout)
        writer.writerow(map(escaped, header))
        for row in rounded:
            writer.writerow(map(escaped, row))
            sys.stdout.flush()
    elif style == "json":
        click.echo(json.dumps([dict(zip(header, row, strict=True)) for row in rounded], indent=2))
    else:
        print_table(header, (list(map(_shown, header, row)) for row in rounded))


def warn(line: str) -> None:
    click.echo(f"Warning: {line}", err=True)


def _rounded(column: str, cell: object) -> object:
    return round(cell, DIGITS) if isinstance(cell, float) and column not in UNROUNDED else cell


def _shown(column: str, cell: object) -> object:
    if isinstance(cell, float) and column not in UNROUNDED:
        return f"{cell:.3f}"
    return "" if cell is None else cell
