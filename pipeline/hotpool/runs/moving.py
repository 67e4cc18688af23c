"""Where a run's input and files are, once its project has been moved or copied."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from hotpool import disk
from hotpool.datasets.catalog import Video


def real_place(path: Path) -> Path:
    """With no link or `..` on the way, since those may change. The path itself may be a link."""
    return Path(os.path.normpath(Path(os.path.realpath(path.parent), path.name)))


def beside(path: Path, then: str, now: Path) -> Path:
    """What is to the folder `now` as `path` was to the folder `then`."""
    return Path(os.path.normpath(now / os.path.relpath(path, then)))


def moved_files(
    paths: Iterable[str], videos: Sequence[Video], source: Path, then: str, now: Path
) -> dict[str, str]:
    """The new path of each file that went with the run's folder. `source` is its input, now.

    Files go by the nearest folder that held both them and the run. If one of that folder's files
    is found in the new place, all count as moved, since the others may only be away for now.
    """
    folders = [(str(old), beside(old, then, now)) for old in (Path(then), *Path(then).parents)]
    if videos and videos[0].path.endswith(tail := f"/{videos[0].id}") and disk.is_dir(source):
        # A folder of videos may have been a link, and may now be a copy or lead elsewhere.
        folders.insert(0, (videos[0].path.removesuffix(tail), source.resolve()))
    moved: dict[str, str] = {}
    rest = set(paths)
    for old, new in folders:
        before, after = (f"{str(folder).rstrip('/')}/" for folder in (old, new))
        held = {path: after + path[len(before) :] for path in rest if path.startswith(before)}
        rest -= held.keys()
        if any(os.access(path, os.F_OK) for path in held.values()):
            moved |= held
    return moved
