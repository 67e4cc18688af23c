"""From recordings to samples and their folds. A sample is a recording, or a stretch of one."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from hotpool.datasets.bouts import Bout
from hotpool.datasets.catalog import Catalog, Folds, Role, Video, first_few
from hotpool.datasets.checks import Problems, check_catalog, refuse, untrained_classes
from hotpool.datasets.labels import twin_warnings
from hotpool.datasets.manifest import segment_id
from hotpool.errors import InputError
from hotpool.learning.timeline.intervals import covered_until
from hotpool.settings import Settings
from hotpool.tasks.timeline.labels import behaviours_in, bouts_in, label_of, within
from hotpool.tasks.timeline.rows import Recording, Stretch, bout_of, is_bout, read_recordings

# A recording that is split in time has this gap between its parts, or `GAP_SHARE` of the shortest
# part if that is less.
GAP_SECONDS = 10.0
GAP_SHARE = 0.1
# A part that is shorter holds no context to learn from.
SHORTEST_PART_SECONDS = 2.0
LONGEST_STEP_SECONDS = 1 / 3


def samples_of(rows: Catalog, origin: Path, settings: Settings) -> Catalog:
    recordings = read_recordings(rows, origin, settings)
    scored = [recording for recording in recordings if recording.is_scored]
    behaviours = sorted({bout.label for recording in scored for bout in recording.bouts})
    if scored and not behaviours:
        raise InputError(f"{origin}: no row is a bout with a label, so there is nothing to learn")
    catalog = Catalog([], {fold: {} for fold in rows.folds}, list(rows.warnings))
    catalog.warnings += twin_warnings(behaviours, origin) + list(_coarse_steps(settings))
    catalog.warnings += [*_merged_subjects(scored, origin), *_mixed_kinds(scored, origin)]
    for recording in recordings:
        if not recording.is_scored:
            catalog.videos.append(recording.video)
        elif len(scored) == 1 and not rows.folds and settings.classify and recording.seconds:
            _split_in_time(recording, catalog, origin, settings)
        else:
            samples = list(_samples(recording, 0, math.inf))
            # A group stays on one side of every split, those of cross-validation too.
            group = recording.video.group or (recording.video.id if len(samples) > 1 else None)
            for sample in samples:
                catalog.videos.append(replace(sample, group=group))
                for fold, role in recording.roles.items():
                    catalog.folds[fold][sample.id] = role
    for fold in rows.folds:
        refuse(_untrained(scored, fold), origin)
    check_catalog(catalog, origin, lambda catalog, fold, roles: iter(()))
    return catalog


def fold_warnings(videos: Sequence[Video], folds: Folds) -> Iterator[str]:
    """What a made split can leave wanting, where there are few recordings."""
    for fold, roles in folds.items():
        sides: dict[bool, set[str]] = {False: set(), True: set()}
        for video in (video for video in videos if video.id in roles):
            sides[roles[video.id] != "test"].update(behaviours_in(video.label or "[]"))
        if "test" not in roles.values():
            yield (
                f"{fold} tests no recording, so there are no scores. A group stays on one side, "
                "and a behaviour's only recording stays in training. Choose in a `split` column."
            )
        if untrained := sorted(sides[False] - sides[True]):
            yield (
                f"{fold} has no training bout of {first_few(map(repr, untrained))}, which is never "
                "predicted and scores 0. Mark it in more recordings, or add a `split` column."
            )


def divided(video: Video, start: float, end: float, share: float) -> tuple[Video, Video] | None:
    """Split a sample in time into a part to train on, and a `share` to validate on.

    The end is validated on, unless taking the beginning leaves more behaviours to train on, or as
    many to train on and more to validate on.
    """
    shortest = min(share, 1 - share) * (end - start)
    if shortest < SHORTEST_PART_SECONDS:
        return None
    bouts, gap = bouts_in(video.label or "[]"), _gap_beside(shortest)
    video, length = replace(video, group=None), share * (end - start)

    def cut_at(time: float) -> tuple[Video, Video]:
        before = _stretch_of(video, bouts, video.start_seconds or 0, round(time - gap / 2, 1))
        after = _stretch_of(video, bouts, round(time + gap / 2, 1), video.end_seconds or math.inf)
        return before, after

    def merit(parts: tuple[Video, Video]) -> tuple[int, ...]:
        return tuple(len(behaviours_in(part.label or "[]")) for part in parts)

    return max(cut_at(end - length), cut_at(start + length)[::-1], key=merit)


def _gap_beside(shortest_seconds: float) -> float:
    return round(min(GAP_SECONDS, GAP_SHARE * shortest_seconds), 1)


def _coarse_steps(settings: Settings) -> Iterator[str]:
    frames, fps = settings.windows.step_frames, settings.video.fps
    if fps != "native" and (seconds := frames / fps) > LONGEST_STEP_SECONDS:
        yield (
            f"These windows give a time step every {seconds:.2g} s, so shorter bouts are missed. "
            "Use --preset timeline, or lower windows.stride."
        )


def _merged_subjects(recordings: Sequence[Recording], origin: Path) -> Iterator[str]:
    for recording in recordings:
        # By behaviour, the bout that has reached furthest so far.
        latest: dict[str | None, Video] = {}
        for row in sorted(filter(is_bout, recording.rows), key=lambda row: row.span):
            before = latest.setdefault(row.label, row)
            own, other = bout_of(row), bout_of(before)
            if before.subject != row.subject and (
                own.start_seconds < other.end_seconds or own == other
            ):
                yield (
                    f"{origin}, lines {before.line} and {row.line}: two subjects show "
                    f"{row.label!r} at once. Such bouts are learned, scored and totalled as one. "
                    "To tell them apart, use `hotpool manifest` with --column label=subject+label."
                )
                return
            latest[row.label] = row if own.end_seconds > other.end_seconds else before


def _mixed_kinds(recordings: Sequence[Recording], origin: Path) -> Iterator[str]:
    """Warn of a behaviour that is mostly marked as instants, but has some bouts with a length.

    Those are most likely slips, and even one makes the head predict bouts in place of instants.
    """
    kinds: dict[str | None, tuple[list[Video], list[Video]]] = defaultdict(lambda: ([], []))
    for row in (row for recording in recordings for row in recording.rows if is_bout(row)):
        kinds[row.label][row.start_seconds != row.end_seconds].append(row)
    for label, (instants, lasting) in kinds.items():
        if 0 < len(lasting) < len(instants):
            yield (
                f"{origin}, line {first_few(str(row.line) for row in lasting)}: {label!r} has a "
                "length here, and is an instant elsewhere. All its instants are thus predicted as "
                "bouts of about a second."
            )


def _samples(recording: Recording, start: float, end: float) -> Iterator[Video]:
    """What was watched between these times, less any sliver that they cut off a stretch."""
    for stretch in recording.watched:
        first, last = max(stretch[0], start), min(stretch[1], end)
        if (first, last) == stretch or last - first > LONGEST_STEP_SECONDS:
            yield _stretch_of(recording.video, recording.bouts, first, last)


def _stretch_of(video: Video, bouts: Sequence[Bout], first: float, last: float) -> Video:
    edges = first or None, None if last == math.inf else last
    return replace(
        video,
        id=segment_id(video.id, *edges),
        label=label_of(within(bouts, first, last)),
        start_seconds=edges[0],
        end_seconds=edges[1],
    )


def _untrained(recordings: Sequence[Recording], fold: str) -> Problems:
    """Each bout is judged as a video of one class would be, in its recording's role.

    The head learns from `val` recordings too, but no fit starts without a `train` one.
    """
    cast = [(row, r.roles[fold]) for r in recordings if fold in r.roles for row in r.rows]
    if any(role == "train" for _, role in cast):
        cast = [(row, "train" if role == "val" else role) for row, role in cast]
    bouts = [(replace(row, id=str(n)), role) for n, (row, role) in enumerate(cast) if is_bout(row)]
    catalog, roles = Catalog([row for row, _ in bouts]), {row.id: role for row, role in bouts}
    nouns = "behaviour", "bout"
    yield from untrained_classes(catalog, fold, roles, lambda label: [label], nouns=nouns)


def _split_in_time(
    recording: Recording, catalog: Catalog, origin: Path, settings: Settings
) -> None:
    """Add the only scored recording as parts with gaps between them, and the folds over those."""
    recording = replace(recording, seconds=recording.length.checked or recording.seconds)
    count, tested = settings.split.folds, settings.split.test_fraction
    if count > 1:
        layouts = [([1 / count] * count, {f"split{n + 1}": n for n in range(count)})]
    else:
        # Training has two parts, so that `compare` can validate on one. The test part comes
        # last, unless it would then hold every bout of some behaviour.
        trained = [(1 - tested) / 2] * 2
        layouts = [([*trained[:n], tested, *trained[n:]], {"split": n}) for n in (2, 0, 1)]
    wanted = {bout.label for bout in recording.bouts}
    for shares, tests in layouts:
        stretches, gap = _stretches(recording, shares, origin)
        parts = [list(_samples(recording, *stretch)) for stretch in stretches]
        folds: Folds = {fold: _roles(parts, number) for fold, number in tests.items()}
        videos = [replace(video, group=None) for part in parts for video in part]
        learned = [v for v in videos if any(r[v.id] == "train" for r in folds.values())]
        lacking = wanted - {name for v in learned for name in behaviours_in(v.label or "[]")}
        if not lacking:
            break
    else:
        row = next(row for row in recording.rows if row.label in lacking)
        cause = "is the only scored recording, and is split in time"
        raise InputError(
            f"{origin}, line {row.line}: the behaviour {row.label!r} has no training bout: "
            f"{recording.video.id} {cause}. Mark more bouts of it, or another recording"
        )
    catalog.videos += videos
    catalog.folds, catalog.are_folds_made = folds, True
    test_ids = [name for roles in folds.values() for name, role in roles.items() if role == "test"]
    catalog.warnings.append(
        f"{origin}: {recording.video.id} is the only scored recording, so it is split in time, "
        f"with gaps of {gap:g} s, and tested on {first_few(test_ids)}. The scores may be higher "
        "than on another recording."
    )


def _stretches(
    recording: Recording, shares: Sequence[float], origin: Path
) -> tuple[list[Stretch], float]:
    """Stretches that divide the watched time into these `shares`, and the gap between them.

    Times are rounded to tenths of seconds, since they are part of the ids.
    """
    assert recording.seconds is not None
    watched = np.minimum(recording.watched, recording.seconds)
    # How much was watched before each start and each end.
    before = covered_until(watched, watched.ravel())
    total = float(before[-1])
    shortest = min(shares) * total
    if shortest < SHORTEST_PART_SECONDS:
        raise InputError(
            f"{origin}: {recording.video.id} is the only scored recording, and its "
            f"{total:.3g} s are too few to split in time. Score more, or another recording"
        )
    gap = _gap_beside(shortest)
    cuts = np.interp(total * np.cumsum(shares[:-1]), before, watched.ravel())
    ends = [round(cut - gap / 2, 1) for cut in cuts.tolist()]
    starts = [round(end + gap, 1) for end in ends]
    return list(zip([0.0, *starts], [*ends, math.inf], strict=True)), gap


def _roles(parts: Sequence[Sequence[Video]], tested: int) -> dict[str, Role]:
    return {v.id: "test" if n == tested else "train" for n, part in enumerate(parts) for v in part}
