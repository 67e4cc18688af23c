"""Each fold's predictions, and the scores of its test videos."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from hotpool.datasets.catalog import Video
from hotpool.errors import DamagedFile
from hotpool.learning.scores import mean_of_defined
from hotpool.report.source import ReportedRun
from hotpool.steps.graph import CLASSIFY, HEAD
from hotpool.tasks import task_of
from hotpool.tasks.base import Predictions, Scores, Task


def predictions(run: ReportedRun, fold: str) -> Predictions:
    task, fit = task_of(run.settings), run.fit(HEAD, fold)
    videos: list[Video] = []
    failed: list[Video] = []
    for video in run.members(fold):
        if run.folds[fold].get(video.id, "test") == "test":
            (failed if run.failure(video, CLASSIFY, fold) else videos).append(video)
    outputs = [task.output(run.result(CLASSIFY, video, fold)) for video in videos]
    return Predictions(fit, videos, outputs, failed)


def fold_scores(task: Task, predicted: Predictions) -> Scores:
    """A fold's counts of test videos, and its scores if it has a labelled test video."""
    tested = predicted.labelled()
    counts = {"test_videos": len(tested.videos), "failed_test_videos": len(tested.failed)}
    return counts | (task.scores(tested) if tested.videos else {})


def score_warnings(run: ReportedRun) -> list[str]:
    """The task's warnings about what the model cannot be relied on for, from all folds' tests.

    Results are read lazily, so a task that has no such warnings reads none.
    """
    task = task_of(run.settings)

    def output(video: Video, fold: str) -> Any:
        with suppress(DamagedFile):
            if run.locate(CLASSIFY, video, fold):
                return task.output(run.result(CLASSIFY, video, fold))
        return None

    tested = (
        (video.label, output(video, fold))
        for fold, roles in run.folds.items()
        for video in run.members(fold)
        if video.label is not None and roles.get(video.id) == "test"
    )
    return list(task.score_warnings((v.label for v in run.videos if v.label is not None), tested))


def averages(task: Task, folds: dict[str, Scores]) -> Scores:
    """The mean of each metric, over the folds in which it is defined."""
    return task.arranged(
        {
            metric.name: mean_of_defined(scores.get(metric.name) for scores in folds.values())
            for metric in (*task.headline, *task.metrics)
        }
    )


def scores_together(task: Task, folds: Iterable[Predictions]) -> Scores | None:
    """Each metric over the test videos of all folds as one set, if several folds have any.

    Folds that are too small or too alike to define a score by themselves still do so together.
    """
    tested = [labelled for fold in folds if (labelled := fold.labelled()).videos]
    if len(tested) < 2:
        return None
    scores = task.scores_together(tested)
    return {metric.name: scores[metric.name] for metric in task.metrics}
