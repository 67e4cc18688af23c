"""Public HDF5 files: a link into a pack for each video id."""

import errno
import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from hotpool import disk
from hotpool.store import packs
from hotpool.store.files import check_format, replacing
from hotpool.store.hashing import digest

IDS = "_ids"
# For each video id, the pack and the key in it.
Links = Mapping[str, tuple[Path, str]]


def published_digest(path: Path) -> str | None:
    """The digest of a public file's links. None if the file is missing, damaged or not ours."""
    try:
        with h5py.File(path, "r") as file:
            found = file.attrs["links_digest"]
            check_format(path, file.attrs)
            return str(found)
    except (OSError, KeyError):
        return None


def is_intact(path: Path) -> bool:
    """Whether the file's links are still those that were published, and their packs are there."""
    try:
        with h5py.File(path, "r") as file:
            found = [(name, file.get(name, getlink=True)) for name in file[IDS].asstr()[()]]
            if not all(
                disk.exists(path.parent / pack) for pack in {to.filename for _, to in found}
            ):
                return False
            published = str(file.attrs["links_digest"])
            check_format(path, file.attrs)
            return published == digest([(n, to.filename, to.path) for n, to in found])
    except (OSError, KeyError, AttributeError, ValueError, RuntimeError) as error:
        if getattr(error, "errno", None) in (errno.EACCES, errno.EIO, errno.ESTALE):
            raise
        return False


def publish(path: Path, links: Links, provenance: Mapping[str, Any], relative: bool = True) -> None:
    """Replace the file, unless it has these links already. Without links there is no file.

    Links are `relative` to packs that move with the file.
    """
    targets = {
        pack: os.path.relpath(pack, path.parent) if relative else str(pack)
        for pack in {pack for pack, _ in links.values()}
    }
    wanted = digest([(name, targets[pack], key) for name, (pack, key) in links.items()])
    if published_digest(path) == wanted:
        return
    if not links:
        path.unlink(missing_ok=True)
        return
    with replacing(path) as scratch, packs.create(scratch) as file:
        file.attrs.update(links_digest=wanted, provenance=json.dumps(provenance))
        file[IDS] = np.array(list(links), dtype=h5py.string_dtype())
        for name, (pack, key) in links.items():
            file[name] = h5py.ExternalLink(targets[pack], key)
