"""From the scorings in annotation files to a catalog whose rows are bouts."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

from hotpool.annotations.completing import complete
from hotpool.annotations.corrections import perhaps_unchecked, stray_labels, with_exemptions
from hotpool.annotations.ethograms import disagreements
from hotpool.annotations.fields import field_name, label_fields
from hotpool.annotations.filters import apply_options, two_meanings, unfilled_fields
from hotpool.annotations.marks import Reader, Reading, Scoring, first_lines
from hotpool.annotations.observers import choose
from hotpool.annotations.rows import rows_of
from hotpool.datasets.catalog import Catalog, Folds, Video, first_few
from hotpool.datasets.labels import twin_warnings
from hotpool.datasets.lists import Finder, ListOptions, in_other_folders, scored_folds
from hotpool.datasets.namesakes import doubt_about, leads_elsewhere
from hotpool.errors import InputError
from hotpool.settings import Settings
from hotpool.tasks.timeline.rows import is_bout, read_recordings
from hotpool.video.probe import probe
from hotpool.video.record import Record
from hotpool.video.timing import DEFAULT_FPS, numbered_seconds

# By how much a tool's length of a video may differ from ours: in seconds or frames, and as a share.
# That share is half of the difference between 29.97 and 30 frames a second.
LENGTH_SLACK = {"abs_tol": 1.0, "rel_tol": 0.0005}


def read_annotations(
    reader: Reader, videos: Path, lists: Sequence[Path], options: ListOptions
) -> Catalog:
    """An `InputError` lists the first faults, each with its file and its event."""
    finder, warnings = Finder(videos), list[str]()
    readings = {path: Reading(path, finder, options, warnings) for path in lists}
    read = [scoring for reading in readings.values() for scoring in reader(reading)]
    read = list(with_exemptions(read, options))
    scorings = list(apply_options(read, options))
    warnings += unfilled_fields(read, options)
    found, by_video = _locate(scorings, readings)
    chosen = _with_instants(choose(by_video, options.observers, warnings))
    complete(chosen, read, readings)
    faults: list[str] = []
    record_of = cache(probe)
    listed = [
        (scoring, rows_of(scoring, found[name], partial(record_of, found[name].path), faults))
        for name in sorted(chosen)
        for scoring in chosen[name]
    ]
    _refuse(faults)
    files = first_few(map(str, readings))
    if not any(is_bout(row) for _, rows in listed for row in rows):
        raise InputError("\n".join([f"{files}: no bout is marked in any video", *warnings]))
    warnings += (f"{files}: {doubt}." for doubt in two_meanings(read, options))
    used = [scoring for scoring, _ in listed]
    warnings += (f"{files}: {doubt}." for doubt in stray_labels(read, used, options))
    warnings += disagreements(used, options)
    warnings += _check_with_videos(listed)
    warnings += _surplus_frames(listed, record_of)
    warnings += (f"{files}: {doubt}." for doubt in perhaps_unchecked(chosen))
    if guessed := {row.id: None for scoring, (row, *_) in listed if row.fps != scoring.fps}:
        warnings.append(
            f"{files}: {first_few(guessed)} states no frame rate, so {DEFAULT_FPS} fps is a guess. "
            "The bouts cover the right frames, but their seconds are at that rate."
        )
    # A group is the recording's, whichever observer has typed it.
    groups = {name: _group_of([*chosen[name], *by_video[name]]) for name in chosen}
    if "group" in map(field_name, options.columns):
        doubts = (*_ungrouped(chosen, groups), *_in_several_groups(chosen, groups))
        warnings += (f"{files}: {doubt}." for doubt in doubts)
    catalog = _catalog(listed, groups, files, warnings)
    warnings += (f"{files}: {doubt}." for doubt in _doubts(catalog.videos, options))
    warnings += twin_warnings(sorted({v.label for v in catalog.videos if v.label}), lists[0])
    return catalog


def _locate(
    scorings: Sequence[Scoring], readings: dict[Path, Reading]
) -> tuple[dict[str, Video], dict[str, list[Scoring]]]:
    """The videos, and the scorings of each, by id."""
    found, by_video = {}, defaultdict(list)
    faults = []
    missing: dict[Path, set[str]] = defaultdict(set)
    moved: dict[Path, set[str]] = defaultdict(set)
    namesakes: dict[Path, list[tuple[str, str]]] = defaultdict(list)
    for scoring in scorings:
        reading, name = readings[scoring.origin], scoring.media[0]
        try:
            video = reading.find(scoring.media)
        except ValueError as error:
            faults.append(f"{scoring.place}: {error}")
            continue
        if video:
            found[video.id] = video
            by_video[video.id].append(scoring)
            if leads_elsewhere(name, scoring.origin.parent, video):
                namesakes[scoring.origin].append((name, video.path))
            elif in_other_folders(name, video.id):
                moved[scoring.origin].add(f"{name} to be {video.id}")
        elif reading.options.skip_missing or not (scoring.marks or scoring.is_finished):
            missing[scoring.origin].add(name)
        else:
            faults.append(
                f"{scoring.place}: the video {name} is not in {reading.finder.folder}. Put it "
                "there, or leave such videos out with --skip-missing"
            )
    _refuse(faults)
    for id_, of_video in by_video.items():
        _refuse_namesakes(of_video, id_, readings)
    for path, names in missing.items():
        readings[path].warn(
            f"left out {len(names):,} video(s) not found: {first_few(sorted(names))}"
        )
    for path, pairs in moved.items():
        readings[path].warn(f"by its name alone, took {first_few(sorted(pairs), '; ', shown=3)}")
    for path, taken in namesakes.items():
        readings[path].warn(doubt_about(taken))
    return found, by_video


def _refuse_namesakes(scorings: Sequence[Scoring], id_: str, readings: dict[Path, Reading]) -> None:
    """Refuse an observation in which two different paths led to the same video.

    Two observers may have one video under two paths, so each observation is checked alone.
    """
    paths = defaultdict(list)
    for scoring in scorings:
        if scoring.kind == "observation":
            paths[scoring.origin, scoring.name].append(scoring.media[0])
    for (origin, _), names in paths.items():
        readings[origin].finder.check_one_video(origin, names, id_)


def _with_instants(by_video: dict[str, list[Scoring]]) -> dict[str, list[Scoring]]:
    """Turn a behaviour's marks into instants if it is only ever marked on single frames."""
    every = [scoring for scorings in by_video.values() for scoring in scorings]
    lasting = {m.fields["label"] for s in every for m in s.marks if not m.is_one_frame}

    def changed(scoring: Scoring) -> Scoring:
        marks = [
            mark if mark.fields["label"] in lasting else replace(mark, end=mark.start)
            for mark in scoring.marks
        ]
        return replace(scoring, marks=marks)

    return {video: list(map(changed, scorings)) for video, scorings in by_video.items()}


