"""HMDB-51: a folder of clips for each class, and a list for each class and split."""

from dataclasses import replace
from pathlib import Path

from hotpool.datasets.catalog import Catalog, Role
from hotpool.datasets.split_lists import Listing, find_lists, read_entries

_FLAGS: dict[str, Role | None] = {"0": None, "1": "train", "2": "test"}


def read_hmdb51(videos: Path, splits: Path) -> Catalog:
    """The clips that `<class>_test_split<n>.txt` list, grouped by the video they were cut from."""
    listing = Listing(videos)
    for path, name in find_lists(splits, r"(.+)_test_(split\d+)\.txt", "run_test_split1.txt"):
        label, fold = name[1], name[2].lower()
        for where, entry in read_entries(path, r"(.*\.\w+)\s+([012])", "clip.avi 1"):
            shipped = f"{label}/{entry[1]}"
            source = entry[1].rpartition(f"_{label}_")[0] or None
            clip = replace(listing.find(shipped, shipped, where), label=label, group=source)
            listing.assign(clip, fold, _FLAGS[entry[2]], where)
    return listing.catalog()
