"""The stages whose forced run has not finished. Forcing one again resumes it."""

from collections.abc import Collection
from pathlib import Path

from hotpool import disk
from hotpool.runs.run import Run
from hotpool.store.files import read_json, write_json
from hotpool.store.hashing import digest

NOTE = Path("work", "forcing.json")


def unfinished(folder: Path) -> dict[str, str]:
    """The stages whose forced run is unfinished, each with the `_code` that it had when forced."""
    note = read_json(folder / NOTE) if disk.exists(folder / NOTE) else {}
    # Format version 1 lists the stages alone, and had no plug-ins.
    return note.get("code") or dict.fromkeys(note.get("stages", ()), digest([]))


def resumable(run: Run, stages: Collection[str]) -> set[str]:
    """Those of `stages` whose forced run is unfinished, and can be resumed.

    A stage cannot be resumed if its plug-ins have been edited since, as after one of them failed.
    """
    begun = unfinished(run.folder)
    return {stage for stage in stages if stage in begun and begun[stage] == _code(run, stage)}


def begin(run: Run, stages: Collection[str]) -> None:
    if stages:
        _note(run.folder, unfinished(run.folder) | {stage: _code(run, stage) for stage in stages})


def finish(folder: Path, pending: Collection[str]) -> None:
    """Mark the forced stages as finished when a run ends, except those that are still `pending`."""
    _note(folder, {stage: code for stage, code in unfinished(folder).items() if stage in pending})


def _note(folder: Path, code: dict[str, str]) -> None:
    if code:
        write_json(folder / NOTE, {"code": code})
    else:
        (folder / NOTE).unlink(missing_ok=True)


def _code(run: Run, stage: str) -> str:
    plugins = (p for step in run.steps.values() if step.stage == stage for p in step.plugins())
    return digest([plugin.code() for plugin in plugins])
