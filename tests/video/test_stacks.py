import errno
import os

import cv2
import numpy as np
import pytest
import tifffile

from hotpool.datasets.folder import find_files
from hotpool.errors import VideoError
from hotpool.tiff import is_stack
from hotpool.video import stacks
from hotpool.video.probe import glance, probe
from hotpool.watched_file import watched
from tests.test_disk import failing
from tests.video.reading import Reading
from tests.video.writing import frame_number, numbered_frames, write_video

COLOUR = np.array(list(numbered_frames(40)))
GREY = COLOUR[..., 0]


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"bigtiff": True, "compression": "zlib"},
        {"byteorder": ">"},
        {"ome": True, "metadata": {"axes": "TYX"}},
        {"imagej": True},
        {"imagej": True, "truncate": True},
    ],
    ids=str,
)
def test_the_pages_of_a_stack_are_frames(tmp_path, options):
    path = tmp_path / "a.TIF"
    tifffile.imwrite(path, GREY.astype(np.uint16) * 257, **options)
    reading = Reading(path.rename(tmp_path / "\udce9.TIF"))
    assert (reading.numbers(), reading.numbers(1, 1.12)) == ([*range(40)], [25, 26, 27])
    assert [warning[:30] for warning in reading.warnings] == ["its images state no frame rate"]


def test_a_compressed_colour_stack_is_read_in_batches_as_rgb(tmp_path, monkeypatch):
    cv2.imwritemulti(str(tmp_path / "a.tif"), list(COLOUR[..., ::-1]))
    monkeypatch.setattr(stacks, "BATCH_BYTES", 7 * 6 * 64 * 48)
    wanted = np.arange(1, 40, 3)
    frames = stacks.read_frames(tmp_path / "a.tif", probe(tmp_path / "a.tif"), wanted)
    assert np.array_equal(list(frames), COLOUR[wanted])
    assert glance(tmp_path / "a.tif") == (1.6, 40, 64, 48)


def test_colour_pages_in_one_block_keep_their_channels(tmp_path):
    tifffile.imwrite(path := tmp_path / "a.tif", COLOUR, truncate=True)
    frames = stacks.read_frames(path, probe(path), np.array([3, 39]))
    assert np.array_equal(list(frames), COLOUR[[3, 39]])


def test_the_interval_that_imagej_states_gives_the_times(tmp_path):
    metadata = {"axes": "TYX", "finterval": 0.1}
    tifffile.imwrite(tmp_path / "a.tif", GREY, imagej=True, metadata=metadata)
    reading = Reading(tmp_path / "a.tif")
    assert (reading.numbers(2, 2.3, fps="native"), reading.warnings) == ([20, 21, 22], [])


@pytest.mark.parametrize(
    ("pages", "options", "cause"),
    [
        (GREY.reshape(20, 2, 48, 64), {"imagej": True, "metadata": {"axes": "TCYX"}}, "axes TCYX"),
        (GREY[0], {}, "a single image"),
        (GREY.astype(np.float32), {}, "float32; save it with 8 or 16 bits"),
    ],
)
def test_a_tiff_that_is_no_plain_video_is_refused(tmp_path, pages, options, cause):
    tifffile.imwrite(tmp_path / "a.tif", pages, **options)
    with pytest.raises(VideoError, match=cause):
        probe(tmp_path / "a.tif")


def test_the_positions_in_one_ome_file_are_not_joined_into_one_recording(tmp_path):
    with tifffile.TiffWriter(path := tmp_path / "a.ome.tif") as writer:
        for _ in range(2):
            writer.write(
                np.zeros((5, 8, 8), np.uint8), metadata={"axes": "TYX", "TimeIncrement": 0.1}
            )
    with pytest.raises(VideoError, match="holds 2 series"):
        probe(path)


def test_a_folder_of_stacks_is_not_read_as_their_first_pages(tmp_path):
    for name in ("1.tif", "2.tif"):
        tifffile.imwrite(tmp_path / name, GREY)
    with pytest.raises(VideoError, match=r"1\.tif is a TIFF stack"):
        probe(tmp_path)


def test_a_cut_last_page_is_damage(tmp_path):
    path = tmp_path / "a.tif"
    cv2.imwritemulti(str(path), list(GREY))
    with tifffile.TiffFile(path) as tiff:
        os.truncate(path, tiff.pages[-1].dataoffsets[0] + 20)
    reading = Reading(path)
    assert [frame_number(frame) for frame in reading.clip(fps="native").frames()] == [*range(39)]
    assert reading.warns("cut short")


@pytest.mark.parametrize("options", [{}, {"imagej": True}, {"imagej": True, "truncate": True}])
def test_half_a_stack_that_states_its_length_is_refused(tmp_path, options):
    tifffile.imwrite(tmp_path / "a.tif", GREY, **options)
    os.truncate(tmp_path / "a.tif", GREY.size // 2)
    with pytest.raises(VideoError, match=r"damaged|truncated"):
        probe(tmp_path / "a.tif")


def test_a_stack_that_may_not_be_read_is_listed_with_the_others(tmp_path, monkeypatch):
    for name in ("one.tif", "two.tif"):
        tifffile.imwrite(tmp_path / name, GREY)
    monkeypatch.setattr("hotpool.tiff.watched", failing(watched, "two.tif", errno.EACCES))
    assert [video.id for video in find_files(tmp_path, "videos")] == ["one.tif", "two.tif"]


def test_a_stack_that_has_lost_its_page_list_is_still_a_stack(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", GREY)
    with tifffile.TiffFile(tmp_path / "a.tif") as tiff:
        os.truncate(tmp_path / "a.tif", tiff.pages[1].offset)
    assert is_stack(tmp_path / "a.tif")
    assert Reading(tmp_path / "a.tif").numbers() == [*range(40)]


@pytest.mark.parametrize(
    ("right", "wrong"), [(".tif", ".avi"), (".mjpeg", ".avi"), (".avi", ".tif")]
)
def test_a_failure_that_another_name_mends_is_not_kept(tmp_path, right, wrong):
    path = tmp_path / f"a{right}"
    if right == ".tif":
        tifffile.imwrite(path, GREY)
    elif right == ".mjpeg":
        # FFmpeg knows a stream of small frames by its contents.
        noise = np.random.default_rng(0).integers(0, 255, (240, 320, 3), np.uint8)
        path.write_bytes(cv2.imencode(".jpg", noise)[1].tobytes() * 40)
    else:
        write_video(path, COLOUR)
    assert len(probe(path)) == 40
    with pytest.raises(VideoError, match="end its name in") as caught:
        probe(path.rename(path.with_suffix(wrong)))
    assert caught.value.transient
