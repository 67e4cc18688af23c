"""MMAction2's annotation lists, for `VideoDataset` and `RawframeDataset`."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from hotpool import disk
from hotpool.csv_text import read_lines
from hotpool.datasets.catalog import Catalog, Video
from hotpool.datasets.folder import VIDEO_SUFFIXES, frame_count
from hotpool.datasets.label_maps import class_names, header_warnings
from hotpool.datasets.lists import Finder, ListOptions, join_lists
from hotpool.datasets.manifest import segment_id
from hotpool.datasets.split_names import role_in_name
from hotpool.errors import InputError

_NUMBER = re.compile(r"-?\d{1,12}")
# The class number of a test video whose class is not known.
_UNKNOWN = -1
_FORMS = "'run/a.mp4 3' (video, class) or 'run/a 120 3' (folder, frames, class)"


class _Entry(NamedTuple):
    line: int
    text: str
    name: str
    numbers: list[int]
    # Whether its list gives counts of frames, although the names end like files'.
    is_counted: bool = False

    @property
    def names_a_file(self) -> bool:
        return self.name.lower().endswith(VIDEO_SUFFIXES) and not self.is_counted


def read_mmaction(videos: Path, lists: Sequence[Path], options: ListOptions) -> Catalog:
    """Labels are the class numbers, or their names if one of `lists` is a label map."""
    entries = {path: _entries(path, options.encoding) for path in lists}
    maps = [path for path in entries if _is_label_map(entries[path])]
    if len(maps) > 1 or len(maps) == len(entries):
        raise InputError(
            f"{', '.join(map(str, maps))}: the lines are not like {_FORMS}. Beside such lists, "
            "one file may be a label map"
        )
    names = class_names(maps[0], [entry.text for entry in entries.pop(maps[0])]) if maps else None
    finder = Finder(videos)
    catalog = join_lists({p: _read(p, entries[p], finder, names) for p in entries}, videos)
    if names:
        used = {name for video in catalog.videos for name in (video.label or "").split(";")}
        catalog.warnings += header_warnings(maps[0], names, used)
    return catalog


def _entries(path: Path, encoding: str) -> list[_Entry]:
    entries = []
    for line, text in enumerate(map(str.strip, read_lines(path, encoding)), 1):
        if text:
            name, numbers = text, []
            while len(parts := name.rsplit(None, 1)) == 2 and _NUMBER.fullmatch(parts[1]):
                name = parts[0]
                numbers.append(int(parts[1]))
            entries.append(_Entry(line, text, name, numbers[::-1]))
    if not entries:
        raise InputError(f"{path}: is empty")
    return entries


def _is_label_map(entries: list[_Entry]) -> bool:
    # The name of a class may end in a number too, but most do not.
    return 2 * sum(bool(e.numbers) or e.names_a_file for e in entries) < len(entries)


def _read(path: Path, entries: list[_Entry], finder: Finder, names: list[str] | None) -> Catalog:
    role = role_in_name(path.stem)
    found = []
    try:
        for entry in entries:
            found.append(finder.find(entry.name, role) or finder.expected(entry.name))
        if _counts_frames(entries, found):
            entries = [entry._replace(is_counted=True) for entry in entries]
        has_offsets = _has_offsets(path, entries, found)
        clips = []
        for entry, video in zip(entries, found, strict=True):
            clips.append(_clip(entry, video, has_offsets, names))
    except ValueError as error:
        raise InputError(f"{path}, line {entry.line}: {error}") from error
    return Catalog(clips)


def _counts_frames(entries: list[_Entry], videos: list[Video]) -> bool:
    """Whether folders of frames that are named like `a.avi` mostly have frames before the class."""
    folders = [
        (entry, Path(video.path))
        for entry, video in zip(entries, videos, strict=True)
        if video.path.lower().endswith(VIDEO_SUFFIXES) and disk.is_dir(video.path)
    ]
    have_three = all(len(entry.numbers) == 3 for entry in entries)

    def has_frames(entry: _Entry, folder: Path) -> bool:
        is_segment = have_three and sum(entry.numbers[:2]) <= frame_count(folder) + 1
        return is_segment or (len(entry.numbers) > 1 and _is_length(entry, folder))

    return bool(folders) and 2 * sum(has_frames(*pair) for pair in folders) >= len(folders)


def _is_length(entry: _Entry, folder: Path) -> bool:
    """Whether the first number is the folder's length. A list for optical flow counts one fewer."""
    return abs(entry.numbers[0] - frame_count(folder)) <= 1


def _has_offsets(path: Path, entries: list[_Entry], videos: list[Video]) -> bool:
    """Three numbers are an offset, frames and a class, or else frames and two classes.

    MMAction2 is told which by its configuration. Here the folders' own lengths tell.
    """
    if any(len(entry.numbers) != 3 or entry.names_a_file for entry in entries):
        return False
    listed = zip(entries, videos, strict=True)
    if not (folders := [(e, Path(v.path)) for e, v in listed if disk.is_dir(v.path)]):
        raise InputError(
            f"{path}: three numbers may be an offset, frames and a class, or frames and two "
            "classes. None of the listed folders of frames is there to tell which"
        )
    return not all(_is_length(entry, folder) for entry, folder in folders)


def _clip(entry: _Entry, video: Video, has_offsets: bool, names: list[str] | None) -> Video:
    classes = entry.numbers
    if has_offsets:
        first, count, *classes = entry.numbers
        if first < 0 or count < 1:
            raise ValueError(f"{count} frames from frame {first} are no segment")
        id_ = segment_id(video.id, first, first + count, "f")
        video = replace(video, id=id_, start_frame=first, end_frame=first + count)
    elif len(classes) > 1 and not entry.names_a_file:
        classes = classes[1:]
    elif not (entry.names_a_file or classes):
        raise ValueError(f"{entry.text[:200]!r} is not a line like {_FORMS}")
    classes = [number for number in classes if number != _UNKNOWN]
    if names and (beyond := [number for number in classes if not 0 <= number < len(names)]):
        raise ValueError(f"the label map has classes 0 to {len(names) - 1}, but not {beyond[0]}")
    label = ";".join(names[number] if names else str(number) for number in classes)
    return replace(video, label=label or None, line=entry.line)
