"""Signs in their names that several arrays of features are of one video."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from hotpool.datasets.catalog import Video, first_few

# A group or a folder with more arrays than this is not suspected of being one video.
MOST_ARRAYS = 4
# How extractors mark a stream or a crop, at the end of a name or as a folder.
_PART = re.compile(r"[-_.](rgb|flow)$|__\d$|(?<![^/])(rgb|flow)/", re.IGNORECASE)
_REMEDY = "Join each video's arrays along d, or stack its crops, and save them as one"


def name_warnings(videos: Sequence[Video], origin: Path) -> list[str]:
    """For a folder or an HDF5 file, in which each array counts as a video."""
    names = [re.sub(r"(?i)\.npy$", "", video.id) for video in videos]
    doubt = next(_alike_groups(names, videos[0].id), None) or next(_marked_parts(names), None)
    return [f"{origin}: {doubt}."] if doubt else []


def _alike_groups(names: Sequence[str], example: str) -> Iterator[str]:
    """Groups or folders that look like videos, and not like classes."""
    inside = defaultdict(set)
    for group, _, name in (name.rpartition("/") for name in names):
        inside[group].add(name)
    first, *others = inside.values()
    # A class has many videos, and their names tend to end in a number.
    are_kinds = len(first) <= MOST_ARRAYS and not any(name[-1:].isdigit() for name in first)
    if are_kinds and len(others) > 1 and all(other == first for other in others):
        yield (
            f"every group holds {first_few(sorted(first))}, and each of those counts as a video. "
            f"If a group is one video, list ids such as {example!r} in a manifest"
        )


def _marked_parts(names: Sequence[str]) -> Iterator[str]:
    wholes = {name: _PART.sub("", name) for name in names}
    counts = Counter(wholes.values())
    shared = [name for name in names if counts[wholes[name]] > 1]
    if 2 * len(shared) > len(names):
        pair = [name for name in shared if wholes[name] == wholes[shared[0]]][:2]
        yield (
            f"{' and '.join(pair)} look like parts of one video, but count as two, which a split "
            f"may put on both sides. {_REMEDY}"
        )
