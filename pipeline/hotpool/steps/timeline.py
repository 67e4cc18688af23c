"""The `train` stage of the task `timeline`: from the backbones' time steps to bouts."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from hotpool.datasets.bouts import Bout
from hotpool.datasets.catalog import Video, first_few
from hotpool.errors import InputError
from hotpool.learning.timeline.recordings import step_seconds
from hotpool.learning.timeline.stillness import unchanging
from hotpool.settings import Settings
from hotpool.steps.base import (
    Compute,
    Cost,
    FitStep,
    Inputs,
    Machine,
    Step,
    Training,
    VideoStep,
    Workload,
)
from hotpool.steps.decode import open_clip
from hotpool.steps.describe import backbone_names
from hotpool.steps.time_steps import TimeSteps
from hotpool.steps.views import windows_of
from hotpool.store.result import Arrays, Result
from hotpool.tasks.timeline import Timeline, bouts_in
from hotpool.tasks.timeline.labels import PAST_THE_END_SECONDS, in_picture, within
from hotpool.tasks.timeline.samples import LONGEST_STEP_SECONDS

# For one time step on one core.
FIT_SECONDS = 6e-4
PREDICT_SECONDS = 2e-4


class FitTimeline(FitStep):
    name = "head"
    stage = "train"
    section = "timeline"

    def inputs(self) -> tuple[str, ...]:
        return backbone_names(self.settings)

    def identity(self) -> dict[str, Any]:
        settings = self.settings
        if settings.timeline.head == "logistic":
            return {"task": settings.task, "head": "logistic", "c": settings.head.c}
        return {"task": settings.task, "seed": settings.seed} | super().identity()

    def reads_groups(self) -> bool:
        return True

    def cost(self, video: Workload, device: str) -> Cost:
        return Cost(FIT_SECONDS * _step_count(video, self.settings), 3e6 / video.videos)

    def fixed_seconds(self) -> float:
        return 3.0

    def fit(self, training: Training, machine: Machine) -> Arrays:
        from hotpool.learning.timeline.fitting import fit_baseline, fit_head
        from hotpool.learning.timeline.recordings import Labelled

        settings, names = self.settings, self.inputs()
        recordings = [
            Labelled(partial(_time_steps, names, e.inputs), bouts_in(e.label), e.group)
            for e in (*training.train, *training.validation)
        ]
        for recording in recordings:
            recording.bouts = _seen(recording.bouts, recording.edges)
        if settings.timeline.head == "logistic":
            return fit_baseline(recordings, settings.head.c)
        return fit_head(recordings, settings.timeline, settings.seed)


class FindBouts(VideoStep):
    name = "classify"
    stage = "train"
    warns = True

    def inputs(self) -> tuple[str, ...]:
        return ("decode", *backbone_names(self.settings), "head")

    def identity(self) -> dict[str, Any]:
        return {}

    def cost(self, video: Workload, device: str) -> Cost:
        steps = _step_count(video, self.settings)
        return Cost(PREDICT_SECONDS * steps, steps * (8 + 4 * video.classes))

    def load(self, fits: Inputs, machine: Machine) -> Compute:
        from hotpool.learning.timeline.head import Head

        head, names = Head(dict(fits["head"])), backbone_names(self.settings)

        def compute(video: Video, inputs: Inputs) -> Arrays:
            end_seconds = float(open_clip(video, inputs, self.settings).edges[-1])
            steps = _time_steps(names, inputs, end_seconds)
            probabilities = head.probabilities(steps)
            bouts = head.bouts(steps.edges, probabilities)
            found = Timeline(
                head.behaviours, steps.edges, probabilities, head.thresholds, bouts, head.instants
            )
            return {**found.to_arrays(), "unchanging": unchanging(steps)}

        return compute

    def warnings(self, video: Video, result: Result) -> list[str]:
        found, seconds = [], step_seconds(result["edges"])
        # At a fixed rate, the run has warned of long time steps before it began.
        is_native = self.settings.video.fps == "native"
        # The last step also has the frames that fill no window.
        longest = np.diff(result["edges"])[:-1].max(initial=0)
        if is_native and round(seconds, 3) > LONGEST_STEP_SECONDS:
            found.append(
                f"at its own rate a time step lasts {seconds:.2g} s, so shorter bouts are missed"
            )
        elif is_native and longest > 3 * max(seconds, LONGEST_STEP_SECONDS / 2):
            found.append(
                f"its frames are uneven, so a time step lasts up to {longest:.3g} s, where bouts "
                "are missed or run together; set video.fps to a number"
            )
        if len(edges := result["edges"]) == 2:
            found.append(
                f"it lasts only {edges[1] - edges[0]:.2g} s, which is one time step, so what is "
                "predicted for it means little"
            )
        if len(still := result.get("unchanging", ())):
            times = first_few(f"from {start:.0f} to {end:.0f} s" for start, end in still)
            found.append(
                f"its picture does not change at all {times}; if it is blank or frozen there, and "
                "perhaps for longer, what is predicted for that time means nothing"
            )
        return found


def unseen_bouts(video: Video, decoded: Result, settings: Settings) -> list[str]:
    """Warnings of bouts before the first frame or after the last, where there may be sound."""
    if not (bouts := bouts_in(video.label or "[]")):
        return []
    start, end = open_clip(video, {"decode": decoded}, settings).edges[[0, -1]].tolist()
    # A bout may overstep the picture a little, if some of it is seen.
    unseen = [
        bout
        for bout in bouts
        if max(start - bout.start_seconds, bout.end_seconds - end) > PAST_THE_END_SECONDS
        or not in_picture([bout], start, end)
    ]
    found = []
    if unseen and (first := unseen[0]).start_seconds < start:
        found.append(
            f"{first.label!r} is marked from {first.start_seconds:g} s, but the picture begins at "
            f"{start:.6g} s. What is marked before that is neither learned nor scored"
        )
    if unseen and (last := max(unseen, key=lambda bout: bout.end_seconds)).end_seconds > end:
        found.append(
            f"{last.label!r} goes on until {last.end_seconds:g} s, but the picture ends at "
            f"{end:.6g} s. What is marked after that is neither learned nor scored"
        )
    return found


def _seen(bouts: Sequence[Bout], edges: np.ndarray) -> list[Bout]:
    """The bouts, without what lies well outside the time steps, where there may be only sound."""
    # The last frames may fill no window, and so come after the last edge.
    slack = step_seconds(edges) + PAST_THE_END_SECONDS
    return within(bouts, edges[0] - slack, edges[-1] + slack)


def _time_steps(
    backbones: Sequence[str], inputs: Inputs, end_seconds: float | None = None
) -> TimeSteps:
    return TimeSteps([inputs[name] for name in backbones], end_seconds, peaks=True)


def _step_count(video: Workload, settings: Settings) -> int:
    return len(windows_of(video.frames_at(settings.video.fps), settings))


def steps(settings: Settings) -> list[Step]:
    if settings.source == "features":
        raise InputError("a timeline needs videos, since your own features have no times")
    if not backbone_names(settings):
        raise InputError("a timeline needs a backbone. Set i3d.streams=[rgb], or hub.models")
    return [FitTimeline(settings), FindBouts(settings)]
