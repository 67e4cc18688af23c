"""Freeing what no run uses."""

import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from hotpool import disk
from hotpool.runs import locks, publishing, shared_cache
from hotpool.runs.keys import step_folders
from hotpool.runs.pending import find_missing
from hotpool.runs.run import Run
from hotpool.runs.shared_cache import Needs
from hotpool.runs.state import OWN_FOLDERS
from hotpool.store import packs
from hotpool.store.files import UNFINISHED, remove
from hotpool.store.step_cache import PIECES, StepCache

# Where others may be writing, a half-written file counts as abandoned once it is this old.
ABANDONED_SECONDS = 24 * 3600


class Cleaned(NamedTuple):
    bytes: int
    # Folders that claim results in the shared cache, and cannot be seen from here.
    missing_runs: list[Path]


def tidy(run: Run) -> None:
    """Remove what killed jobs left: half-written files, and loose results that were merged."""
    for path in list(run.folder.rglob(f".*{UNFINISHED}")):
        # Anywhere else, a `predict` or an `export` may be writing it now.
        is_own = path.relative_to(run.folder).parts[0] in OWN_FOLDERS
        with suppress(FileNotFoundError):
            if is_own or _age_seconds(path) > ABANDONED_SECONDS:
                remove(path)
    for cache in run.caches.values():
        for key in [key for key in cache.loose if cache.is_settled(key)]:
            cache.loose.pop(key).unlink(missing_ok=True)
        for path in disk.matching(cache.folder / PIECES, "*"):
            if cache.is_settled(path.name):
                remove(path)


def clean(folder: Path, dry_run: bool, forget_missing: bool = False) -> Cleaned:
    """Free the cached results that neither this run nor another one needs.

    A dry run counts only the files that hold nothing of use, and not packs that are partly used.
    """
    # The first load refuses what is no run folder, before anything is written into it.
    with locks.owning(Run.load(folder).folder):
        run = Run.load(folder)
        with shared_cache.cleaning(run, dry_run, forget_missing) as (theirs, missing):
            return Cleaned(_free(run, theirs, dry_run), missing)


def _free(run: Run, others_needs: Needs, dry_run: bool) -> int:
    own, needs = run.folder / "cache", shared_cache.needs_of(run)
    roots = {own, Path(run.shared_cache or own)}
    folders = {folder: root for root in roots for folder in step_folders(root)}
    in_use = {cache.folder: cache for cache in run.caches.values()}
    if _lacks_features(run):
        # A fit's key depends on which videos fail, and that is not known until they are computed.
        for name in (name for name in run.steps if run.scope(name) == "fold"):
            needs.setdefault(str(run.place(name)), set()).update(run.cache_of(name).packed)
    before = sum(map(_size, folders))
    unused: list[Path] = []
    partly_used: dict[Path, list[str]] = {}
    for folder, root in folders.items():
        place, cache = str(folder.relative_to(root)), in_use.get(folder) or StepCache(folder)
        ours = needs.get(place, set()) if folder in in_use else set()
        theirs = others_needs.get(place, set()) if root != own else set()
        unused += _unused_files(cache, ours | theirs)
        partly_used |= _partly_used(cache, ours, theirs)
    if dry_run:
        return sum(map(_size, unused))
    # Unused files go first: the disk may be full, and rewriting a partly used pack needs room.
    for path in unused:
        packs.delete(path)
    for pack, keys in partly_used.items():
        in_use[pack.parent].merge(dict.fromkeys(keys, pack))
    # Links move to the new packs before the old ones go.
    for cache in in_use.values():
        cache.refresh(without=partly_used)
    publishing.withdraw_others(run)
    publishing.publish(run, run.scopes)
    for pack in partly_used:
        packs.delete(pack)
    return max(before - sum(map(_size, folders)), 0)


def _lacks_features(run: Run) -> bool:
    missing = find_missing(run, [name for name in run.needed() if run.scope(name) == "video"])
    return any(not run.failure(video, name) for name, _, videos in missing for video in videos)


def _unused_files(cache: StepCache, live: set[str]) -> list[Path]:
    unfinished = cache.folder.rglob(f".*{UNFINISHED}")
    abandoned = [p for p in unfinished if _age_seconds(p) > ABANDONED_SECONDS]
    if not live:
        return [cache.folder]
    packed = disk.matching(cache.folder, packs.PATTERN)
    return [
        # A result that two runs made at once is in two packs, and either may be linked to.
        *(p for p in packed if live.isdisjoint(packs.read_index(p) or ())),
        *cache.folder.rglob(f"*{packs.DAMAGED}"),
        *(path for key, path in cache.loose.items() if key not in live),
        *(p for p in disk.matching(cache.folder / "checkpoints", "*.h5") if p.stem not in live),
        *(p for p in disk.matching(cache.folder / PIECES, "*") if p.name not in live),
        *abandoned,
    ]


def _partly_used(cache: StepCache, ours: set[str], theirs: set[str]) -> dict[Path, list[str]]:
    """The packs of which this run needs only some results, each with the keys to copy out.

    A pack that another run may link to is left out, since it must keep its name.
    """
    found = {}
    for pack, keys in cache.packs_of(ours).items():
        held = packs.read_index(pack) or {}
        if len(keys) < len(held) and theirs.isdisjoint(held) and packs.is_intact(pack):
            found[pack] = keys
    return found


def _age_seconds(path: Path) -> float:
    with suppress(FileNotFoundError):
        return time.time() - path.stat().st_mtime
    return 0


def _size(path: Path) -> int:
    size = 0
    for file in (path, *path.rglob("*")):
        # Another run's job may be renaming it.
        with suppress(FileNotFoundError):
            size += file.stat().st_size * disk.is_file(file)
    return size
