import os

import pytest

from hotpool.datasets.loading import load_catalog
from hotpool.errors import InputError
from tests.datasets.files import touch


def labels(folder, source="auto"):
    return {video.id: video.label for video in load_catalog(folder, source)[0].videos}


def test_subfolders_are_classes_and_other_files_are_skipped(tmp_path):
    wanted = {"007/a.AVI": "007", "007/a.mp4": "007", "NA/day1/b.gif": "NA", "loose.mkv": None}
    others = ["007/._a.AVI", "007/a1.jpg", "007/notes.txt", ".git/c.mp4", "__MACOSX/d.mp4"]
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
