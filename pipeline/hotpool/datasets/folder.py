"""A folder of videos or of `.npy` features, whose subfolders are the classes."""

import os
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import Literal

from hotpool import disk
from hotpool.datasets.catalog import MAX_VIDEOS, ROLES, Catalog, Role, Source, Video
from hotpool.datasets.labels import folder_warnings
from hotpool.errors import InputError
from hotpool.tiff import TIFF_SUFFIXES, is_stack

_USUAL_SUFFIXES = (
    *(".3gp", ".asf", ".avi", ".dv", ".flv", ".gif", ".m2ts", ".m4v", ".mkv", ".mov", ".mp4"),
    *(".mpeg", ".mpg", ".mts", ".mxf", ".ogv", ".ts", ".vob", ".webm", ".wmv", ".y4m"),
)
VIDEO_SUFFIXES = (
    *_USUAL_SUFFIXES,
    *(".3g2", ".dav", ".divx", ".f4v", ".ivf", ".m2t", ".nut", ".qt", ".rm", ".rmvb", ".tod"),
    # Raw streams, as cameras write them.
    *(".264", ".265", ".avc", ".h264", ".h265", ".hevc", ".m1v", ".m2v", ".mjpeg", ".mjpg"),
)
_FRAME = re.compile(r".*\d\D*\.(bmp|jpe?g|pgm|png|ppm|tiff?|webp)", re.IGNORECASE)
# What archivers, systems and file servers leave beside the data, in lower case.
_LITTER = {
    *("__macosx", "@eadir", "thumbs.db", "desktop.ini", "lost+found", "system volume information"),
    *("$recycle.bin", "#recycle", "@recycle", "#snapshot", "@recently-snapshot", "~snapshot"),
}
NAMED_TYPES = 8
# A video may have this many thumbnails. More numbered images may be the frames of another video.
MAX_THUMBNAILS = 8


def read_folder(path: Path, source: Source | Literal["auto"] = "auto") -> tuple[Catalog, Source]:
    """`auto` takes videos if there is a usual video file, and otherwise what there is more of.

    A plot among `.npy` files, such as `fig1.png`, looks like a folder of frames.
    """
    kinds: tuple[Source, ...] = ("videos", "features") if source == "auto" else (source,)
    found: dict[Source, list[Video]] = {}
    skipped: dict[Source, Counter[str]] = {kind: Counter() for kind in kinds}
    for kind in kinds:
        found[kind] = find_files(path, kind, skipped[kind])
        if any(video.path.lower().endswith(_USUAL_SUFFIXES) for video in found[kind]):
            break
    kind = max(found, key=lambda kind: len(found[kind]))
    if not found[kind]:
        sought = {"videos": "video files or folders of numbered frames", "features": ".npy files"}
        others = f", only {_by_type(skipped[kind])}" if skipped[kind] else ""
        raise InputError(f"{path}: holds no {' and no '.join(sought[k] for k in kinds)}{others}")
    catalog = label_by_folder(found[kind])
    catalog.warnings += folder_warnings(catalog.videos, path)
    catalog.warnings += skipped_warnings(path, kind, skipped[kind])
    return catalog, kind


def skipped_warnings(folder: Path, source: Source, skipped: Counter[str]) -> list[str]:
    count = skipped.total()
    files = "1 file" if count == 1 else f"{count:,} files"
    return [f"{folder}: skipped {files}, not {source}: {_by_type(skipped)}"] if count else []


def _by_type(counts: Counter[str]) -> str:
    ranked = sorted(counts.items(), key=lambda item: (-item[1], item[0]))
    parts = [f"{count:,} {suffix or 'with no extension'}" for suffix, count in ranked[:NAMED_TYPES]]
    others = sum(count for _, count in ranked[NAMED_TYPES:])
    return ", ".join(parts + [f"{others:,} of other types"] * (others > 0))


def find_files(folder: Path, source: Source, skipped: Counter[str] | None = None) -> list[Video]:
    """Unlabelled videos, in the order of their ids, which are their paths inside `folder`.

    The other files are counted in `skipped`, by extension.
    """
    if not disk.is_dir(folder):
        raise InputError(f"{folder}: no such folder")
    root = folder.resolve()
    skipped = Counter() if skipped is None else skipped
    found = list(islice(_walk(str(root), source, frozenset(), skipped), MAX_VIDEOS + 1))
    if len(found) > MAX_VIDEOS:
        raise InputError(f"{folder}: holds more than the limit of {MAX_VIDEOS:,} videos")
    # The folder may itself be one video's frames.
    return [Video(path[len(str(root)) + 1 :] or root.name, path) for path in sorted(found)]


def prefer_named(name: str, namesakes: list[Video]) -> list[Video]:
    """The `namesakes` with this path's exact file name, or all of them if none has it.

    A converted copy may lie beside a video.
    """
    file = name.rpartition("/")[2]
    return [video for video in namesakes if video.id.rpartition("/")[2] == file] or namesakes


