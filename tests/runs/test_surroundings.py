"""Runs on real disks: with litter, lost links, missing files and folders that are read-only."""

import errno
import json
import os
import shutil
import unicodedata

import h5py
import pytest

from hotpool.store.files import replacing
from tests.running import cached, hotpool, hotpool_process, invoke
from tests.runs.own_features import QUICK, run, write_features


@pytest.fixture(autouse=True)
def videos(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return write_features(tmp_path / "videos")


def test_the_files_that_macos_puts_beside_others_are_ignored(tmp_path):
    run("videos", "run", "--cache", "shared")
    hotpool("compare", "run", "--vary", "pooling.order=2", "--seeds", "1")
    before = cached(tmp_path / "run")
    twins = [path.with_name(f"._{path.name}") for path in tmp_path.rglob("*")]
    for twin in twins:
        twin.write_bytes(b"\0\5\26\7")
    for command in ("status run", "verify run", "export run --out e.h5", "clean run --dry-run"):
        assert "is damaged" not in hotpool(*command.split())
    assert "damaged" not in run("videos", "run")
    assert cached(tmp_path / "run") == before


def test_a_class_on_a_disk_that_is_away_stops_the_run_and_is_kept(videos, tmp_path):
    shutil.move(write_features(tmp_path / "other", first=10) / "a", tmp_path / "disk")
    (videos / "c").symlink_to(tmp_path / "disk")
    run("videos", "run")
    saved = (tmp_path / "run/run.json").read_bytes()
    (tmp_path / "disk").rename(tmp_path / "away")
    assert f"videos/c: links to {tmp_path / 'disk'}" in run("videos", "run", status=2)
    assert (tmp_path / "run/run.json").read_bytes() == saved
    assert f"1 broken link ({videos / 'c'})" in run("videos", "new", "--dry-run")
    (videos / "c").unlink()
    assert "8 videos" in run("videos", "run")


def test_missing_files_are_named_by_a_dry_run_and_by_the_fit_that_lacks_them(videos, tmp_path):
    (videos / "b").rename(videos / unicodedata.normalize("NFD", "é"))
    rows = [f"videos/{label}/{n}.npy,{label}" for label in "aé" for n in range(4)]
    (tmp_path / "m.csv").write_text("\n".join(["video,label", *rows]))
    ahead = invoke("run", "m.csv", "--out", "run", "--dry-run", "--json").stdout
    outputs = run("m.csv", "run", "--dry-run"), run("m.csv", "run", status=2)
    for output in (json.loads(ahead)["warnings"][0], *outputs):
        assert "4 of 8 videos failed" in output
        assert "m.csv, line 6: no file at" in output and "another Unicode form" in output
    assert "m.csv, fold split: training needs videos of two classes" in outputs[1]


@pytest.mark.slow
def test_a_home_that_cannot_be_written_to_is_named_with_the_way_out(tmp_path):
    (tmp_path / "file").touch()
    env = os.environ | {"XDG_CACHE_HOME": str(tmp_path / "file")}
    output = hotpool_process("run", "videos", "--out", "run", *QUICK, env=env, status=2)
    assert "Set XDG_CACHE_HOME" in output and "Traceback" not in output


@pytest.mark.slow
def test_a_label_that_the_locale_lacks_gives_the_way_out(videos):
    (videos / "a").rename(videos / "跳")
    run("videos", "run")
    env = os.environ | {"PYTHONIOENCODING": "latin-1"}
    output = hotpool_process("similar", "run", "b/0.npy", env=env, status=1)
    assert "Set PYTHONUTF8=1" in output and "Traceback" not in output


def test_a_refused_write_names_the_folder(tmp_path):
    with pytest.raises(PermissionError) as raised, replacing(tmp_path / "x.h5") as scratch:
        raise OSError(errno.EACCES, "Permission denied", str(scratch))
    assert raised.value.filename == str(tmp_path)


def test_a_run_keeps_what_its_user_edited_or_put_in_its_folder(tmp_path):
    (own := tmp_path / "run/work/plan-2027").mkdir(parents=True)
    run("videos", "run")
    assert "was edited" not in run("videos", "run", "--set=seed=1")
    edits = {"config.yaml": "pooling: {size: 4}\n", "folds/split/predictions.csv": "mine\n"}
    for name, line in edits.items():
        with (tmp_path / "run" / name).open("a") as file:
            file.write(line)
    assert run("videos", "run").count("was edited, and is kept as") == 2
    for name, line in edits.items():
        assert (tmp_path / f"run/{name}.bak1").read_text().endswith(line)
    assert own.exists() and len(list(own.parent.glob("plan-*"))) == 2


def test_an_edited_configuration_that_the_run_reads_needs_no_copy(tmp_path):
    run("videos", "run")
    with (tmp_path / "run/config.yaml").open("a") as file:
        file.write("seed: 5\n")
    assert "was edited" not in run("videos", "run", "--config", "run/config.yaml")


def test_an_export_keeps_an_hdf5_file_that_is_no_export(tmp_path):
    run("videos", "run")
    with h5py.File(tmp_path / "e.h5", "w") as file:
        file["poses"], file.attrs["format_version"] = [1, 2], 1
    assert "kept as e.h5.bak1" in hotpool("export", "run", "--out", "e.h5")
    assert "kept" not in hotpool("export", "run", "--out", "e.h5")
    with h5py.File(tmp_path / "e.h5.bak1") as file:
        assert list(file) == ["poses"]


def test_a_pipe_is_not_replaced_by_a_file(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    said = hotpool("manifest", "folder", "videos", "--out", "pipe", status=2)
    assert "is a device or a pipe" in said
    assert (tmp_path / "pipe").is_fifo()


def test_the_demo_takes_over_no_run_and_no_folder_of_clips(videos, tmp_path):
    run("videos", "run")
    videos.rename("clips")
    for out in ("run", "."):
        assert "Give --out a new folder" in hotpool("demo", "--out", out, status=2)
    assert not list(tmp_path.rglob("*.mp4"))


def test_a_video_that_lacks_the_boxes_to_crop_it_by_is_named(tmp_path):
    for name in "ab":
        (tmp_path / f"{name}.mp4").write_text(name)
    (tmp_path / "boxes.csv").write_text("frame,left,top,right,bottom\n0,0,0,4,4\n")
    (tmp_path / "m.csv").write_text("video,boxes\na.mp4,boxes.csv\nb.mp4,\n")
    flags = "--out", "run", "--set", "video.region=person", "--dry-run"
    assert "but b.mp4 has no boxes" in hotpool("run", "m.csv", *flags)


def test_the_paths_of_a_windows_computer_are_named_as_such(tmp_path):
    (tmp_path / "m.csv").write_text("video\nvideos/a/0.npy\nC:\\Users\\me\\1.npy")
    assert "another computer's paths" in run("m.csv", "run", "--dry-run")


def test_predict_says_that_it_takes_no_manifest(tmp_path):
    run("videos", "run")
    (tmp_path / "m.csv").write_text("video\nvideos/a/0.npy")
    assert "is for `hotpool run`" in hotpool("predict", "run", "m.csv", status=3)


def test_a_comparison_gives_its_table_though_the_runs_own_head_is_lost(tmp_path):
    run("videos", "run")
    shutil.rmtree(tmp_path / "run/cache/train")
    assert "head.c=2" in hotpool("compare", "run", "--vary", "head.c=1,2", "--seeds", "1")
