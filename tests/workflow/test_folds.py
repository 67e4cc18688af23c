from dataclasses import replace

import pytest

from hotpool.datasets.catalog import Catalog, Video
from hotpool.datasets.folder import label_by_folder
from hotpool.errors import InputError
from hotpool.settings import Settings
from hotpool.workflow.folds import settle_folds

VIDEOS = [Video(f"{n}.avi", f"/{n}.avi", "ab"[n // 20]) for n in range(40)]
PAIRED = {video.path: str(number // 2) for number, video in enumerate(VIDEOS)}


def test_a_made_split_keeps_copies_of_a_file_on_one_side(tmp_path):
    roles = settle_folds(Catalog(VIDEOS), PAIRED, Settings(), tmp_path, save=True)["split"]
    assert all(roles[f"{n}.avi"] == roles[f"{n + 1}.avi"] for n in range(0, 40, 2))
    assert set(roles.values()) == {"train", "test"}


def test_copies_on_both_sides_of_a_given_split_are_reported(tmp_path, capsys):
    folds = {"split": {"0.avi": "train", "1.avi": "test"}}
    assert settle_folds(Catalog(VIDEOS, folds), PAIRED, Settings(), tmp_path, save=True) == folds
    assert "'1.avi' is test in split, but shares frames with '0.avi'" in capsys.readouterr().err


def test_a_group_that_a_saved_split_divides_is_named(tmp_path):
    settle_folds(Catalog(VIDEOS), {}, Settings(), tmp_path, save=True)
    grouped = [replace(video, group=video.label) for video in VIDEOS]
    with pytest.raises(InputError, match=r"splits\.json: .* the group 'a' on both sides"):
        settle_folds(Catalog(grouped), {}, Settings(), tmp_path, save=True)


def test_a_val_folder_is_scored_when_there_is_no_labelled_test_folder():
    names = ("train/a/1.avi", "val/a/2.avi", "test/3.avi")
    catalog = label_by_folder([Video(name, f"/{name}") for name in names])
    assert catalog.folds == {"split": {names[0]: "train", names[1]: "test"}}
