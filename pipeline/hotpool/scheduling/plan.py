"""A plan: one invocation's jobs, frozen in a fresh folder under DIR/work.

Rules write only receipts in that folder, so the locks and incomplete marks that a killed
Snakemake leaves behind never match a later run.
"""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import BaseModel, Field

from hotpool.datasets.catalog import Video
from hotpool.execution.pieces import WHOLE, Share
from hotpool.runs.run import Run
from hotpool.settings import Settings
from hotpool.settings.run import ClusterSettings
from hotpool.steps.i3d import MOST_VIDEOS_AT_ONCE
from hotpool.store.files import read_json, write_json


class Task(NamedTuple):
    """One step of one variant of the run. A fit finds its own videos, so it lists none."""

    variant: int
    step: str
    fold: str | None
    ids: list[str]
    # Empty, or for each id which share of the video it stands for.
    shares: Sequence[Share] = ()

    def shares_by_id(self) -> dict[str, list[Share]]:
        """The task's shares of each video that is shared between jobs."""
        found: dict[str, list[Share]] = {}
        for name, (number, count) in zip(self.ids, self.shares, strict=False):
            if (number, count) != WHOLE:
                found.setdefault(name, []).append((number, count))
        return found


@dataclass(slots=True)
class Batch:
    """Tasks to do in order: a fit with what applies it, one task, or a whole shard."""

    tasks: list[Task] = field(default_factory=list)
    seconds: float = 0.0
    # For a single task that may be split between jobs, the seconds of each video.
    each: list[float] | None = None
    # For a shard, the seconds of its longest video, or of its longest batch that cannot be split.
    longest: float = 0.0


class StagePlan(BaseModel):
    """A stage's missing work, and what each of its jobs asks for."""

    # The stage's work, which once it is cut has one batch for each shard. Each is saved in a file
    # of its own, so that a job reads only its own.
    batches: list[Batch] = Field([], exclude=True)
    results: int = 0
    bytes: float = 0.0
    # The stages in this plan that it reads, directly or not.
    after: list[str] = []
    # For each shard, the receipts that it waits for.
    reads: list[list[str]] = []
    # How many of its jobs can run together.
    at_once: int = 1
    threads: int = 1
    memory_mb: int = 0
    minutes: int = 0
    gpus: int = 0
    # The share of a job's work that more threads speed up, and whether they need a video each.
    parallel: float = 1.0
    thread_per_video: bool = False
    # The time that one core takes to decode all of the stage's videos.
    decoding_seconds: float = 0.0

    @property
    def shards(self) -> int:
        return len(self.reads)

    def pace(self, threads: int) -> float:
        """A job's time on the clock, for each second of its work."""
        if not self.gpus:
            return 1 - self.parallel + self.parallel / threads
        # A card waits for the cores that decode for it.
        return max(1.0, self._decoding_share() / min(threads, MOST_VIDEOS_AT_ONCE))

    def job_seconds(self) -> list[float]:
        """Each job's seconds on the clock. The estimate and the jobs' time limit rest on them."""
        pace = self.pace(self.threads)
        # The share of a video's work that one core has to do alone.
        alone = self._decoding_share() if self.gpus else self.thread_per_video
        return [max(shard.seconds * pace, shard.longest * alone) for shard in self.batches]

    def _decoding_share(self) -> float:
        return self.decoding_seconds / (sum(batch.seconds for batch in self.batches) or 1.0)


class Plan(BaseModel):
    folder: Path
    # Every stage that has a rule, and those with work to do.
    rules: list[str]
    stages: dict[str, StagePlan] = {}
    cluster: ClusterSettings = ClusterSettings()
    on_cluster: bool = False
    # Where the command was typed, which relative paths in settings and variables start from.
    start_folder: Path = Field(default_factory=Path.cwd)
    # This machine's cores and GPUs, if the jobs run here.
    cores: int = 0
    gpus: int = 0
    # Whether a job without a usable GPU stops the run, or takes the CPU.
    requires_gpu: bool = False

    def save(self, variants: Sequence[Run]) -> None:
        for number, run in enumerate(variants):
            content = {"settings": run.settings.model_dump(mode="json"), "folds": run.folds}
            parts = {"parts": [asdict(video) for video in run.parts]}
            write_json(self.folder / "variants" / f"{number}.json", content | parts)
        for name, stage in self.stages.items():
            for number, shard in enumerate(stage.batches):
                write_json(self.folder / name / f"{number}.json", {"tasks": shard.tasks})
        paths = {"folder": str(self.folder), "start_folder": str(self.start_folder)}
        write_json(self.folder / "plan.json", self.model_dump() | paths)

    @classmethod
    def load(cls, folder: Path) -> "Plan":
        saved = read_json(folder / "plan.json")
        return cls(**saved | {"folder": folder, "start_folder": Path(saved["start_folder"])})

    def tasks(self, stage: str, shard: int) -> list[Task]:
        return [Task(*task) for task in read_json(self.folder / stage / f"{shard}.json")["tasks"]]

    def variant(self, run: Run, number: int) -> Run:
        saved = read_json(self.folder / "variants" / f"{number}.json")
        parts = [Video(**video) for video in saved["parts"]]
        return run.variant(Settings.model_validate(saved["settings"]), saved["folds"], parts)

    @property
    def run_folder(self) -> Path:
        return self.folder.parents[1]

    def stage(self, name: str) -> StagePlan:
        return self.stages.get(name) or StagePlan()

    def priority(self, name: str) -> int:
        """GPU jobs go first, and then the stages that they wait for."""
        feeds_gpu = any(stage.gpus and name in stage.after for stage in self.stages.values())
        return 2 if self.stage(name).gpus else int(feeds_gpu)

    def job_limits(self) -> dict[str, int]:
        """A Snakemake resource for each stage of which fewer jobs fit the memory than the cores."""
        return {
            f"{name}_jobs": stage.at_once
            for name, stage in self.stages.items()
            if not stage.gpus and stage.at_once < min(stage.shards, self.cores // stage.threads)
        }

    def resources(self, name: str) -> dict[str, Any]:
        """Memory and minutes double with each try, since a killed job has often run out."""
        stage = self.stage(name)
        partition = self.cluster.gpu_partition if stage.gpus else None
        placement = {
            "gpu": stage.gpus,
            f"{name}_jobs": int(f"{name}_jobs" in self.job_limits()),
            "slurm_partition": partition or self.cluster.partition,
            "slurm_account": self.cluster.account,
        }
        return {
            "mem_mb": lambda wildcards, attempt: stage.memory_mb * 2 ** (attempt - 1),
            "runtime": lambda wildcards, attempt: stage.minutes * 2 ** (attempt - 1),
            **{resource: value for resource, value in placement.items() if value},
        }
