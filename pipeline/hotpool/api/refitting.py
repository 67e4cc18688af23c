"""Training once more, on every labelled video of a run."""

from collections.abc import Callable
from pathlib import Path

from joblib import cpu_count

from hotpool.api.model import Model, check_weights, steps_for
from hotpool.devices import choose_device
from hotpool.execution.cached import run_step
from hotpool.runs import locks
from hotpool.runs.run import Run
from hotpool.steps.base import Machine
from hotpool.steps.graph import HEAD

FOLD = "all"


def refit(folder: Path, announce: Callable[[str], None]) -> Model:
    """Fit a model on every labelled video of the run.

    The work goes through the run's cache, so it resumes, and a second time computes nothing.
    """
    with locks.owning(folder):
        run = with_tests = Run.load(folder)
        videos = [video for video in run.videos if video.label is not None]
        run = run.variant(run.settings, {FOLD: {video.id: "train" for video in videos}})
        run.refuse_damage(HEAD)
        machine = Machine(choose_device("auto"), cpu_count())
        for step in steps_for(run.settings, HEAD):
            if run.scope(step.name) == "fold":
                announce(step.name)
                run_step(run, step.name, FOLD, videos, machine)
            elif run.settings.adapt.finetune:
                check_weights(step, run.models.get(step.name, []))
        return Model.of_run(run, FOLD, tested_in=with_tests)
