"""Tables that `hotpool predict --out` saves. One that was corrected in place is not replaced."""

from collections.abc import Iterable, Sequence
from contextlib import redirect_stdout
from pathlib import Path

from hotpool.cli.printing import print_rows
from hotpool.store.edits import is_as_written, note_written
from hotpool.store.files import holds_other_kind, refuse_other_kind, replacing
from hotpool.store.places import Places


def give_rows(
    path: Path | None,
    style: str,
    header: Sequence[str],
    rows: Iterable[Sequence[object]],
    places: Places,
) -> None:
    """Print the rows, or put that text in a file, which appears whole or not at all."""
    if path is None:
        return print_rows(style, header, rows)

    def choose_name() -> Path:
        return places.choose(path, is_edited=holds_other_kind(path, _is_predicted))

    with (
        replacing(path, choose_name) as scratch,
        scratch.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file,
        redirect_stdout(file),
    ):
        print_rows(style, header, rows)
    note_written(places.taken[path], "predictions")


def check_table_replaceable(path: Path) -> None:
    refuse_other_kind(path, "a table of predictions as hotpool wrote it", _is_predicted)


def _is_predicted(path: Path) -> bool:
    return is_as_written(path, "predictions")
