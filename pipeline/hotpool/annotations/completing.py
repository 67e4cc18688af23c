"""What holds for a recording, even if only a scoring that is not used says so."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import product
from pathlib import Path

from hotpool.annotations.marks import Reading, Scoring
from hotpool.datasets.lists import in_other_folders
from hotpool.errors import InputError

# Fields of a `Scoring`.
OF_RECORDING = ("fps", "boxes", "roles")


def complete(
    chosen: Mapping[str, list[Scoring]], read: Sequence[Scoring], readings: Mapping[Path, Reading]
) -> None:
    """Fill in what the `chosen` scorings of each video lack, from all that were `read`."""
    stating = defaultdict(list)
    for other in (s for s in read if any(getattr(s, field) for field in OF_RECORDING)):
        if video := readings[other.origin].find_if_clear(other.media):
            stating[video.id].append(other)
    for id_, field in product(chosen, OF_RECORDING):
        lacking = [scoring for scoring in chosen[id_] if not getattr(scoring, field)]
        givers = [other for other in stating[id_] if getattr(other, field)]
        if not (lacking and givers):
            continue
        first, value = givers[0], getattr(givers[0], field)
        if rival := next((other for other in givers if getattr(other, field) != value), None):
            raise InputError(
                f"{first.place} and {rival.place} disagree on the {field} of {id_}. A recording "
                "has the same for every observer"
            )
        if in_other_folders(first.media[0], id_):
            readings[first.origin].warn(f"took the {field} of {first.media[0]} for {id_}")
        for scoring in lacking:
            setattr(scoring, field, value)
