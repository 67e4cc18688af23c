"""Steps that read from a run's cache and save into it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import h5py

from hotpool.datasets.catalog import Video
from hotpool.errors import InputError
from hotpool.execution import unchanged
from hotpool.execution.executor import Executor
from hotpool.plugins import check_packages
from hotpool.runs.run import Run
from hotpool.runs.status import stage_statuses
from hotpool.steps.base import Compute, FitStep, Inputs, Machine, Step, Training, VideoStep
from hotpool.store import packs
from hotpool.store.arrays import write_arrays
from hotpool.store.files import replacing
from hotpool.store.result import Arrays, Output, Result
from hotpool.store.step_cache import StepCache


def run_step(
    run: Run, name: str, fold: str | None, videos: Sequence[Video], machine: Machine, **options: Any
) -> None:
    """Cache what a step lacks for these videos. A fit finds its own. `options` are `Executor`'s."""
    for read in (name, *(n for n in run.steps[name].inputs() if not run.steps[n].per_video)):
        check_packages(run.steps[read].plugins(), run.plugins, run.folder)
    run.steps[name].run(RunExecutor(run, fold, machine=machine, **options), videos)


@dataclass
class RunExecutor(Executor):
    run: Run
    fold: str | None

    def apply(self, step: VideoStep, videos: Sequence[Video]) -> None:
        """Compute and pack the results that are not cached, skipping videos that failed earlier."""
        run, fold, cache = self.run, self.fold, self.run.cache_of(step.name)
        usable = [v for v in videos if not any(run.failure(v, n, fold) for n in step.inputs())]
        keyed = {run.key(step.name, v, fold): v for v in usable if v.id not in run.unopened}
        lacking = [key for key in keyed if not cache.holds(key)]
        self.advance(len(videos) - len(lacking))
        while lacking:
            cache.note_provenance(run.provenance(step.name))
            try:
                super().apply(step, [keyed[key] for key in lacking])
                break
            except FileNotFoundError:
                # In a shared cache, another run may have joined a video and removed its pieces.
                cache.refresh()
                before, lacking = lacking, [key for key in lacking if not cache.holds(key)]
                if lacking == before:
                    raise
        cache.pack(keyed)

    def load(self, step: VideoStep, machine: Machine) -> Compute:
        weights = unchanged.watch_weights(self.run, step)
        return unchanged.checked(super().load(step, machine), self.run, step, weights)

    def fit(self, step: FitStep) -> None:
        run, name = self.run, step.name
        cache, key = run.cache_of(name), run.fit_key(name, self.fold)
        checkpoint = FileCheckpoint(cache.folder / "checkpoints" / f"{key}.h5")
        if not cache.holds(key):
            roles = run.examples_by_role(name, self.fold)
            if not roles["train"]:
                raise InputError(f"{run.input}: fold {self.fold} has no readable training video")
            training = Training(roles["train"], roles["val"], self.fits(step), checkpoint)
            machine = step.machine(self.machine.device, self.machine.threads)
            unchanged.refuse_changed(unchanged.watch_weights(run, step))
            cache.note_provenance(run.provenance(name))
            cache.compute(
                key, lambda: step.fit(training, machine), step.compressed, may_be_cut=False
            )
        cache.pack([key])
        checkpoint.path.unlink(missing_ok=True)
        self.advance(1)

    def summarize(self, write: Callable[..., None]) -> None:
        write(self.run, stage_statuses(self.run))

    def fits(self, step: Step) -> Inputs:
        return self.run.fits(step.name, self.fold)

    def inputs(self, step: Step, video: Video) -> Inputs:
        return self.run.inputs(step.name, video, self.fold)

    def save(self, step: Step, video: Video, work: Callable[[], Output]) -> None:
        def warns(result: Result) -> bool:
            # The same file may be listed elsewhere with or without a rate of its own.
            return any(step.warnings(replace(video, fps=fps), result) for fps in (None, 1.0))

        key = self.run.key(step.name, video, self.fold)
        self.run.cache_of(step.name).compute(key, work, step.compressed, warns, step.cuts_videos)
        self.advance(1)

    def saved_pieces(self, step: Step, video: Video) -> StepCache:
        return self.run.cache_of(step.name).pieces_of(self.run.key(step.name, video))


@dataclass(frozen=True)
class FileCheckpoint:
    path: Path

    def load(self) -> Arrays | None:
        """The saved state, or None if it is missing or damaged, which only costs its epochs."""
        try:
            with h5py.File(self.path, "r") as file:
                return dict(Result(file))
        except (OSError, InputError):
            return None

    def save(self, state: Arrays) -> None:
        with replacing(self.path) as scratch, packs.create(scratch) as file:
            write_arrays(file, state)
