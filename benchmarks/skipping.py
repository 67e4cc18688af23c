"""Reading some frames of a camera's file, against decoding all and keeping those."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from benchmarks import runs
from benchmarks.row import Bench, Row
from benchmarks.timelines import FPS, FULL_HD, LOOP_SECONDS, write_recording

SHORT_SIDE = 256
# The share of the frames that each reading takes.
READINGS = {
    "30 frames a second as 25": 25 / 30,
    "60 frames a second as 25": 25 / 60,
    "an image model's frames": 25 / 30 / 8,
}


def reading(share: float, skips: bool, bench: Bench) -> Callable[[], np.ndarray]:
    """Decoding, turning to RGB and resizing, in a decoder's process."""
    from hotpool.video.clip import Clip
    from hotpool.video.probe import probe

    runs.pin(1)
    path = write_recording(runs.scratch_folder() / "camera.mp4", LOOP_SECONDS, bench.clips, FULL_HD)
    record = probe(path)
    clip = Clip.cut(path, record if skips else replace(record, can_skip=False), share * FPS)
    return lambda: np.stack(list(clip.frames(clip.resized(SHORT_SIDE))))


ROWS = [
    Row(
        f"skipping in 1080p H.264: {work}",
        "decoding every frame",
        partial(reading, share, False),
        partial(reading, share, True),
        target=1,
        error=lambda ours, theirs: int(np.count_nonzero(ours != theirs)),
        error_name="bytes that differ",
        error_limit=0,
        repeats=5,
        in_turns=True,
    )
    for work, share in READINGS.items()
]
