"""The failures that a run with a shared cache went on without.

A fit's key depends on which videos failed. So this run's model could no longer be found if another
run mended a transient failure in the cache, or if the cache were out of reach.
"""

from collections.abc import Mapping
from pathlib import Path

from hotpool import disk
from hotpool.runs.state import State
from hotpool.store.files import read_json, write_json
from hotpool.store.packs import Outcome


def note(run: State, step: str, failures: Mapping[str, Outcome]) -> None:
    """Record the step's transient failures, which then stand until the folder is run again."""
    if transient := [key for key, outcome in failures.items() if outcome.transient]:
        write_json(_path(run, step), {"listed_at": run.listed_at, "keys": transient})


def keys(run: State, step: str) -> list[str]:
    noted = read_json(path) if disk.exists(path := _path(run, step)) else {}
    return noted["keys"] if noted.get("listed_at") == run.listed_at else []


def keep_copy(run: State, step: str, failures: Mapping[str, Outcome]) -> None:
    if failures != copied(run, step):
        write_json(_path(run, f"{step}.all"), {"failures": failures})


def copied(run: State, step: str) -> dict[str, Outcome]:
    noted = read_json(path)["failures"] if disk.exists(path := _path(run, f"{step}.all")) else {}
    return {key: Outcome(*outcome) for key, outcome in noted.items()}


def _path(run: State, name: str) -> Path:
    return run.folder / "work" / "given-up" / f"{name}.json"
