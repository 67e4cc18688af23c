"""YUP++: `camera_stationary` and `camera_moving`, each with a folder for each class."""

from dataclasses import replace
from pathlib import Path

from hotpool import disk
from hotpool.datasets.catalog import ROLES, Catalog
from hotpool.datasets.split_lists import Listing, find_lists, read_entries

_LIST = "10_90_randsplit_1.txt"
_FOLDERS = {"static": "camera_stationary", "moving": "camera_moving"}
_ENTRY = r"(([^_\s]+)_\S+)\s+(static|moving)_(train|test)"


def read_yup(videos: Path, splits: Path) -> Catalog:
    """Three experiments as three folds: the static camera, the moving one, and both mixed."""
    listing = Listing(videos)
    [(path, _), *_] = find_lists(splits, ".+" if disk.is_file(splits) else _LIST, _LIST)
    for where, entry in read_entries(path, _ENTRY, "Beach_static_cam_1 static_train"):
        name, label, camera, role = entry.groups()
        shipped = f"{_FOLDERS[camera.lower()]}/{label}/{name}.mp4"
        clip = replace(listing.find(name, shipped, where), label=label)
        for fold in ("split_mixed", f"split_{camera.lower()}"):
            listing.assign(clip, fold, ROLES[role.lower()], where)
    return listing.catalog()
