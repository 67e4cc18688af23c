import json

import numpy as np
import pytest
import yaml

from tests.api.commands import refusal
from tests.api.layouts.conftest import write_lamp
from tests.running import hotpool


def described(folder):
    config = yaml.safe_load((folder / "config.yaml").read_text())
    return config, json.loads((folder / "annotations.json").read_text())["database"]


def actionformer_rows(folder, name):
    """The features, and the rows of the first bout by `libs/datasets/thumos14.py`."""
    config, database = described(folder)
    told, entry = config["dataset"], database[name]
    frames = np.array(entry["annotations"][0]["segment"]) * (told["default_fps"] or entry["fps"])
    features = np.load(f"{told['feat_folder']}/{name}{told['file_ext']}")
    assert features.shape[1] == told["input_dim"]
    return features, (frames - told["num_frames"] / 2) / told["feat_stride"]


def opentad_rows(folder, name):
    """The same by `opentad/datasets/thumos.py`, which rounds down to a frame."""
    config, database = described(folder)
    told, entry = config["dataset"]["train"], database[name]
    frames = np.array(entry["annotations"][0]["segment"]) / entry["duration"] * entry["frame"]
    features = np.load(f"{told['data_path']}/{name}.npy")
    assert features.shape[1] == config["in_channels"]
    return features, (np.floor(frames) - told["offset_frames"]) / told["feature_stride"]


def assert_lands_on_the_lamp(export, run, name):
    """A window whose middle is at the bout's start or end is lit for half of its 16 frames."""
    for layout, read in (("actionformer", actionformer_rows), ("opentad", opentad_rows)):
        folder, printed = export(run, layout)
        features, rows = read(folder, name)
        lit = np.interp([*rows, rows.mean()], np.arange(len(features)), features[:, 0])
        np.testing.assert_allclose(lit, [0.5, 0.5, 1], atol=0.1)
    return folder, printed


@pytest.mark.parametrize(
    "settings",
    ["", "video.fps=native", "video.fps=12.5 windows.lengths=[16,24] windows.rates=[1,2]"],
)
def test_a_bout_in_a_video_of_30_frames_a_second_lands_on_its_rows(extracted, export, settings):
    run = extracted("a.mp4,lamp,9,11,train", settings=settings)
    folder, printed = assert_lands_on_the_lamp(export, run, "a")
    assert described(folder)[1]["a"]["annotations"][0]["segment"] == [9, 11]
    assert "Warning" not in printed


def test_seconds_count_from_the_start_of_a_watched_stretch(extracted, export):
    settings = "windows.rates=[2] windows.stride=null"
    run = extracted("a.mp4,lamp,9,11,train", "a.mp4,,3,13,train", settings=settings)
    folder, printed = assert_lands_on_the_lamp(export, run, "a.mp4@3-13")
    assert "Warning" not in printed
    assert (folder / "_ids.csv").read_text().split()[1] == "a.mp4@3-13,a.mp4@3-13,3.0,25.0"


def test_uneven_frames_at_their_own_rate_keep_their_rows(extracted, export, tmp_path):
    times = np.r_[np.arange(0, 6, 0.2), np.arange(6, 14, 0.04)]
    write_lamp(tmp_path / "a.mkv", times, milliseconds=(1000 * times).round().astype(int).tolist())
    run = extracted("a.mkv,lamp,9,11,train", settings="video.fps=native")
    assert "unevenly spaced" in assert_lands_on_the_lamp(export, run, "a")[1]


def test_every_recording_is_in_a_subset_and_every_bout_has_a_length(
    extracted, export, tmp_path, monkeypatch
):
    monkeypatch.setattr("hotpool.api.layouts.detection.MAX_SEQ_LEN", 10)
    (tmp_path / "broken.mp4").write_text("<html>")
    rows = ["a.mp4,lamp on,9,11,train", "a.mp4,click,0.2,0.2,train", "b.mp4,lamp on,9,14.3,test"]
    rows += ["c.mp4,,,,train", "d.mp4,,,,", "e.mp4,,0,2,test", "f.mp4,click,1,2,", "broken.mp4,,,,"]
    run = extracted(*rows, status=3)
    folder, printed = export(run, "actionformer", status=3)
    config, database = described(folder)
    assert "broken.mp4: a web page" in printed
    subsets = {name: entry["subset"] for name, entry in database.items()}
    assert (subsets.pop("e.mp4@0-2"), subsets.pop("f")) == ("test", "unused")
    assert subsets == {"a": "training", "b": "test", "c": "background", "d": "unlabelled"}
    assert config["dataset"]["json_file"] == str(folder / "annotations.json")
    assert database["a"]["annotations"] == [
        {"label": "click", "label_id": 0, "segment": [0, 0.7]},
        {"label": "lamp on", "label_id": 1, "segment": [9, 11]},
    ]
    assert database["b"]["annotations"][0]["segment"] == [9, 14]
    assert (config["val_split"], config["dataset"]["num_classes"]) == (["test"], 2)
    # The longest recording has 84 rows, and ActionFormer must have room for them.
    assert config["model"]["max_buffer_len_factor"] == 9
    folder, _ = export(run, "opentad", status=3)
    assert (folder / "category_idx.txt").read_text() == "click\nlamp on\n"
    config = described(folder)[0]
    told = config["dataset"]["val"]
    assert config["evaluation"]["subset"] == told["subset_name"] == "test"
    assert told["ann_file"] == str(folder / "annotations.json")
    assert told["class_map"] == str(folder / "category_idx.txt")


def test_only_chooses_the_backbones_of_a_layout_and_of_npy_files(extracted, export, tmp_path):
    run = extracted("a.mp4,lamp,9,11")
    folder, printed = export(run, "actionformer", "--only", "dark")
    assert "no `split` column" in printed
    assert actionformer_rows(folder, "a")[0][0].tolist() == [1]
    for only, first_row in (["dark"], [1]), (["light"], [0, 0]), (["dark", "light"], [0, 0, 1]):
        out = tmp_path / "-".join(only)
        hotpool("export", run, "--npy", "--out", out, *(f"--only={name}" for name in only))
        assert np.load(out / "a.npy")[0].tolist() == first_row
    message = refusal("export", run, "--npy", "--out", tmp_path / "no", "--only", "decode")
    assert "no backbone 'decode' (there are light, dark)" in message


def test_bouts_that_were_run_as_clips_are_warned_of(extracted, export):
    folder, printed = export(extracted("a.mp4,lamp,9,11", settings="task=classify"), "opentad")
    assert "--set task=timeline" in printed
    assert described(folder)[1]["a.mp4@9-11"]["annotations"][0]["segment"] == [0, 2]


def test_own_features_are_refused(own_run, tmp_path):
    message = refusal("export", own_run.folder, "--layout", "opentad", "--out", tmp_path / "out")
    assert "have no times" in message


def test_numbers_are_not_left_out_in_silence(extracted, export):
    run = extracted("a.mp4,1.5,0,5", "a.mp4,2.5,9,11", settings="task=regress")
    assert "these labels name none, so they are left out" in export(run, "opentad")[1]
