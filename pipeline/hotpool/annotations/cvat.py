"""CVAT's XML, "for video" or "for images", of a project, a task or a job; also in its zip.

A bout is the frames in which a track is visible, or in which a tag or shape is repeated.
"""

import math
import re
import zipfile
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from hotpool.annotations import cvat_images
from hotpool.annotations.fields import named_by, own_fields
from hotpool.annotations.marks import Fields, Mark, Reading, Scoring
from hotpool.csv_text import MAX_BYTES
from hotpool.datasets.catalog import first_few
from hotpool.datasets.cells import ROLE_WORDS
from hotpool.errors import InputError


class _Task(NamedTuple):
    about: Element
    first: int
    # The frame after the task's last. Only every `step`th frame was shown.
    stop: int
    step: int

    def text(self, name: str) -> str:
        return (self.about.findtext(name) or "").strip()


def read_cvat(reading: Reading) -> list[Scoring]:
    root = _root(reading.path)
    metas = [about for name in ("task", "job") for about in root.iterfind(f"meta//{name}")]
    if root.tag != "annotations" or not metas:
        raise InputError(f'{reading.path}: is not an export in a "CVAT 1.1" format')
    try:
        scorings = list(_scorings(reading, root, [_task(about) for about in metas]))
    except (KeyError, ValueError) as error:
        cause = f"an element lacks {error}" if isinstance(error, KeyError) else error
        raise InputError(f"{reading.path}: is not valid CVAT XML ({cause})") from error
    attributes = sorted(_attribute_names(root))
    if attributes and not named_by(reading.options) & {a.removeprefix("own ") for a in attributes}:
        reading.warn(
            f"ignored the attribute(s) {first_few(map(repr, attributes))}. If one of them is the "
            "behaviour, add --column label=NAME"
        )
    return scorings


def _root(path: Path) -> Element:
    try:
        if not zipfile.is_zipfile(path):
            return ElementTree.parse(path).getroot()
        with zipfile.ZipFile(path) as archive:
            inside = [m for m in archive.infolist() if Path(m.filename).name == "annotations.xml"]
            if len(inside) != 1 or inside[0].file_size > MAX_BYTES:
                raise InputError(f"{path}: expected one annotations.xml of under 1 GB in it")
            return ElementTree.fromstring(archive.read(inside[0]))
    except (ElementTree.ParseError, zipfile.BadZipFile, zlib.error, LookupError) as error:
        raise InputError(f"{path}: is not valid XML, or a zip of it ({error})") from error


def _task(about: Element) -> _Task:
    every = re.search(r"step\s*=\s*([1-9]\d*)", about.findtext("frame_filter") or "")
    first, step = int(about.findtext("start_frame") or 0), int(every[1]) if every else 1
    if last := about.findtext("stop_frame"):
        return _Task(about, first, int(last) + 1, step)
    return _Task(about, first, first + step * int(about.findtext("size") or ""), step)


def _scorings(reading: Reading, root: Element, tasks: list[_Task]) -> Iterator[Scoring]:
    by_task = defaultdict(list)
    for element in root:
        if element.tag in ("track", "image", "tag"):
            by_task[element.attrib["task_id"] if len(tasks) > 1 else ""].append(element)
    # Only attributes that the options name separate two bouts: others may change within a bout.
    used = {f"{own}{name}" for name in named_by(reading.options) for own in ("", "own ")}
    # A project's frame numbers run on through the tasks of each subset.
    before: Counter[str] = Counter()
    for task in tasks:
        subset, name = task.text("subset"), task.text("name")
        elements = by_task[task.text("id") if len(tasks) > 1 else ""]
        marks = list(_marks(elements, task, used))
        offset = before[subset] if all(mark.start >= before[subset] for mark in marks) else 0
        before[subset] += task.first + task.step * int(task.text("size") or 0)
        ended = _ended(marks, task.stop + offset, task.step)
        # A job's export names neither its video nor its task.
        source = task.text("source") or (root.findtext("meta/source") or "").strip()
        role = ROLE_WORDS.get(subset.lower())
        scoring = Scoring(
            reading.path,
            task.about.tag,
            name or task.text("id"),
            [source] if source else list(filter(None, [name, reading.path.stem])),
            [_measured(replace(m, start=m.start - offset, end=m.end - offset)) for m in ended],
            fields=dict.fromkeys(_attribute_names(root), "")
            | {"task": name, "observer": task.text("assignee/username")},
            watched=[Mark(task.first, task.stop, {}, in_frames=True)],
            roles={"split": role} if role else {},
        )
        is_of_images = task.text("mode") == "annotation"
        images = [element for element in elements if is_of_images and element.tag == "image"]
        recordings = cvat_images.by_recording(reading, scoring, images, in_project=len(tasks) > 1)
        if recordings is not None:
            yield from (_of_images(scoring, id_, shown, used) for id_, shown in recordings.items())
            continue
        if is_of_images:
            cvat_images.check_order(reading, scoring, task.stop, task.step)
        yield scoring


