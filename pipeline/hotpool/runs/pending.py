"""What a run has yet to compute."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from hotpool.datasets.catalog import Video
from hotpool.runs.run import Run


class Missing(NamedTuple):
    """For a fit, `videos` are those that it will see."""

    step: str
    fold: str | None
    videos: list[Video]


def find_missing(run: Run, names: Sequence[str]) -> Iterator[Missing]:
    """What each of the named steps has yet to compute, fold by fold.

    A fit's key depends on which of its videos succeed. So while any of them is still to be
    computed, the fit and all after it count as missing, and their jobs skip what they find cached.
    """
    found: list[Missing] = []
    for name in names:
        step, lineage = run.steps[name], run.lineage[name]
        for fold in run.folds_of(name):
            members = step.select(run, fold, run.members(fold))
            usable = [v for v in members if not _fails_for_good(run, v, name, fold)]
            awaited = [other for other in found if fold is None or other.fold in (None, fold)]
            key_may_change = any(other.step in lineage.fits for other in awaited)
            if not step.per_video:
                ids = {v.id for o in awaited if o.step in lineage.video_steps for v in o.videos}
                key_may_change |= any(video.id in ids for video in usable)
            videos = usable if key_may_change else step.missing(run, fold, usable)
            if videos is not None:
                found.append(Missing(name, fold, videos))
                yield found[-1]


def _fails_for_good(run: Run, video: Video, name: str, fold: str | None) -> bool:
    failure = run.failure(video, name, fold)
    return failure is not None and not failure.transient
