"""Telling a run of another task that its rows look like bouts."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from hotpool import disk
from hotpool.datasets.catalog import Video
from hotpool.learning.timeline.intervals import total_seconds

# At most this many of the files that are cut into segments are measured. The hint is given if their
# rows leave more than this share of their time uncovered.
SAMPLED_FILES = 8
UNCOVERED_SHARE = 0.25


def timeline_hints(videos: Sequence[Video], origin: Path) -> Iterator[str]:
    by_file = defaultdict(list)
    for video in videos:
        if video.label is not None:
            by_file[video.path].append(video)
    cut = [rows for rows in by_file.values() if any(row.is_segment for row in rows)]
    if 2 * len(cut) <= len(by_file):
        return
    sample = cut[:: math.ceil(len(cut) / SAMPLED_FILES)]
    covered, length = map(sum, zip(*map(_covered_and_length, sample), strict=True))
    if covered < (1 - UNCOVERED_SHARE) * length:
        yield (
            f"{origin}: the rows leave about {1 - covered / length:.0%} of their recordings "
            "uncovered. This task never sees that time, so its scores do not say how well bouts "
            "are found, and it would give every moment a label. To find bouts in whole "
            "recordings, use --preset timeline, or set task=timeline."
        )


def _covered_and_length(rows: Sequence[Video]) -> tuple[float, float]:
    """The seconds of a file that its rows cover, and its length. 0 if its header gives none."""
    from hotpool.video.probe import glance

    first = rows[0]
    if not (disk.exists(first.path) and (header := glance(first.path))):
        return 0.0, 0.0
    seconds, frames, *_ = header
    seconds = frames / first.fps if first.fps else seconds
    in_frames = any(row.start_frame or row.end_frame for row in rows)
    spans = np.array([row.span for row in rows], float) * (seconds / frames if in_frames else 1)
    return total_seconds(spans.clip(0, seconds)), seconds
