"""From a plan's jobs to the time on the clock, and telling the user what the plan will cost."""

import heapq
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from rich.filesize import decimal

from hotpool import disk, speeds
from hotpool.console import console, duration, print_table
from hotpool.runs.request import Request
from hotpool.runs.run import Run
from hotpool.scheduling.plan import StagePlan

# Planning, and starting Snakemake and the process that jobs are forked from.
START_SECONDS, START_SECONDS_PER_VIDEO = 3.5, 5e-4
# Forking a job and waiting for it; on a GPU, also starting CUDA, which is an assumption.
JOB_SECONDS, GPU_JOB_SECONDS = 0.4, 5.0


def forecast(run: Run, stages: Mapping[str, StagePlan], request: Request) -> dict[str, Any]:
    """What `--dry-run --json` prints. `seconds` are on the clock, with the cores that are given.

    `measured` says whether it rests on the speeds that `hotpool doctor` saved.
    """
    known = speeds.saved_speeds(request.on_cluster)
    slowness = speeds.slowness(known, speeds.SAVE, "cpu")
    start = slowness * (START_SECONDS + START_SECONDS_PER_VIDEO * len(run.videos))
    found: dict[str, dict[str, Any]] = {}
    on_cpu, on_gpu, feeding_cores = 0.0, 0.0, 0
    for name, stage in stages.items():
        of_videos = run.scopes.get(name) == "video"
        # The first stage waits for the start.
        seconds = round(_stage_seconds(stage) + (0 if found else start), 1)
        found[name] = {
            "seconds": seconds,
            "bytes": round(stage.bytes),
            "results": stage.results,
            "jobs": stage.shards,
            "device": "cuda" if stage.gpus else "cpu",
        }
        if of_videos and stage.gpus:
            on_gpu += seconds
            feeding_cores = max(feeding_cores, stage.threads * stage.at_once)
        elif of_videos:
            on_cpu += seconds
    # While the GPUs work, other video stages get on with the cores that do not feed them.
    spare = 1 if request.on_cluster else max(0, 1 - feeding_cores / request.cores)
    seconds = sum(stage["seconds"] for stage in found.values()) - min(on_cpu, spare * on_gpu)
    size = sum(stage["bytes"] for stage in found.values())
    return {"seconds": round(seconds, 1), "bytes": size, "measured": bool(known), "stages": found}


def _stage_seconds(stage: StagePlan) -> float:
    start = GPU_JOB_SECONDS if stage.gpus else JOB_SECONDS
    ends = [0.0] * stage.at_once
    for seconds in stage.job_seconds():
        heapq.heapreplace(ends, ends[0] + start + seconds)
    return max(ends)


def announce(run: Run, ahead: Mapping[str, Any], request: Request) -> None:
    if not (stages := ahead["stages"]):
        console.print("Everything is cached; nothing to compute.")
        return
    rows = []
    for name, stage in stages.items():
        time = duration(stage["seconds"]) + " on GPU" * (stage["device"] == "cuda")
        rows.append((name, stage["results"], stage["jobs"], time, decimal(stage["bytes"])))
    cores = f"on {request.cores} core{'s' * (request.cores > 1)}"
    time = f"{duration(ahead['seconds'])} {'plus queueing' if request.on_cluster else cores}"
    total = ("total", "", sum(row[2] for row in rows), time, decimal(ahead["bytes"]))
    print_table(["stage", "results", "jobs", "estimated time", "estimated disk"], [*rows, total])
    if run.settings.adapt.finetune and "i3d" in stages:
        console.print(
            "adapt.finetune caches the input of I3D's last block, which brings the i3d stage to"
            f" about {decimal(stages['i3d']['bytes'])} (all of HMDB-51 takes about 140 GB)."
        )
    warn_of_full_disk(run, ahead["bytes"])
    if request.dry_run:
        if not ahead["measured"]:
            where = f" on a compute node, with {speeds.VARIABLE} set," * request.on_cluster
            console.print(f"These are typical times; `hotpool doctor`{where} sharpens them.")
        console.print("This was a dry run; nothing was computed.")


def warn_of_full_disk(run: Run, size: int) -> None:
    cache = Path(run.shared_cache or run.folder)
    free = shutil.disk_usage(next(p for p in (cache, *cache.parents) if disk.exists(p))).free
    if size > free:
        console.print(f"Warning: only {decimal(free)} is free on the disk of {cache}.")
