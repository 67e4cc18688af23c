"""One interface to public files, exported files and packs."""

import json
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import h5py

from hotpool import disk
from hotpool.datasets.catalog import id_hint
from hotpool.errors import InputError
from hotpool.store import links, packs
from hotpool.store.files import check_format, read_json


class Unreadable(Exception):
    """A file lists a video, but cannot give its arrays. The message is the cause."""


@dataclass(frozen=True)
class Contents:
    """A pack knows no video ids, so its `ids` are cache keys, and it records `failures`."""

    path: Path
    file: h5py.File
    ids: list[str]
    provenance: dict[str, Any]
    failures: dict[str, str]

    def group(self, video: str) -> h5py.Group:
        if video in self.failures:
            raise Unreadable(f"failed: {self.failures[video]}")
        try:
            return self.file[video]
        except (KeyError, OSError, RuntimeError):
            link = self.file.get(video, getlink=True)
        if isinstance(link, h5py.ExternalLink):
            raise Unreadable(f"broken link: {link.filename} is missing or damaged")
        raise Unreadable("missing: listed, but not in the file")


@contextmanager
def open_contents(path: Path) -> Iterator[Contents]:
    try:
        file = h5py.File(path, "r")
    except OSError as error:
        raise InputError(f"{path}: not a readable HDF5 file ({error})") from error
    with file:
        check_format(path, file.attrs)
        if links.IDS in file:
            provenance = json.loads(file.attrs.get("provenance", "{}"))
            yield Contents(path, file, file[links.IDS].asstr()[()].tolist(), provenance, {})
        elif packs.INDEX in file:
            index = packs.index_of(file)
            failures = {key: o.error for key, o in index.items() if o.error is not None}
            yield Contents(path, file, list(index), _pack_provenance(path), failures)
        else:
            raise InputError(f"{path}: lists no videos (it has no /{links.IDS})")


def check_id(video: str, ids: Collection[str], place: Path) -> None:
    if video not in ids:
        raise InputError(f"{place}: no video has the id {video!r}{id_hint(video, ids)}")


def _pack_provenance(pack: Path) -> dict[str, Any]:
    """The pack's step.json, which lies beside a merged pack and one folder above a loose one."""
    notes = [folder / "step.json" for folder in pack.absolute().parents[:2]]
    return next((read_json(note) for note in notes if disk.exists(note)), {})
