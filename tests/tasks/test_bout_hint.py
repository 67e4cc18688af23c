from pathlib import Path

import numpy as np
import pytest

from hotpool.datasets.catalog import Video
from hotpool.tasks.bout_hint import timeline_hints
from tests.video.writing import write_video


@pytest.mark.parametrize(
    ("rows", "uncovered"),
    [
        ([{"end_seconds": 4}, {"start_seconds": 2, "end_seconds": 6}], "70%"),
        ([{"end_seconds": 4, "fps": 4}], "60%"),
        ([{"end_frame": 10}], "75%"),
        ([{"start_frame": 24}], "60%"),
        ([{"start_seconds": 1, "end_seconds": 19}], None),
    ],
)
def test_the_uncovered_share_is_of_40_frames_in_20_seconds(tmp_path, rows, uncovered):
    write_video(tmp_path / "a.mp4", np.zeros((40, 16, 64, 3), np.uint8), fps=2)
    videos = [Video(str(n), str(tmp_path / "a.mp4"), "run", **row) for n, row in enumerate(rows)]
    hints = timeline_hints(videos, Path("m.csv"))
    assert [hint.split()[5] for hint in hints] == ([uncovered] if uncovered else [])
