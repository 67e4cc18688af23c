"""Cutting each stage's missing work into jobs of about equal length."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from hotpool import devices, memory
from hotpool.execution.pieces import WHOLE, Share, saved_numbers
from hotpool.runs.pending import find_missing
from hotpool.runs.request import Request
from hotpool.runs.run import Run
from hotpool.scheduling.estimate import Estimator
from hotpool.scheduling.plan import Batch, StagePlan, Task
from hotpool.settings.run import JobSettings
from hotpool.steps.i3d import MOST_VIDEOS_AT_ONCE
from hotpool.store.hashing import digest

# Starting a job takes seconds, so less work than this is not spread over cores.
LEAST_SECONDS = 4
# Every job holds the list of videos, and the index of each step that it reads.
VIDEOS_PER_MB = 200
# The cores that decode for one GPU and save its results, while other stages use the rest.
FEEDING_CORES = 4
# The share of the work in a fold's job that more threads speed up.
FOLD_PARALLEL_SHARE = 0.3


def plan_stages(
    variants: Sequence[tuple[Run, Sequence[str]]], estimator: Estimator, request: Request
) -> dict[str, StagePlan]:
    """The jobs for what each (run, step names) lacks, by stage and in running order."""
    runs, work = [run for run, _ in variants], _gather(variants, estimator)
    scopes = {name: scope for run in runs for name, scope in run.scopes.items()}
    of_videos = {name: work[name] for name in scopes if name in work and scopes[name] == "video"}
    feeding = _feeding_cores(of_videos)
    stages: dict[str, StagePlan] = {}
    for name in sorted(work, key=lambda name: (scopes[name] == "run", list(scopes).index(name))):
        stage = work[name]
        _divide(stage, runs[0], request, feeding if name in of_videos else None)
        is_brief = sum(shard.seconds for shard in stage.batches) < LEAST_SECONDS
        if is_brief and name not in of_videos and not request.on_cluster:
            # On such small arrays, more threads would only spin while they wait for each other.
            stage.threads = 1
        stage.after = [other for other in stages if other in stage.after or scopes[name] == "run"]
        # A fit reads every video, so it waits for whole stages.
        stage.reads = [[f"{other}.done" for other in stage.after] for _ in stage.batches]
        stages[name] = stage
    _wait_only_for_shards_read(runs, of_videos)
    return stages


def _gather(
    variants: Sequence[tuple[Run, Sequence[str]]], estimator: Estimator
) -> dict[str, StagePlan]:
    """Each stage's work, not yet cut. A result that variants share is listed once."""
    stages: dict[str, StagePlan] = {}
    claimed: set[str] = set()
    fitting: dict[str, Batch] = {}
    for number, (run, names) in enumerate(variants):
        retried = _retried_examples(run)
        for name, fold, videos in find_missing(run, names):
            step, lineage = run.steps[name], run.lineage[name]
            mark = retried.get(fold, "")
            cost = estimator.cost(step, run.settings.device, len(videos))
            work = stages.setdefault(step.stage, StagePlan())
            memory_mb = step.memory_mb() + len(run.videos) // VIDEOS_PER_MB
            work.memory_mb = max(work.memory_mb, memory_mb)
            work.gpus |= step.uses_gpu() and run.settings.device == "cuda"
            if run.scope(name) == "video":
                work.thread_per_video = not step.uses_gpu()
            else:
                work.parallel = FOLD_PARALLEL_SHARE
            work.after += [run.steps[n].stage for n in (*lineage.video_steps, *lineage.fits)]
            if not step.per_video:
                # The report has no key, and there is only one.
                key = "".join(step.keys(run, fold, videos)) + mark
                if key not in fitting:
                    seconds = step.fixed_seconds() + cost.seconds * len(videos)
                    fitting[key] = Batch([Task(number, name, fold, [])], seconds)
                    work.batches.append(fitting[key])
                    work.results += 1
                    work.bytes += cost.bytes * len(videos)
                continue
            keyed = {run.key(name, video, fold): video for video in videos}
            videos = [video for key, video in keyed.items() if key + mark not in claimed]
            claimed.update(key + mark for key in keyed)
            # What an interrupted job saved only has to be packed.
            saved = {keyed[key].id for key in keyed.keys() & run.cache_of(name).loose.keys()}
            scales = [0 if video.id in saved else estimator.scale(step, video) for video in videos]
            task = Task(number, name, fold, [video.id for video in videos])
            each = [cost.seconds * scale for scale in scales]
            work.results += len(videos)
            work.bytes += cost.bytes * sum(scales)
            work.decoding_seconds += estimator.decoding_seconds(step) * sum(scales)
            fits = [run.fit_key(f, fold) for f in lineage.fits if run.steps[f].stage == step.stage]
            if videos and fits and (fit := fitting.get(fits[-1] + mark)):
                fit.tasks.append(task)
                fit.seconds += sum(each)
            elif videos:
                counts = [estimator.piece_count(step, video) for video in videos]
                if max(counts) > 1:
                    task, each = _share_out(run, task, each, counts)
                    work.results += sum(share != WHOLE for share in task.shares)
                work.batches.append(Batch([task], sum(each), each))
    return {name: work for name, work in stages.items() if work.batches}