def _refuse(faults: Sequence[str]) -> None:
    if faults:
        raise InputError(first_lines(faults))


def _counting(listed: Sequence[tuple[Scoring, list[Video]]]) -> Iterator[tuple[Scoring, Video]]:
    """Each row with its scoring, less the watched stretches of a video also scored as a whole."""

    def is_stretch(row: Video) -> bool:
        return not row.label and row.start_seconds is not None

    whole = {rows[0].id for _, rows in listed if not any(map(is_stretch, rows))}
    for scoring, rows in listed:
        yield from ((scoring, row) for row in rows if not (is_stretch(row) and row.id in whole))


def _check_with_videos(listed: Sequence[tuple[Scoring, list[Video]]]) -> Iterator[str]:
    """Refuse what a run would refuse, while the annotation file can still be named."""
    by_origin = defaultdict(list)
    for scoring, rows in listed:
        by_origin[scoring.origin].append((scoring, [replace(row, group=None) for row in rows]))
    catalogs = {
        path: Catalog([row for _, row in _counting(own)]) for path, own in by_origin.items()
    }
    lengths = {
        recording.video.path: recording.seconds
        for origin, catalog in catalogs.items()
        for recording in read_recordings(catalog, origin, Settings())
        if recording.is_scored
    }
    for scoring, (row, *_) in listed:
        ours = lengths.get(row.path, 0)
        if ours is None:
            yield f"{scoring.place}: {row.id} cannot be read, so its bouts' times are unchecked."
        elif ours and scoring.seconds and not math.isclose(ours, scoring.seconds, **LENGTH_SLACK):
            yield (
                f"{scoring.place}: the video that was scored lasts {scoring.seconds:g} s, and "
                f"{row.id} {ours:.6g} s. Check that it is the same."
            )


