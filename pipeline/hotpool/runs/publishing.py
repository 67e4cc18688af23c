"""Bringing the public HDF5 files in line with the cache."""

from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from hotpool import disk
from hotpool.runs import given_up
from hotpool.runs.run import Run
from hotpool.store import links


def public_files(run: Run) -> dict[Path, tuple[str, str | None]]:
    """The path of each public file of the run, with the step and the fold whose results it has."""
    return {
        run.folder / ("features" if fold is None else f"folds/{fold}") / step.public: (name, fold)
        for name, step in run.steps.items()
        if step.public
        for fold in run.folds_of(name)
    }


def broken(run: Run) -> list[Path]:
    """The public files that were altered, or link to a pack that is gone.

    A pack is gone, for example, when another run has rebuilt it.
    """
    return [path for path in public_files(run) if disk.exists(path) and not links.is_intact(path)]


def publish(run: Run, stages: Collection[str]) -> None:
    for name in run.shared_steps():
        if run.steps[name].stage in stages:
            given_up.keep_copy(run, name, run.cache_of(name).failures)
    for path, (name, fold) in public_files(run).items():
        if run.steps[name].stage in stages:
            members = run.members(fold) if run.cache_of(name).packed else []
            found = {v.id: place for v in members if (place := run.locate(name, v, fold))}
            moves_with_run = not (run.shared_cache and fold is None)
            links.publish(path, found, run.provenance(name), relative=moves_with_run)


def withdraw_others(run: Run) -> None:
    """Remove the public files that earlier settings made. Their packs stay in the cache."""
    current = public_files(run)
    features, folds = run.folder / "features", run.folder / "folds"
    for path in disk.matching(features, "*.h5") + disk.matching(folds, "*/*.h5"):
        if path not in current and links.published_digest(path):
            path.unlink()
    for folder in disk.matching(folds, "*"):
        with suppress(OSError):
            folder.rmdir()
