"""What the readers behind `--labels` share: finding listed videos, and joining the lists."""

import os
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain, combinations, takewhile
from pathlib import Path

from hotpool import disk
from hotpool.csv_text import UTF8
from hotpool.datasets.catalog import Catalog, Folds, Role, Video, first_few
from hotpool.datasets.folder import VIDEO_SUFFIXES, find_files, prefer_named
from hotpool.datasets.split_names import fold_order, role_of_folder, roles_by_name
from hotpool.errors import InputError
from hotpool.tiff import TIFF_SUFFIXES


@dataclass(frozen=True)
class ListOptions:
    """`columns` has the user's name for each of our columns that `--column` named."""

    encoding: str = UTF8
    sheet: str | None = None
    columns: Mapping[str, str] = field(default_factory=dict)
    # The rest are for bouts. `only` and `ignore` have patterns, by the field that they are for.
    observers: Sequence[str] = ()
    only: Mapping[str, Sequence[str]] = field(default_factory=dict)
    ignore: Mapping[str, Sequence[str]] = field(default_factory=dict)
    skip_missing: bool = False
    fps: float | None = None
    # Whether a table holds bouts, even if its rows could be segments.
    bouts: bool = False


class Finder:
    """Finds a listed video in a folder, whatever its extension and case, and however deep."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder.resolve()

    def find(self, name: str, role: Role | None = None) -> Video | None:
        """One path must end with the other: `run/1` is `train/run/1.mp4`, but not `walk/1.mp4`.

        Among several, it is the one in a folder named after `role`. Raises `ValueError`.
        """
        name = normal_name(name)
        if disk.is_in_reach(self.folder / name, disk.is_file):
            return self.expected(name)
        tails = _tails(name)
        whole, by_tail = self._index
        shorter = (whole[tail] for tail in tails if tail in whole)
        deeper = by_tail.get(tails[0], [])
        if role in self._roles_that_reuse_names:
            deeper = [v for v in deeper if role_of_folder(v) in (role, None)]
        found = whole.get(tails[0]) or deeper or next(shorter, [])
        if len(found) > 1:
            found = [v for v in found if role and role_of_folder(v) == role] or found
            # YouTube's ids may differ in case alone.
            stem = _stem(name.rpartition("/")[2])
            found = [v for v in found if _stem(v.id).endswith(stem)] or found
        return _only(name, found)

    def find_moved(self, name: str, beside: Path) -> Video | None:
        """The video whose path shares the longest end with a path from another computer.

        `name` may also be relative to this folder, or to `beside`. Raises `ValueError`.
        """
        if video := self._exactly(name, beside):
            return video
        path = normal_name(name)
        whole, by_tail = self._index
        shared = (whole.get(tail, []) + by_tail.get(tail, []) for tail in _tails(path))
        return _only(name, next(filter(None, shared), []))

    def check_one_video(self, origin: Path, names: Collection[str], found: str) -> None:
        """Refuse `names` that all led to the video `found`, but disagree on its folders.

        One file cannot be both `day1/a` and `day2/a`. `origin` is the file that lists the names.
        """
        if len(set(names)) == 1:
            return
        tails = {
            name: _tails(found if self._exactly(name, origin.parent) else normal_name(name))
            for name in sorted(set(names))
        }
        longest = max(tails, key=lambda name: len(tails[name]))
        for name in tails:
            if tails[name][0] not in tails[longest]:
                raise InputError(
                    f"{origin}: {longest} and {name} would both be the video {found}. If they are "
                    "two videos, add the missing one or remove its rows. Else spell it in one way"
                )

    def _exactly(self, name: str, beside: Path) -> Video | None:
        stated = [base / normal_name(name) for base in (beside.resolve(), self.folder)]
        # The folder of videos may itself be a link.
        real = (Path(os.path.realpath(path.parent), path.name) for path in stated)
        paths = map(os.path.normpath, chain(stated, real))
        return next(filter(None, map(self._by_path.get, paths)), None)

    def expected(self, name: str) -> Video:
        """The video at this path, whether it is there or not."""
        name = name.replace("\\", "/")
        path = os.path.normpath(self.folder / name)
        inside = path.removeprefix(f"{self.folder}/")
        return Video(os.path.normpath(f"/{name if inside == path else inside}").lstrip("/"), path)

    @cached_property
    def videos(self) -> list[Video]:
        return find_files(self.folder, "videos")

    @cached_property
    def _by_path(self) -> dict[str, Video]:
        return {video.path: video for video in self.videos}

    @cached_property
    def _roles_that_reuse_names(self) -> set[Role]:
        """The roles whose folders use many of the same file names as another role's folder.

        Where `train/1` and `val/1` are two videos, `train/3` must not stand in for a missing
        `val/3`.
        """
        names = defaultdict(set)
        for video in self.videos:
            if role := role_of_folder(video):
                names[role].add(_stem(video.id.rpartition("/")[2]))
        # If only a few names are shared, those videos are taken for copies.
        return {
            role
            for one, other in combinations(names, 2)
            if 2 * len(names[one] & names[other]) >= min(len(names[one]), len(names[other]))
            for role in (one, other)
        }

    @cached_property
    def _index(self) -> tuple[dict[str, list[Video]], dict[str, list[Video]]]:
        """The videos by their whole path, and by each shorter end of it."""
        whole, by_tail = defaultdict(list), defaultdict(list)
        for video in self.videos:
            path, *tails = _tails(video.id)
            whole[path].append(video)
            for tail in tails:
                by_tail[tail].append(video)
        return whole, by_tail


def in_other_folders(name: str, found: str) -> bool:
    """Whether two paths of one video disagree on a folder, as far up as both go."""
    ours, theirs = (_tails(normal_name(path))[0].split("/")[-2::-1] for path in (found, name))
    # A root, a drive and the way up are no folder's name.
    named = takewhile(lambda part: part not in ("", "..") and not part.endswith(":"), theirs)
    return any(one != other for one, other in zip(ours, named, strict=False))


def join_lists(lists: Mapping[Path, Catalog], folder: Path) -> Catalog:
    """One catalog. A list with no folds of its own takes its role and fold from its file's name."""
    videos: dict[str, tuple[Video, Path]] = {}
    folds: Folds = defaultdict(dict)
    warnings = []
    roleless = []
    by_name = roles_by_name(path for path in lists if not lists[path].folds)
    for path, catalog in lists.items():
        warnings += catalog.warnings
        own_folds = catalog.folds or {
            fold: {video.id: role for video in catalog.videos}
            for fold, role in by_name.get(path, {}).items()
        }
        if not own_folds and any(video.label for video in catalog.videos):
            roleless.append(path)
        for video in catalog.videos:
            _add(videos, video, path)
            # An unlabelled test video is predicted, not scored.
            for fold, roles in own_folds.items() if video.label else ():
                role = roles.get(video.id)
                if role and (other := folds[fold].setdefault(video.id, role)) != role:
                    raise InputError(
                        f"{_place(video, path)}: {video.id!r} is {role} in {fold}, but {other} in "
                        f"{_place(*videos[video.id])}"
                    )
        if repeats := len(catalog.videos) - len({video.id for video in catalog.videos}):
            warnings.append(f"{path}: {repeats:,} line(s) repeat a video, which is listed once.")
    if not any(disk.is_in_reach(video.path) for video, _ in videos.values()):
        example = f", such as {next(iter(videos))}" if videos else ""
        raise InputError(f"{folder}: holds none of the listed videos{example}")
    files = first_few(map(str, lists))
    scored = scored_folds(folds, files, warnings)
    if scored and roleless:
        warnings.append(
            f"{first_few(map(str, roleless))}: the name says neither train, val nor test, so these "
            "videos are in no fold."
        )
    # A line number means nothing without its file.
    joined = [v if len(lists) == 1 else replace(v, line=None) for v, _ in videos.values()]
    return Catalog(joined, scored, warnings)


