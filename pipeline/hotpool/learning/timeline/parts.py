"""Dividing the training recordings for cross-validation.

A division has, for each recording, the number of the part that each of its steps is in.
"""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from hotpool.learning.timeline.recordings import Labelled

Division = list[np.ndarray]
# A behaviour that is in only two parts must have less than this share in either. Otherwise its
# held-out scores would come from a stray bout.
MOST_IN_ONE_PART = 0.9


def by_recording(
    recordings: Sequence[Labelled], targets: Sequence[np.ndarray], count: int
) -> Division:
    """Groups stay whole, and each behaviour is spread over the parts as evenly as they allow."""
    groups = defaultdict(list)
    for number, recording in enumerate(recordings):
        groups[recording.group or number].append(number)
    # For each recording: its time steps with each behaviour, and then all its time steps.
    amounts = np.array([[*of_one.sum(0), len(of_one)] for of_one in targets])
    shares = amounts / amounts.sum(0).clip(1e-9)
    dealt, parts = np.zeros((count, shares.shape[1])), np.zeros(len(recordings), int)
    for members in sorted(groups.values(), key=lambda members: -shares[members].sum(0).max()):
        share = shares[members].sum(0)
        # The part that has least so far of what this group brings.
        parts[members] = part = (dealt @ share).argmin()
        dealt[part] += share
    return [np.full(len(r), part) for r, part in zip(recordings, parts, strict=True)]


def by_time(recordings: Sequence[Labelled], count: int) -> Division:
    """Cut each recording into `count` equal stretches, one for each part.

    This is for a behaviour that `by_recording` leaves nearly all in one part.
    """
    return [np.arange(len(recording)) * count // len(recording) for recording in recordings]


def is_spread(division: Division, targets: Sequence[np.ndarray]) -> np.ndarray:
    """For each behaviour, whether enough is left to learn from whichever part is held out."""
    parts, steps = np.concatenate(division), np.concatenate(targets)
    amounts = np.array([steps[parts == part].sum(0) for part in np.unique(parts)])
    is_in_several = (amounts > 0).sum(0) > 2
    return np.asarray(is_in_several | (amounts.max(0) < MOST_IN_ONE_PART * amounts.sum(0)))
