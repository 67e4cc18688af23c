"""Which samples come from one file, and so must not speak for each other when validating."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from hotpool.datasets.catalog import Video
from hotpool.datasets.splits import linked_videos
from hotpool.tasks.base import Task

# Whole files are held out only if there are this many or more. With fewer, the head's penalty and
# calibration would be left to chance.
FEWEST_FILES = 10


def by_content(
    videos: Sequence[Video], checksums: Mapping[str, str], splits_copies: bool
) -> list[Video]:
    """The labelled videos, under paths at which copies of a file look like one file.

    With `splits_copies`, whole copies that differ in label stay apart.
    """
    labelled = [
        replace(video, path=checksums.get(video.path, video.path))
        for video in videos
        if video.label is not None
    ]
    if not splits_copies:
        return labelled
    cut = {video.path for video in labelled if video.is_segment}
    return [v if v.path in cut else replace(v, path=f"{v.path} {v.label}") for v in labelled]


def groups_of(
    videos: Sequence[Video], checksums: Mapping[str, str], task: Task
) -> list[str | None]:
    """Each video's own group, or else its file, if that has other segments or copies among them.

    A file that alone has some class is no group, since holding it out would leave none to learn.
    """
    files = [_file(video, checksums) for video in videos]
    labels = defaultdict(list)
    for file, video in zip(files, videos, strict=True):
        labels[file].append(video.label or "")
    whole: set[str] = set()
    if 1 < len(labels) < len(videos):
        classes = {file: task.classes(own) for file, own in labels.items()}
        spread = Counter(name for names in classes.values() for name in names)
        whole = {f for f in labels if len(labels[f]) > 1 and all(spread[c] > 1 for c in classes[f])}
    return [v.group or (f if f in whole else None) for v, f in zip(videos, files, strict=True)]


def exported_groups(
    videos: Sequence[Video], checksums: Mapping[str, str], task: Task
) -> dict[str, str]:
    """The group to export for each video, by id.

    An export no longer shows which videos share a file or frames, so such videos get one group.
    """
    labelled = by_content(videos, checksums, splits_copies=False)
    found = zip(labelled, groups_of(labelled, {}, task), strict=True)
    own = {video.id: video.group for video in videos if video.group}
    groups = dict(own)
    for unit in linked_videos([replace(video, group=group) for video, group in found], []):
        names = [own[v.id] for v in unit if v.id in own] or [v.group for v in unit if v.group]
        if len(unit) > 1 or names:
            name = names[0] if names else f"frames of {unit[0].id}"
            groups |= {video.id: own.get(video.id, name) for video in unit}
    return groups


def divides_a_recording(
    videos: Sequence[Video], roles: Mapping[str, str], checksums: Mapping[str, str]
) -> bool:
    """Whether a fold tests a segment of a file that it also learns from."""
    tested = {_file(v, checksums) for v in videos if v.is_segment and roles.get(v.id) == "test"}
    trained = (video for video in videos if roles.get(video.id) in ("train", "val"))
    return bool(tested) and any(_file(video, checksums) in tested for video in trained)


def validation_groups(
    trained: Sequence[Video], is_divided: bool, checksums: Mapping[str, str], task: Task
) -> list[str | None]:
    """`groups_of`, where holding out whole files is the better guide to the tested videos.

    It is not if the files are few, or if the fold `divides_a_recording`.
    """
    files = {_file(video, checksums) for video in trained}
    if len(files) < FEWEST_FILES or is_divided:
        return [video.group for video in trained]
    return groups_of(trained, checksums, task)


def _file(video: Video, checksums: Mapping[str, str]) -> str:
    return f"file {checksums.get(video.path, video.path)[:16]}{video.member or ''}"