def _only(name: str, found: list[Video]) -> Video | None:
    found = prefer_named(normal_name(name), found)
    if len(found) > 1:
        raise ValueError(
            f"'{name}' could be {found[0].id!r} or {found[1].id!r}. Rename one, or give a folder "
            "with only one"
        )
    return found[0] if found else None


def normal_name(name: str) -> str:
    return os.path.normpath(name.replace("\\", "/"))


def _stem(name: str) -> str:
    stem, dot, suffix = name.rpartition(".")
    return stem if dot and f".{suffix.lower()}" in (*VIDEO_SUFFIXES, *TIFF_SUFFIXES) else name


def _tails(name: str) -> list[str]:
    """`a/b/c`, `b/c` and `c` for `A/b/c.mp4`. macOS spells accents in its own way."""
    parts = unicodedata.normalize("NFC", _stem(name)).lower().split("/")
    return ["/".join(parts[start:]) for start in range(len(parts))]


def _place(video: Video, path: Path) -> str:
    return f"{path}, line {video.line}" if video.line else str(path)


def _add(videos: dict[str, tuple[Video, Path]], video: Video, path: Path) -> None:
    """A video may be listed again, as for another fold, or to give it its label."""
    first, first_path = videos.setdefault(video.id, (video, path))
    if first is video:
        return
    if replace(first, line=video.line, label=video.label) != video:
        cause = "with another file, segment or group. Give each its own id"
    elif first.label and video.label and first.label != video.label:
        cause = f"as {first.label!r}, and here as {video.label!r}. A video has one label"
    else:
        if not first.label:
            videos[video.id] = video, path
        return
    raise InputError(
        f"{_place(video, path)}: {video.id!r} is also in {_place(first, first_path)} {cause}"
    )


def scored_folds(folds: Folds, files: str, warnings: list[str]) -> Folds:
    """The folds that train and test. Published test sets often lack labels, so `val` stands in."""
    scored: Folds = {}
    for fold in sorted(folds, key=fold_order):
        roles = folds[fold]
        sides = set(roles.values())
        if "train" not in sides or len(sides) == 1:
            warnings.append(
                f"{files}: {fold} has only {' and '.join(sorted(sides))} videos, so it is left out."
            )
        elif "test" in sides:
            scored[fold] = roles
        else:
            warnings.append(f"{files}: {fold} has no labelled test video, so it tests on `val`.")
            scored[fold] = {id_: "test" if role == "val" else role for id_, role in roles.items()}
    return scored
