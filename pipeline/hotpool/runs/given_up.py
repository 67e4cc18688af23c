"""The transient failures that a run went on without, noted until it is run again.

A fit's key depends on which videos failed. So if another run mended one in a shared cache, this
run's model could no longer be found.
"""

from collections.abc import Mapping
from pathlib import Path

from hotpool import disk
from hotpool.runs.state import State
from hotpool.store.files import read_json, write_json
from hotpool.store.packs import Outcome


def note(run: State, step: str, failures: Mapping[str, Outcome]) -> None:
    if transient := [key for key, outcome in failures.items() if outcome.transient]:
        write_json(_path(run, step), {"listed_at": run.listed_at, "keys": transient})


def keys(run: State, step: str) -> list[str]:
    noted = read_json(path) if disk.exists(path := _path(run, step)) else {}
    return noted["keys"] if noted.get("listed_at") == run.listed_at else []


def _path(run: State, step: str) -> Path:
    return run.folder / "work" / "given-up" / f"{step}.json"
