"""MPII Cooking Activities (2012): long videos, and one table of the activities in them."""

from dataclasses import replace
from functools import cache
from pathlib import Path

from hotpool import disk
from hotpool.csv_text import read_rows
from hotpool.datasets.catalog import Catalog, Folds, Video, first_few
from hotpool.datasets.manifest import segment_id
from hotpool.datasets.split_lists import Listing, find_lists
from hotpool.errors import InputError

# Each is held out in turn. The other five subjects are always trained on.
TEST_SUBJECTS = (8, 10, 16, 17, 18, 19, 20)

_TABLE = "detectionGroundtruth-1-0.csv"
_BACKGROUND = 1
_COLUMNS = "subject, file name, first frame, last frame, activity number, activity"


def read_mpii(videos: Path, splits: Path) -> Catalog:
    """A segment for each activity but the background, and a fold for each held-out subject."""
    listing = Listing(videos)
    frame_rate = cache(_frame_rate)
    segments: dict[str, Video] = {}
    missing = set()
    [(path, _), *_] = find_lists(splits, ".+" if disk.is_file(splits) else _TABLE, _TABLE)
    for line, cells in read_rows(path, ","):
        where = f"{path}, line {line}"
        subject, name, first, last, activity, label = _row(cells, where)
        if activity == _BACKGROUND:
            continue
        video = listing.find(name, f"{name}.avi", where)
        if not disk.exists(video.path):
            missing.add(video.id)
            continue
        # Frames count from 1, and the last one belongs to the segment.
        start, end = (round(frame / frame_rate(video.path), 4) for frame in (first - 1, last))
        id_ = segment_id(video.id, start, end)
        if id_ in segments:
            raise InputError(f"{where}: repeats the segment of line {segments[id_].line}")
        segment = replace(video, id=id_, start_seconds=start, end_seconds=end, line=line)
        segments[id_] = replace(segment, label=label, group=f"s{subject:02}")
    not_found = f"{len(missing):,} video(s) not found in {videos}: {first_few(sorted(missing))}"
    if not segments:
        raise InputError(f"{path}: {not_found if missing else 'lists no activities'}")
    warnings = [f"{path}: left out {not_found}."] if missing else []
    return Catalog(list(segments.values()), _folds(list(segments.values())), warnings)


def _row(cells: list[str], where: str) -> tuple[int, str, int, int, int, str]:
    try:
        subject, name, first, last, activity, label = cells
        row = int(subject), name, int(first), int(last), int(activity), label
    except ValueError as error:
        raise InputError(f"{where}: is not a row of {_COLUMNS}") from error
    if not 1 <= int(first) <= int(last):
        raise InputError(f"{where}: frames {first} to {last} are not a stretch counted from 1")
    return row


def _folds(segments: list[Video]) -> Folds:
    """An activity that only the held-out subject performs cannot be learnt, so is not scored."""
    folds: Folds = {}
    for number, subject in enumerate(TEST_SUBJECTS, 1):
        held_out = f"s{subject:02}"
        known = {segment.label for segment in segments if segment.group != held_out}
        if any(s.group == held_out and s.label in known for s in segments):
            folds[f"split{number}"] = {
                segment.id: "test" if segment.group == held_out else "train"
                for segment in segments
                if segment.label in known
            }
    return folds


def _frame_rate(path: str) -> float:
    import av

    from hotpool.media_file import open_container

    try:
        with open_container(path) as container:
            rates = [stream.average_rate for stream in container.streams.video]
    except av.FFmpegError as error:
        raise InputError(f"{path}: its frame rate cannot be read ({error.strerror})") from error
    if not rates or not rates[0]:
        raise InputError(f"{path}: has no frame rate to turn frame numbers into seconds")
    return float(rates[0])
