import os

import numpy as np
import pytest

from tests.video.reading import Reading
from tests.video.test_damage import NO_REORDERING, grainy
from tests.video.writing import packet_spans, write_video

LOST = "later ones may be lost"


def written(path, codec, **container_options):
    pixels = {"mjpeg": "yuvj420p", "gif": "rgb8"}.get(codec, "yuv420p")
    options = NO_REORDERING if codec == "libx264" else {}
    return write_video(
        path, grainy(100), 25, codec, pixels, options=options, container_options=container_options
    )


def zeroed(path, start, end=None):
    content = bytearray(path.read_bytes())
    content[start:end] = bytes(len(content[start:end]))
    path.write_bytes(content)
    return path


@pytest.mark.parametrize(
    ("name", "codec"),
    [("a.avi", "mjpeg"), ("a.mkv", "libx264"), ("a.flv", "libx264"), ("a.ts", "libx264")],
)
def test_a_download_that_left_zeros_says_where_its_frames_end(tmp_path, name, codec):
    path = written(tmp_path / name, codec)
    assert Reading(path).warnings == []
    reading = Reading(zeroed(path, packet_spans(path)[80][0] - 8))
    assert reading.warns(f"its frames end at 3.20 s, and {LOST}: its last"), reading.warnings


@pytest.mark.parametrize("name", ["a.avi", "a.mkv", "a.mp4", "fragments.mp4"])
def test_zeros_after_a_whole_file_are_no_loss(tmp_path, name):
    options = {"movflags": "frag_keyframe+empty_moov"} if "fragments" in name else {}
    path = written(tmp_path / name, "libx264", **options)
    os.truncate(path, 2 * path.stat().st_size)
    assert Reading(path).warnings == []


def test_black_frames_are_not_taken_for_zeroed_bytes(tmp_path):
    black = np.zeros((20, 96, 128, 3), np.uint8)
    options = {"movflags": "faststart"}
    path = write_video(
        tmp_path / "a.mov", black, 25, "rawvideo", "rgb24", container_options=options
    )
    assert path.read_bytes().endswith(black.tobytes())
    assert Reading(path).warnings == []


def test_a_zeroed_fragment_does_not_end_a_file_unnoticed(tmp_path):
    path = written(tmp_path / "a.mp4", "libx264", movflags="frag_keyframe+empty_moov")
    starts = np.array(packet_spans(path))[:, 0]
    start = path.read_bytes().index(b"moof", starts[49]) - 4
    end = (starts < start).sum() / 25
    reading = Reading(zeroed(path, start, start + 512))
    assert reading.warns(f"its frames end at {end:.2f} s, and {LOST}: a fragment is zeroed")


@pytest.mark.parametrize(
    ("name", "codec", "extra", "sign"),
    [
        ("a.mxf", "mpeg2video", 0, "it states a length of 4.00 s"),
        ("a.rm", "rv20", 0, "it states a length of 4.00 s"),
        ("a.ivf", "libvpx", 0, "it states a length of 4.00 s"),
        ("a.ts", "libx264", 50, "it ends inside a packet"),
        ("a.m2ts", "libx264", 50, "it ends inside a packet"),
        ("a.y4m", "rawvideo", 500, "it ends inside a frame"),
    ],
)
def test_a_cut_that_ffmpeg_plays_without_a_word_is_warned_of(tmp_path, name, codec, extra, sign):
    path = written(tmp_path / name, codec)
    assert Reading(path).warnings == []
    os.truncate(path, packet_spans(path)[60][0] + extra)
    assert Reading(path).warns(f"{LOST}: {sign}")


def test_a_gif_that_stops_at_zeros_is_warned_of(tmp_path):
    path = written(tmp_path / "a.gif", "gif")
    assert Reading(path).warnings == []
    middle = path.stat().st_size // 2
    assert Reading(zeroed(path, middle, middle + 4096)).warns("a stretch of its bytes is zeroed")
