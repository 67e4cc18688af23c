"""A cache of features that several runs, and the users of one group, fill and read.

Each run leaves a claim in it, which lists the results that it needs. So `clean` can spare them
without looking into other people's folders.
"""

import fcntl
import os
import stat
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path

from hotpool.errors import InputError
from hotpool.runs.run import Run
from hotpool.runs.state import STATE, missing_cache
from hotpool.store import packs
from hotpool.store.files import read_json, write_json
from hotpool.store.hashing import text_digest
from hotpool.store.sharing import make_folder, share
from hotpool.store.step_cache import StepCache

VARIABLE = "HOTPOOL_CACHE"
CLAIMS = "claims"
# Keys, by their step's folder inside the cache.
Needs = dict[str, set[str]]


def choose(folder: Path, typed: Path | None, earlier: str | None, is_new: bool) -> str | None:
    """The shared cache of the run in `folder`. The variable counts only for a new run."""
    named = typed or earlier or (is_new and os.environ.get(VARIABLE))
    if not named or (root := Path(named).expanduser().resolve()) == folder / "cache":
        return None
    if root == folder or (root / STATE).exists() or (root.parent / STATE).exists():
        raise InputError(f"{root}: belongs to a run; give a shared cache a folder of its own")
    if root.exists() and not root.is_dir():
        raise InputError(f"{root}: is not a folder, so it cannot be a cache")
    if str(root) == earlier and not root.is_dir():
        raise missing_cache(earlier, folder)
    return str(root)


@contextmanager
def locked(root: Path) -> Iterator[None]:
    """Claiming and cleaning take turns, on a file system that has locks."""
    try:
        with suppress(FileExistsError):
            root.mkdir(parents=True)
            root.chmod(root.stat().st_mode | stat.S_IRWXG | stat.S_ISGID)
        make_folder(root / CLAIMS)
        lock = (root / CLAIMS / "lock").open("ab")
    except OSError as error:
        raise InputError(
            f"{root}: cannot use this as a cache ({error.strerror}). Its owner can open it to"
            " your group with chgrp and `chmod g+rwxs`, before any run has used it"
        ) from error
    with lock:
        share(Path(lock.name))
        with suppress(OSError):
            fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def needs_of(run: Run) -> Needs:
    """Everything that the run may read under its present settings, in whichever cache."""
    needs: Needs = {}
    for name, step in run.steps.items():
        if name != "flow" or run.settings.flow.keep:
            for fold in run.folds_of(name):
                videos = [video for video in run.members(fold) if video.path in run.checksums]
                needs.setdefault(str(run.place(name)), set()).update(step.keys(run, fold, videos))
    return needs


def claim(variants: Sequence[Run]) -> None:
    """Call it before looking at what is cached, which no other run's `clean` then takes away."""
    if (root := variants[0].shared_cache) is None:
        return
    needs: dict[str, list[str]] = {}
    for run in variants:
        # Without folds it has only the steps that are shared.
        for place, keys in needs_of(run.variant(run.settings, {})).items():
            needs[place] = sorted(keys.union(needs.get(place, ())))
    with locked(Path(root)):
        path = claim_file(Path(root), run)
        write_json(path, {"run": str(run.folder), "identifier": run.identifier, "needs": needs})
        share(path)


def claim_file(root: Path, run: Run) -> Path:
    """A copy of a run has another path, and a new run at a moved one's path another identifier."""
    return root / CLAIMS / f"{text_digest(str(run.folder) + run.identifier)}.json"


@contextmanager
def cleaning(run: Run, dry_run: bool, forget_missing: bool) -> Iterator[tuple[Needs, list[Path]]]:
    """What other runs need, and those of their folders that are gone. None claims more meanwhile.

    A folder that is gone may have been moved, or be on another machine, so its claim still counts.
    """
    needs: Needs = {}
    missing: list[Path] = []
    if not dry_run:
        claim([run])
    with locked(Path(run.shared_cache)) if run.shared_cache else nullcontext():
        for path in Path(run.shared_cache, CLAIMS).glob("[!.]*.json") if run.shared_cache else ():
            claimed = read_json(path)
            other = Path(claimed["run"])
            is_missing = not _may_exist(other, claimed.get("identifier", ""))
            if forget_missing and is_missing:
                if not dry_run:
                    path.unlink()
            elif path != claim_file(path.parents[1], run):
                missing += [other] if is_missing else []
                for place, keys in claimed["needs"].items():
                    needs.setdefault(place, set()).update(keys)
        yield needs, sorted(set(missing))


def _may_exist(folder: Path, identifier: str) -> bool:
    """Whether that run is still in its folder. A new run claims before it has saved its state."""
    try:
        return folder.exists() and read_json(folder / STATE).get("identifier", "") == identifier
    except (OSError, InputError):
        return True


def adopt(run: Run) -> None:
    """Bring over the features that the run has in its own cache, or in the one that it has left.

    Call it before the run is saved. Only what it needs now is taken: the rest may be of videos
    that are read otherwise today.
    """
    own = run.folder / "cache"
    earlier = (
        read_json(run.folder / STATE).get("shared_cache") if (run.folder / STATE).exists() else None
    )
    roots = {own, Path(earlier or own)} - {Path(run.shared_cache or own)}
    needs = needs_of(run.variant(run.settings, {})) if roots else {}
    for name in run.steps:
        cache, place = run.cache_of(name), run.place(name)
        for root in roots if needs.get(str(place)) else ():
            for pack, keys in StepCache(root / place).packs_of(needs[str(place)]).items():
                lacking = [key for key in keys if not cache.is_settled(key)]
                if lacking and packs.is_sound(pack):
                    cache.note_provenance(run.provenance(name))
                    cache.merge(dict.fromkeys(lacking, pack))
                    if root == own and len(keys) == len(packs.read_index(pack) or {}):
                        packs.delete(pack)
    if earlier and earlier != run.shared_cache:
        claim_file(Path(earlier), run).unlink(missing_ok=True)
