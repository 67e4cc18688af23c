"""Bringing a run's features over from its own cache, or from a shared one that it has left."""

from collections.abc import Iterator
from pathlib import Path

from hotpool import disk
from hotpool.runs.run import Run
from hotpool.runs.shared_cache import claim_file, needs_of
from hotpool.runs.state import STATE
from hotpool.store import packs
from hotpool.store.files import read_json
from hotpool.store.step_cache import StepCache


def adopt(run: Run) -> None:
    """Copy into the run's present cache the results that it needs from its earlier caches.

    Call it before the run is saved. Other results are left behind, since they may be of videos that
    are read differently today.
    """
    for name, source, needed in _left_behind(run):
        cache = run.cache_of(name)
        cache.note_provenance(run.provenance(name))
        for pack, keys in source.packs_of(needed).items():
            lacking = [key for key in keys if not cache.is_settled(key)]
            if lacking and packs.is_sound(pack):
                cache.merge(dict.fromkeys(lacking, pack))
                # If `cache` is a link, it may also be the cache of a copy of this run.
                is_own = pack.resolve().is_relative_to(run.folder / "cache")
                if is_own and len(keys) == len(packs.read_index(pack) or {}):
                    packs.delete(pack)
        cache.copy_unpacked(source, needed)
    if left := _cache_left(run):
        claim_file(left, run).unlink(missing_ok=True)


def count_as_adopted(run: Run) -> None:
    """For a dry run: the caches then list what `adopt` would bring over. Nothing is written."""
    for name, source, needed in _left_behind(run):
        cache = run.cache_of(name)
        cache.packed.update({k: source.packed[k] for k in needed if source.is_settled(k)})
        cache.loose.update({k: source.loose[k] for k in needed & source.loose.keys()})


def _left_behind(run: Run) -> Iterator[tuple[str, StepCache, set[str]]]:
    """Each step that has results in another cache than its present one, and the keys it needs."""
    own = [run.folder / "cache"] if run.shared_cache else []
    roots = [*own, *filter(None, [_cache_left(run)])]
    # Without folds, a run has only the steps whose results can be shared.
    needs = needs_of(run.variant(run.settings, {})) if roots else {}
    for name in run.steps:
        place = run.place(name)
        for root in roots:
            if needs.get(str(place)) and disk.is_dir(root / place):
                yield name, StepCache(root / place), needs[str(place)]


def _cache_left(run: Run) -> Path | None:
    """The shared cache that was last saved, unless the run still uses it, under any path."""
    state = run.folder / STATE
    earlier = read_json(state).get("shared_cache") if disk.exists(state) else None
    if not earlier or not disk.exists(earlier):
        return None
    now = Path(run.shared_cache or run.folder / "cache")
    return None if disk.exists(now) and now.samefile(earlier) else Path(earlier)
