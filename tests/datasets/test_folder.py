import os

import numpy as np
import pytest
import tifffile

from hotpool.datasets.loading import load_catalog
from hotpool.errors import InputError
from tests.datasets.files import touch


def labels(folder, source="auto"):
    return {video.id: video.label for video in load_catalog(folder, source)[0].videos}


def test_subfolders_are_classes_and_other_files_are_skipped(tmp_path):
    wanted = {"007/a.AVI": "007", "007/a.mp4": "007", "NA/day1/b.gif": "NA", "loose.mkv": None}
    others = ["007/._a.AVI", "007/a1.jpg", "007/notes.txt", ".git/c.mp4", "__MACOSX/d.mp4"]
    others += ["$Recycle.Bin/S-1-5/e.mp4", "#recycle/007/f.mp4"]
    assert labels(touch(tmp_path, *wanted, *others)) == wanted


def test_a_folder_of_numbered_frames_is_one_video(tmp_path):
    touch(tmp_path, "run/a/0001.jpg", "run/a/0002.jpg", "run/b/img_1.PNG", "run/art/cover.jpg")
    assert labels(tmp_path) == {"run/a": "run", "run/b": "run"}
    assert labels(tmp_path / "run") == {"a": None, "b": None}
    assert labels(tmp_path / "run/a") == {"a": None}


def test_links_are_followed_but_not_round_a_loop(tmp_path):
    touch(tmp_path, "store/a.avi", "data/walk/b.avi")
    (tmp_path / "data/run").symlink_to(tmp_path / "store")
    (tmp_path / "data/walk/up").symlink_to(tmp_path / "data")
    (tmp_path / "data/walk/gone.avi").symlink_to(tmp_path / "nowhere.avi")
    assert list(labels(tmp_path / "data")) == ["run/a.avi", "walk/b.avi", "walk/gone.avi"]


def test_train_and_test_folders_are_a_split_not_classes(tmp_path):
    catalog, _ = load_catalog(touch(tmp_path, "train/run/a.avi", "test/run/b.avi", "test/c.avi"))
    assert [video.label for video in catalog.videos] == [None, "run", "run"]
    assert catalog.folds == {"split": {"train/run/a.avi": "train", "test/run/b.avi": "test"}}


def test_train_may_be_a_class_among_others(tmp_path):
    assert set(labels(touch(tmp_path, "train/a.avi", "bus/b.avi")).values()) == {"train", "bus"}


def test_features_beside_videos_are_taken_only_when_asked_for(tmp_path):
    touch(tmp_path, "run/a.avi", "run/a.npy")
    assert list(labels(tmp_path)) == ["run/a.avi"]
    assert list(labels(tmp_path, "features")) == ["run/a.npy"]


def test_a_name_that_is_not_utf8_is_reported(tmp_path):
    with pytest.raises(InputError, match="is not UTF-8"):
        load_catalog(touch(tmp_path, os.fsdecode(b"caf\xe9.avi")))


@pytest.mark.parametrize(
    ("name", "cause"),
    [("docs", "holds no video files"), ("gone", "no such file"), ("a.mp4", "a single video")],
)
def test_input_without_videos_says_why(tmp_path, name, cause):
    with pytest.raises(InputError, match=cause):
        load_catalog(touch(tmp_path, "docs/notes.txt", "a.mp4") / name)


def test_a_stray_video_beside_a_split_is_unlabelled(tmp_path):
    wanted = {"train/run/a.avi": "run", "test/run/b.avi": "run", "new/x/c.avi": None, "d.avi": None}
    assert labels(touch(tmp_path, *wanted)) == wanted


def test_a_plot_among_features_is_not_taken_for_a_video(tmp_path):
    assert list(labels(touch(tmp_path, "a/1.npy", "b/2.npy", "plots/fig1.png"))) == [
        "a/1.npy",
        "b/2.npy",
    ]