def _retried_examples(run: Run) -> dict[str | None, str]:
    """For each fold, a hash of the videos that it learns from if their next try succeeds.

    A fit's key leaves them out until then, so it may be equal for folds that will differ.
    """
    retried = sorted(name for name, failure in run.failures().items() if failure.transient)
    return {
        fold: digest([(name, roles[name]) for name in retried if roles.get(name, "test") != "test"])
        for fold, roles in run.folds.items()
    }


def _share_out(
    run: Run, task: Task, each: Sequence[float], counts: Sequence[int]
) -> tuple[Task, list[float]]:
    """The task with a long video listed once for each piece that it lacks, and their seconds."""
    rows: list[tuple[str, Share, float]] = []
    for name, seconds, count in zip(task.ids, each, counts, strict=True):
        saved = run.cache_of(task.step).pieces_of(run.key(task.step, run.by_id[name]))
        lacking = sorted(set(range(count)) - saved_numbers(saved)) if count > 1 else [0]
        rows += [(name, (k, count), seconds / count) for k in lacking] or [(name, WHOLE, 0.0)]
    ids, shares, seconds_each = zip(*rows, strict=True)
    return task._replace(ids=list(ids), shares=shares), list(seconds_each)


def _feeding_cores(stages: Mapping[str, StagePlan]) -> int | None:
    """A GPU job's cores, if some of these video stages run on a GPU and some beside it."""
    on_cores = [name for name, stage in stages.items() if not stage.gpus]
    if len(on_cores) in (0, len(stages)):
        return None
    # If only `decode` runs beside the GPU, the GPU's job gets more cores: `decode` is soon done,
    # and would leave its own idle while the card waits.
    return MOST_VIDEOS_AT_ONCE if on_cores == ["decode"] else FEEDING_CORES


