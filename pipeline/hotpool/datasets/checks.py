"""What must hold of a catalog before any work starts."""

import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path

from hotpool.csv_text import is_text
from hotpool.datasets.catalog import Catalog, Role, Video
from hotpool.datasets.labels import task_hint
from hotpool.errors import InputError

# A video and what is wrong with it.
Problems = Iterator[tuple[Video, str]]

MAX_ID_CHARACTERS = 1000
_SHOWN = 10

# What is wrong with the labels of a catalog's fold, given the fold's name and roles.
LabelCheck = Callable[[Catalog, str, dict[str, Role]], Problems]


def check_catalog(catalog: Catalog, origin: Path, bad_labels: LabelCheck | None = None) -> None:
    """Raise one `InputError` that lists the first problems, each with its line of `origin`.

    Without `bad_labels`, each label is one class.
    """
    refuse(chain(_unfit_ids(catalog.videos), _clashing_ids(catalog.videos)), origin)
    shared_files = files_with_several_videos(catalog.videos)
    refuse(_mixed_units(shared_files), origin)
    for fold, roles in catalog.folds.items():
        of_labels = (bad_labels or _bad_classes)(catalog, fold, roles)
        refuse(chain(leaks(shared_files, fold, roles), of_labels), origin)


def files_with_several_videos(videos: Iterable[Video]) -> list[list[Video]]:
    """For each file that is listed more than once, its videos in the order of their starts."""
    by_file = defaultdict(list)
    for video in videos:
        by_file[video.path, video.member].append(video)
    return [
        sorted(same, key=lambda video: video.span[0]) for same in by_file.values() if len(same) > 1
    ]


def overlaps(segments: Iterable[Video]) -> Iterator[tuple[Video, Video]]:
    """Pairs that share frames, enough of them to link every run of overlapping segments.

    `segments` are of one file, in the order of their starts.
    """
    longest, reach = None, 0.0
    for video in segments:
        start, end = video.span
        if longest is not None and start < reach:
            yield longest, video
        if end > reach:
            longest, reach = video, end


def refuse(problems: Problems, origin: Path) -> None:
    """Raise an `InputError` if there are any problems."""
    lines = [
        f"{origin}, line {video.line}: {cause}" if video.line else f"{origin}: {cause}"
        for video, cause in islice(problems, _SHOWN)
    ]
    if more := sum(1 for _ in problems):
        lines.append(f"and {more:,} more")
    if lines:
        raise InputError("\n".join(lines))


def _name(video: Video) -> str:
    return f"{video.id!r} (line {video.line})" if video.line else repr(video.id)


def _unfit_ids(videos: Sequence[Video]) -> Problems:
    for video in videos:
        path = f"/{video.id}/"
        if len(video.id) > MAX_ID_CHARACTERS:
            yield video, f"the id is longer than the limit of {MAX_ID_CHARACTERS:,} characters"
        elif not is_text(video.id):
            yield video, f"the name {video.id!r} is not UTF-8, so HDF5 cannot hold it. Rename it"
        elif "//" in path or "/./" in path or "/../" in path:
            cause = "ids are HDF5 paths, with no empty, `.` or `..` part between slashes"
            yield video, f"{video.id!r} cannot be an id: {cause}"
        elif path.startswith("/_ids/"):
            yield video, f"{video.id!r} cannot be an id: `_ids` is each HDF5 file's list of ids"


def _clashing_ids(videos: Sequence[Video]) -> Problems:
    by_id: dict[str, Video] = {}
    for video in videos:
        if (first := by_id.setdefault(video.id, video)) is not video:
            yield video, f"repeats {_name(first)}. Remove one, or give each its own `id`"
    for video in videos:
        parent = video.id
        while parent := parent.rpartition("/")[0]:
            if parent in by_id:
                cause = "Ids are HDF5 paths, so give one of them another `id`"
                yield video, f"the id {video.id!r} lies inside {_name(by_id[parent])}. {cause}"
                break


def _mixed_units(shared_files: list[list[Video]]) -> Problems:
    """Files that are cut both by seconds and by frames.

    Whether two such segments overlap is unknown until the file is decoded.
    """
    for segments in shared_files:
        timed = [video for video in segments if video.start_seconds or video.end_seconds]
        counted = [video for video in segments if video.start_frame or video.end_frame]
        if timed and counted:
            cause = f"is cut by frames, and {_name(timed[0])} by seconds"
            yield counted[0], f"{counted[0].id!r} {cause}. Cut one file in one way"


def leaks(shared_files: list[list[Video]], fold: str, roles: dict[str, Role]) -> Problems:
    for segments in shared_files:
        for first, video in overlaps(video for video in segments if video.id in roles):
            if roles[first.id] != roles[video.id]:
                cause = f"shares frames with {_name(first)}, which is {roles[first.id]}"
                yield video, f"{video.id!r} is {roles[video.id]} in {fold}, but {cause}"


def lacking_labels(catalog: Catalog, fold: str, roles: dict[str, Role]) -> Problems:
    for video in catalog.videos:
        if video.id in roles and video.label is None:
            remedy = f"Give it one, or leave its {fold} cell empty"
            yield video, f"{video.id!r} is {roles[video.id]} in {fold}, but has no label. {remedy}"


def untrained_classes(
    catalog: Catalog,
    fold: str,
    roles: dict[str, Role],
    classes_in: Callable[[str], list[str]],
    hint: Callable[[str], str] = lambda name: "",
    nouns: tuple[str, str] = ("class", "video"),
) -> Problems:
    """A problem for each class that is in the fold but has no training video there.

    `classes_in` gives the classes of one label, and `hint` the end of the message about a class.
    """
    members = [(v, classes_in(v.label)) for v in catalog.videos if v.id in roles and v.label]
    known = {name for video, names in members if roles[video.id] == "train" for name in names}
    spellings = {_letters(name): name for name in known}
    for video, names in members:
        for name in (name for name in names if name not in known):
            known.add(name)
            cause = f"the {nouns[0]} {name!r} has no training {nouns[1]} in {fold}"
            if twin := spellings.get(_letters(name)):
                cause += f". Labels stay as typed, and {name!a} is not {twin!a}"
            yield video, cause + hint(name)


def _bad_classes(catalog: Catalog, fold: str, roles: dict[str, Role]) -> Problems:
    yield from lacking_labels(catalog, fold, roles)
    yield from untrained_classes(catalog, fold, roles, lambda label: [label], task_hint)


def _letters(label: str) -> str:
    """The label without case, accents, spaces or punctuation."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", label.casefold()))) or label
