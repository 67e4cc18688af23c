"""Where a run's input and files are, once its project has been moved or copied."""

import os
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from hotpool import disk
from hotpool.datasets.catalog import Video
from hotpool.datasets.features import HDF5_SUFFIXES
from hotpool.datasets.manifest import read_manifest
from hotpool.settings import Settings
from hotpool.tasks import task_of
from hotpool.tasks.renaming import recording_id


def real_place(path: Path) -> str:
    """The path with its folders' links and `..` resolved, since those may change.

    Its last part may still be a link.
    """
    return os.path.normpath(Path(os.path.realpath(path.parent), path.name))


def moved_input(paths: Sequence[str], then: str, now: Path) -> tuple[Path, str] | None:
    """The input that went with a run's folder from `then` to `now`, and the folder that held both.

    `paths` are the input's old names.
    """
    for path in map(os.path.normpath, paths):
        if (beside := _beside(path, then, now)) != path and os.access(beside, os.R_OK):
            return Path(beside), f"{os.path.commonpath([path, then]).rstrip('/')}/"
    return None


def moved_files(
    paths: Collection[str], listed: Mapping[str, str], project: str, then: str, now: Path
) -> dict[str, str]:
    """The new path of each file that moved: where the input lists it, or else in the project."""
    inside = {path: _beside(path, then, now) for path in paths if path.startswith(project)}
    if not any(map(is_there, inside.values())):
        inside = {}

    def place_of(path: str) -> str:
        beside = inside.get(path, path)
        # If a copy has the run's other files but lacks this one, the file counts as missing,
        # although the original project has it.
        if listed.get(path, beside) == beside:
            return beside
        return next(filter(is_there, (listed[path], path, beside)), listed[path])

    found = {path: place_of(path) for path in paths}
    # Two files at one path would get each other's results.
    uses = Counter(found.values())
    return {old: new for old, new in found.items() if new != old and uses[new] == 1}


def is_there(path: str) -> bool:
    """Whether the path exists. It never raises, since a result can be read without its video."""
    return os.access(path, os.F_OK)


def _beside(path: str, then: str, now: Path) -> str:
    """What is to the folder `now` as `path` was to the folder `then`."""
    return os.path.normpath(now / os.path.relpath(path, then))


def listed_paths(source: Path, videos: Sequence[Video], settings: Settings) -> dict[str, str]:
    """For each path of these videos and their boxes, the one that `source` gives for the same id.

    Only the input can say which paths are relative, and where its links now lead.
    """
    if disk.is_dir(source):
        root = source.resolve()
        is_one_video = [v.id for v in videos] == [root.name] and not disk.exists(root / root.name)
        return {v.path: str(root if is_one_video else root / v.id) for v in videos}
    if source.suffix.lower() in HDF5_SUFFIXES:
        return {videos[0].path: str(source.resolve())}
    how, bouts = settings.reading, task_of(settings).rows_are_bouts
    basic = how.columns == "basic"
    rows = read_manifest(source, how.encoding, how.sheet, bouts=bouts, basic=basic).videos
    # Of a recording's bouts, one may give its boxes for all.
    rows.sort(key=lambda row: bool(row.boxes))
    by_id = {row.id.removesuffix(f"@{row.line}" * bouts): row for row in rows}
    paths = {}
    for video in videos:
        if row := by_id.get(recording_id(video) if bouts else video.id):
            paths[video.path] = row.path
            if video.boxes and row.boxes:
                paths[video.boxes] = row.boxes
    return paths
