"""Folds whose scores say less than they seem to, as when each subject has one diagnosis."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import chain
from statistics import fmean

from hotpool.datasets.catalog import Folds, Role, Video, first_few

# Gives the classes in one label. A number has none.
ClassesIn = Callable[[str], Sequence[str]]

# What guessing may gain from narrow folds with no warning, since a rare class often misses a fold.
SLACK = 0.05
# With fewer groups of one label each, all test videos are often right by luck.
FEWEST_TESTED_GROUPS = 10


def weak_folds(
    videos: Sequence[Video], folds: Folds, classes_in: ClassesIn, taught: Sequence[Role]
) -> list[str]:
    """Warnings, in whole sentences. The head learns from the videos whose roles are `taught`."""
    labelled = [video for video in videos if video.label is not None]

    def having(*wanted: Role) -> dict[str, list[Video]]:
        found = {f: [v for v in labelled if of.get(v.id) in wanted] for f, of in folds.items()}
        return {fold: own for fold, own in found.items() if own}

    tested = having("test")
    return [
        *_narrow_tests(tested, classes_in),
        *_few_tested_groups(list(chain(*tested.values())), labelled),
        *_classes_of_one_group(having(*taught), classes_in),
    ]


def _narrow_tests(tested: Mapping[str, list[Video]], classes_in: ClassesIn) -> Iterator[str]:
    """Among fewer classes a guess scores more, so a mean over such folds flatters the model."""
    labels = {fold: Counter(video.label or "" for video in own) for fold, own in tested.items()}
    together = sum(labels.values(), Counter[str]())
    if not any(map(classes_in, together)):
        return

    def guessed(counts: Counter[str]) -> float:
        """About the mAP of a guess: the mean share of the videos that each class there has."""
        classes = {name for label in counts for name in classes_in(label)}
        marks = sum(count * len(classes_in(label)) for label, count in counts.items())
        return marks / counts.total() / max(len(classes), 1)

    if alone := [fold for fold, counts in labels.items() if len(counts) == 1]:
        yield (
            f"Only one label is tested in {first_few(alone)}, so mAP is undefined there, and a "
            "model that always says that label is never wrong."
        )
    if fmean(map(guessed, labels.values())) - guessed(together) > SLACK:
        yield (
            "Some folds test only some of the classes, so a score that is averaged over classes "
            "and then over folds may be too high. Go by the report's scores of all folds together."
        )


def _few_tested_groups(tested: Sequence[Video], labelled: Sequence[Video]) -> Iterator[str]:
    """Where all videos of a group have one label, each group is only one case."""
    cases = {(video.group, video.label) for video in tested}
    groups, count = {group for group, _ in cases}, len({video.id for video in tested})
    # With only a video or two in each group, their count misleads little.
    is_few = len(groups) < FEWEST_TESTED_GROUPS and 0 < 3 * len(groups) <= count
    if is_few and all(groups) and len(cases) == len(groups):
        has_others = len({video.group for video in labelled}) > len(groups)
        remedy = " With split.folds, every group is tested." if has_others else ""
        yield (
            f"The scored videos are of only {len(groups)} group(s) with one label each, so the "
            f"scores rest on that many cases, and may be far too high or too low by luck.{remedy}"
        )


def _classes_of_one_group(
    trained: Mapping[str, list[Video]], classes_in: ClassesIn
) -> Iterator[str]:
    """Such a group cannot be held out, so its videos vouch for each other in cross-validation."""
    lone: dict[str, None] = {}
    for videos in trained.values():
        groups, sizes = defaultdict(list), Counter(video.group for video in videos)
        for video in videos:
            for name in classes_in(video.label or ""):
                groups[name].append(video.group)
        for name, own in sorted(groups.items()):
            # A group that has videos of other classes too does not give this one away.
            if own[0] and len(set(own)) == 1 and sizes[own[0]] == len(own) > 1:
                lone[repr(name)] = None
    if lone:
        yield (
            f"A fold learns {first_few(lone)} from one group alone, and may learn to know that "
            "group instead. Its cross-validated figures and its probabilities are then too high."
        )
