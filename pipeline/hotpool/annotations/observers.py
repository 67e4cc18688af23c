"""Whose scoring of a video to use, where there are several."""

import shlex
from collections.abc import Mapping, Sequence
from itertools import combinations, product

from hotpool.annotations.fields import fits
from hotpool.annotations.marks import Scoring, first_lines
from hotpool.datasets.catalog import first_few
from hotpool.errors import InputError


def choose(
    by_video: Mapping[str, list[Scoring]], wanted: Sequence[str], warnings: list[str]
) -> dict[str, list[Scoring]]:
    """For each video, the scorings that the first of `wanted` to name any of them names.

    Scorings of other stretches are added in the same way. A stretch that was scored once needs no
    choice. An `InputError` asks about the others.
    """
    every = [scoring for scorings in by_video.values() for scoring in scorings]
    for pattern in wanted:
        if not _named(every, pattern):
            names = (next(filter(None, _names(scoring))) for scoring in every)
            known = first_few(map(repr, dict.fromkeys(names)), shown=30)
            raise InputError(f"--observer {pattern}: matches nobody. There are {known}")
    chosen: dict[str, list[Scoring]] = {}
    undecided, of_others, cut_short = {}, [], []
    for video, scorings in by_video.items():
        # An observation that was only set up is no rival to one that was scored.
        scorings = [s for s in scorings if s.marks or s.is_finished] or scorings[:1]
        chosen[video], rest = [], scorings
        for pattern in wanted:
            chosen[video] += (named := _named(rest, pattern))
            # What is left is of other stretches of the video.
            rest = [s for s in rest if not any(s is n or _cover_the_same(s, n) for n in named)]
            if len(named) > 1:
                together = " and ".join(map(repr, _told_apart(named)))
                origin = named[0].origin
                warnings.append(f"{origin}: {video} has the bouts of {together} together.")
        chosen[video] += rest
        if _leave_marks_out(chosen[video], scorings):
            cut_short.append(video)
        if any(_cover_the_same(*pair) for pair in combinations(rest, 2)):
            undecided[video] = rest
        elif wanted and rest and rest[0].marks:
            of_others.append(video)
    if undecided:
        raise InputError(_question(undecided))
    if of_others:
        warnings.append(
            f"{chosen[of_others[0]][0].origin}: only somebody else scored {first_few(of_others)}, "
            "or a part of it, so their bouts are used. `--only observer=NAME` leaves those out."
        )
    if cut_short:
        warnings.append(
            f"{chosen[cut_short[0]][0].origin}: the chosen scoring covers only a part of "
            f"{first_few(cut_short)}, and another's bouts beyond that part are left out. To use "
            "both, limit the other scoring to the rest of the video."
        )
    return chosen


def _names(scoring: Scoring) -> tuple[str, ...]:
    """What `--observer` may call a scoring, the most natural name first."""
    origin = scoring.origin
    return scoring.fields["observer"], scoring.name, origin.stem, origin.name, str(origin)


def _named(scorings: Sequence[Scoring], pattern: str) -> list[Scoring]:
    """The scorings that an `--observer` pattern names, by the first of `_names` that fits any.

    Later kinds of name are not tried, since a file called Ann may also hold Bob's tiers.
    """
    for names in zip(*map(_names, scorings), strict=True):
        if found := [s for s, n in zip(scorings, names, strict=True) if n and fits(n, pattern)]:
            return list(scorings) if pattern == "*" else found
    return []


def _told_apart(scorings: Sequence[Scoring]) -> list[str]:
    """A name for each scoring, of the kind among `_names` that tells most of them apart."""
    kinds = zip(*map(_names, scorings), strict=True)
    best = max(kinds, key=lambda names: len(set(names) - {""}))
    return [name or scoring.origin.stem for name, scoring in zip(best, scorings, strict=True)]


def _cover_the_same(one: Scoring, other: Scoring) -> bool:
    """Whether two scorings watched some of the same time, or may have.

    Frames and seconds cannot be compared until the video has been read, so they count as a match.
    """
    if not (one.watched and other.watched):
        return True
    return any(
        a.in_frames != b.in_frames or (a.start < b.end and b.start < a.end)
        for a, b in product(one.watched, other.watched)
    )


def _leave_marks_out(chosen: Sequence[Scoring], every: Sequence[Scoring]) -> bool:
    """Whether a scoring that lost has a mark at a time that none of the chosen ones covers."""
    if not all(scoring.watched for scoring in chosen):
        return False
    parts = [part for scoring in chosen for part in scoring.watched]
    lost = (mark for s in every if not any(s is c for c in chosen) for mark in s.marks)
    return any(
        all(p.in_frames == m.in_frames and (m.start > p.end or m.end < p.start) for p in parts)
        for m in lost
    )


def _question(undecided: Mapping[str, list[Scoring]]) -> str:
    lines = []
    for video, scorings in undecided.items():
        files = first_few(dict.fromkeys(str(scoring.origin) for scoring in scorings))
        rivals = zip(_told_apart(scorings), scorings, strict=True)
        listed = ", ".join(f"{name!r} ({len(scoring.marks):,} marked)" for name, scoring in rivals)
        lines.append(f"{files}: {video} was scored by several observers: {listed}")
        if len(paths := dict.fromkeys(scoring.media[0] for scoring in scorings)) > 1:
            lines[-1] += f". They call it {first_few(paths)}"
    example = shlex.quote(_told_apart(next(iter(undecided.values())))[0])
    return (
        first_lines(lines)
        + f"\nWhose should be used? Add, for example, --observer {example}. Give it again for the "
        "videos that the first did not score. `*` stands for any text, so --observer '*' takes "
        "everybody's bouts together"
    )
