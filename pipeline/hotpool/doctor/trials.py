"""Timing each step on drawn clips, through the executor that runs it in a job."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from hotpool import speeds
from hotpool.backbones.precision import auto_precision
from hotpool.datasets.catalog import Video
from hotpool.doctor.drawn import FPS, write_drawn_clip
from hotpool.execution.executor import Executor
from hotpool.scheduling.estimate import SAVE_SECONDS
from hotpool.settings import loading
from hotpool.speeds import Speed
from hotpool.steps.base import Example, FitStep, Inputs, Machine, Step, Training, Workload
from hotpool.steps.graph import all_steps, stage_scopes
from hotpool.steps.stages import REPORT
from hotpool.store.result import Arrays, Output, Result
from hotpool.store.step_cache import StepCache
from hotpool.threads import limit_threads

CLASSES, EXAMPLES, SAVED = 10, 100, 200
# More threads would need more memory than a laptop has to spare.
MOST_THREADS = 8
# A step's time in its trial, over its time on real input of the same size and on the same machine.
# Iterations and trajectories depend on what is seen, and rows on where the features came from.
DRAWN_SHARE = {"Flow": 1.05, "I3D": 1.1, "Idt": 0.9, "FitDictionary": 0.85, "Describe": 2.0}


@dataclass(frozen=True)
class Trial:
    """A preset's `timed` steps, all by default, on clips of this many `frames` and `size`."""

    preset: str
    device: str
    frames: int
    timed: tuple[str, ...] = ()
    changes: tuple[tuple[str, Any], ...] = ()
    size: tuple[int, int] = (320, 240)


ON_CPU = (
    Trial("laptop", "cpu", 96, changes=(("dictionary.sample", 10_000),)),
    Trial("gpu", "cpu", 24, ("flow",), (("idt.enabled", False),)),
)
ON_CUDA = (
    Trial(
        "gpu",
        "cuda",
        96,
        ("flow", "i3d_rgb", "adapter", "head"),
        (("idt.enabled", False), ("i3d.streams", ["rgb"]), ("adapt.epochs", 10)),
    ),
)


class TimedRun(Executor):
    """Every video shows the same clip, so one result stands for all in the next step."""

    def __init__(self, trial: Trial, folder: Path, cores: int) -> None:
        super().__init__(machine=Machine())
        values = {
            "source": "videos",
            "device": trial.device,
            "i3d.precision": auto_precision(trial.device),
        }
        typed = loading.from_preset(trial.preset)
        for key, value in (*values.items(), *trial.changes):
            typed |= loading.from_mapping({key: value}, "the doctor")
        self._steps = all_steps(loading.validate(typed))
        self._trial, self._cores = trial, cores
        self._clip = write_drawn_clip(folder / f"{trial.frames}.avi", trial.frames, trial.size)
        self._examples = CLASSES
        self._results: dict[str, Result] = {}

    def names(self) -> list[str]:
        """The steps to time. Boxes with no detector are no work."""
        untimed = ("boxes", "flow", REPORT)
        return list(self._trial.timed or (name for name in self._steps if name not in untimed))

    def time(self, name: str) -> Speed:
        """Time a step on as many videos at once as in a run, since busy cores slow each other."""
        step, trial = self._steps[name], self._trial
        of_videos = stage_scopes(self._steps)[step.stage] == "video"
        machine = step.machine(trial.device, min(self._cores, MOST_THREADS) if of_videos else 1)
        # The first call loads, imports, compiles, and starts the decoders.
        self._first_call(step, machine)
        count = machine.threads * (1 if machine.device == "cpu" else 4) if of_videos else EXAMPLES
        if name in ("decode", "encode"):
            count = 8 * machine.threads
        self._examples, began = count, time.perf_counter()
        step.run(self, self._videos(count))
        each = (time.perf_counter() - began) / count
        if machine.device == "cpu":
            each *= machine.threads
        clip = Workload(trial.frames / FPS, trial.frames, *trial.size, CLASSES, count)
        kind = speeds.name_of(step)
        expected = step.cost(clip, machine.device).seconds * DRAWN_SHARE.get(kind, 1)
        amount, unit = (trial.frames, "frames") if of_videos else (1, "videos")
        return Speed(kind, machine.device, amount / each, unit, each / expected)

    def _first_call(self, step: Step, machine: Machine) -> None:
        for other in step.inputs():
            if other not in self._results:
                self._first_call(self._steps[other], machine)
        limit_threads(machine.threads)
        self.machine, self.loaded, self._examples = machine, {}, CLASSES
        step.run(self, self._videos(machine.threads if step.name == "decode" else 1))

    def _videos(self, count: int) -> list[Video]:
        return [Video(str(number), str(self._clip)) for number in range(count)]

    # The rest is what the executor asks.

    def fits(self, step: Step) -> Inputs:
        return self._read(step.name, per_video=False)

    def inputs(self, step: Step, video: Video) -> Inputs:
        return self._read(step.name, per_video=True)

    def save(self, step: Step, video: Video, work: Callable[[], Output]) -> None:
        self._results[step.name] = Result.gather(work())

    def saved_pieces(self, step: Step, video: Video) -> StepCache:
        raise NotImplementedError("a trial's clip is too short to cut")

    def fit(self, step: FitStep) -> None:
        inputs = self._read(step.name, per_video=True)
        examples = [Example(str(n % CLASSES), None, inputs) for n in range(self._examples)]
        training = Training(examples, [], self.fits(step), _NoCheckpoint())
        machine = step.machine(self.machine.device, self.machine.threads)
        self._results[step.name] = Result.gather(step.fit(training, machine))

    def summarize(self, write: Callable[..., None]) -> None:
        raise NotImplementedError("a report needs a run folder")

    def _read(self, name: str, per_video: bool) -> Inputs:
        read = self._steps[name].inputs()
        return {n: self._results[n] for n in read if self._steps[n].per_video == per_video}


class _NoCheckpoint:
    def load(self) -> None:
        return None

    def save(self, state: Arrays) -> None:
        pass


def time_saving(folder: Path) -> Speed:
    """Time the cache on small results, each saved and then packed."""
    cache, keys = StepCache(folder / "cache"), [f"{number:032x}" for number in range(SAVED)]
    arrays = {"pooled": np.ones((12, 512), np.float32), "windows": np.ones((12, 3), int)}
    began = time.perf_counter()
    for key in keys:
        cache.compute(key, lambda: arrays, ())
    cache.pack(keys)
    each = (time.perf_counter() - began) / SAVED
    return Speed(speeds.SAVE, "cpu", 1 / each, "results", each / SAVE_SECONDS)