def test_raw_streams_are_found_and_the_files_that_are_skipped_are_counted(tmp_path):
    videos = ["run/a.h264", "run/b.MJPEG", "run/c.hevc"]
    others = ["run/a.txt", "run/b.TXT", "run/a1.jpg", "run/c.seq", "README", "run/d/notes.txt"]
    catalog, _ = load_catalog(touch(tmp_path, *videos, *others, "run/d/1.jpg", ".DS_Store"))
    assert [video.id for video in catalog.videos] == [*videos, "run/d"]
    counts = "3 .txt, 1 with no extension, 1 .jpg, 1 .seq"
    assert catalog.warnings == [f"{tmp_path}: skipped 6 files, not videos: {counts}"]


def test_each_tiff_stack_is_a_video_and_single_pages_are_frames(tmp_path):
    pages = np.zeros((5, 8, 8), np.uint8)
    stacks = ["groom/mouse1.tif", "groom/mouse2.TIFF", "rear/day.tif"]
    touch(tmp_path, *stacks, "rear/frames/1.tif", "rear/frames/2.tif")
    for name in stacks:
        tifffile.imwrite(tmp_path / name, pages)
    for name in ("groom/snapshot1.tif", "rear/frames/1.tif", "rear/frames/2.tif"):
        tifffile.imwrite(tmp_path / name, pages[0])
    assert list(labels(tmp_path)) == [*stacks, "rear/frames"]


@pytest.mark.parametrize(
    ("names", "warning"),
    [
        ("videos_train/run/a videos_val/run/b", "videos_train, videos_val are taken for classes"),
        ("train/run/a eval/run/b", "eval, train are taken for classes"),
        ("UCF-101/run/a UCF-101/walk/b", "UCF-101 is the only class"),
        ("train/run/a test/run/b dev/run/c", "the videos in dev get no label"),
        ("train/run/a test/run/b new/c", None),
        ("run/day1/a walk/day1/b", None),
        ("train/a bus/b", None),
    ],
)
def test_classes_that_may_lie_a_level_deeper_are_warned_of(tmp_path, names, warning):
    catalog, _ = load_catalog(touch(tmp_path, *(f"{name}.avi" for name in names.split())))
    assert [warning in said for said in catalog.warnings] == [True] * bool(warning)


def test_a_raw_stream_beside_its_conversion_is_no_second_video(tmp_path):
    touch(tmp_path, "a/0.h264", "a/0.mp4", "a/1.h264", "a/1.h264.mp4", "a/2.h264")
    catalog, _ = load_catalog(tmp_path)
    assert [video.id for video in catalog.videos] == ["a/0.mp4", "a/1.h264.mp4", "a/2.h264"]
    assert "2 .h264 (the same footage as a video of that name)" in catalog.warnings[-1]


def test_a_stack_of_masks_does_not_displace_the_frames_beside_it(tmp_path):
    touch(tmp_path, *(f"a/v/{number}.png" for number in range(16)))
    tifffile.imwrite(tmp_path / "a/v/mask.tif", np.zeros((16, 8, 8), np.uint8))
    assert list(labels(tmp_path)) == ["a/v"]


def test_many_plots_do_not_take_the_place_of_recordings(tmp_path):
    frames = [f"run/{name}/{n}.png" for name in "ab" for n in range(10)]
    plots = [f"{place}epoch{n}.png" for place in ("", "run/") for n in range(40)]
    assert labels(touch(tmp_path, *frames, *plots)) == {"run/a": "run", "run/b": "run"}


def test_masks_and_plots_inside_a_folder_of_frames_do_not_take_its_place(tmp_path):
    names = "a", "a/masks", "b", "b/flow/u", "c"
    frames = [f"run/{name}/{n}.png" for name in names for n in range(17)]
    thumbnails = "walk/1.jpg", "walk/2.jpg", "walk/1/0.png", "walk/2/0.png"
    touch(tmp_path, *frames, "run/a/plots/fig1.png", "run/c/preview.mp4", *thumbnails)
    catalog = load_catalog(tmp_path, "auto")[0]
    ids = ["run/a", "run/b", "run/c/preview.mp4", "walk/1", "walk/2"]
    assert [video.id for video in catalog.videos] == ids
    assert f"{tmp_path}/run/a/masks)" in catalog.warnings[-1]
    assert f"{tmp_path}/run/c, where preview.mp4 is read instead" in catalog.warnings[-1]
