"""The videos of a run that are nearest to one video, under the tensor metric."""

import heapq
import warnings
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hotpool import disk
from hotpool.api.model import UNREAD_BOXES, Model, steps_for
from hotpool.api.names import (
    choose_fold,
    files_with_true_rates,
    find_video,
    is_unchanged,
    with_boxes,
)
from hotpool.datasets.catalog import Video
from hotpool.datasets.features import check_widths
from hotpool.errors import InputError, VideoError
from hotpool.runs.run import Run
from hotpool.settings import loading
from hotpool.steps.base import Machine
from hotpool.steps.describe import Describe
from hotpool.store.result import Result
from hotpool.tasks import task_of


class Neighbour(NamedTuple):
    """Descriptors have unit length, so `distance` is between 0 and 2."""

    id: str
    label: str | None
    distance: float


def nearest(
    run: Run,
    text: str,
    count: int,
    fold: str | None = None,
    warn: Callable[[str], None] = warnings.warn,
    *,
    boxes: Path | None = None,
    fps: float | None = None,
) -> list[Neighbour]:
    """`text` is a file or an id. One descriptor is in memory at a time."""
    if task_of(run.settings).rows_are_bouts:
        raise InputError(
            f"{run.folder}: its task is timeline, so no video has a descriptor to compare"
        )
    if run.folds or fold:
        fold = choose_fold(run, fold)
        read = _from_cache(run, fold)
    else:
        settings = loading.changed(run.settings, {"adapt.enabled": False}, "similar")
        run = run.variant(settings, {})
        read = _from_frozen_features(run)
    if (boxes or fps) and run.settings.source == "features":
        raise InputError(
            f"--boxes and --fps are for videos, and {run.folder} has your own features"
        )
    if boxes and not any(step.reads_boxes for step in steps_for(run.settings, Describe.name)):
        warn(UNREAD_BOXES)
    failures = run.failures()
    videos = [video for video in run.members(fold) if video.id not in failures]
    try:
        asked = find_video(run, text, warn)
        is_same = is_unchanged(run, asked) if disk.exists(text) else not run.replaced([asked])
        if asked in videos and not is_same:
            warn(f"{asked.id}: changed after {run.folder} read it. The list may hold its old self")
        if boxes or fps:
            asked = replace(with_boxes(asked, boxes), fps=fps or asked.fps)
        is_cached = is_same and asked in videos
        wanted = read(asked) if is_cached else _computed(run, fold, asked, warn)
    except VideoError as error:
        raise InputError(f"{text}: {error}") from error
    if is_cached:
        for cause in Describe(run.settings).warnings(asked, Result({"descriptor": wanted})):
            warn(f"{asked.id}: {cause}")
    neighbours = (
        Neighbour(video.id, video.label, float(np.linalg.norm(read(video) - wanted)))
        for video in videos
        if not (is_cached and video.id == asked.id)
    )
    found = heapq.nsmallest(count, neighbours, key=lambda neighbour: neighbour.distance)
    for change in run.replaced([run.by_id[near.id] for near in found if near.id != asked.id]):
        warn(change)
    return found


def _from_cache(run: Run, fold: str) -> Callable[[Video], np.ndarray]:
    return lambda video: _descriptor(run.result(Describe.name, video, fold))


def _from_frozen_features(run: Run) -> Callable[[Video], np.ndarray]:
    step = Describe(run.settings)
    compute = step.load({}, Machine())

    def read(video: Video) -> np.ndarray:
        inputs = {name: run.result(name, video) for name in step.inputs()}
        return _descriptor(Result.gather(compute(video, inputs)))

    return read


def _computed(run: Run, fold: str | None, video: Video, warn: Callable[[str], None]) -> np.ndarray:
    if run.settings.source == "features":
        for warning in check_widths([video], run.folder, run.settings.reading.feature_layout):
            warn(warning)
    model = Model.of_run(run, fold, Describe.name)
    for doubt in model.doubts_about(video, video.path in files_with_true_rates(run)):
        warn(f"{video.id}: {doubt}")
    with model.load().of_video(video, warn=lambda cause: warn(f"{video.id}: {cause}")) as results:
        return _descriptor(results[Describe.name])


def _descriptor(result: Result) -> np.ndarray:
    return result["descriptor"].astype(np.float32)
