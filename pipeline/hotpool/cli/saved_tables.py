"""Tables that `hotpool predict --out` saves. One that was corrected in place is not replaced."""

from collections.abc import Iterable, Sequence
from contextlib import redirect_stdout
from pathlib import Path

from hotpool.cli.printing import print_rows
from hotpool.store.edits import is_as_written, note_written
from hotpool.store.files import (
    flush,
    holds_other_kind,
    refuse_other_kind,
    refuse_stream,
    scratch_file,
)
from hotpool.store.places import Places


def give_rows(
    path: Path | None,
    style: str,
    header: Sequence[str],
    rows: Iterable[Sequence[object]],
    places: Places,
) -> None:
    """Print them, or put that text in a file, which appears whole or not at all."""
    if path is None:
        return print_rows(style, header, rows)
    refuse_stream(path)
    with scratch_file(path.parent) as scratch:
        with (
            scratch.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file,
            redirect_stdout(file),
        ):
            print_rows(style, header, rows)
        flush(scratch)
        saved = scratch.replace(places.choose(path, holds_other_kind(path, _is_predicted)))
    note_written(saved, "predictions")


def check_table_replaceable(path: Path) -> None:
    refuse_other_kind(path, "a table of predictions as hotpool wrote it", _is_predicted)


def _is_predicted(path: Path) -> bool:
    return is_as_written(path, "predictions")
