"""A run's folds: the input's own, or made ones, which the run folder remembers."""

import sys
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from hotpool.datasets.catalog import Catalog, Folds, Video
from hotpool.datasets.checks import files_with_several_videos, leaks
from hotpool.datasets.splits import make_folds
from hotpool.errors import InputError
from hotpool.settings import Settings
from hotpool.store.files import read_json, write_json


def settle_folds(
    catalog: Catalog, checksums: Mapping[str, str], settings: Settings, folder: Path, save: bool
) -> Folds:
    # Under these names, copies of one file with one label look like the same file.
    videos = [
        replace(video, path=f"{checksums.get(video.path, video.path)} {video.label}")
        for video in catalog.videos
        if video.label is not None
    ]
    if not (videos and settings.classify):
        return {}
    folds = catalog.folds or _made(videos, settings, folder / "splits.json", save)
    copies = files_with_several_videos(videos)
    # Published lists hold copies too, so they do not stop the run.
    found = [cause for fold, roles in folds.items() for _, cause in leaks(copies, fold, roles)]
    if found:
        more = f" (and {len(found) - 1:,} more)" if len(found) > 1 else ""
        print(f"Warning: identical files on both sides: {found[0]}{more}.", file=sys.stderr)
    return folds


def _made(videos: list[Video], settings: Settings, path: Path, save: bool) -> Folds:
    """Each number of folds keeps its own saved assignment."""
    split = settings.split
    saved = read_json(path)["splits"] if path.exists() else {}
    before = saved.get(str(split.folds), {})
    folds = make_folds(
        videos, before, folds=split.folds, test_fraction=split.test_fraction, seed=settings.seed
    )
    for roles in folds.values():
        sides: dict[str, str] = {}
        for video in videos:
            if video.group and sides.setdefault(video.group, roles[video.id]) != roles[video.id]:
                raise InputError(
                    f"{path}: this saved split has videos of the group {video.group!r} on both"
                    " sides. Delete it to draw a split that keeps groups together"
                )
    if save:
        # A video that is taken out and put back returns to its side.
        saved[str(split.folds)] = {name: before.get(name, {}) | new for name, new in folds.items()}
        write_json(path, {"splits": saved})
    return folds
