"""Following videos to their new ids, so that a saved split keeps them on their sides."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from hotpool.datasets.catalog import Video
from hotpool.store.hashing import text_digest


class Listed(NamedTuple):
    """What an id stood for. `frames` and `file` are digests of contents."""

    frames: str
    group: str
    file: str = ""


# By id.
Listing = Mapping[str, Listed]


def recording_id(video: Video) -> str:
    """A segment's id is its file's, an `@` and its times."""
    return video.id.rpartition("@")[0] if video.is_segment and "@" in video.id else video.id


def listing(videos: Iterable[Video], checksums: Mapping[str, str]) -> Listing:
    def listed(video: Video) -> Listed:
        file = f"{checksums.get(video.path, video.path)!a} {video.member!a}"
        frames = f"{file} {[*map(float, video.span)]}"
        # A timeline's stretches have their recording for a group, which is renamed with it.
        is_recording = video.is_segment and video.group == recording_id(video)
        group = "" if is_recording else video.group or ""
        return Listed(text_digest(frames)[:16], group, text_digest(file)[:16])

    return {video.id: listed(video) for video in videos}


def renamed_ids(then: Listing, now: Listing) -> dict[str, str]:
    """For each id with new frames, the last one in `then` that had them and no longer does.

    That is what renaming a folder, or numbering its files again, leaves behind.
    """
    changed = {id_ for id_ in then if id_ not in now or now[id_].frames != then[id_].frames}
    given_up = {listed.frames: id_ for id_, listed in then.items() if id_ in changed}
    renamed = {}
    for id_, (frames, group, _) in now.items():
        old = given_up.get(frames)
        # An id that was there before stays with its group.
        if old is not None and (id_ not in then or (id_ in changed and group == then[old].group)):
            renamed[id_] = old
    return renamed


def reused_ids(then: Listing, now: Listing) -> set[str]:
    """Ids that now name a video to which their roles do not belong.

    Otherwise an id with a new file keeps them, since that may be the same scene encoded again.
    """
    listed_frames = {listed.frames for listed in now.values()}
    files_given_up = {
        (old.file, old.group)
        for id_, old in then.items()
        if id_ not in now or now[id_].file != old.file
    }

    def is_reused(old: Listed, new: Listed) -> bool:
        is_of_another_group = old.frames in listed_frames and new.group != old.group
        had_another_name = new.file != old.file and (new.file, new.group) in files_given_up
        return new.frames != old.frames and (is_of_another_group or had_another_name)

    return {id_ for id_ in then.keys() & now.keys() if is_reused(then[id_], now[id_])}
