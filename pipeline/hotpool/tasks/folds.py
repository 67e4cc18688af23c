"""A run's folds: the input's own, or made ones, which the run folder remembers."""

from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from hotpool import disk
from hotpool.datasets.catalog import Catalog, Folds, Video, first_few
from hotpool.datasets.checks import files_with_several_videos, leaks
from hotpool.datasets.splits import make_folds, recordings
from hotpool.errors import InputError
from hotpool.settings import Settings
from hotpool.store.files import read_json, write_json
from hotpool.tasks import task_of
from hotpool.tasks.base import Task
from hotpool.tasks.grouping import by_content
from hotpool.tasks.inheriting import follow_files, with_heirs
from hotpool.tasks.renaming import Listed, Listing, listing

SPLITS = "splits.json"
# Adding videos to a split moves its share of test videos by about this much.
SHARE_DRIFT = 0.05
DRAW_AGAIN = "Delete that file to draw the split again; the videos' features stay cached"


def settle_folds(
    catalog: Catalog,
    checksums: Mapping[str, str],
    settings: Settings,
    folder: Path,
    save: bool,
    earlier: Callable[[], Listing] = dict,
) -> Folds:
    """What the user should know of the folds is added to `catalog.warnings`.

    `earlier` lists the last run's videos, for a split that was saved without its own listing.
    """
    task = task_of(settings)
    videos = by_content(catalog.videos, checksums, task.splits_copies)
    if not (videos and settings.classify):
        return {}
    folds = catalog.folds
    if not folds:
        paths = {video.id: video.path for video in catalog.videos}
        path = folder / SPLITS
        was_saved = disk.exists(path)
        now = listing(catalog.videos, checksums)
        folds, warnings = _made(task.strata(videos), paths, settings, path, save, earlier, now)
        if was_saved:
            remedy = "The input may have changed since the split was drawn"
            if task.rows_are_bouts:
                lacks = _avoidable(videos, folds, task, settings)
            else:
                lacks = [*wanting(videos, folds, task), *_untested(videos, folds, task, settings)]
            warnings += [f"{path}: {lack}. {remedy}. {DRAW_AGAIN}." for lack in lacks]
        catalog.warnings += warnings
    elif not task.rows_are_bouts:
        catalog.warnings += [
            f"{fold} tests no video, and so has no scores. Only `test` rows are scored, not `val`."
            for fold, roles in folds.items()
            if "test" not in roles.values()
        ]
    if catalog.folds and not catalog.are_folds_made:
        catalog.warnings += _shared_groups(catalog.videos, folds, task)
    cast = {name for roles in folds.values() for name in roles}
    if folds and (idle := [v.id for v in videos if v.id not in cast]):
        catalog.warnings.append(
            f"{len(idle):,} labelled video(s) have no role in any fold, so they are neither "
            f"trained on, tested nor predicted: {first_few(idle)}."
        )
    catalog.warnings += task.fold_warnings(catalog.videos, folds)
    copies = files_with_several_videos(videos)
    # Published lists hold copies too, so they do not stop the run.
    found = [cause for fold, roles in folds.items() for _, cause in leaks(copies, fold, roles)]
    if found:
        more = f" (and {len(found) - 1:,} more)" if len(found) > 1 else ""
        catalog.warnings.append(f"Identical files are on both sides: {found[0]}{more}.")
    return folds


def changed_sides(before: Folds, now: Folds) -> int:
    """How many videos have another role in a fold of the same name."""
    roles = ((fold, name, role) for fold in now for name, role in now[fold].items())
    return len({n for fold, n, role in roles if before.get(fold, {}).get(n, role) != role})


def _shared_groups(videos: Sequence[Video], folds: Folds, task: Task) -> Iterator[str]:
    """Warn of groups on both sides of a fold. A user's own split may divide them on purpose."""
    for fold, roles in folds.items():
        trained, validated, tested = (
            {v.group for v in videos if v.group and roles.get(v.id) == role}
            for role in ("train", "val", "test")
        )
        if both := sorted(tested & (trained | validated)):
            yield (
                f"{fold} both learns from and tests on the group {first_few(map(repr, both))}, so "
                "its scores may be higher than on a new group."
            )
        # A timeline trains on its `val` recordings too.
        elif (both := sorted(trained & validated)) and not task.rows_are_bouts:
            yield (
                f"{fold} both trains and validates on the group {first_few(map(repr, both))}, so "
                "validation scores may be too high, and choose what suits only known groups."
            )


def wanting(
    videos: Sequence[Video], folds: Folds, task: Task, failed: Container[str] = ()
) -> Iterator[str]:
    """What these folds cannot learn or score without the videos whose ids are in `failed`."""
    teaching = ("train", "val") if task.rows_are_bouts else ("train",)
    for fold, roles in folds.items():
        cast = [
            (None if video.id in failed else roles[video.id], video.label)
            for video in videos
            if video.id in roles and video.label is not None
        ]
        if not any(role == "test" for role, _ in cast):
            yield f"{fold} tests no video, and so has no scores"
        trained = task.classes(label for role, label in cast if role in teaching)
        if lacking := sorted(set(task.classes(label for _, label in cast)) - set(trained)):
            names = first_few(map(repr, lacking))
            yield f"{fold} has no training video of {names}, which is never predicted"


def _avoidable(videos: list[Video], folds: Folds, task: Task, settings: Settings) -> list[str]:
    """What the saved split cannot learn or score, but a newly drawn one could.

    With few recordings every split may lack something, and drawing again would not help.
    """
    if lacks := list(wanting(videos, folds, task)):
        with suppress(InputError):
            anyway = set(wanting(videos, _draw(task.strata(videos), {}, settings), task))
            return [lack for lack in lacks if lack not in anyway]
    return []


