"""Done, pending and failed results of each stage, and why."""

import sys
from contextlib import redirect_stdout
from dataclasses import dataclass, field
from pathlib import Path

from hotpool import disk
from hotpool.errors import InputError
from hotpool.runs.damage import lost_fits
from hotpool.runs.request import Request, prepare
from hotpool.runs.run import Run
from hotpool.settings import loading
from hotpool.steps.stages import REPORT
from hotpool.store.files import read_json
from hotpool.store.hashing import digest


@dataclass
class StageStatus:
    """Counts of results: one for each video, stream and fold, and one for each fit."""

    done: int = 0
    pending: int = 0
    failed: int = 0
    seconds: float = 0.0
    bytes: int = 0
    why_pending: list[str] = field(default_factory=list)


def refreshed(folder: Path) -> tuple[Run, str | None]:
    """The run as its input and weights stand now. Failing that, as it was saved, and why."""
    run = Run.load(folder)
    # The device is in no key, and this machine may not be the one that computes.
    values = run.settings.model_dump() | {"input": run.input, "out": folder, "device": "cpu"}
    typed = loading.from_mapping(values | {"preset": run.preset}, str(folder))
    try:
        # The notices that `prepare` prints must not come before JSON.
        with redirect_stdout(sys.stderr):
            now = prepare(Request(typed, dry_run=True))[0]
    except InputError as error:
        return run, str(error)
    if len(now.unopened) == len(now.videos) > len(run.unopened):
        return run, f"no video can be opened ({next(iter(now.unopened.values()))})"
    now.input_warnings, now.manifest_checksum = run.input_warnings, run.manifest_checksum
    return now, None


def stage_statuses(run: Run) -> dict[str, StageStatus]:
    """`seconds` adds up what the cached results took. `bytes` is of the packs that hold them."""
    stages: dict[str, StageStatus] = {}
    lost = set(lost_fits(run))
    for name in run.steps:
        cache = run.cache_of(name)
        # The next run discards what was computed with a fit that is gone.
        is_orphan = not lost.isdisjoint(run.lineage[name].fits)
        if name not in run.needed() and not cache.packed:
            continue
        stage = stages.setdefault(run.steps[name].stage, StageStatus())
        pending_before = stage.pending
        used: set[str] = set()
        for fold in run.folds_of(name):
            members = run.members(fold) if run.steps[name].per_video else []
            usable = [video for video in members if not run.failure(video, name, fold)]
            keys = run.steps[name].keys(run, fold, usable)
            stage.failed += len(members) - len(usable)
            done = [] if is_orphan else list(filter(cache.has_arrays, keys))
            stage.done += len(done)
            stage.pending += len(keys) - len(done)
            used.update(key for key in done if key in cache.packed)
        entries = [cache.packed[key] for key in used]
        stage.seconds += sum(entry.outcome.seconds for entry in entries)
        stage.bytes += sum(pack.stat().st_size for pack in {entry.pack for entry in entries})
        if stage.pending > pending_before:
            why = "a fit that it used is lost" if is_orphan else _why_pending(run, name, stages)
            stage.why_pending = list(dict.fromkeys([*stage.why_pending, why]))
    return stages


def report_status(run: Run) -> StageStatus:
    if run.steps[REPORT].missing(run, None, run.videos) is None and not any(lost_fits(run)):
        return StageStatus(done=1)
    return StageStatus(pending=1, why_pending=["not written for the current results"])


def _why_pending(run: Run, name: str, stages: dict[str, StageStatus]) -> str:
    step, cache = run.steps[name], run.cache_of(name)
    before = dict.fromkeys(run.steps[other].stage for other in step.inputs())
    if waiting := [stage for stage in before if stage != step.stage and stages[stage].pending]:
        return f"waits for {', '.join(waiting)}"
    if cache.damaged():
        return "a cache file is damaged"
    if any(disk.matching(cache.folder, "[!.]*.damaged")):
        return "a damaged cache file was set aside"
    if cache.packed or cache.loose:
        reread = "videos that an earlier version read otherwise, " * any(run.reread.values())
        return f"{reread}new or changed videos or labels, or an unfinished run"
    described = sorted(
        disk.matching(cache.folder.parent, "*/step.json"), key=lambda p: p.stat().st_mtime
    )
    others = [read_json(path) for path in described if path.parent != cache.folder]
    if not (others := [other for other in others if other["step"] == name]):
        return "not computed yet"
    now, then = run.provenance(name), others[-1]
    new, old = now["settings"], then["settings"]
    # Some settings are in a key only while they are turned on, so either side may lack them.
    changed = [k for k in new | old if digest(new.get(k)) != digest(old.get(k))]
    changed += [k for k in ("weights", "version") if now[k] != then[k]]
    if not changed and now.get("plugins") != then.get("plugins"):
        changed = ["a plug-in"]
    if now["generation"] != then["generation"]:
        return "forced"
    return f"changed: {', '.join(changed or ['an earlier stage'])}"
