"""A folder of videos or of `.npy` features, whose subfolders are the classes."""

import os
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Literal

from hotpool.datasets.catalog import MAX_VIDEOS, Catalog, Role, Source, Video
from hotpool.datasets.manifest import ROLES
from hotpool.errors import InputError

VIDEO_SUFFIXES = (
    *(".3gp", ".asf", ".avi", ".dv", ".flv", ".gif", ".m2ts", ".m4v", ".mkv", ".mov", ".mp4"),
    *(".mpeg", ".mpg", ".mts", ".mxf", ".ogv", ".ts", ".vob", ".webm", ".wmv", ".y4m"),
)
_FRAME = re.compile(r".*\d\D*\.(bmp|jpe?g|pgm|png|ppm|tiff?|webp)", re.IGNORECASE)
# What archivers and file servers leave beside the data.
_LITTER = ("__MACOSX", "@eaDir")


def read_folder(path: Path, source: Source | Literal["auto"] = "auto") -> tuple[Catalog, Source]:
    """`auto` takes videos if there is a video file, and otherwise what there is more of.

    A plot among `.npy` files, such as `fig1.png`, looks like a folder of frames.
    """
    kinds: tuple[Source, ...] = ("videos", "features") if source == "auto" else (source,)
    found: dict[Source, list[Video]] = {}
    for kind in kinds:
        found[kind] = find_files(path, kind)
        if any(video.path.lower().endswith(VIDEO_SUFFIXES) for video in found[kind]):
            break
    kind = max(found, key=lambda kind: len(found[kind]))
    if found[kind]:
        return label_by_folder(found[kind]), kind
    sought = {"videos": "video files or folders of numbered frames", "features": ".npy files"}
    raise InputError(f"{path}: holds no {' and no '.join(sought[kind] for kind in kinds)}")


def find_files(folder: Path, source: Source) -> list[Video]:
    """Unlabelled videos, in the order of their ids, which are their paths inside `folder`."""
    if not folder.is_dir():
        raise InputError(f"{folder}: no such folder")
    root = folder.resolve()
    found = list(islice(_walk(str(root), source, frozenset()), MAX_VIDEOS + 1))
    if len(found) > MAX_VIDEOS:
        raise InputError(f"{folder}: holds more than the limit of {MAX_VIDEOS:,} videos")
    # The folder may itself be one video's frames.
    return [Video(path[len(str(root)) + 1 :] or root.name, path) for path in sorted(found)]


def label_by_folder(videos: list[Video]) -> Catalog:
    """The first part of an id is its class, or the second under `train`, `val` and `test`.

    Beside those folders, other videos have no label.
    """
    tops = {video.id.partition("/")[0].lower() for video in videos}
    sides = {ROLES[top] for top in tops if top in ROLES}
    is_split = "train" in sides and (len(sides) > 1 or tops <= ROLES.keys())
    labelled = []
    roles: dict[str, Role] = {}
    for video in videos:
        folders = video.id.split("/")[:-1]
        has_class = len(folders) > is_split and (not is_split or folders[0].lower() in ROLES)
        label = folders[is_split] if has_class else None
        labelled.append(replace(video, label=label))
        if is_split and label is not None:
            roles[video.id] = ROLES[folders[0].lower()]
    if "test" not in roles.values():
        # As in Kinetics, whose test videos come without labels.
        roles = {name: "test" if role == "val" else role for name, role in roles.items()}
    return Catalog(labelled, {"split": roles} if "test" in roles.values() else {})


def _walk(folder: str, source: Source, above: frozenset[tuple[int, int]]) -> Iterator[str]:
    """Follows links, but not one that leads back to a folder `above`."""
    try:
        status = Path(folder).stat()
        if (identity := (status.st_dev, status.st_ino)) in above:
            return
        with os.scandir(folder) as listing:
            entries = [e for e in listing if not e.name.startswith(".") and e.name not in _LITTER]
        subfolders = {entry.path for entry in entries if entry.is_dir()}
    except OSError as error:
        raise InputError(f"{error.filename}: {error.strerror}") from error
    suffixes = VIDEO_SUFFIXES if source == "videos" else ".npy"
    files = [entry for entry in entries if entry.path not in subfolders]
    found = [entry.path for entry in files if entry.name.lower().endswith(suffixes)]
    yield from found
    holds_more = bool(found)
    for subfolder in subfolders:
        for path in _walk(subfolder, source, above | {identity}):
            holds_more = True
            yield path
    # Images beside videos are their thumbnails.
    if source == "videos" and not holds_more and any(_FRAME.fullmatch(e.name) for e in files):
        yield folder
