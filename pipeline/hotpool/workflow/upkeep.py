"""Checking the cache, and freeing what the current settings do not use."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from hotpool.steps.base import FitStep
from hotpool.steps.graph import STAGES
from hotpool.store import links, packs
from hotpool.store.shelf import Shelf
from hotpool.workflow import locks, publishing
from hotpool.workflow.run import Run


@contextmanager
def _owned(folder: Path) -> Iterator[Run]:
    # The first load refuses what is no run folder, before anything is written into it.
    with locks.owning(Run.load(folder).folder):
        yield Run.load(folder)


def verify(folder: Path) -> tuple[int, list[Path]]:
    with _owned(folder) as run:
        return _verify(run)


def clean(folder: Path, dry_run: bool) -> int:
    with _owned(folder) as run:
        return _clean(run, dry_run)


def _verify(run: Run) -> tuple[int, list[Path]]:
    """The number of files checked, and the damaged ones, which the next run will not see.

    A damaged pack is renamed, not deleted: most of what it holds may still be of use to someone.
    """
    stored = sorted([*run.folder.glob("cache/*/*/*.h5"), *run.folder.glob("cache/*/*/loose/*.h5")])
    for path in stored:
        # Refuses a newer format, whose checksums may be made in another way.
        packs.read_index(path)
    damaged = [path for path in stored if not packs.is_intact(path)]
    for path in damaged:
        path.rename(path.with_suffix(".damaged"))
    public = [path for path in publishing.public_files(run) if path.exists()]
    broken = [path for path in public if not links.is_intact(path)]
    for path in broken:
        path.unlink()
    if damaged:
        publishing.publish(run, STAGES)
    return len(stored) + len(public), damaged + broken


def _clean(run: Run, dry_run: bool) -> int:
    """The bytes freed. A dry run counts only the files that hold nothing of use."""
    before = _size(run.folder / "cache")
    shelves = {run.shelf(name).folder: name for name in run.steps}
    if not run.settings.flow.keep and "flow" in run.steps:
        del shelves[run.shelf("flow").folder]
    unused = [path for path in run.folder.glob("cache/*/*") if path not in shelves]
    for name in shelves.values():
        unused += _unused_files(run.shelf(name), set(_live_keys(run, name)), dry_run)
    if dry_run:
        return sum(map(_size, unused))
    for name in set(run.steps) - set(shelves.values()):
        run.shelf(name).packed.clear()
    # Links move to the new packs before the old ones go.
    publishing.withdraw_others(run)
    publishing.publish(run, STAGES)
    for path in unused:
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink()
    return before - _size(run.folder / "cache")


def _live_keys(run: Run, name: str) -> Iterator[str]:
    for fold in run.folds_of(name):
        if isinstance(run.steps[name], FitStep):
            yield run.fit_key(name, fold)
        else:
            yield from (
                run.key(name, v, fold) for v in run.members(fold) if v.id not in run.unopened
            )


def _unused_files(shelf: Shelf, live: set[str], dry_run: bool) -> list[Path]:
    """A pack that is partly in use has that part copied into a new one."""
    unused = [*shelf.folder.rglob("*.damaged")]
    unused += [path for key, path in shelf.loose.items() if key not in live]
    unused += [path for path in shelf.folder.glob("checkpoints/*.h5") if path.stem not in live]
    for pack in sorted(shelf.folder.glob("*.h5")):
        held = packs.read_index(pack) or {}
        kept = {key: pack for key in held if key in live and shelf.packed[key].pack == pack}
        if not kept:
            unused.append(pack)
        elif len(kept) < len(held) and not dry_run and packs.is_intact(pack):
            shelf.merge(kept)
            unused.append(pack)
    # A copy can come out the same, and so take the name of a pack that was unused.
    in_use = {entry.pack for key, entry in shelf.packed.items() if key in live}
    return [path for path in unused if path not in in_use]


def _size(path: Path) -> int:
    return sum(file.stat().st_size for file in (path, *path.rglob("*")) if file.is_file())
