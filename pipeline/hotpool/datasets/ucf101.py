"""UCF-101: a folder of clips for each class, and a training and a test list for each split."""

import re
from dataclasses import replace
from pathlib import Path

from hotpool.datasets.catalog import ROLES, Catalog, first_few
from hotpool.datasets.split_lists import Listing, find_lists, read_entries
from hotpool.errors import InputError

# The class number that ends a training line says no more than the folder does.
_ENTRY = r"(\w+)[/\\](\S+\.\w+)(\s+\d+)?"


def read_ucf101(videos: Path, splits: Path) -> Catalog:
    """The clips of `trainlist<nn>.txt` and `testlist<nn>.txt`, grouped by their source video."""
    listing = Listing(videos)
    lists = find_lists(splits, r"(train|test)list(\d+)\.txt", "trainlist01.txt")
    for path, name in lists:
        same = [str(other) for other, match in lists if int(match[2]) == int(name[2])]
        if len(same) != 2:
            raise InputError(
                f"{first_few(same)}: split {int(name[2])} needs one trainlist and one testlist. "
                "Give their folder as --splits"
            )
        for where, entry in read_entries(path, _ENTRY, "Archery/v_Archery_g08_c01.avi"):
            # Names are unique, and some copies of the dataset have no class folders.
            clip = listing.find(entry[2], f"{entry[1]}/{entry[2]}", where)
            group = re.match(r"v_(.+_g\d+)_c\d+", entry[2])
            clip = replace(clip, label=entry[1], group=group[1] if group else None)
            listing.assign(clip, f"split{int(name[2])}", ROLES[name[1].lower()], where)
    return listing.catalog()