def _of_images(task: Scoring, id_: str, shown: list[cvat_images.Shown], used: set[str]) -> Scoring:
    """The scoring of one folder of frames."""
    marks = (mark for first, stop, image in shown for mark in _in_image(image, first, stop, used))
    watched = _joined(Mark(first, stop, {}, in_frames=True) for first, stop, _ in shown)
    return replace(task, media=[id_], marks=list(map(_measured, _runs(marks))), watched=watched)


def _measured(mark: Mark) -> Mark:
    """The mark with `is_one_frame` set. Call this only after joining it with its neighbours."""
    return replace(mark, is_one_frame=mark.end - mark.start == 1)


def _attribute_names(root: Element) -> set[str]:
    names = {name.text or "" for name in root.iterfind("meta//attribute/name")}
    return set(own_fields(dict.fromkeys(names)))


def _marks(elements: Iterable[Element], task: _Task, used: set[str]) -> Iterator[Mark]:
    """The marks of a task's tracks, tags and shapes. A track never closed ends at infinity."""
    # Tags and shapes belong to one frame, and to no track.
    loose = []
    for element in elements:
        if element.tag == "track":
            visible = _visible(element, task.step)
            shown = [_mark(*span, element, shape, used) for span, shape in visible]
            if len(shown) == 1 and shown[0].end - shown[0].start == task.step:
                loose += shown
            else:
                yield from _joined(shown)
        else:
            first = _frame_of(element)
            loose += _in_image(element, first, first + task.step, used)
    yield from _runs(loose)


def _mark(first: int, stop: float, labelled: Element, shape: Element, used: set[str]) -> Mark:
    theirs = {a.attrib["name"]: a.text for a in shape.iterfind("attribute")}
    fields: Fields = {k: v for k, v in own_fields(theirs).items() if k in used}
    return Mark(first, stop, {"label": labelled.attrib["label"], **fields}, in_frames=True)


def _in_image(element: Element, first: int, stop: int, used: set[str]) -> Iterator[Mark]:
    """The tags and shapes of an image, or a tag that stands alone."""
    inside = element.iterfind("*[@label]") if element.tag == "image" else [element]
    return (_mark(first, stop, shape, shape, used) for shape in inside)


def _runs(loose: Iterable[Mark]) -> list[Mark]:
    return _joined(sorted(loose, key=lambda m: (sorted(m.fields.items()), m.start)))


def _visible(track: Element, step: int) -> Iterator[tuple[tuple[int, float], Element]]:
    """Each shape that is in the picture, with its frame and that of the next shape."""
    shapes = {int(shape.attrib["frame"]): shape for shape in track.iterfind("*[@frame]")}
    frames = sorted(shapes)
    # An export lists every frame. A file with only key frames leaves the last one open.
    is_listed = len(frames) > 1 and frames[-1] - frames[-2] <= step
    stops = [*frames[1:], frames[-1] + step if is_listed else math.inf]
    for first, stop in zip(frames, stops, strict=False):
        if not _is_outside(shapes[first]):
            yield (first, stop), shapes[first]


def _is_outside(shape: Element) -> bool:
    """Whether a shape is out of the picture. A skeleton is if all its points are."""
    flags = [part.attrib["outside"] for part in shape.iter() if "outside" in part.attrib]
    return bool(flags) and all(flag == "1" for flag in flags)


def _frame_of(element: Element) -> int:
    """The frame of a tag or an image. A name such as frame_000010 overrides the image's `id`."""
    if element.tag == "tag":
        return int(element.attrib["frame"])
    if named := re.fullmatch(r"frame_(\d+)(\.\w+)?", element.get("name", ""), re.I):
        return int(named[1])
    return int(element.attrib["id"])


def _joined(marks: Iterable[Mark]) -> list[Mark]:
    joined: list[Mark] = []
    for mark in marks:
        if joined and joined[-1].fields == mark.fields and mark.start <= joined[-1].end:
            joined[-1] = replace(joined[-1], end=mark.end)
        else:
            joined.append(mark)
    return joined


def _ended(marks: Iterable[Mark], stop: int, step: int) -> Iterator[Mark]:
    """End a mark with its task if it is still open, or overshoots by less than one `step`."""
    for mark in marks:
        overshoots = mark.end == math.inf or stop < mark.end < stop + step
        yield replace(mark, end=max(stop, mark.start + 1)) if overshoots else mark
