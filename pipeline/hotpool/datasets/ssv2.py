"""Something-Something: JSON lists of `id` and `template`, and answers as lines of `id;class`."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from hotpool.csv_text import read_rows, read_text
from hotpool.datasets.catalog import Catalog
from hotpool.datasets.lists import Finder, ListOptions, join_lists
from hotpool.datasets.split_names import role_in_name
from hotpool.errors import InputError

# A video's id, its class if that is known, and its line if it has one.
Entries = Iterator[tuple[str, str | None, int | None]]


def read_ssv2(videos: Path, lists: Sequence[Path], options: ListOptions) -> Catalog:
    """The class is the template without its brackets. An entry's `label` is only a caption."""
    finder = Finder(videos)
    # The dataset's labels.json numbers the classes, and lists no video.
    lists = [path for path in lists if role_in_name(path.stem) or not path.stem.endswith("labels")]
    if not lists:
        raise InputError("labels.json only numbers the classes. Give train.json and the like too")
    return join_lists({path: _read(path, finder, options.encoding) for path in lists}, videos)


def _read(path: Path, finder: Finder, encoding: str) -> Catalog:
    entries = _from_json if path.suffix.lower() == ".json" else _from_answers
    clips = []
    for id_, template, line in entries(path, encoding):
        try:
            video = finder.find(id_, role_in_name(path.stem)) or finder.expected(f"{id_}.webm")
        except ValueError as error:
            raise InputError(f"{path}: {error}") from error
        label = (template or "").replace("[", "").replace("]", "").strip()
        clips.append(replace(video, label=label or None, line=line))
    if not clips:
        raise InputError(f"{path}: lists no videos")
    return Catalog(clips)


def _from_json(path: Path, encoding: str) -> Entries:
    try:
        entries = json.loads(read_text(path, encoding))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: is not valid JSON ({error})") from error
    for number, entry in enumerate(entries if isinstance(entries, list) else [None], 1):
        match entry:
            case {"id": str() | int() as id_, "template": str() as template}:
                yield str(id_).strip(), template, None
            case {"id": str() | int() as id_, **others} if not others:
                yield str(id_).strip(), None, None
            case _:
                raise InputError(
                    f"{path}, entry {number}: expected a list of entries like "
                    '{"id": "42", "template": "Holding [something]"}, or with the id alone'
                )


def _from_answers(path: Path, encoding: str) -> Entries:
    # A spreadsheet saves the file again with its own separator, which follows the first id.
    first = re.search(r'\d"? *([;,\t])', read_text(path, encoding))
    for line, (id_, *others) in read_rows(path, first[1] if first else ";", encoding=encoding):
        if not id_.isdigit() or any(others[1:]):
            raise InputError(f"{path}, line {line}: is not a line like '42;Holding something'")
        yield id_, others[0] if others else None, line
