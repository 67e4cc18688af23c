"""Stretches in which the features do not change at all, as when a camera drops out.

A head takes those for an animal at rest, and is sure of it. A live camera's noise changes them.
"""

import numpy as np

from hotpool.learning.timeline.intervals import union
from hotpool.learning.timeline.recordings import Steps, blocks

SHORTEST_SECONDS = 5.0
# Two steps count as the same if their features differ by at most this share of their length.
# Summing in another order may alone change them this much.
LARGEST_CHANGE = 1e-5


def unchanging(steps: Steps) -> np.ndarray:
    """The starts and ends (K, 2) of the stretches in which the features do not change.

    A backbone looks ahead and back, so the picture itself is still for somewhat longer.
    """
    found = []
    for start, stop in blocks(len(steps)):
        rows = steps.rows(start, min(stop + 1, len(steps))).astype(np.float32)
        changes, lengths = (np.linalg.norm(x, axis=1) for x in (np.diff(rows, axis=0), rows[1:]))
        found.append(start + np.flatnonzero(changes <= LARGEST_CHANGE * lengths))
    same = np.concatenate(found)
    stretches = union(np.column_stack([steps.edges[same], steps.edges[same + 2]]))
    return stretches[stretches[:, 1] - stretches[:, 0] >= SHORTEST_SECONDS]
