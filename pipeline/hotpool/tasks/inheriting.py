"""The roles that today's videos inherit from a saved split, under whatever ids they had there."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping

from hotpool.datasets.catalog import Folds, Video
from hotpool.tasks.renaming import Listing, recording_id, renamed_ids, reused_ids


def follow_files(saved: Mapping[str, Folds], then: Listing, now: Listing) -> None:
    """Move the roles of renamed videos to their new ids, in the folds of each saved split."""
    renamed, reused = renamed_ids(then, now), reused_ids(then, now)
    for roles in (roles for folds in saved.values() for roles in folds.values()):
        moved = {new: roles[old] for new, old in renamed.items() if old in roles}
        for id_ in reused:
            roles.pop(id_, None)
        roles |= moved


def with_heirs(saved: Folds, videos: list[Video], known: Listing) -> Folds:
    """Roles too for the videos of a recording or a group whose earlier videos have all gone.

    A recording that is cut at other times has other ids. It is known by its contents, or else by
    its name. `known` has today's videos and the earlier ones.
    """

    def file(id_: str) -> str:
        return known[id_].file if id_ in known else ""

    def group(id_: str) -> str:
        return known[id_].group if id_ in known else ""

    saved = _inherit(saved, videos, lambda id_: [file(id_)], lambda video: file(video.id))
    # A saved id does not say whether it was a segment's, so it is filed under both readings.
    saved = _inherit(saved, videos, lambda id_: [id_, id_.rpartition("@")[0]], recording_id)
    return _inherit(saved, videos, lambda id_: [group(id_)], lambda video: group(video.id))


def _inherit(
    saved: Folds,
    videos: list[Video],
    families_of_id: Callable[[str], Iterable[str]],
    family_of: Callable[[Video], str],
) -> Folds:
    """A family passes on the roles that all its saved ids share. An empty name is no family.

    Nothing is passed on if a class would then go untrained.
    """
    saved_ids = {id_ for roles in saved.values() for id_ in roles}
    if not saved_ids or all(video.id in saved_ids for video in videos):
        return saved
    roles_of = defaultdict(set)
    for id_ in saved_ids:
        for family in filter(None, families_of_id(id_)):
            roles_of[family].add(tuple(roles.get(id_, "train") for roles in saved.values()))
    still_listed = {family_of(video) for video in videos if video.id in saved_ids}
    extended = {fold: dict(roles) for fold, roles in saved.items()}
    for video in videos:
        if family_of(video) not in still_listed and len(earlier := roles_of[family_of(video)]) == 1:
            [in_each_fold] = earlier
            for roles, role in zip(extended.values(), in_each_fold, strict=True):
                roles[video.id] = role

    def trained(folds: Folds) -> list[set[str | None]]:
        return [{v.label for v in videos if of.get(v.id) != "test"} for of in folds.values()]

    return extended if trained(extended) == trained(saved) else saved