def _divide(stage: StagePlan, run: Run, request: Request, feeding_cores: int | None) -> None:
    """Cut the stage's work into shards, and settle their cores and minutes."""
    cores, is_local = request.cores, not request.on_cluster
    gpus = devices.gpu_count() if run.settings.device == "cuda" and is_local else 0
    fitting = gpus if stage.gpus else memory.allowed_bytes() // 2**20 // stage.memory_mb
    if request.on_cluster:
        slots, threads = 1, run.settings.cluster.threads
    elif feeding_cores:
        # Where video stages run on the GPU and the cores at once, all their jobs are equally wide.
        # Then any job that ends makes room for a GPU job, which goes first.
        places = max(1, min(cores, max(gpus + 1, cores // feeding_cores)))
        slots, threads = max(1, min(places, fitting)), cores // places
    else:
        # A job's threads are what keeps Snakemake from starting more than `slots` of them. They
        # are settled once the number of shards is known.
        slots, threads = cores // math.ceil(cores / max(1, min(cores, fitting))), None
    pace = stage.pace(threads or (cores // slots if stage.gpus else 1))
    seconds = sum(batch.seconds for batch in stage.batches) * pace
    tasks = [task for batch in stage.batches for task in batch.tasks]
    stage.batches = cut(stage.batches, shard_count(seconds, slots, run.settings.jobs))
    # A cluster is taken to start every job as soon as it can run.
    stage.at_once = min(slots, len(stage.batches)) if is_local else len(stage.batches)
    stage.threads = threads or cores // stage.at_once
    # Generous, because estimates are rough and a cluster's cores may be slow.
    stage.minutes = 10 + math.ceil(4 * max(stage.job_seconds()) / 60)
    # One last shard joins the pieces that the others have computed.
    if joins := [t._replace(ids=ids, shares=()) for t in tasks if (ids := list(t.shares_by_id()))]:
        stage.batches.append(Batch(joins))


def _wait_only_for_shards_read(runs: Sequence[Run], stages: Mapping[str, StagePlan]) -> None:
    """Each shard of these video stages waits for the shards whose results it reads."""
    # The receipts of the shards that make each result, by step and sample. Copies of a file share a
    # result, as do its segments in some steps.
    makers: dict[tuple[object, ...], set[str]] = {}
    for stage_name, stage in stages.items():
        for number, shard in enumerate(stage.batches):
            receipt, read = f"{stage_name}/{number}.done", set[str]()
            for task in shard.tasks:
                run, shared = runs[task.variant], task.shares_by_id()
                for name in run.lineage[task.step].video_steps:
                    per_segment = run.lineage[name].per_segment
                    for video in map(run.by_id.__getitem__, task.ids):
                        sample = name, run.checksums[video.path], per_segment and video.span
                        if name == task.step and video.id in shared:
                            makers.setdefault((*sample, "pieces"), set()).add(receipt)
                        elif name == task.step:
                            makers.setdefault(sample, set()).add(receipt)
                            read.update(makers.get((*sample, "pieces"), ()))
                        else:
                            read.update(makers.get(sample, ()))
            stage.reads[number] = sorted(read - {receipt})


def shard_count(seconds: float, slots: int, settings: JobSettings) -> int:
    """How many shards to cut this much work into, if `slots` jobs run at once.

    Several rounds of jobs even out a wrong estimate.
    """
    count = max(
        math.ceil(seconds / (60 * settings.minutes)),
        min(slots, math.ceil(seconds / LEAST_SECONDS)),
        min(4 * slots, int(seconds / 60)),
        1,
    )
    if count > slots:
        count = slots * math.ceil(count / slots)
    return min(count, settings.most)


def cut(batches: Sequence[Batch], count: int) -> list[Batch]:
    """At most `count` shards, each a stretch of the work."""
    total = sum(batch.seconds for batch in batches) or 1.0
    shards = [Batch() for _ in range(count)]
    before = 0.0
    for batch in batches:
        seconds = np.array(batch.each or [batch.seconds])
        middles = before + seconds.cumsum() - seconds / 2
        owners = np.minimum(count - 1, (middles / total * count).astype(int))
        for owner, start, size in zip(
            *np.unique(owners, return_index=True, return_counts=True), strict=True
        ):
            part = slice(start, start + size) if batch.each else slice(None)
            shards[owner].tasks += [
                task._replace(ids=task.ids[part], shares=task.shares[part]) for task in batch.tasks
            ]
            shards[owner].seconds += float(seconds[part].sum())
            shards[owner].longest = max(shards[owner].longest, float(seconds[part].max()))
        before += batch.seconds
    return [shard for shard in shards if shard.tasks]
