"""A file name for each video id, in one flat folder."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence

from hotpool.datasets.folder import VIDEO_SUFFIXES
from hotpool.store.hashing import text_digest

# The export's own list of videos.
LISTING = "_ids"
# File systems take 255 bytes, of which the hash and the extension need some.
LONGEST_BYTES = 200
# What some file system refuses or hides, and the `~` that marks a hashed name.
_UNSAFE = re.compile(r'^\.|[\x00-\x1f\ud800-\udfff\\:*?"<>|~]')


def file_names(ids: Sequence[str], also_unsafe: str = "") -> dict[str, str]:
    """The stem of the id's last part, which is how annotation files name videos.

    A stem that is unsafe, or that another id has in any letter case, gets `~` and a hash of the id.
    """
    stems = {name: _stem(name) for name in ids}
    taken = Counter(map(_folded, [LISTING, *stems.values()]))
    names = {}
    for name, stem in stems.items():
        safe = _UNSAFE.sub("_", stem).translate(dict.fromkeys(map(ord, also_unsafe), "_"))
        safe = safe.encode()[:LONGEST_BYTES].decode(errors="ignore")
        is_plain = safe and safe == stem and taken[_folded(stem)] == 1
        names[name] = stem if is_plain else hashed_name(safe, name)
    return names


def hashed_name(stem: str, told_apart_by: str) -> str:
    return f"{stem}~{text_digest(told_apart_by)[:16]}"


def _stem(name: str) -> str:
    last = name.rpartition("/")[2]
    return last.rpartition(".")[0] if last.lower().endswith((*VIDEO_SUFFIXES, ".npy")) else last


def _folded(stem: str) -> str:
    return unicodedata.normalize("NFD", stem).casefold()
