"""Noticing that a video which was found by its name is not the one that a path leads to."""

import os
from collections.abc import Iterable
from pathlib import Path

from hotpool import disk
from hotpool.datasets.catalog import Video, first_few
from hotpool.datasets.folder import frame_count
from hotpool.datasets.lists import normal_name

COMPARED_BYTES = 1 << 20
COMPARED_FRAMES = 8


def doubt_about(taken: Iterable[tuple[str, str]]) -> str:
    """The warning for names that `leads_elsewhere` found, each with the video taken for it."""
    pairs = sorted({f"{name} to be {path}" for name, path in taken})
    return (
        f"took {first_few(pairs, '; ', shown=3)}, although these are different files. "
        "Unless the second was converted from the first, it gets another recording's labels: "
        "give a folder of videos that holds the first"
    )


def leads_elsewhere(name: str, beside: Path, found: Video) -> bool:
    """Whether a stated path leads, on this computer, to another video than the one found."""
    name, ours = normal_name(name), Path(found.path)
    # The extension may be left out, or be that from before a conversion.
    names = {name, name + ours.suffix, os.path.splitext(name)[0] + ours.suffix}  # noqa: PTH122
    # Tools write paths from their own file, and `hotpool predict` prints them as they were typed.
    stated = (base / name for base in (beside, Path()) for name in names)
    there = [path for path in stated if disk.is_in_reach(path, _may_be_video)]
    return bool(there) and not any(_seem_equal(path, ours) for path in there)


def _may_be_video(path: str | Path) -> bool:
    return disk.is_file(path) or (disk.is_dir(path) and frame_count(Path(path)) > 0)


def _seem_equal(theirs: Path, ours: Path) -> bool:
    """A copy is told by its size and its start, which spares reading hours of video."""
    if disk.is_in_reach(theirs) and theirs.samefile(ours):
        return True
    if disk.is_dir(ours):
        frames = [path for path in disk.matching(ours, "[!.]*") if disk.is_file(path)]
        spread = frames[:: len(frames) // COMPARED_FRAMES + 1]
        return all(_seem_equal(theirs / frame.name, frame) for frame in spread)
    if not all(disk.is_in_reach(p, disk.is_file) and os.access(p, os.R_OK) for p in (theirs, ours)):
        return False
    if theirs.stat().st_size != ours.stat().st_size:
        return False
    with theirs.open("rb") as one, ours.open("rb") as other:
        return one.read(COMPARED_BYTES) == other.read(COMPARED_BYTES)