def _surplus_frames(
    listed: Sequence[tuple[Scoring, list[Video]]], record_of: Callable[[str], Record]
) -> Iterator[str]:
    """Warn if the tool saw more frames than the video has.

    In a copy at another rate, the tool's frame numbers would stand for other times.
    """
    for scoring, (row, *_) in listed:
        stops = [mark.end for mark in scoring.watched if mark.in_frames and mark.end < math.inf]
        if stops and not row.fps:
            theirs, ours = max(stops), len(numbered_seconds(record_of(row.path)))
            if theirs > ours and not math.isclose(theirs, ours, **LENGTH_SLACK):
                yield (
                    f"{scoring.place}: the video that was scored has {theirs:,.0f} frames, and "
                    f"{row.id} {ours:,}. If that is a copy at another rate, the times are wrong."
                )


def _group_of(scorings: Sequence[Scoring]) -> str | None:
    return next(filter(None, (scoring.fields["group"] for scoring in scorings)), None)


def _ungrouped(
    chosen: Mapping[str, list[Scoring]], groups: Mapping[str, str | None]
) -> Iterator[str]:
    scored = (name for name in chosen if any(s.marks or s.is_finished for s in chosen[name]))
    if lacking := sorted(name for name in scored if not groups[name]):
        yield (
            f"--column gives {first_few(lacking)} no group, so it may be tested on while its group "
            "is trained on. Fill that field in, or type it in the manifest's group column"
        )


def _in_several_groups(
    chosen: Mapping[str, list[Scoring]], groups: Mapping[str, str | None]
) -> Iterator[str]:
    """A video has one group, but a field of its bouts, such as the subject, may give it several."""
    mixed = [
        name
        for name in sorted(chosen)
        if {m.fields["group"] for s in chosen[name] for m in s.marks} - {"", groups[name]}
    ]
    if mixed:
        yield (
            f"the bouts of {first_few(mixed)} are in several groups, and only the first is kept, "
            "so the others may be on both sides of the split. Give --column group a field that "
            "such videos share, such as their cage"
        )


def _catalog(
    listed: Sequence[tuple[Scoring, list[Video]]],
    groups: Mapping[str, str | None],
    files: str,
    warnings: list[str],
) -> Catalog:
    """A catalog of the rows in the order of videos and of time, each once and with a unique id."""
    roles_of: dict[Video, dict] = {}
    for scoring, row in _counting(listed):
        is_scored = scoring.marks or scoring.is_finished
        roles_of.setdefault(replace(row, line=None), scoring.roles if is_scored else {})
    if len(set(groups.values())) == 1 and all(groups.values()):
        warnings.append(f"{files}: one group has every video, so it is dropped to allow a split.")
        groups = {}
    videos, folds = [], Folds()
    for number, row in enumerate(sorted(roles_of, key=_order), 2):
        videos.append(replace(row, id=f"{row.id}@{number}", group=groups.get(row.id)))
        for fold, role in roles_of[row].items():
            folds.setdefault(fold, {})[videos[-1].id] = role
    folds = scored_folds(folds, files, warnings)
    idle = {rows[0].id: None for scoring, rows in listed if scoring.marks and not scoring.roles}
    if folds and idle:
        warnings.append(f"{files}: {first_few(idle)} neither trains nor tests, as it has no role.")
    return Catalog(videos, folds, warnings)


def _order(row: Video) -> tuple[str, bool, float, float]:
    return row.id, bool(row.label), row.start_seconds or 0, row.end_seconds or 0


def _doubts(rows: Sequence[Video], options: ListOptions) -> Iterator[str]:
    """`rows` are in the order of time."""
    empty = [Path(row.path).name for row in rows if not row.label and row.start_seconds is None]
    if empty:
        nothing = "nothing that the filters keep" if options.only or options.ignore else "nothing"
        yield (
            f"{nothing} is marked in {first_few(empty)}, which is listed as not yet scored. If "
            "nothing happens there, type ; in its label cell"
        )
    reach: dict[tuple, float] = {}
    doubled = []
    for row in filter(is_bout, rows):
        assert row.start_seconds is not None and row.end_seconds is not None
        key = row.path, row.label, row.subject
        if row.start_seconds < reach.get(key, 0):
            doubled.append(f"{row.label!r} at {row.start_seconds:g} s in {Path(row.path).name}")
        reach[key] = max(reach.get(key, 0), row.end_seconds)
    subjects = Counter(path for path, subject in {(p, s) for p, _, s in reach} if subject)
    if doubled:
        yield (
            f"{len(doubled):,} bout(s) overlap one of the same behaviour and subject, such as "
            f"{doubled[0]}. If two observers marked them, name that field: --column observer=FIELD"
        )
    if max(subjects.values(), default=0) > 1 and "subject" not in label_fields(options):
        yield (
            "a video has several subjects, and a run learns a behaviour whoever shows it. To "
            "tell them apart, add --column label=subject+label"
        )
