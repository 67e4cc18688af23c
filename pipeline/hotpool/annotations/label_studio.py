"""Label Studio's export as JSON or JSON-MIN: tasks, each with the annotations of its video."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import cache, partial
from pathlib import PurePosixPath
from typing import Annotated, Any
from urllib.parse import parse_qs, quote, unquote, urlsplit

from pydantic import AliasChoices, BaseModel, BeforeValidator, Field, FiniteFloat

from hotpool.annotations.fields import own_fields
from hotpool.annotations.marks import Mark, Reading, Scoring
from hotpool.datasets import cells
from hotpool.datasets.catalog import first_few
from hotpool.datasets.folder import VIDEO_SUFFIXES
from hotpool.datasets.lists import Finder
from hotpool.errors import InputError

DEFAULT_FPS = 24
# Times and counts of frames may be rounded.
MISS_FRAMES = 1.5
# Because of that rounding, a rate worked out from a track is not used for frames over this many
# times as far from the start as the track's last key frame.
MAX_STRETCH = 10


class _Range(BaseModel):
    start: int
    end: int | None = None


class _KeyFrame(BaseModel):
    frame: int
    enabled: bool = True
    time: FiniteFloat | None = None


class _Value(BaseModel):
    """Frames count from 1, and a range includes its end."""

    # These two are the values of a TimelineLabels tag.
    ranges: list[_Range] = []
    timelinelabels: list[str] = []
    # The key frames of a tracked shape.
    sequence: list[_KeyFrame] = []
    # The count is the duration times the rate, which some versions do not round.
    framesCount: FiniteFloat | None = Field(
        None, validation_alias=AliasChoices("framesCount", "frameCount")
    )
    duration: FiniteFloat | None = None
    # The seconds of a Labels tag on the sound. Other tags have a `start` that is no number.
    start: FiniteFloat | str | None = Field(None, union_mode="left_to_right")
    end: FiniteFloat | str | None = Field(None, union_mode="left_to_right")
    labels: list[str] = []
    # A nested choice is a list, from its outermost name inwards.
    choices: list[str | list[str]] = []


class _Result(BaseModel):
    id: str | int | None = None
    type: str = ""
    from_name: str = ""
    value: _Value = _Value()


class _Annotation(BaseModel):
    id: str | int | None = None
    completed_by: dict[str, Any] | str | int | None = None
    was_cancelled: bool = False
    result: list[_Result] = []


class _Task(BaseModel):
    id: str | int | None = None
    data: dict[str, Any]
    annotations: list[_Annotation] = []


def _as_task(entry: Any) -> Any:
    """JSON-MIN has an entry for each annotation, with the task's data beside the values."""
    if not isinstance(entry, dict) or "data" in entry:
        return entry
    results = [
        {"from_name": name, "value": value}
        for name, values in entry.items()
        if isinstance(values, list)
        for value in values
        if isinstance(value, dict)
    ]
    annotation = {"id": entry.get("annotation_id"), "completed_by": entry.get("annotator")}
    is_annotated = results or any(annotation.values())
    annotations = [annotation | {"result": results}] if is_annotated else []
    return {"id": entry.get("id"), "data": entry, "annotations": annotations}


_Export = Annotated[
    list[Annotated[_Task, BeforeValidator(_as_task)]],
    BeforeValidator(lambda tasks: [tasks] if isinstance(tasks, dict) else tasks),
]


