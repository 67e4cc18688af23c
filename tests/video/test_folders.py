import os
import struct
from dataclasses import replace

import numpy as np
import pytest

from hotpool.errors import VideoError
from hotpool.video.clip import Clip
from hotpool.video.probe import glance, is_read_otherwise, probe
from tests.video.reading import Reading
from tests.video.writing import numbered_frames, write_folder, write_named


def test_frames_come_in_the_order_of_their_numbers_and_other_files_are_ignored(tmp_path):
    folder = write_folder(tmp_path / "100%d", numbered_frames(12), "cam2_{}.PNG")
    for stray in ("notes1.txt", "._cam2_1.PNG", "poster.png"):
        (folder / stray).write_text("not a frame")
    frames = list(Clip.cut(folder, probe(folder)).frames())
    assert np.array_equal(frames, list(numbered_frames(12)))
    assert glance(folder) == (12 / 25, 12, 64, 48)


@pytest.mark.parametrize(
    ("name", "size", "cause"),
    [
        ("flow_{}.png", (64, 48), "mixes series of images"),
        ("0{}.png", (64, 48), "01.png and 1.png have the same frame number"),
        ("1{}.png", (32, 48), "11.png is not 64x48"),
    ],
)
def test_an_image_that_does_not_belong_is_named(tmp_path, name, size, cause):
    write_folder(tmp_path, numbered_frames(3))
    write_folder(tmp_path, numbered_frames(1, size), name)
    with pytest.raises(VideoError, match=cause):
        probe(tmp_path)


@pytest.mark.parametrize("suffix", ["png", "jpg"])
@pytest.mark.parametrize("share", [0, 0.8])
def test_a_cut_off_image_is_named(tmp_path, suffix, share):
    image = write_folder(tmp_path, numbered_frames(3), f"{{}}.{suffix}") / f"2.{suffix}"
    os.truncate(image, int(image.stat().st_size * share))
    with pytest.raises(VideoError, match=f"{image.name} is (empty|truncated)"):
        probe(tmp_path)


def test_a_huge_image_is_refused_from_its_header(tmp_path):
    image = write_folder(tmp_path, numbered_frames(1), "{}.bmp") / "1.bmp"
    content = image.read_bytes()
    image.write_bytes(content[:18] + struct.pack("<ii", 9000, 9000) + content[26:])
    with pytest.raises(VideoError, match="larger than 8K"):
        probe(tmp_path)


def test_a_folder_without_frames_is_named(tmp_path):
    with pytest.raises(VideoError, match="no numbered images"):
        probe(tmp_path)


def test_lost_numbers_leave_the_other_frames_at_their_times(tmp_path):
    write_folder(tmp_path, numbered_frames(30))
    for name in range(11, 16):
        (tmp_path / f"{name}.png").unlink()
    reading = Reading(tmp_path, fps=10)
    assert reading.numbers(0.8, 1.8, fps=10) == [8, 9, 9, 9, 9, 9, 9, 15, 16, 17]
    assert reading.warns("its numbering skips 5 frames")
    assert Reading(tmp_path, start_frame=20, end_frame=22).numbers() == [20, 21]


def test_every_fifth_frame_is_a_whole_video(tmp_path):
    reading = Reading(write_named(tmp_path, [f"{5 * n}.png" for n in range(8)]), fps=25)
    assert (reading.numbers(), reading.warnings) == ([*range(8)], [])


def test_the_rate_of_numbered_frames_is_a_guess(tmp_path):
    assert Reading(write_folder(tmp_path, numbered_frames(3))).warns("video.fps is a guess")


def test_frames_named_by_time_keep_it_at_any_wanted_rate(tmp_path):
    reading = Reading(write_named(tmp_path, [f"{98 + n / 10:.1f}.png" for n in range(30)]))
    assert (reading.numbers(1, 2.2, fps=5), reading.warnings) == ([*range(10, 22, 2)], [])


def test_a_time_lapse_of_days_needs_a_rate(tmp_path):
    write_named(tmp_path, [f"2024-03-0{day}_12-00-00.png" for day in range(1, 6)])
    assert Reading(tmp_path).warns("read as times, 86400 s apart")
    with pytest.raises(VideoError, match="120 hours"):
        Reading(tmp_path).clip()
    assert Reading(tmp_path, fps=25).numbers() == [*range(5)]


@pytest.mark.parametrize("bad", [0, 10, 24])
def test_one_bad_image_in_many_is_damage(tmp_path, bad):
    os.truncate(write_folder(tmp_path, numbered_frames(25)) / f"{bad + 1}.png", 40)
    reading = Reading(tmp_path)
    assert reading.numbers(fps="native") == [n for n in range(25) if n != bad]
    assert reading.numbers(0.6, 0.68) == [15, 16]
    assert reading.warns("damaged frames (1)") and not reading.warns("frame numbers")


def test_numbers_that_jump_further_than_any_video_only_give_the_order(tmp_path):
    write_named(tmp_path, [f"img_{take}000000{n}.png" for take in (1, 2) for n in (1, 2, 3)])
    assert Reading(tmp_path).numbers() == [*range(6)]


@pytest.mark.parametrize("white", [63, 255])
@pytest.mark.parametrize(("name", "kind", "channels"), [("{}.pgm", 5, 1), ("{}.PPM", 6, 3)])
def test_netpbm_images_warn_if_their_white_is_read_as_grey(tmp_path, name, kind, channels, white):
    header = f"P{kind}\n# camera 2 of 3\n64 48\n{white}\n".encode()
    for number in range(3):
        (tmp_path / name.format(number)).write_bytes(header + b"0?" * (32 * 48 * channels))
    reading, is_dark = Reading(tmp_path, fps=25), white < 255
    assert next(reading.clip().frames()).max() == ord("?") == 63
    assert reading.warns("take 63 for white") if is_dark else reading.warnings == []
    earlier = replace(reading.record, reading=2, odd_pixels="")
    assert is_read_otherwise(tmp_path, earlier) == (is_dark and "record")