def _untested(videos: list[Video], folds: Folds, task: Task, settings: Settings) -> Iterator[str]:
    """Classes that a saved split never tests, although one that is drawn today would."""

    def tested(folds: Folds) -> set[str]:
        ids = {id_ for roles in folds.values() for id_, role in roles.items() if role == "test"}
        return set(task.classes(video.label or "" for video in videos if video.id in ids))

    own = tested(folds)
    if own and own != set(task.classes(video.label or "" for video in videos)):
        with suppress(InputError):
            if lacking := sorted(tested(_draw(task.strata(videos), {}, settings)) - own):
                yield f"no video of {first_few(map(repr, lacking))} is tested"


def _made(
    videos: list[Video],
    paths: Mapping[str, str],
    settings: Settings,
    path: Path,
    save: bool,
    earlier: Callable[[], Listing],
    now: Listing,
) -> tuple[Folds, list[str]]:
    """The folds and their warnings. Each number of folds keeps its own saved assignment."""
    stored = read_json(path) if disk.exists(path) else {}
    saved, drawn_with = stored.get("splits", {}), stored.get("drawn_with", {})
    count = str(settings.split.folds)
    cast = {id_ for of_count in saved.values() for roles in of_count.values() for id_ in roles}
    listed = stored["listing"] if "listing" in stored else earlier()
    then = {id_: Listed(*entry) for id_, entry in listed.items() if id_ in cast}
    known = follow_files(saved, then, now)
    before = with_heirs(saved.get(count, {}), videos, known)
    folds = _draw(videos, before, settings)
    _check_groups(videos, folds, path)

    wanted = _drawing_settings(settings)
    is_new = not any(video.id in roles for roles in before.values() for video in videos)
    parted = _parted(videos, folds)
    # What deleting the file would give.
    fresh = folds
    if not is_new and (parted or count not in drawn_with):
        fresh = {}
        with suppress(InputError):
            fresh = _draw(videos, {}, settings)
    if is_new or (count not in drawn_with and fresh == folds):
        drawn_with[count] = wanted
    if count in drawn_with:
        warnings = list(_unapplied(drawn_with[count], wanted))
    else:
        warnings = list(_perhaps_unapplied(folds, fresh, settings))
    if parted:
        files = first_few(dict.fromkeys(paths[video.id] for video in parted))
        remedy = "Keeping them together would leave a class or a fold with no test video"
        if fresh and len(_parted(videos, fresh)) < len(parted):
            remedy = DRAW_AGAIN
        warnings.append(
            f"segments of one recording are on both sides, so the scores may be too high: {files}. "
            f"{remedy}"
        )
    if save:
        # A video that is taken out and put back returns to its side.
        saved[count] = {name: before.get(name, {}) | new for name, new in folds.items()}
        write_json(path, {"splits": saved, "drawn_with": drawn_with, "listing": known})
    return folds, [f"{path}: {warning}." for warning in warnings]


def _draw(videos: list[Video], before: Folds, settings: Settings) -> Folds:
    split = settings.split
    return make_folds(
        videos, before, folds=split.folds, test_fraction=split.test_fraction, seed=settings.seed
    )


def _check_groups(videos: list[Video], folds: Folds, path: Path) -> None:
    for roles in folds.values():
        first_ids: dict[str, str] = {}
        for video in videos:
            first = first_ids.setdefault(video.group, video.id) if video.group else video.id
            if roles[first] != roles[video.id]:
                raise InputError(
                    f"{path}: this saved split has videos of the group {video.group!r} on both"
                    f" sides, such as {first} and {video.id}. Delete it to draw a split that keeps"
                    " groups together"
                )


def _parted(videos: list[Video], folds: Folds) -> list[Video]:
    """A segment of each recording that some fold both trains and tests on."""
    return [
        segments[0]
        for segments in recordings(videos)
        if any(len({roles[video.id] for video in segments}) > 1 for roles in folds.values())
    ]


def _drawing_settings(settings: Settings) -> dict[str, float]:
    if settings.split.folds > 1:
        return {"seed": settings.seed}
    return {"seed": settings.seed, "split.test_fraction": settings.split.test_fraction}


def _unapplied(drawn_with: Mapping[str, float], wanted: Mapping[str, float]) -> Iterator[str]:
    for key, value in wanted.items():
        if drawn_with[key] != value:
            yield (
                f"{key}={value} does not change this saved split, which was drawn with "
                f"{key}={drawn_with[key]}. {DRAW_AGAIN}"
            )


def _perhaps_unapplied(folds: Folds, fresh: Folds, settings: Settings) -> Iterator[str]:
    """Warn of settings that a saved split may not follow, if it does not record its own.

    `fresh` is the split that the settings draw now, which differs from the saved one. Added videos
    would explain that too, so default settings need more evidence.
    """
    usual, wanted = _drawing_settings(Settings()), _drawing_settings(settings)
    doubted = {key for key, value in wanted.items() if value != usual[key]}
    share = _test_share(folds)
    if settings.split.folds == 1 and fresh and abs(share - _test_share(fresh)) > SHARE_DRIFT:
        doubted.add("split.test_fraction")
    for key in sorted(doubted):
        yield (
            f"{key}={wanted[key]} does not change this saved split, which tests {share:.0%} of the "
            f"videos and does not record what it was drawn with. {DRAW_AGAIN}"
        )


def _test_share(folds: Folds) -> float:
    roles = [role for fold in folds.values() for role in fold.values()]
    return roles.count("test") / len(roles)