def read_label_studio(reading: Reading) -> list[Scoring]:
    """A model's `predictions`, drafts and skipped annotations are not read."""
    scorings, cameras = [], []
    ignored: Counter[str] = Counter()
    doubts: set[str] = set()
    uploads = cache(partial(_by_uploaded_name, reading.finder))
    for number, task in enumerate(reading.json(_Export, "Label Studio's export as JSON"), 1):
        name = str(task.id or number)
        if not (videos := _videos(task.data)):
            raise InputError(f"{reading.path}, task {name}: its data names no video")
        if _are_several(videos):
            cameras.append(name)
        media = _names(videos[0])
        media += uploads().get(PurePosixPath(media[-1]).name, [])
        data = {key: value for key, value in task.data.items() if isinstance(value, str | int)}
        fields = own_fields(data) | {"task": name}
        done = [annotation for annotation in task.annotations if not annotation.was_cancelled]
        if not done:
            scorings.append(Scoring(reading.path, "task", name, media, [], fields))
        for annotation in done:
            marks = list(_marks(annotation, ignored))
            if ends := [mark.end for mark in marks if mark.in_frames]:
                fps, doubt = _counting_rate(reading.options.fps, annotation, task.data, max(ends))
                marks = [_timed(mark, fps) for mark in marks]
                doubts.update([doubt] if doubt else [])
            author = annotation.completed_by or ""
            observer = (
                author.get("email") or author.get("id") if isinstance(author, dict) else author
            )
            kind, title = ("annotation", str(annotation.id)) if annotation.id else ("task", name)
            own = fields | {"observer": str(observer)}
            seconds = next(filter(None, (r.value.duration for r in annotation.result)), None)
            scoring = Scoring(reading.path, kind, title, media, marks, own, seconds=seconds)
            scorings.append(replace(scoring, is_finished=True))
    if ignored:
        reading.warn(f"ignored the results of {first_few(ignored)}, which have no times")
    if cameras:
        reading.warn(
            f"task {first_few(cameras)} names several videos, and all its bouts go to the first"
        )
    for doubt in sorted(doubts):
        reading.warn(doubt)
    return scorings


def _counting_rate(
    typed: float | None, annotation: _Annotation, data: dict[str, Any], last_frame: float
) -> tuple[float | None, str | None]:
    """The rate at which an annotation counts frames (None for the video's own), and any doubt."""
    tracks = ((_key_frames(result.value), result.value) for result in annotation.result)
    rates = ((keys[-1].frame, fps) for keys, value in tracks if (fps := _track_fps(keys, value)))
    reach, shown = max((r for r in rates if r[0] * MAX_STRETCH >= last_frame), default=(0, None))
    stated = typed or _stated_fps(data)
    if stated and shown and abs(stated / shown - 1) * reach <= MISS_FRAMES:
        return stated, None
    if typed:
        return typed, f"--fps is {typed:g}, but a tracked box gives {shown:.3g}" if shown else None
    if shown:
        return shown, None
    taken = "the task's `fps`" if stated else "each video's own"
    return stated, (
        f"the export does not say at which rate its frames were counted, so {taken} is taken. If "
        "the project's <Video> tag has another frameRate, give that as --fps. If it has none, give "
        f"--fps {DEFAULT_FPS}"
    )


def _videos(data: dict[str, Any]) -> list[str]:
    """The paths of the videos in a task's data, first those under a key such as `video`."""
    texts = [value for value in data.values() if isinstance(value, str)]
    named = [value for key, value in data.items() if "video" in key.lower() and value in texts]
    paths = [_path(text) for text in (*named, *texts)]
    videos = [path for path in paths if path.lower().endswith(VIDEO_SUFFIXES)]
    return videos or (paths[:1] if named else [])


def _are_several(videos: list[str]) -> bool:
    """A task may also hold the end of its one video's path, such as its bare name."""
    paths = [f"/{_names(video)[-1].lstrip('/')}" for video in videos]
    return not all(map(max(paths, key=len).endswith, paths))


def _names(path: str) -> list[str]:
    """A video's path, and then the same without the prefix that an upload gets."""
    # Outside an upload's path, a prefix of eight digits is more likely a date, and is kept.
    if re.search(r"(^|/)\d{8}-[^/]+$", path) and "upload" not in path:
        return [path]
    return [path, re.sub(r"(^|/)[0-9a-f]{8}-(?=[^/]+$)", r"\1", path)]


def _path(text: str) -> str:
    """The older templates hold the address inside HTML. Local storage has it as `?d=`."""
    inside = re.search(r"""src=["']?([^"'>]+)""", text)
    link = inside[1] if inside else text
    if link.lower().endswith(VIDEO_SUFFIXES):
        # Cloud storage does not escape a `#` or `?` in a file's name.
        link = re.sub("#" if "=" in link else "[#?]", lambda sign: quote(sign[0]), link)
    try:
        address = urlsplit(link)
    except ValueError:
        return text
    return parse_qs(address.query).get("d", [unquote(address.path)])[0]


def _by_uploaded_name(finder: Finder) -> dict[str, list[str]]:
    """The videos' file names by their uploaded form, with `_` for spaces and most signs dropped."""
    names = defaultdict(list)
    for video in finder.videos:
        name = PurePosixPath(video.id).name
        names[re.sub(r"[^-\w.]", "", name.replace(" ", "_"))].append(name)
    return {uploaded: own for uploaded, own in names.items() if len(set(own)) == 1}


