"""From a run's INPUT to its checked catalog."""

import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Literal

from hotpool import disk
from hotpool.csv_text import UTF8
from hotpool.datasets.catalog import Catalog, Source, Video
from hotpool.datasets.checks import check_catalog
from hotpool.datasets.exports import read_export, without_bouts
from hotpool.datasets.feature_names import name_warnings
from hotpool.datasets.features import (
    HDF5_SUFFIXES,
    USUAL_LAYOUT,
    check_widths,
    list_members,
    stray_arrays,
)
from hotpool.datasets.folder import VIDEO_SUFFIXES, find_files, label_by_folder, read_folder
from hotpool.datasets.labels import folder_warnings, label_warnings
from hotpool.datasets.manifest import read_manifest
from hotpool.datasets.origins import scored_sizes
from hotpool.errors import InputError
from hotpool.store.hashing import checksum, digest
from hotpool.tiff import TIFF_SUFFIXES

# A file system's times may be coarse, or come from a file server's clock.
CLOCK_SLACK_SECONDS = 2
_FEATURE_SUFFIXES = (".npy", *HDF5_SUFFIXES)


def one_class_each(catalog: Catalog, origin: Path) -> Catalog:
    check_catalog(catalog, origin)
    catalog.warnings += label_warnings(catalog.videos, origin)
    return catalog


def load_catalog(
    path: Path | str,
    source: Source | Literal["auto"] = "auto",
    *,
    encoding: str = UTF8,
    sheet: str | None = None,
    columns: str = "all",
    feature_layout: str = USUAL_LAYOUT,
    samples: Callable[[Catalog, Path], Catalog] = one_class_each,
    bouts: bool = False,
) -> tuple[Catalog, Source]:
    """Read a manifest, a folder or an HDF5 file, and say whether it holds videos or features.

    A video whose file is missing stays in the catalog, so that the run can name it and go on.
    `samples` is the task's: it checks the rows, and says what they stand for. `bouts` is its
    `rows_are_bouts`. The other keywords are the settings under `reading`.
    """
    path = Path(path)
    if not (disk.is_file(path) or disk.is_dir(path)):
        raise InputError(f"{path}: no such file or folder")
    if disk.is_dir(path):
        catalog, source = read_folder(path, source)
        if source == "features":
            catalog.warnings += name_warnings(catalog.videos, path)
    elif path.suffix.lower() in HDF5_SUFFIXES:
        catalog, source = _from_hdf5(path, source, feature_layout), "features"
    elif path.suffix.lower() in (*VIDEO_SUFFIXES, *TIFF_SUFFIXES, ".npy"):
        raise InputError(f"{path}: is a single video. Give its folder, or a manifest that lists it")
    else:
        rows = read_manifest(path, encoding, sheet, bouts=bouts, basic=columns == "basic")
        catalog, source = _from_manifest(rows, path, source, bouts)
    if bouts and source == "features":
        raise InputError(f"{path}: a timeline needs videos, since your own features have no times")
    catalog = samples(catalog, path)
    if source == "features":
        _check_features(catalog, path, feature_layout)
    return catalog, source


def _check_features(catalog: Catalog, path: Path, layout: str) -> None:
    try:
        catalog.warnings += check_widths(catalog.videos, path, layout)
    except InputError:
        # Stray arrays are sought only after a refusal, since that opens every array again.
        if layout != USUAL_LAYOUT or not (strays := stray_arrays(catalog.videos)):
            raise
        catalog.unusable = strays
        catalog.warnings += check_widths([v for v in catalog.videos if v.id not in strays], path)


def manifest_checksum(path: Path) -> str | None:
    """None for another kind of input, and for a manifest that is out of reach.

    It also changes if the same rows were written again for a recording that was replaced.
    """
    with suppress(OSError):
        if disk.is_file(path) and path.suffix.lower() not in HDF5_SUFFIXES:
            sizes = scored_sizes(path)
            return digest([checksum(path), sizes]) if sizes else checksum(path)
    return None


