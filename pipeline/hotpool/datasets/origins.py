"""A hidden note beside a manifest of what it was made from, to tell when it has fallen behind."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from hotpool import disk
from hotpool.datasets.catalog import first_few
from hotpool.datasets.folder import frame_count
from hotpool.errors import InputError
from hotpool.store.files import read_json, write_json
from hotpool.store.hashing import checksum


def note_origins(manifest: Path, lists: Iterable[Path], scored: Iterable[Path]) -> None:
    """Write the note, with the checksums of the `lists` that the manifest was made from.

    `scored` are the videos that the manifest's times hold for. Only their sizes are noted, which
    spares reading hours of video.
    """
    base = manifest.parent.resolve()
    origins = {
        "lists": {
            os.path.relpath(p.resolve(), base): checksum(p) for p in lists if disk.is_file(p)
        },
        "videos": {os.path.relpath(p, base): _size(p) for p in scored if disk.exists(p)},
    }
    if origins["lists"]:
        write_json(_note(manifest), origins)
    else:
        _note(manifest).unlink(missing_ok=True)


def scored_sizes(manifest: Path) -> list[int]:
    """The noted sizes of the videos that the manifest was made for. Empty without a note."""
    has_note = disk.is_file(_note(manifest))
    return sorted(read_json(_note(manifest))["videos"].values()) if has_note else []


def replaced_videos(manifest: Path, scored: Iterable[Path]) -> Iterator[str]:
    """A doubt about `scored` videos whose size has changed since this manifest was last made."""
    if not disk.is_file(_note(manifest)):
        return
    try:
        sizes, base = read_json(_note(manifest))["videos"], manifest.parent.resolve()
    except InputError:
        # A damaged note is about to be written again.
        return
    names = {os.path.relpath(path, base): path for path in scored if disk.exists(path)}
    if changed := sorted(n for n in names.keys() & sizes.keys() if _size(names[n]) != sizes[n]):
        yield (
            f"{first_few(changed)} changed after {manifest} was last made. If another recording "
            "has taken that name, it now gets the earlier one's bouts: rename it, and repeat this."
        )


def origin_warnings(manifest: Path) -> list[str]:
    """Files that are gone are not warned of, since a manifest is often copied without them."""
    if not (disk.is_file(_note(manifest)) and (changed := list(_changed(manifest)))):
        return []
    return [
        f"{first_few(changed)} changed after {manifest} was made, so its labels may be out of "
        f"date. Repeat `hotpool manifest`, or delete {_note(manifest).name} to keep them."
    ]


def _changed(manifest: Path) -> Iterator[str]:
    origins, base = read_json(_note(manifest)), manifest.parent.resolve()
    for name, then in origins["lists"].items():
        if os.access(base / name, os.R_OK) and checksum(base / name) != then:
            yield name
    for name, size in origins["videos"].items():
        if os.access(base / name, os.R_OK) and _size(base / name) != size:
            yield name


def _size(video: Path) -> int:
    """A file's bytes, or a folder's number of frames, which needs no look at each of them."""
    return frame_count(video) if disk.is_dir(video) else video.stat().st_size


def _note(manifest: Path) -> Path:
    return manifest.parent / f".{manifest.name}.origins"
