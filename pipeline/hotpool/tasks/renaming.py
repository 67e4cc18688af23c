"""Following videos to their new ids, so that a saved split keeps them on their sides."""

from collections.abc import Iterable, Mapping, Sequence

from hotpool.datasets.catalog import Video
from hotpool.store.hashing import text_digest

# By id, a digest of which frames the video is, and its group.
Listing = Mapping[str, Sequence[str]]


def listing(videos: Iterable[Video], checksums: Mapping[str, str]) -> Listing:
    def frames(video: Video) -> str:
        file = checksums.get(video.path, video.path)
        return text_digest(f"{file!a} {video.member!a} {[*map(float, video.span)]}")[:16]

    return {video.id: [frames(video), video.group or ""] for video in videos}


def renamed_ids(then: Listing, now: Listing) -> dict[str, str]:
    """For each id with new frames, the one that had them and no longer does.

    That is what renaming a folder, or numbering its files again, leaves behind.
    """
    changed = {id_ for id_ in then if id_ not in now or now[id_][0] != then[id_][0]}
    given_up = {frames: id_ for id_, (frames, _) in then.items() if id_ in changed}
    renamed = {}
    for id_, (frames, group) in now.items():
        old = given_up.get(frames)
        # An id that was there before stays with its group.
        if old is not None and (id_ not in then or (id_ in changed and group == then[old][1])):
            renamed[id_] = old
    return renamed