def _stated_fps(data: dict[str, Any]) -> float | None:
    rates = (value for key, value in data.items() if re.fullmatch("fps|frame_?rate", key, re.I))
    return next(filter(None, (cells.fps(str(rate)) for rate in rates)), None)


def _timed(mark: Mark, fps: float | None) -> Mark:
    if not (fps and mark.in_frames):
        return mark
    return replace(mark, start=mark.start / fps, end=mark.end / fps, in_frames=False)


def _marks(annotation: _Annotation, ignored: Counter[str]) -> Iterator[Mark]:
    """The results with one id are one region: its labels, and the choices that were made for it."""
    regions = defaultdict(list)
    for number, result in enumerate(annotation.result):
        regions[result.id or ("without an id", number)].append(result)
    for results in regions.values():
        spans = next(filter(None, (list(_spans(result.value)) for result in results)), [])
        if not spans:
            ignored.update(repr(result.from_name or result.type) for result in results)
        fields = own_fields({r.from_name: _chosen(r.value) for r in results if r.value.choices})
        labels = [
            # A script may give one id to several regions, each with its own times.
            (label, result.from_name, list(_spans(result.value)) or spans)
            for result in results
            for label in result.value.timelinelabels + result.value.labels
        ]
        for label, control, own in labels or [("", "", spans)]:
            for span in own:
                yield replace(span, fields={**fields, "label": label.strip(), "control": control})


def _chosen(value: _Value) -> str:
    return "|".join(one if isinstance(one, str) else "/".join(one) for one in value.choices)


def _spans(value: _Value) -> Iterator[Mark]:
    for frames in value.ranges:
        fault = "never ends" if frames.end is None else None
        # Scripts that count from 0 are out by a frame, which is no reason to refuse them.
        first = frames.start - (frames.start > 0)
        stop = frames.end or frames.start
        yield Mark(first, stop, {}, in_frames=True, fault=fault, is_one_frame=stop == frames.start)
    if isinstance(value.start, float):
        is_ended = isinstance(value.end, float)
        end = value.end if isinstance(value.end, float) else value.start
        yield Mark(value.start, end, {}, fault=None if is_ended else "never ends")
    if keys := _key_frames(value):
        fps = _track_fps(keys, value)
        yield from (_timed(span, fps) for span in _visible(keys, value.framesCount))


def _key_frames(value: _Value) -> list[_KeyFrame]:
    return sorted(value.sequence, key=lambda key: key.frame)


def _track_fps(keys: list[_KeyFrame], value: _Value) -> float | None:
    """The rate at which a track's frames were counted, if its times agree on one.

    The editor gives a key frame the time at which it ends, and many scripts that at which it
    starts. One time fits both ways, so it takes another, or the video's length, to tell which.
    """
    times = [(key.frame, key.time) for key in keys if key.time is not None]
    length = [(value.framesCount, value.duration)] if value.framesCount and value.duration else []
    if len(times + length) < 2 or times[-1][1] <= 0:
        return None
    fits = []
    for earlier in (0, 1):
        points = [(frame - earlier, time) for frame, time in times]
        fps = points[-1][0] / points[-1][1]
        misses = [abs(frame - time * fps) for frame, time in points + length]
        # The length is only good to a frame, so it decides only if the times cannot.
        fits.append((round(max(misses[: len(points)]), 2), max(misses), fps))
    _, miss, fps = min(fits)
    return round(fps, 3) if miss <= MISS_FRAMES and fps > 0 else None


def _visible(keys: list[_KeyFrame], count: float | None) -> Iterator[Mark]:
    """A shape stays from an enabled key frame until the next, or else until the video ends."""

    def shown(first: int, stop: int, fault: str | None = None) -> Mark:
        return Mark(first, stop, {}, in_frames=True, fault=fault, is_one_frame=stop - first == 1)

    first = None
    for key in keys:
        first = max(key.frame - 1, 0) if first is None else first
        if not key.enabled:
            yield shown(first, key.frame)
            first = None
    if first is not None:
        fault = None if count else "never ends"
        yield shown(first, max(round(count or 0), keys[-1].frame), fault)
