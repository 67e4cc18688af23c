"""Making the plan for a run, and readying its folder."""

import json
import shutil
import sys
import time
import uuid
from collections.abc import Sequence
from contextlib import redirect_stdout

from hotpool import devices, disk
from hotpool.console import console
from hotpool.errors import InputError
from hotpool.report import outputs
from hotpool.runs import (
    adopting,
    cleaning,
    damage,
    failures,
    forcing,
    publishing,
    shared_cache,
    warnings,
)
from hotpool.runs.configuration import write_configuration
from hotpool.runs.request import Request, prepare, wanted_steps
from hotpool.runs.resolving import typed_word
from hotpool.runs.run import Run
from hotpool.runs.state import STATE
from hotpool.scheduling.estimate import Estimator
from hotpool.scheduling.forecast import announce, forecast, warn_of_full_disk
from hotpool.scheduling.plan import Plan, StagePlan
from hotpool.scheduling.shards import plan_stages
from hotpool.store.links import published_digest

# Snakemake misquotes the first two in a job's script, and sbatch expands the last in a log's name.
UNSUBMITTABLE = set("'\\%")


def dry_run(request: Request) -> dict[str, StagePlan]:
    run, stages = _survey(request)
    announce(run, forecast(run, stages, request), request)
    return stages


def dry_run_as_json(request: Request) -> str:
    """Progress goes to standard error, and so do the warnings, which the JSON repeats."""
    with redirect_stdout(sys.stderr):
        run, stages = _survey(request, names_preset=False)
        ahead = forecast(run, stages, request)
        warn_of_full_disk(run, ahead["bytes"])
    return json.dumps(ahead | {"warnings": _warnings(run, request)}, indent=2)


def plan_run(request: Request) -> Plan:
    """Ready the run folder, which the caller has locked, and save a plan for what it lacks."""
    run, stages = _survey(request)
    if not outputs.are_current(run):
        outputs.withdraw(run)
    publishing.withdraw_others(run)
    # Stages that still have jobs are published too, so that a killed run leaves no results of
    # earlier settings in its public files.
    publishing.publish(run, run.scopes)
    failures.stop_if_many(run, failures.causes_in(run, retried_in=run.scopes))
    return freeze([run], stages, request)


def _survey(request: Request, names_preset: bool = True) -> tuple[Run, dict[str, StagePlan]]:
    """The run, and the jobs for what it lacks."""
    run, sizes = prepare(request)
    wanted, device = wanted_steps(run, request.until), str(run.settings.device)
    if any(name.startswith("i3d") for name in run.steps):
        device += f", I3D in {run.settings.i3d.precision}"
    if names_preset:
        console.print(f"Preset {run.preset}, {len(run.videos)} videos, on {device}.")
    warnings.show(_warnings(run, request))
    _refuse_foreign_files(run)
    if request.dry_run:
        adopting.count_as_adopted(run)
    else:
        _settle_folder(run, request)
    return run, plan_stages([(run, wanted)], Estimator(run, sizes, request.on_cluster), request)


def _warnings(run: Run, request: Request) -> list[str]:
    """The warnings about the input. Only a dry run's include the files that cannot be opened.

    A real run names those when it ends, with its other failures.
    """
    unopened = "\n".join(failures.listing(run, run.unopened)) if request.dry_run else ""
    return [unopened] * bool(unopened) + run.warnings_about_input()


def _settle_folder(run: Run, request: Request) -> None:
    # Before anything is saved: a disk that is not mounted must not undo a finished run.
    failures.stop_if_many(run, run.unopened)
    shared_cache.claim([run])
    for path in damage.set_aside_damage(run):
        console.print(f"Warning: {path} is damaged, so what it held is computed again.")
    adopting.adopt(run)
    damage.discard_orphans([run])
    run.save()
    write_configuration(request, run)
    forcing.begin(run, request.force)
    cleaning.tidy(run)


def _refuse_foreign_files(run: Run) -> None:
    """Refuse a folder that is no run's yet, if it has a file named like one of a run's outputs.

    A run replaces and removes its outputs by their names.
    """
    if disk.exists(run.folder / STATE) or disk.exists(run.folder / outputs.RECEIPT):
        return
    public = [p for p in publishing.public_files(run) if disk.exists(p) and not published_digest(p)]
    for path in (*outputs.present(run.folder), *public):
        raise InputError(
            f"{path}: is not of a run, and a run in {run.folder} would replace it. Move it, or "
            "give --out a new folder"
        )


def freeze(runs: Sequence[Run], stages: dict[str, StagePlan], request: Request) -> Plan:
    """Announce the plan, and save it. `runs` are the variants that its tasks name."""
    run, work = runs[0], runs[0].folder / "work"
    announce(run, forecast(run, stages, request), request)
    if request.on_cluster and (found := sorted(UNSUBMITTABLE & set(str(work)))):
        raise InputError(
            f"{run.folder}: Snakemake cannot submit jobs from a path with {found[0]} in it;"
            " choose another run folder"
        )
    for old in disk.matching(work, f"plan-{'[0-9]' * 8}-{'[0-9]' * 6}-*"):
        shutil.rmtree(old, ignore_errors=True)
    uses_own_gpus = not request.on_cluster and any(stage.gpus for stage in stages.values())
    plan = Plan(
        folder=work / f"plan-{time.strftime('%Y%m%d-%H%M%S')}-{uuid.uuid4().hex[:6]}",
        rules=list({name: None for variant in runs for name in variant.scopes}),
        stages=stages,
        cluster=run.settings.cluster,
        on_cluster=request.on_cluster,
        cores=0 if request.on_cluster else request.cores,
        gpus=devices.gpu_count() if uses_own_gpus else 0,
        requires_gpu=typed_word(request.typed, "device") == "cuda",
    )
    plan.save(runs)
    return plan
