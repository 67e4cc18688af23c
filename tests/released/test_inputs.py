"""Manifests and run folders that the release at 69e0c9a read in its own way."""

import json

import numpy as np
import pytest

from hotpool import pool
from hotpool.datasets.loading import load_catalog
from hotpool.datasets.split_lists import Listing
from hotpool.runs.run import Run
from tests.datasets.files import touch
from tests.running import metrics
from tests.runs.own_features import run, write_features


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def as_version_1(folder, **sections):
    state = json.loads((folder / "run.json").read_text()) | {"format_version": 1}
    del state["settings"]["reading"]
    state["settings"] |= sections
    (folder / "run.json").write_text(json.dumps(state))


@pytest.mark.parametrize(
    ("more", "cells"),
    [
        ("onset,offset", "30,32"),
        ("start,end,start_frame,end_frame", ",,5,9"),
        ("stop,fps", "1,50"),
        ("start,duration", ",NA"),
        ("from,to", "room 1,room 2"),
    ],
)
def test_basic_columns_leave_the_users_own_alone(tmp_path, more, cells):
    (tmp_path / "m.csv").write_text(f"video,label,{more}\na.avi,x,{cells}\n")
    catalog, _ = load_catalog("m.csv", columns="basic")
    assert [(video.id, video.fps) for video in catalog.videos] == [("a.avi", None)]
    assert "since reading.columns is basic" in catalog.warnings[0]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("m.xls", "video\tlabel\na.avi\tstop\n"),
        ("m.csv", "video,label,type,kind\na.avi,stop,movie,action\n"),
    ],
)
def test_a_manifest_that_looks_like_something_else_is_read(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    assert [(v.id, v.label) for v in load_catalog(name)[0].videos] == [("a.avi", "stop")]


def test_its_run_keeps_its_split_beside_a_column_that_now_could_be_one(tmp_path):
    write_features(tmp_path, count=8)
    rows = [f"{c}/{n}.npy,{c},{('training', 'test')[n > 1]}" for c in "ab" for n in range(8)]
    (tmp_path / "m.csv").write_text("\n".join(["video,label,phase", *rows]))
    run("m.csv", "run", "--set=reading.columns=basic")
    scores = metrics(tmp_path / "run")
    as_version_1(tmp_path / "run")
    for _ in range(2):
        run("m.csv", "run")
        assert metrics(tmp_path / "run") == scores
    assert "columns: basic" in (tmp_path / "run/config.yaml").read_text()
    assert "read 'phase' as split" in run("m.csv", "run", "--set=reading.columns=all")
    assert metrics(tmp_path / "run")["folds"]["split"]["test_videos"] == 12


def test_its_hub_settings_say_what_it_did(tmp_path):
    run(write_features(tmp_path / "videos"), "run")
    as_version_1(tmp_path / "run", hub={"models": ["lab/model"], "frame_step": 8})
    hub = Run.load(tmp_path / "run").settings.hub
    assert (hub.resolved_precision("cuda"), hub.resolved_resample()) == ("float32", "bilinear")


def test_a_new_warning_withdraws_no_scores(tmp_path):
    videos = write_features(tmp_path / "videos")
    run(videos, "run")
    (videos / "notes.txt").touch()
    assert "skipped 1 file" in run(videos, "run", "--until", "i3d")
    assert metrics(tmp_path / "run")["folds"]
    run(videos, "run")
    assert "skipped 1 file" in (tmp_path / "run/report.html").read_text()


def test_a_masked_array_may_hide_only_the_rows_that_the_mask_leaves_out():
    rows, mask = np.random.default_rng(0).random((5, 3)), np.arange(5) < 4
    masked = np.ma.masked_array(rows, np.broadcast_to(~mask[:, None], rows.shape))
    np.testing.assert_array_equal(pool(masked, mask=mask), pool(rows, mask=mask))
    with pytest.raises(ValueError, match="masked array"):
        pool(masked, mask=~mask)


def test_a_preview_is_not_taken_for_a_listed_video(tmp_path):
    clips = Listing(touch(tmp_path, "hit/a.avi", "hit/a.gif"))
    assert clips.find("hit/a.avi", "hit/a.avi", "line 1").id == "hit/a.avi"


def test_a_thumbnail_among_the_features_fails_alone(tmp_path):
    np.save(write_features(tmp_path / "videos") / "thumbnail.npy", np.zeros((32, 32, 3)))
    said = run("videos", "run", status=3)
    assert "thumbnail.npy: its shape is (32, 32, 3), and the others are (windows, 16)" in said
    assert metrics(tmp_path / "run")["failed_videos"] == 1


def test_its_configuration_reads_the_same_columns_in_a_new_folder(tmp_path):
    write_features(tmp_path / "videos")
    rows = "".join(f"videos/{c}/{n}.npy,{c},2,-3\n" for c in "ab" for n in range(4))
    (tmp_path / "m.csv").write_text(f"video,label,onset,offset\n{rows}")
    (tmp_path / "config.yaml").write_text("# hotpool format version 1\ninput: m.csv\n")
    assert "set reading.columns=basic" in run("m.csv", "new", "--dry-run", status=2)
    assert "8 videos" in run("m.csv", "new", "--dry-run", "--config", "config.yaml")
