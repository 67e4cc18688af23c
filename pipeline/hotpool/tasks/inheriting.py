"""The roles that today's videos inherit from a saved split, under whatever ids they had there."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from hotpool.datasets.catalog import Folds, Video
from hotpool.tasks.renaming import Listing, recording_id, renamed_ids, reused_ids


def follow_files(saved: Mapping[str, Folds], then: Listing, now: Listing) -> Listing:
    """Move the roles of renamed videos to their new ids, in the folds of each saved split.

    Gives the listing to remember: the videos that have gone, oldest first, and then today's.
    """
    renamed, reused = renamed_ids(then, now), reused_ids(then, now)
    # A video that has gone may come back, so it gets an id of its own if another takes its name.
    listed_frames = {listed.frames for listed in now.values()}
    taken = (id_ for id_ in then if id_ in renamed or id_ in reused)
    displaced = {f"/{then[i].frames}": i for i in taken if then[i].frames not in listed_frames}
    for roles in (roles for folds in saved.values() for roles in folds.values()):
        moved = {new: roles[old] for new, old in (renamed | displaced).items() if old in roles}
        for id_ in reused:
            roles.pop(id_, None)
        roles |= moved
    gone = {id_: listed for id_, listed in then.items() if id_ not in now}
    return {**gone, **{new: then[old] for new, old in displaced.items()}, **now}


def with_heirs(saved: Folds, videos: list[Video], known: Listing) -> Folds:
    """Roles too for the videos of a recording or a group whose earlier videos have all gone.

    A recording that is cut at other times has other ids. Its contents are the surest sign of it,
    so they go first, then its name, and then its group. `known` has today's and earlier videos.
    """
    ids = {id_ for roles in saved.values() for id_ in roles}
    if not ids or all(video.id in ids for video in videos):
        return saved
    files = {id_: listed.file for id_, listed in known.items()}
    saved = _inherit(saved, videos, files.items(), files)
    # A saved id does not say whether it was a segment's, so it is filed under both readings.
    names = [(id_, name) for id_ in ids for name in (id_, id_.rpartition("@")[0])]
    saved = _inherit(saved, videos, names, {video.id: recording_id(video) for video in videos})
    groups = {id_: listed.group for id_, listed in known.items()}
    return _inherit(saved, videos, groups.items(), groups)


def _inherit(
    saved: Folds, videos: list[Video], members: Iterable[tuple[str, str]], family: Mapping[str, str]
) -> Folds:
    """A family passes on the roles that all its saved ids share, unless a class would go untrained.

    `members` are pairs of an id and a family, and `family` has that of each of today's ids. An
    empty name is no family.
    """
    saved_ids = {id_ for roles in saved.values() for id_ in roles}
    roles_of = defaultdict(set)
    for id_, name in members:
        if name and id_ in saved_ids:
            roles_of[name].add(tuple(roles.get(id_, "train") for roles in saved.values()))
    still_listed = {family[video.id] for video in videos if video.id in saved_ids}
    extended = {fold: dict(roles) for fold, roles in saved.items()}
    for video in videos:
        if family[video.id] not in still_listed and len(earlier := roles_of[family[video.id]]) == 1:
            [in_each_fold] = earlier
            for roles, role in zip(extended.values(), in_each_fold, strict=True):
                roles[video.id] = role

    def trained(folds: Folds) -> list[set[str | None]]:
        return [{v.label for v in videos if of.get(v.id) != "test"} for of in folds.values()]

    return extended if trained(extended) == trained(saved) else saved
