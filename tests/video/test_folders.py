import os
import struct

import numpy as np
import pytest

from hotpool.errors import VideoError
from hotpool.video.clip import Clip
from hotpool.video.probe import glance, probe
from tests.video.writing import numbered_frames, write_folder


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
