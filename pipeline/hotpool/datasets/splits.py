"""Seeded, stratified splits that keep related videos on one side."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence

from hotpool.datasets.catalog import Folds, Role, Video
from hotpool.datasets.checks import files_with_several_videos, overlaps
from hotpool.errors import InputError

# A split deals videos into numbered parts. Fold i tests part i, and this part is never tested.
_TRAINING = -1
# Dealing is greedy, so it can miss a split that another order finds.
_DRAWS = 10

# Sets of videos.
Units = list[list[Video]]


def make_folds(
    videos: Sequence[Video],
    saved: Mapping[str, Mapping[str, Role]],
    *,
    folds: int,
    test_fraction: float,
    seed: int,
) -> Folds:
    """Give each labelled video a role in `split`, or in `split1` to `split<folds>`.

    `saved` is an earlier result. If it has the same folds, its videos keep their roles, and new
    videos join their group. A class that has only one video or group is never tested.
    The segments of one file stay together, unless a class would then go untested.
    """
    names = ["split"] if folds == 1 else [f"split{number + 1}" for number in range(folds)]
    if folds == 1:
        shares = {_TRAINING: 1 - test_fraction, 0: test_fraction}
    else:
        shares = dict.fromkeys(range(folds), 1 / folds)
    settled: dict[str, int] = {}
    if saved.keys() == set(names):
        settled = dict.fromkeys(saved[names[0]], _TRAINING)
        for part, name in enumerate(names):
            settled.update((id_, part) for id_, role in saved[name].items() if role == "test")
    parts = _deal_recordings(videos, shares, settled, seed)
    if folds > 1 and parts and not settled and (empty := shares.keys() - parts.values()):
        raise InputError(
            f"there are too few labelled videos or groups for {folds} folds: {names[min(empty)]} "
            "would test none. Lower `split.folds`"
        )
    return {
        name: {id_: "test" if part == tested else "train" for id_, part in parts.items()}
        for tested, name in enumerate(names)
    }


def validation_ids(videos: Sequence[Video], fraction: float, seed: int) -> set[str]:
    """Which of a fold's training videos to hold out for choosing settings."""
    parts = _deal_recordings(videos, {_TRAINING: 1 - fraction, 0: fraction}, {}, seed)
    return {id_ for id_, part in parts.items() if part != _TRAINING}


def recordings(videos: Iterable[Video]) -> Units:
    """For each file that is cut into several videos, those videos."""
    shared = files_with_several_videos(videos)
    return [same for same in shared if any(video.is_segment for video in same)]


def _deal_recordings(
    videos: Sequence[Video], shares: dict[int, float], settled: Mapping[str, int], seed: int
) -> dict[str, int]:
    """The part of each labelled video, with as many recordings whole as the classes allow."""
    labelled = [video for video in videos if video.label is not None]
    units = linked_videos(labelled, [])
    loose = _deal(labelled, units, shares, settled, str(seed))
    # A new video follows its group first, and its recording only if it has no such tie.
    tied = [video for unit in units if any(v.id in settled for v in unit) for video in unit]
    settled = {video.id: loose[video.id] for video in tied}

    def tested(parts: Mapping[str, int]) -> set[str | None]:
        return {video.label for video in labelled if parts[video.id] != _TRAINING}

    wanted = tested(loose)
    whole = [
        segments
        for segments in recordings(labelled)
        if len({settled[video.id] for video in segments if video.id in settled}) < 2
    ]
    while whole:
        units = linked_videos(labelled, whole)
        # A class that lies in one unit cannot be both trained on and tested.
        spread = Counter(label for unit in units for label in {video.label for video in unit})
        lacking = {label for label in wanted if spread[label] == 1}
        if not lacking:
            misses = []
            for draw in range(_DRAWS):
                parts = _deal(labelled, units, shares, settled, f"{seed}{'+' * draw}")
                misses.append(wanted - tested(parts))
                if not misses[-1] and set(parts.values()) >= set(loose.values()):
                    return parts
            lacking = min(misses, key=len)
        kept = [segments for segments in whole if not lacking & {v.label for v in segments}]
        whole = kept if len(kept) < len(whole) else []
    return loose


def _deal(
    labelled: Sequence[Video],
    units: Units,
    shares: dict[int, float],
    settled: Mapping[str, int],
    seed: str,
) -> dict[str, int]:
    """The part of each video. The result does not depend on the order of the videos."""
    balance = _Balance(labelled, shares)
    parts: dict[str, int] = {}
    free = []
    for unit in units:
        if earlier := [video.id for video in unit if video.id in settled]:
            followed = settled[min(earlier)]
            # A new copy can link groups that lie on two sides. Each video then stays with its own.
            of_group = {v.group: settled[v.id] for v in unit if v.group and v.id in settled}
            for video in unit:
                if_new = of_group.get(video.group, followed) if video.group else followed
                parts[video.id] = settled.get(video.id, if_new)
                balance.add(video, parts[video.id])
        else:
            free.append(unit)

    # Large units go first, so that small ones can even out what they leave.
    def turn(unit: list[Video]) -> tuple[int, bytes]:
        name = min(video.id for video in unit)
        return -len(unit).bit_length(), hashlib.sha256(f"{seed} {name}".encode()).digest()

    for unit in sorted(free, key=turn):
        part = balance.best_part(unit)
        for video in unit:
            parts[video.id] = part
            balance.add(video, part)
    return {video.id: parts[video.id] for video in labelled}


def linked_videos(videos: Sequence[Video], whole: Units) -> Units:
    """The sets that stay together: videos linked by a group, shared frames or one of `whole`."""
    leaders: dict[str, str] = {}

    def leader(id_: str) -> str:
        while id_ in leaders:
            # Halving the path keeps long chains of segments linear.
            leaders[id_] = leaders.get(leaders[id_], leaders[id_])
            id_ = leaders[id_]
        return id_

    def link(first: Video, second: Video) -> None:
        if (kept := leader(first.id)) != (joined := leader(second.id)):
            leaders[joined] = kept

    first_of_group: dict[str, Video] = {}
    for video in videos:
        if video.group is not None:
            link(first_of_group.setdefault(video.group, video), video)
    for segments in files_with_several_videos(videos):
        for first, second in overlaps(segments):
            link(first, second)
    for first, *others in whole:
        for other in others:
            link(first, other)
    units = defaultdict(list)
    for video in videos:
        units[leader(video.id)].append(video)
    return list(units.values())


class _Balance:
    """How much of each class each part has been dealt."""

    def __init__(self, videos: Sequence[Video], shares: dict[int, float]) -> None:
        self.shares = shares
        self.totals = Counter(video.label for video in videos)
        self.dealt: dict[int, Counter[str | None]] = defaultdict(Counter)
        self.sizes: Counter[int] = Counter()

    def add(self, video: Video, part: int) -> None:
        self.dealt[part][video.label] += 1
        self.sizes[part] += 1

    def best_part(self, unit: list[Video]) -> int:
        """The part where `unit` adds least to the chi-square distance from the wanted shares.

        No part gets the whole of a class, so each class is both trained on and tested.
        """
        labels = Counter(video.label or "" for video in unit)
        counts = sorted(labels.items())
        choices = []
        for part, share in self.shares.items():
            dealt, fill = self.dealt[part], 0.0
            for label, count in counts:
                if dealt[label] + count == self.totals[label]:
                    break
                fill += count * (dealt[label] + count / 2) / self.totals[label]
            else:
                choices.append((fill / share, self.sizes[part] / share, part))
        return min(choices)[2] if choices else _TRAINING
