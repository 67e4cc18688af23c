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

from hotpool import disk
from hotpool.errors import InputError
from hotpool.runs.run import Run
from hotpool.runs.state import HASHES, STATE, missing_cache, require_own_cache
from hotpool.store.files import read_json, write_json
from hotpool.store.hashing import text_digest
from hotpool.store.sharing import make_folder, share

VARIABLE = "HOTPOOL_CACHE"
CLAIMS = "claims"
# Keys, by their step's folder inside the cache.
Needs = dict[str, set[str]]


def choose(folder: Path, typed: Path | None, earlier: str | None, is_new: bool) -> str | None:
    """The shared cache of the run in `folder`. The variable counts only for a new run."""
    named = typed or earlier or (is_new and os.environ.get(VARIABLE))
    require_own_cache(folder)
    refuse_link_to_shared(folder)
    if not named or (root := disk.expanded(named).resolve()) == (folder / "cache").resolve():
        return None
    in_a_run = any(place == folder or disk.exists(place / STATE) for place in (root, root.parent))
    # A run's own cache may lie elsewhere, behind a link.
    if in_a_run or (disk.exists(root / HASHES.name) and not disk.exists(root / CLAIMS)):
        raise InputError(f"{root}: belongs to a run; give a shared cache a folder of its own")
    if disk.exists(root) and not disk.is_dir(root):
        raise InputError(f"{root}: is not a folder, so it cannot be a cache")
    if earlier and root == Path(earlier).resolve() and not disk.is_dir(root):
        raise missing_cache(earlier, folder)
    return str(root)


def refuse_link_to_shared(folder: Path) -> None:
    """Refuse a run folder whose own `cache` is a link to a shared cache.

    A run leaves no claim in a cache that it takes for its own, so its `clean` and that of the other
    runs would free each other's results.
    """
    if (own := folder / "cache").is_symlink() and disk.exists(own / CLAIMS):
        raise InputError(
            f"{own}: leads to the shared cache {own.resolve()}. Remove the link, and name that "
            "folder with `hotpool run --cache`, which fits the model again"
        )


@contextmanager
def locked(root: Path) -> Iterator[None]:
    """Lock a shared cache, so that claiming and cleaning take turns where there are file locks."""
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
    """Record in the shared cache which results these variants of a run need.

    Call it before looking at what is cached, so that no other run's `clean` then takes that away.
    """
    if (root := variants[0].shared_cache) is None:
        return
    needs: dict[str, list[str]] = {}
    for run in variants:
        # Without folds, a run has only the steps whose results can be shared.
        for place, keys in needs_of(run.variant(run.settings, {})).items():
            needs[place] = sorted(keys.union(needs.get(place, ())))
    with locked(Path(root)):
        path = claim_file(Path(root), run)
        write_json(path, {"run": str(run.folder), "identifier": run.identifier, "needs": needs})
        share(path)


def claim_file(root: Path, run: Run) -> Path:
    """The path of the run's claim, which is named after both its folder and its identifier.

    A copy of a run has another folder, and a new run in a moved one's folder another identifier.
    """
    return root / CLAIMS / f"{text_digest(str(run.folder) + run.identifier)}.json"


@contextmanager
def cleaning(run: Run, dry_run: bool, forget_missing: bool) -> Iterator[tuple[Needs, list[Path]]]:
    """What other runs need, and those of their folders that are gone.

    No run can claim more until the block ends. A folder that is gone may have been moved, or be on
    another machine, so its claim still counts.
    """
    needs: Needs = {}
    missing: list[Path] = []
    refuse_link_to_shared(run.folder)
    if not dry_run:
        claim([run])
    with locked(Path(run.shared_cache)) if run.shared_cache else nullcontext():
        claims = run.shared_cache and disk.matching(Path(run.shared_cache, CLAIMS), "[!.]*.json")
        for path in claims or []:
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
        return disk.exists(folder) and read_json(folder / STATE).get("identifier", "") == identifier
    except (OSError, InputError):
        return True
