"""Folds that test only some of the classes, as when each subject is left out and has one class.

Among fewer classes a guess scores more, so a mean over such folds flatters the model.
"""

from collections.abc import Iterator, Sequence
from statistics import fmean

from hotpool.datasets.catalog import Folds, Video, first_few

# What guessing may gain in this way with no warning, since a rare class often misses a fold.
SLACK = 0.05


def narrow_folds(videos: Sequence[Video], folds: Folds) -> Iterator[str]:
    """A warning, if some fold tests one class alone, or the folds lack enough classes to matter."""
    labels = {video.id: video.label for video in videos if video.label is not None}
    tested = {
        fold: classes
        for fold, roles in folds.items()
        if (classes := {labels[id_] for id_ in labels.keys() & roles if roles[id_] == "test"})
    }
    if not tested:
        return
    count = len(set().union(*tested.values()))
    # Among k classes, guessing has an expected balanced accuracy of 1 / k, and about that mAP.
    by_fold, overall = fmean(1 / len(classes) for classes in tested.values()), 1 / count
    causes = []
    if alone := [fold for fold, classes in tested.items() if len(classes) == 1]:
        causes.append(
            f"Only one class is tested in {first_few(alone)}, so mAP is undefined there, and "
            "balanced accuracy is that class's accuracy."
        )
    if by_fold - overall > SLACK:
        causes.append(
            f"Some folds test only some of the {count} classes, so as a mean over the folds, "
            "balanced accuracy and mAP may be too high. Go by the report's scores of all folds "
            "together."
        )
    if causes:
        yield " ".join(causes)
