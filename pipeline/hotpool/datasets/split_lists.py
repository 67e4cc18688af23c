"""What the readers of published datasets share: finding their split lists and their videos."""

import re
from collections.abc import Iterator
from pathlib import Path

from hotpool import disk
from hotpool.csv_text import read_lines
from hotpool.datasets.catalog import Catalog, Folds, Role, Video, first_few
from hotpool.datasets.folder import VIDEO_SUFFIXES, find_files, prefer_named
from hotpool.datasets.split_names import fold_order
from hotpool.errors import InputError


def find_lists(splits: Path, pattern: str, example: str) -> list[tuple[Path, re.Match[str]]]:
    """The files at, in or one folder below `splits` whose names match, each with its match."""
    if not disk.exists(splits):
        raise InputError(f"{splits}: no such file or folder")
    paths = [splits] if disk.is_file(splits) else disk.matching(splits, "*")
    closed = []
    for folder in [path for path in paths if not path.name.startswith(".")]:
        try:
            paths += disk.matching(folder, "*")
        except PermissionError:
            # Such as a disk's `lost+found`. A `Listing` warns of the videos that no list names.
            closed.append(folder.name)
    found = [
        (path, match)
        for path in sorted(paths)
        if not path.name.startswith(".") and (match := re.fullmatch(pattern, path.name, re.I))
    ]
    if not found:
        hint = f"You may not read {first_few(closed)}" if closed else "Give its folder as --splits"
        raise InputError(f"{splits}: no file named like {example}. {hint}")
    return found


def read_entries(path: Path, pattern: str, example: str) -> Iterator[tuple[str, re.Match[str]]]:
    """For each line that is not blank, where it is and its match."""
    entry = re.compile(pattern, re.IGNORECASE)
    empty = True
    for number, line in enumerate(read_lines(path), 1):
        if line := line.strip():
            where = f"{path}, line {number}"
            if not (match := entry.fullmatch(line)):
                raise InputError(f"{where}: {line[:200]!r} is not a line like {example!r}")
            empty = False
            yield where, match
    if empty:
        raise InputError(f"{path}: is empty")


class Listing:
    """The videos in a folder, and the roles that split lists give them.

    A list finds a video whatever its extension and case, since people convert datasets to MP4
    or to frames, and UCF-101 spells one class in two ways.
    """

    def __init__(self, folder: Path) -> None:
        self._folder = folder.resolve()
        self._clips: dict[str, Video] = {}
        self._folds: Folds = {}
        self._listed: dict[tuple[str, str], str] = {}
        self._by_name: dict[str, list[Video]] = {}
        self._present = find_files(folder, "videos")
        for video in self._present:
            parts = _bare(video.id).split("/")
            for name in {parts[-1], "/".join(parts[-2:])}:
                self._by_name.setdefault(name, []).append(video)

    def find(self, name: str, shipped: str, where: str) -> Video:
        """The video that a list calls `clip` or `class/clip`.

        One that is missing gets the path that it is `shipped` at, for the run to name it. A GIF
        beside a video is its preview.
        """
        # Some copies of a dataset have no class folders.
        flat = [v for v in self._by_name.get(_bare(name).split("/")[-1], []) if "/" not in v.id]
        found = prefer_named(shipped, self._by_name.get(_bare(name), flat))
        found = [video for video in found if not video.id.lower().endswith(".gif")] or found
        if len(found) > 1:
            raise InputError(f"{where}: {name!r} could be {found[0].id!r} or {found[1].id!r}")
        return found[0] if found else Video(shipped, f"{self._folder}/{shipped}")

    def assign(self, video: Video, fold: str, role: Role | None, where: str) -> None:
        if first := self._listed.get((fold, video.id)):
            raise InputError(f"{where}: {video.id!r} is listed in {fold} already ({first})")
        self._listed[fold, video.id] = where
        self._clips[video.id] = video
        if role is not None:
            self._folds.setdefault(fold, {})[video.id] = role

    def catalog(self) -> Catalog:
        """The videos that were assigned."""
        clips = [self._clips[id_] for id_ in sorted(self._clips)]
        if not any(disk.exists(clip.path) for clip in clips):
            raise InputError(
                f"{self._folder}: holds none of the listed videos, such as {clips[0].id}"
            )
        folds = {fold: self._folds[fold] for fold in sorted(self._folds, key=fold_order)}
        return Catalog(clips, folds, [f"{self._folder}: {gap}." for gap in self._gaps()])

    def _gaps(self) -> Iterator[str]:
        """What a missing list leaves out."""
        if unlisted := [video.id for video in self._present if video.id not in self._clips]:
            yield f"left out {len(unlisted):,} video(s) that no list names: {first_few(unlisted)}"
        classes = {clip.label for clip in self._clips.values()}
        for fold, roles in self._folds.items():
            if lacking := classes - {self._clips[id_].label for id_ in roles}:
                yield f"no list gives {fold} a video of {first_few(sorted(map(repr, lacking)))}"


def _bare(name: str) -> str:
    name = name.lower()
    return name.rpartition(".")[0] if name.endswith(VIDEO_SUFFIXES) else name
