"""A recording's length, from its header and from its frames. Each has 40 frames."""

import cv2
import numpy as np
import pytest
import tifffile

from hotpool.datasets.catalog import Video
from hotpool.settings import Settings
from hotpool.tasks.timeline import lengths
from hotpool.tasks.timeline.lengths import Length, decoded_seconds
from tests.video.writing import numbered_frames, write_video

PAGES = np.zeros((40, 8, 8), np.uint8)
FOLDERS = {
    "numbered": [f"{n}.png" for n in range(40)],
    "lost": [f"{n}.png" for n in (*range(10), *range(30, 60))],
    "timed": [f"t_{500 * n}ms.png" for n in range(40)],
    "timed_lost": [f"t_{500 * n}ms.png" for n in (*range(10), *range(30, 60))],
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("recordings")
    write_video(folder / "a.mp4", np.zeros((40, 16, 64, 3), np.uint8), fps=2)
    tifffile.imwrite(folder / "plain.tif", PAGES)
    for name, interval in ("slow", 0.5), ("quick", 0.04):
        metadata = {"axes": "TYX", "finterval": interval}
        tifffile.imwrite(folder / f"{name}.tif", PAGES, imagej=True, metadata=metadata)
    for name, images in FOLDERS.items():
        (folder / name).mkdir()
        for image in images:
            cv2.imwrite(str(folder / name / image), PAGES[0])
    return folder


@pytest.mark.parametrize(
    ("name", "true_fps", "setting", "seconds"),
    [
        ("a.mp4", None, 10, 20),
        ("a.mp4", 8, 10, 5),
        ("numbered", None, 10, 4),
        ("numbered", None, "native", 1.6),
        ("numbered", 8, 10, 5),
        ("lost", None, 10, 6),
        ("lost", 2, 10, 30),
        ("timed", None, 25, 20),
        ("timed", 8, 25, 5),
        ("timed_lost", 8, 25, 7.5),
        ("plain.tif", None, 10, 4),
        ("plain.tif", 8, 10, 5),
        ("slow.tif", None, 10, 20),
        ("quick.tif", None, 10, 1.6),
        ("missing.mp4", None, 10, None),
    ],
)
def test_the_true_rate_comes_first_then_the_files_own_times_then_the_setting(
    folder, name, true_fps, setting, seconds
):
    asked = Video(name, str(folder / name), fps=true_fps), Settings(video={"fps": setting})
    assert [Length(*asked).stated, decoded_seconds(*asked)] == pytest.approx([seconds] * 2)


@pytest.mark.parametrize("suffix", [".mp4", ".avi", ".mkv", ".mpg"])
def test_a_header_that_the_packets_bear_out_needs_no_decoding(tmp_path, monkeypatch, suffix):
    codec = "mpeg2video" if suffix == ".mpg" else "mpeg4"
    path = write_video(tmp_path / f"a{suffix}", numbered_frames(100), codec=codec)
    monkeypatch.delattr(lengths, "decoded_seconds")
    found = Length(Video("a", str(path)), Settings()).checked
    assert found == pytest.approx(4, abs=lengths.HEADER_SLACK_SECONDS)
