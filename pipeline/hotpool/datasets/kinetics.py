"""Kinetics: tables of `label,youtube_id,time_start,time_end,split`."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from hotpool import disk
from hotpool.datasets.catalog import Catalog, Folds, Role, Video, first_few
from hotpool.datasets.folder import frame_count
from hotpool.datasets.lists import Finder, ListOptions, join_lists
from hotpool.datasets.manifest import read_manifest, segment_id
from hotpool.datasets.split_names import role_in_name
from hotpool.errors import InputError

# In seconds. A cut clip runs a little over its length, and a video may stop a little before `end`.
_SLACK = 1
# YouTube's highest frame rate.
_TOP_FPS = 60
# Where CVDF's download of Kinetics-400 has sound copies of its damaged clips.
_REPLACEMENTS = "replacement_for_corrupted_k400"


def read_kinetics(videos: Path, lists: Sequence[Path], options: ListOptions) -> Catalog:
    """The listed clips that are in `videos`, grouped by their YouTube video.

    No copy of Kinetics is complete, since videos leave YouTube, so missing ones are left out.
    """
    finder = Finder(videos)
    return join_lists({path: _read(path, finder, options) for path in lists}, videos)


def _read(path: Path, finder: Finder, options: ListOptions) -> Catalog:
    columns = {"video": "youtube_id", "id": "", **options.columns}
    rows = read_manifest(path, options.encoding, options.sheet, columns, lambda id_: (id_, id_))
    clips, missing = [], []
    folds: Folds = {}
    for row in rows.videos:
        roles = {fold: roles[row.id] for fold, roles in rows.folds.items() if row.id in roles}
        try:
            clip = _clip(row, finder, next(iter(roles.values()), role_in_name(path.stem)))
        except ValueError as error:
            raise InputError(f"{path}, line {row.line}: {error}") from error
        if clip is None:
            missing.append(row.path)
            continue
        clips.append(replace(clip, label=row.label, group=row.path, line=row.line))
        for fold, role in roles.items():
            folds.setdefault(fold, {})[clip.id] = role
    if missing:
        rows.warnings.append(
            f"{path}: {len(missing):,} of {len(rows.videos):,} listed video(s) not found in "
            f"{finder.folder}, and left out: {first_few(missing)}."
        )
    return Catalog(clips, folds, rows.warnings)


def _clip(row: Video, finder: Finder, role: Role | None) -> Video | None:
    """A row's `path` is its YouTube id, and its times are those in the uncut video."""
    start, end = row.start_seconds, row.end_seconds
    if start is None or end is None:
        raise ValueError("a row of Kinetics needs a time_start and a time_end")
    name = f"{row.path}_{int(start):06}_{int(end):06}"
    if cut := finder.find(f"{_REPLACEMENTS}/{name}") or finder.find(name, role):
        return cut
    video = finder.find(row.path, role)
    folder = Path(video.path) if video and disk.is_dir(video.path) else None
    if folder and (count := frame_count(folder)) > _TOP_FPS * (end - start + _SLACK):
        raise ValueError(
            f"{folder} has {count:,} frames, too many for a clip of {end - start:g} s. Keep only "
            "the clip's frames: with no frame rate, a whole video's cannot be cut"
        )
    # Under the id alone, people keep either the clip or the whole video, which reaches its end.
    if video is None or _length_seconds(video.path) < max(end - _SLACK, end - start + _SLACK):
        return video
    return replace(video, id=segment_id(video.id, start, end), start_seconds=start, end_seconds=end)


def _length_seconds(path: str) -> float:
    """0 for a folder of frames, and for a file that the run will find unreadable."""
    import av

    from hotpool.media_file import open_container

    try:
        with open_container(path) as container:
            return (container.duration or 0) / av.time_base
    except av.FFmpegError:
        return 0
