"""Terminal output. Markup is off, because file names and labels may look like it."""

import random
from collections.abc import Iterable, Sequence
from contextlib import ExitStack

# Importing rich draws a random number, which would change the seeded splits of a caller's program.
with ExitStack() as _undo:
    _undo.callback(random.setstate, random.getstate())
    from rich import box
    from rich.console import Console
    from rich.table import Table

console = Console(markup=False, emoji=False, highlight=False, soft_wrap=True)


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for title in header:
        table.add_column(title, overflow="fold")
    for row in rows:
        table.add_row(*map(str, row))
    # A pipe has no width to fit, and folded cells could not be searched.
    Console(markup=False, emoji=False, width=None if console.is_terminal else 1000).print(table)


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"
