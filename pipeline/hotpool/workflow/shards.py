"""Cutting each stage's missing work into jobs of about equal length."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import NamedTuple

from hotpool.settings.run import JobSettings
from hotpool.steps.base import FitStep
from hotpool.workflow.estimate import Estimator
from hotpool.workflow.pending import find_missing
from hotpool.workflow.run import Run

# Starting a job takes seconds, so less work than this is not spread over cores.
LEAST_SECONDS = 4


class Task(NamedTuple):
    """One step of one variant of the run. A fit finds its own videos, so it lists none."""

    variant: int
    step: str
    fold: str | None
    ids: list[str]


@dataclass(slots=True)
class Batch:
    """Tasks that one job does in order."""

    tasks: list[Task] = field(default_factory=list)
    seconds: float = 0.0


@dataclass
class StageWork:
    """`batches` cannot be split: one video's task, or a fit with what applies it."""

    batches: list[Batch] = field(default_factory=list)
    results: int = 0
    bytes: float = 0.0
    memory_mb: int = 0
    uses_gpu: bool = False
    after: set[str] = field(default_factory=set)

    @property
    def seconds(self) -> float:
        return sum(batch.seconds for batch in self.batches)


def gather(
    variants: Sequence[tuple[Run, Sequence[str]]], estimator: Estimator
) -> dict[str, StageWork]:
    """The missing work of each (run, step names), by stage. A shared result is listed once."""
    stages: dict[str, StageWork] = {}
    claimed: set[str] = set()
    fitting: dict[str, Batch] = {}
    for number, (run, names) in enumerate(variants):
        for name, fold, videos in find_missing(run, names):
            step, lineage = run.steps[name], run.lineage[name]
            cost = estimator.cost(step, run.settings.device)
            work = stages.setdefault(step.stage, StageWork())
            work.memory_mb = max(work.memory_mb, step.memory_mb())
            work.uses_gpu |= step.uses_gpu() and run.settings.device == "cuda"
            work.after |= {run.steps[n].stage for n in (*lineage.video_steps, *lineage.fits)}
            work.after.discard(step.stage)
            if isinstance(step, FitStep):
                key = run.fit_key(name, fold)
                if key not in fitting:
                    seconds = step.fixed_seconds() + cost.seconds * len(videos)
                    fitting[key] = Batch([Task(number, name, fold, [])], seconds)
                    work.batches.append(fitting[key])
                    work.results += 1
                    work.bytes += cost.bytes * len(videos)
                continue
            fits = [run.fit_key(f, fold) for f in lineage.fits if run.steps[f].stage == step.stage]
            with_fit = fitting.get(fits[-1]) if fits else None
            for video in videos:
                key = run.key(name, video, fold)
                if key not in claimed:
                    claimed.add(key)
                    if with_fit is None:
                        work.batches.append(Batch())
                    batch, scale = with_fit or work.batches[-1], estimator.scale(step, video)
                    batch.tasks.append(Task(number, name, fold, [video.id]))
                    batch.seconds += cost.seconds * scale
                    work.results += 1
                    work.bytes += cost.bytes * scale
    return stages


def shard_count(seconds: float, slots: int, settings: JobSettings) -> int:
    """`slots` jobs run at once. Several rounds of them even out a wrong estimate."""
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
    """At most `count` shards, each a stretch of the batches."""
    total = sum(batch.seconds for batch in batches) or 1.0
    shards = [Batch() for _ in range(count)]
    before = 0.0
    for batch in batches:
        shard = shards[min(count - 1, int((before + batch.seconds / 2) / total * count))]
        shard.tasks += batch.tasks
        shard.seconds += batch.seconds
        before += batch.seconds
    return [Batch(_joined(shard.tasks), shard.seconds) for shard in shards if shard.tasks]


def _joined(tasks: list[Task]) -> list[Task]:
    return [
        same._replace(ids=[name for task in stretch for name in task.ids])
        for same, stretch in groupby(tasks, lambda task: task._replace(ids=[]))
    ]