def refuse_broken_links(folder: Path, earlier: list[Video], videos: list[Video]) -> None:
    """Refuse to go on if any of the `earlier` videos is gone because a link is broken.

    Otherwise a run would go on without the videos of a disk that is not mounted.
    """
    gone = {video.id for video in earlier} - {video.id for video in videos}
    for link in sorted({folder / at for id_ in map(Path, gone) for at in (id_, *id_.parents)}):
        if os.path.islink(link) and not disk.exists(link):  # noqa: PTH114 (an id may be too long)
            raise InputError(
                f"{link}: links to {link.readlink()}, which is not there. Mount it, or delete the "
                "link to go on without its videos"
            )


def frame_count(folder: Path) -> int:
    """The length of the folder's longest series of images: `img_N.png`, say, or `flow_x_N.png`."""
    names = (file.name for file in folder.iterdir() if _is_frame(file.name))
    series = Counter(re.sub(r"\d+", "", name) for name in names if not name.startswith("."))
    return max(series.values(), default=0)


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


def _walk(
    folder: str, source: Source, above: frozenset[tuple[int, int]], skipped: Counter[str]
) -> Iterator[str]:
    """Follows links, but not one that leads back to a folder `above`."""
    try:
        status = Path(folder).stat()
        if (identity := (status.st_dev, status.st_ino)) in above:
            return
        with os.scandir(folder) as listing:
            entries = [e for e in listing if e.name[0] != "." and e.name.lower() not in _LITTER]
        subfolders = {entry.path for entry in entries if entry.is_dir()}
    except OSError as error:
        raise InputError(f"{error.filename}: {error.strerror}") from error
    suffixes = VIDEO_SUFFIXES if source == "videos" else ".npy"
    files = {entry.path: entry.name for entry in entries if entry.path not in subfolders}
    found = {path for path, name in files.items() if name.lower().endswith(suffixes)}
    originals: set[str] = set()
    if source == "videos":
        stacks = _stacks([path for path in files if path.lower().endswith(TIFF_SUFFIXES)])
        if stacks and sum(map(_is_frame, files.keys() - stacks)) > MAX_THUMBNAILS * len(stacks):
            # This is a folder of frames, and its stacks are something else, such as their masks.
            stacks = set()
        readable = found | stacks
        found = _without_originals(readable)
        originals = readable - found
    inner = (path for sub in subfolders for path in _walk(sub, source, above | {identity}, skipped))
    frames = set(filter(_is_frame, files.keys() - found)) if source == "videos" else set()
    # Without images there is nothing to decide, and the walk may stop at its limit.
    videos = [*found, *inner] if frames else []
    # Images beside videos are their thumbnails, unless they are too many for that.
    are_many = len(frames) > MAX_THUMBNAILS * len(videos)
    if are_many and (not videos or _are_by_products(list(map(Path, videos)), Path(folder))):
        skipped.update(f"set of images inside a video's frames ({path})" for path in videos)
        found = frames
        yield folder
    else:
        yield from videos or chain(found, inner)
        if are_many:
            instead = os.path.relpath(min(videos), folder)
            skipped[f"numbered images ({folder}, where {instead} is read instead)"] += len(frames)
            # So that they are not counted again by their type.
            found |= frames
    skipped.update(
        f"{_type_of(entry)} (the same footage as a video of that name)"
        if entry.path in originals
        else _type_of(entry)
        for entry in entries
        if entry.path in files and entry.path not in found
    )


def _are_by_products(videos: list[Path], folder: Path) -> bool:
    """Whether each of `videos` is a subfolder of a few plots, or of a mask or flow per frame."""
    if not all(disk.is_dir(video) for video in videos):
        return False
    frames = frame_count(folder)

    def is_by_product(video: Path) -> bool:
        own = frame_count(video)
        return (own <= MAX_THUMBNAILS and video.parent == folder) or frames - own in (0, 1)

    return all(map(is_by_product, videos))


def _is_frame(path: str) -> bool:
    return bool(_FRAME.fullmatch(path.rpartition("/")[2]))


def _without_originals(videos: set[str]) -> set[str]:
    """Drop `a.h264` or `a.tif` beside `a.mp4`: a split could put the same footage on both sides."""
    usual = {path for path in videos if path.lower().endswith(_USUAL_SUFFIXES)}
    stems = {path.rpartition(".")[0] for path in usual}
    return usual | {p for p in videos - usual if stems.isdisjoint((p, p.rpartition(".")[0]))}


def _type_of(file: os.DirEntry[str]) -> str:
    """A broken link is named, since it may stand for a whole folder on a disk that is away."""
    if file.is_symlink() and not disk.exists(Path(file)):
        return f"broken link ({file.path})"
    return Path(file.name).suffix.lower()


def _stacks(tiffs: list[str]) -> set[str]:
    """Those of these TIFF files that are stacks of frames.

    Of many numbered files only the first and last few are opened, unless a stack turns up. A stack
    that is missed between them is taken for a frame, and its folder then fails.
    """
    numbered = sorted(filter(_is_frame, tiffs))
    likely = {*tiffs} - {*numbered[5:-5]}
    if not any(is_stack(Path(path)) for path in likely):
        return set()
    # Among stacks, one that may not be read is listed too, so that the run names it.
    return {path for path in tiffs if is_stack(Path(path), if_forbidden=True)}
