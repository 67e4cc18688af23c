"""Warnings about labels and groups that are taken as typed, but were probably meant otherwise."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

from hotpool.datasets.catalog import Video, first_few
from hotpool.datasets.split_names import role_in_name

_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?", re.IGNORECASE)
_LIST = re.compile(r".+[;|].+|\[.*\]|\{.*\}|\(.*,.*\)")
# These also occur in the name of one class, as in "Pouring, but missing".
_JOINERS = re.compile(r"\s*[,+/&]\s*")


def label_warnings(videos: Iterable[Video], origin: Path) -> list[str]:
    labels = sorted({video.label for video in videos if video.label is not None})
    return [f"{origin}: {doubt}." for doubt in _doubts(labels)]


def folder_warnings(videos: Iterable[Video], origin: Path) -> list[str]:
    """For videos that were labelled by their folders, where the classes may be a level deeper."""
    inside: dict[str, set[str]] = defaultdict(set)
    classes, labelled = set(), set()
    for video in videos:
        top, *deeper = video.id.split("/")
        inside[top].update(deeper[:-1][:1])
        if video.label is not None:
            classes.add(video.label)
            labelled.add(top)
    if lost := [top for top in inside if top not in labelled and inside[top] & classes]:
        return [
            f"{origin}: the videos in {first_few(lost)} get no label, as that is not `train`, "
            "`val` or `test`. If it is a side of the split, rename it."
        ]
    if labelled != classes:
        return []
    if len(classes) == 1 and len(inside[only := min(classes)]) > 1:
        return [f"{origin}: {only} is the only class. If it holds the classes, give that folder."]
    trained = {name for top in classes if role_in_name(top) == "train" for name in inside[top]}
    if len(sides := sorted(top for top in classes if inside[top] & trained)) > 1:
        return [
            f"{origin}: {first_few(sides)} are taken for classes. If they are the sides of a "
            "split, name them `train`, and `val` or `test`."
        ]
    return []


def twin_warnings(names: list[str], origin: Path) -> list[str]:
    return [f"{origin}: {doubt}." for doubt in _twins(names)]


def multilabel_warnings(classes: list[str], origin: Path) -> list[str]:
    """`classes` are what is left of the labels once they are split at `;`."""
    doubts = list(_twins(classes))
    if lists := _lists(classes):
        doubts.append(
            f"some classes look like lists ({first_few(map(repr, lists))}). Only `;` splits a "
            "label, so each is one class"
        )
    return [f"{origin}: {doubt}." for doubt in doubts]


def task_hint(label: str) -> str:
    """The end of a message about a class that may have been meant for another task."""
    if _NUMBER.fullmatch(label):
        return ". If the labels are numbers to predict, set task=regress"
    return ". If a label holds several classes, set task=multilabel" if ";" in label else ""


def _side_by_side(twins: list[str]) -> str:
    """The spellings for a message, with escapes where the eye cannot tell them apart."""
    looks = {unicodedata.normalize("NFKC", twin) for twin in twins}
    return " and ".join(map(repr if len(looks) == len(twins) else ascii, twins))


def twin_groups(videos: Iterable[Video]) -> Iterator[str]:
    """Warn of groups that differ only in spelling, which a split could put on different sides."""
    return _twins(sorted({video.group for video in videos if video.group}), "groups", "groups")


def _twins(labels: list[str], typed: str = "labels", meant: str = "classes") -> Iterator[str]:
    spellings = defaultdict(list)
    for label in labels:
        spellings[_folded(label)].append(label)
    if twins := [_side_by_side(same) for same in spellings.values() if len(same) > 1]:
        yield (
            f"the {typed} {first_few(twins, '; ')} differ only in case, spacing or Unicode form, "
            f"and count as separate {meant}. Spell them alike if they are one"
        )


def _doubts(labels: list[str]) -> Iterator[str]:
    yield from _twins(labels)
    numbers = [label for label in labels if _NUMBER.fullmatch(label)]
    if 2 * len(numbers) > len(labels):
        yield (
            f"the labels look like numbers ({first_few(map(repr, numbers))}). Each spelling is a "
            "class of its own, with no order among them. To predict a number, set task=regress"
        )
    if lists := _lists([label for label in labels if not _NUMBER.fullmatch(label)]):
        yield (
            f"some labels look like lists ({first_few(map(repr, lists))}). A video has one label, "
            "so each list is a class of its own. For several, split them by `;` and set "
            "task=multilabel"
        )


def _lists(labels: list[str]) -> list[str]:
    uses = Counter(part for label in labels for part in set(_JOINERS.split(label)))
    return [label for label in labels if _is_list(label, uses)]


def _folded(label: str) -> str:
    folded = unicodedata.normalize("NFKC", unicodedata.normalize("NFKD", label).casefold())
    # Format characters, such as the zero-width space, do not show.
    return " ".join("".join(c for c in folded if unicodedata.category(c) != "Cf").split())


def _is_list(label: str, uses: Counter[str]) -> bool:
    """`uses` counts the labels that each part occurs in."""
    parts = _JOINERS.split(label)
    words_and_commas = "," in label and not any(" " in part for part in parts)
    of_known_parts = len(parts) > 1 and all(uses[part] > 1 for part in parts)
    return bool(_LIST.fullmatch(label)) or words_and_commas or of_known_parts
