"""Finding the cached files that were cut, altered or lost, so that they are computed again."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext, suppress
from pathlib import Path

from hotpool import disk
from hotpool.console import console
from hotpool.report import outputs
from hotpool.runs import locks, publishing
from hotpool.runs.keys import identity, step_folders
from hotpool.runs.run import Run
from hotpool.steps.graph import with_inputs
from hotpool.store import packs
from hotpool.store.files import read_json, remove
from hotpool.store.hashing import checksum, digest
from hotpool.store.step_cache import PROVENANCE, StepCache


def set_aside_damage(run: Run) -> list[Path]:
    """Find the packs of this run that were cut or altered, so that it computes them again."""
    damaged = [path for cache in run.caches.values() for path in cache.damaged(remember=True)]
    _set_aside(run, damaged)
    return damaged


def verify(folder: Path) -> tuple[int, list[Path]]:
    """The number of files read in full, and the damaged ones, which the next run will not see.

    A read-only folder is only checked.
    """
    # The first load refuses what is no run folder, before anything is written into it.
    folder, may_write = Run.load(folder).folder, not locks.is_read_only(folder)
    with locks.owning(folder) if may_write else nullcontext():
        run = Run.load(folder)
        stored = _all_packs(run)
        for path in stored:
            # Refuses a newer format, whose checksums may be made in another way.
            packs.read_index(path)
        damaged = [path for path in stored if disk.exists(path) and not packs.is_intact(path)]
        public = [path for path in publishing.public_files(run) if disk.exists(path)]
        broken = publishing.broken(run)
        reported = outputs.written(run.folder)
        altered = [path for path, value in reported.items() if checksum(path) != value]
        if may_write:
            if altered:
                outputs.outdate(run.folder)
            _set_aside(run, damaged)
            for path in broken:
                path.unlink()
            if damaged:
                publishing.publish(run, run.scopes)
        return len(stored) + len(public) + len(reported), damaged + broken + altered


def _all_packs(run: Run) -> list[Path]:
    folders = {*step_folders(run.folder / "cache"), *(c.folder for c in run.caches.values())}
    places = (at for folder in folders for at in (folder, folder / "loose"))
    return sorted(path for at in places for path in disk.matching(at, packs.PATTERN))


def _set_aside(run: Run, damaged: list[Path]) -> None:
    """A damaged pack is renamed, not deleted: most of what it holds may still be of use."""
    for path in damaged:
        with suppress(FileNotFoundError):
            path.rename(path.with_suffix(packs.DAMAGED))
    folders = {path.parent for path in damaged}
    for name, step in run.steps.items():
        if not step.per_video and run.cache_of(name).folder in folders:
            _discard_what_used(run, name)
    for cache in run.caches.values() if damaged else ():
        cache.refresh()


def discard_orphans(variants: Sequence[Run]) -> None:
    """Remove results whose fit is gone, as when somebody has deleted its folder."""
    lost = {
        run.cache_of(name).folder: (run, name)
        for run in variants
        for name in lost_fits(run, StepCache.holds)
    }
    for folder, (run, name) in lost.items():
        console.print(f"Warning: {folder} has lost a fit, so all that used it is computed again.")
        _discard_what_used(run, name)
        outputs.withdraw(run)
    for cache in {cache for run in variants for cache in run.caches.values()} if lost else ():
        cache.refresh()


def lost_fits(
    run: Run, holds: Callable[[StepCache, str], bool] = StepCache.has_arrays
) -> Iterator[str]:
    """The names of the fits that are not cached, although a result computed with them is."""
    for name, step in run.steps.items():
        cache, fits = run.cache_of(name), run.lineage[name].fits
        for fold in run.folds if cache.packed or cache.loose else ():
            if gone := [f for f in fits if not holds(run.cache_of(f), run.fit_key(f, fold))]:
                videos = [video for video in run.members(fold) if video.id not in run.unopened]
                if any(holds(cache, key) for key in step.keys(run, fold, videos)):
                    yield from gone


def _discard_what_used(run: Run, fit: str) -> None:
    """Remove all that was computed with this fit, since a fit that is made again may differ.

    The results go in every fold, and under any settings of the later steps.
    """
    # The keys stay the same, so the report would pass for that of the new fit.
    (run.folder / outputs.RECEIPT).unlink(missing_ok=True)
    ours = {n: digest(identity(run, run.steps[n])) for n in with_inputs(run.steps, {fit})}
    for folder in step_folders(run.folder / "cache"):
        inputs = (
            read_json(folder / PROVENANCE)["inputs"] if disk.exists(folder / PROVENANCE) else []
        )
        theirs = {made["step"]: digest(made) for made in inputs}
        # Only the steps on both sides are compared. One side may lack `flow`, which is an input
        # only with `flow.keep`.
        if fit in theirs and all(theirs[n] == ours[n] for n in theirs.keys() & ours):
            remove(folder)