def lists_other_videos(
    path: Path,
    source: Source,
    videos: list[Video],
    listed_seconds: float,
    samples: Callable[[Catalog, Path], Catalog],
) -> bool:
    """Whether a folder or an HDF5 file no longer lists the `videos` that it did at that time.

    It is listed again only if it has been touched since. One that is out of reach counts as
    unchanged. `samples` is the task's.
    """

    def is_touched(place: Path) -> bool:
        # Unlike mtime, ctime also moves when a folder is renamed or copied.
        return (
            not disk.exists(place) or place.stat().st_ctime > listed_seconds - CLOCK_SLACK_SECONDS
        )

    labels = {video.id: video.label for video in videos}
    with suppress(OSError, InputError):
        if disk.is_dir(path):
            inner = [Path(folder) for folder in {name.rpartition("/")[0] for name in labels}]
            outer = {path, *(path / folder for one in inner for folder in one.parents)}
            # A folder beside a known one may hold videos now, though it was empty when listed.
            beside = (Path(e) for folder in outer for e in list(os.scandir(folder)) if e.is_dir())
            if any(map(is_touched, chain(outer, (path / folder for folder in inner), beside))):
                return {video.id for video in find_files(path, source)} not in (set(labels), set())
        elif path.suffix.lower() in HDF5_SUFFIXES and is_touched(path):
            listed = samples(_from_hdf5(path, source, USUAL_LAYOUT), path)
            return labels != {video.id: video.label for video in listed.videos}
    return False


def _from_hdf5(path: Path, source: Source | Literal["auto"], layout: str) -> Catalog:
    if source == "videos":
        raise InputError(f"{path}: an HDF5 file holds features, but the setting `source` is videos")
    if exported := read_export(path):
        if layout != USUAL_LAYOUT:
            raise InputError(f"{path}: an export is (windows, d). Leave out reading.feature_layout")
        return without_bouts(exported, path)
    if not (videos := list_members(path)):
        raise InputError(f"{path}: holds no arrays")
    catalog = label_by_folder(videos)
    catalog.warnings += name_warnings(videos, path) + folder_warnings(catalog.videos, path)
    return catalog


def _from_manifest(
    catalog: Catalog, path: Path, source: Source | Literal["auto"], bouts: bool
) -> tuple[Catalog, Source]:
    if source == "auto":
        first = catalog.videos[0]
        source = _kind(first)
        for video in catalog.videos:
            if _kind(video) != source:
                raise InputError(
                    f"{path}, line {video.line}: lists {_kind(video)}, but line {first.line} "
                    f"lists {source}. A run takes one kind"
                )
    if source == "features" and not bouts:
        if any(video.fps or video.boxes for video in catalog.videos):
            catalog.warnings.append(
                f"{path}: ignored `fps` and `boxes`, since your own features have no frames."
            )
        catalog.videos = [_as_features(replace(video, fps=None), path) for video in catalog.videos]
        catalog = without_bouts(catalog, path)
    return catalog, source


def _kind(video: Video) -> Source:
    return "features" if video.path.lower().endswith(_FEATURE_SUFFIXES) else "videos"


def _as_features(video: Video, manifest: Path) -> Video:
    edges = (video.start_seconds, video.end_seconds, video.start_frame, video.end_frame)
    if any(edge is not None for edge in edges):
        raise InputError(
            f"{manifest}, line {video.line}: your own features have no times, so `start` and "
            "`end` cannot cut them. Save each segment as an array of its own"
        )
    if not video.path.lower().endswith(HDF5_SUFFIXES):
        return video
    if video.path.endswith(f"/{video.id}"):
        raise InputError(
            f"{manifest}, line {video.line}: a row for an HDF5 file needs an `id`: "
            "the path of the video's array inside the file"
        )
    return replace(video, member=video.id)
