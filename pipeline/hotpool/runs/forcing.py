"""The stages whose forced run has not finished. Forcing one again resumes it."""

from collections.abc import Collection
from pathlib import Path

from hotpool.store.files import read_json, write_json

NOTE = Path("work", "forcing.json")


def unfinished(folder: Path) -> set[str]:
    return set(read_json(folder / NOTE)["stages"]) if (folder / NOTE).exists() else set()


def begin(folder: Path, stages: Collection[str]) -> None:
    if stages:
        write_json(folder / NOTE, {"stages": sorted(unfinished(folder) | set(stages))})


def finish(folder: Path, pending: Collection[str]) -> None:
    """A run has ended, though perhaps before the `pending` stages."""
    left = unfinished(folder) & set(pending)
    (folder / NOTE).unlink(missing_ok=True)
    begin(folder, left)
