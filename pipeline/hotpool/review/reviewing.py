"""The whole review of a run."""

import math
from collections import Counter
from collections.abc import Sequence
from functools import partial

import numpy as np

from hotpool.datasets.catalog import Video, first_few
from hotpool.review import stretches
from hotpool.review.duplicates import duplicates
from hotpool.review.finding import TITLES, Finding, Review
from hotpool.review.labelling import worth_labelling
from hotpool.review.out_of_fold import out_of_fold
from hotpool.review.source import ReviewedRun
from hotpool.review.vectors import fisher_vectors, frozen_vectors, gaussian_features
from hotpool.steps.graph import CLASSIFY, backbone_steps
from hotpool.tasks import task_of
from hotpool.tasks.pooled import PooledTask
from hotpool.tasks.timeline import Timeline
from hotpool.tasks.verdicts import OutOfFold

# Checking labels takes at least this many training videos. Fewer cannot vouch for each other.
FEWEST_LABELS = 6

# By id, the model's prediction for an unlabelled video, and its doubt in that.
Guesses = dict[str, tuple[str | None, float]]


def review(run: ReviewedRun, decoding_seconds: float = math.inf) -> Review:
    """Everything but the frames of possible duplicates comes from the cache."""
    failed = run.failures()
    videos = [video for video in run.videos if video.id not in failed]
    backbones = [step.name for step in backbone_steps(run.settings)]
    if not (videos and backbones):
        return Review(notes=["No video has a backbone's features, so nothing can be reviewed."])
    found = Review()
    if failed:
        found.notes.append(f"Failed videos are left out: {first_few(failed)}.")
    task, vectors = task_of(run.settings), frozen_vectors(run, backbones, videos)
    if isinstance(task, PooledTask):
        guesses = _add_labels(found, run, task, videos, vectors)
    else:
        guesses = _add_stretches(found, run, videos)
    if run.splits:
        found.findings["duplicate"], notes = duplicates(run, videos, vectors, decoding_seconds)
        found.notes += notes
    if any(video.label is None for video in videos):
        found.findings["unlabelled"] = _to_label(videos, vectors, _teaches(run, videos), guesses)
    found.findings = {
        kind: sorted(found.findings[kind], key=lambda finding: -finding.score)
        for kind in TITLES
        if kind in found.findings
    }
    return found


def _teaches(run: ReviewedRun, videos: Sequence[Video]) -> np.ndarray:
    """Whether each video's label may be learned from. One that is only ever tested may not."""
    folds = run.splits
    learned = {name for of in folds.values() for name, role in of.items() if role != "test"}
    return np.array([v.label is not None and (v.id in learned or not folds) for v in videos])


def _originals(run: ReviewedRun, videos: Sequence[Video], teaches: np.ndarray) -> np.ndarray:
    """For each video, the position of the first copy of it that `teaches`, or else its own.

    Copies have the same label and cached result. They are judged as one, since each would vouch for
    the other's label.
    """
    backbone = backbone_steps(run.settings)[0].name
    keys = [(video.label, run.locate(backbone, video) or video.id) for video in videos]
    first = {keys[place]: place for place in np.flatnonzero(teaches)[::-1]}
    return np.array([first.get(key, place) for place, key in enumerate(keys)])


def _add_labels(
    found: Review, run: ReviewedRun, task: PooledTask, videos: Sequence[Video], vectors: np.ndarray
) -> Guesses:
    teaches = _teaches(run, videos)
    originals = _originals(run, videos, teaches)
    teaches &= originals == np.arange(len(videos))
    teachers = [video for video, does in zip(videos, teaches, strict=True) if does]
    if len(teachers) < FEWEST_LABELS or len({video.label for video in teachers}) < 2:
        if any(video.label is not None for video in videos):
            found.notes.append(
                f"Labels are not checked: that takes {FEWEST_LABELS} training videos or more, "
                "and two labels that differ."
            )
        return {}
    taught = Counter(name for video in teachers for name in task.classes([video.label or ""]))
    every = task.classes(video.label for video in videos if video.label is not None)
    if rare := [name for name in every if taught[name] < 2]:
        found.notes.append(
            f"With one training video at most, {first_few(map(repr, rare))} cannot be checked, "
            "and is doubted even where it is right."
        )
    groups = [video.group or (video.path, video.member) for video in teachers]
    features = gaussian_features(vectors, teaches, fisher_vectors(run, videos))
    model = OutOfFold(teaches, partial(out_of_fold, features, teaches, groups))
    verdicts = task.verdicts([video.label for video in videos], model)
    judged = [(video, verdicts[place]) for video, place in zip(videos, originals, strict=True)]
    found.findings["label"] = [
        Finding(video, doubt, video.label, prediction if disagrees else None)
        for video, (prediction, doubt, disagrees) in judged
        if video.label is not None
    ]
    return {video.id: (v.prediction, v.doubt) for video, v in judged if video.label is None}


def _add_stretches(found: Review, run: ReviewedRun, videos: Sequence[Video]) -> Guesses:
    """Each recording is judged by the first fold that predicts it without having learned it."""
    if not run.folds:
        return {}
    contradicted = found.findings["label"] = []
    uncertain = found.findings["stretch"] = []
    guesses: Guesses = {}
    for video in videos:
        tests = (
            f for f, of in run.folds.items() if video.label is None or of.get(video.id) == "test"
        )
        if fold := next(tests, None):
            timeline = Timeline.from_arrays(run.result(CLASSIFY, video, fold))
            uncertain += stretches.least_certain(video, fold, timeline)
            if video.label is None:
                guesses[video.id] = None, stretches.mean_doubt(timeline)
            else:
                contradicted += stretches.contradicted(video, fold, timeline)
    return guesses


def _to_label(
    videos: Sequence[Video], vectors: np.ndarray, teaches: np.ndarray, guesses: Guesses
) -> list[Finding]:
    """The unlabelled videos to label next. Without a model, all are equally doubtful."""
    places = [n for n, video in enumerate(videos) if video.label is None]
    predictions, doubts = zip(
        *(guesses.get(videos[n].id, (None, 1.0)) for n in places), strict=True
    )
    picks = worth_labelling(vectors[places], np.array(doubts), vectors[teaches])
    return [Finding(videos[places[n]], share, suggestion=predictions[n]) for n, share in picks]
