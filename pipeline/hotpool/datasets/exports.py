"""The HDF5 file of `hotpool export`, read back as a user's own features."""

import json
import re
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from hotpool.datasets.catalog import MAX_VIDEOS, ROLES, Catalog, Role, Video
from hotpool.errors import InputError
from hotpool.store.files import check_format
from hotpool.store.links import IDS

# An attribute of the file: the names of its backbones in their order, as JSON.
BACKBONES = "backbones"
_I3D = ("i3d_rgb.pooled", "i3d_flow.pooled")
# The label of a timeline's recording, such as [["groom", 4.0, 7.5]].
_BOUTS = re.compile(r'\[\[".*", \d+\.\d+, \d+\.\d+\]\]')


def is_hotpools(path: Path) -> bool:
    """Whether it is an HDF5 file that hotpool wrote."""
    with suppress(OSError), h5py.File(path, locking=False) as file:
        return "hotpool_version" in file.attrs
    return False


def read_export(path: Path) -> Catalog | None:
    """An export's videos with their labels, and its one fold. None for any other HDF5 file."""
    try:
        with h5py.File(path, locking=False) as file:
            if "format_version" not in file.attrs or not len(file.get(IDS, ())):
                return None
            ids = file[IDS].asstr()[: MAX_VIDEOS + 1].tolist()
            # A run's public files are made of links.
            if not isinstance(file.get(ids[0], getlink=True), h5py.HardLink):
                return None
            check_format(path, file.attrs)
            return _catalog(path, file, ids)
    except (OSError, KeyError, RuntimeError) as error:
        raise InputError(f"{path}: cannot be read as HDF5 ({error})") from error


def without_bouts(catalog: Catalog, path: Path) -> Catalog:
    """The catalog without labels or folds, if its labels are a timeline's lists of bouts.

    Otherwise each recording's list of bouts would become a class.
    """
    if not any(_BOUTS.fullmatch(video.label or "") for video in catalog.videos):
        return catalog
    warning = (
        f"{path}: its labels are the bouts of a timeline, and are left out. To learn them, run on "
        "the videos, or export with --layout for another tool."
    )
    videos = [replace(video, label=None) for video in catalog.videos]
    return Catalog(videos, {}, [*catalog.warnings, warning])


def listed_backbones(file: h5py.File) -> list[str]:
    """The names of an export's backbones. Empty for a file that does not list them."""
    return json.loads(file.attrs.get(BACKBONES, "[]"))


def exported_features(group: h5py.Group) -> list[Any]:
    """The `pooled` array of each backbone, in the order in which `export --npy` joins them.

    A file that does not list them gives RGB, flow, and then the others by name.
    """
    if listed := listed_backbones(group.file):
        return [group.get(f"{name}.pooled") for name in listed]
    others = sorted(name for name in group if name.endswith(".pooled") and name not in _I3D)
    return [group.get(name) for name in (*_I3D, *others) if name in group]


def exported_times(video: Video) -> dict[str, np.ndarray]:
    """An exported video's `windows` and `seconds`, whose rows are not in the order of time."""
    if video.member is None:
        return {}
    with h5py.File(video.path, locking=False) as file:
        group = file[video.member]
        if not isinstance(group, h5py.Group) or "pooled" in group:
            return {}
        return {name: group[name][()] for name in ("windows", "seconds") if name in group}


def _catalog(path: Path, file: h5py.File, ids: list[str]) -> Catalog:
    if len(ids) > MAX_VIDEOS:
        raise InputError(f"{path}: holds more than the limit of {MAX_VIDEOS:,} videos")
    if not exported_features(file[ids[0]]):
        raise InputError(
            f"{path}: this export has no backbone's features, only {', '.join(file[ids[0]])}. "
            "Export it again without --only"
        )
    absolute = str(path.resolve())
    videos = []
    roles: dict[str, Role] = {}
    for id_ in ids:
        attributes = file[id_].attrs
        label, group = attributes.get("label"), attributes.get("group")
        videos.append(Video(id_, absolute, label, member=id_, group=group))
        if "role" in attributes:
            roles[id_] = ROLES[attributes["role"]]
    return Catalog(videos, {file.attrs.get("fold", "split"): roles} if roles else {})
