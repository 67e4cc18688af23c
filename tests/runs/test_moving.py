"""A project that is copied, moved or archived after its run."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from hotpool.datasets.catalog import Video
from hotpool.runs.moving import listed_paths, moved_files
from hotpool.runs.run import Run
from hotpool.settings import Settings
from tests.running import cached, hotpool, invoke
from tests.runs.own_features import run, write_features

FEATURES_ONLY = "--set=classify=false"


@pytest.fixture(autouse=True)
def study(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_features(tmp_path / "study/data")


def write_manifest(path, folder):
    Path(path).parent.mkdir(exist_ok=True)
    rows = (f"{c}{n},{folder}/{c}/{n}.npy,{c}\n" for c in "ab" for n in range(4))
    Path(path).write_text("id,video,label\n" + "".join(rows))


def places(folder):
    """The folders that hold the classes of the run's videos."""
    return {Path(video.path).parents[1] for video in Run.load(Path(folder)).videos}


def test_videos_above_the_manifest_are_followed_only_if_they_went_along(tmp_path):
    write_manifest("study/work/m.csv", "../data")
    run("study/work/m.csv", "study/work/run", FEATURES_ONLY)
    shutil.copytree("study", "copy")
    assert places("copy/work/run") == {tmp_path / "copy/data"}
    shutil.copytree("study/work", "deeper/still/work")
    assert places("deeper/still/work/run") == {tmp_path / "study/data"}
    write_manifest("deeper/still/work/m.csv", tmp_path / "study/data")
    assert "still/work/m.csv changed" in Run.load(Path("deeper/still/work/run")).input_changes[0]


def test_absolute_paths_stay_although_the_copy_has_namesakes(tmp_path):
    write_manifest("study/m.csv", tmp_path / "study/data")
    run("study/m.csv", "study/run", FEATURES_ONLY)
    shutil.copytree("study", "copy")
    assert places("copy/run") == {tmp_path / "study/data"}
    assert Run.load(Path("copy/run")).input == str(tmp_path / "copy/m.csv")


@pytest.mark.parametrize(
    ("old", "new"),
    [("data/b/3.npy", "data/a/0.npy"), ("id,video", "name2,video"), ("b3,", "b3,,,")],
)
def test_an_edit_of_the_copys_manifest_is_named_and_gives_no_id_another_file(tmp_path, old, new):
    write_manifest("study/m.csv", "data")
    run("study/m.csv", "study/run", FEATURES_ONLY)
    shutil.copytree("study", "copy")
    Path("copy/m.csv").write_text(Path("copy/m.csv").read_text().replace(old, new))
    first, copy = (Run.load(Path(project, "run")) for project in ("study", "copy"))
    assert places("copy/run") == {tmp_path / "copy/data"} and copy.input_changes
    for one, other in zip(first.videos, copy.videos, strict=True):
        assert first.key("imported", one) == copy.key("imported", other)


def test_a_file_is_taken_where_it_is_if_the_manifests_place_lacks_it(tmp_path):
    write_manifest("study/m.csv", tmp_path / "study/data")
    run("study/m.csv", "study/run", FEATURES_ONLY)
    Path("study").rename("moved")
    assert places("moved/run") == {tmp_path / "moved/data"}


def test_an_edited_manifest_is_the_runs_own_only_if_it_lists_some_of_its_videos(tmp_path):
    write_manifest("first/m.csv", tmp_path / "study/data")
    run("first/m.csv", "first/run", FEATURES_ONLY)
    shutil.copytree("first", "second")
    Path("second/m.csv").write_text(Path("first/m.csv").read_text().replace(",a\n", ",c\n"))
    assert "second/m.csv changed" in Run.load(Path("second/run")).input_changes[0]
    Path("second/m.csv").write_text("video,label\nanother_study.npy,a\n")
    assert not Run.load(Path("second/run")).input_changes


def test_two_files_are_never_followed_to_one_path(tmp_path):
    paths = [
        f"{tmp_path}/{name}.npy" for name in ("old/data/a/0", "study/data/a/0", "old/data/a/1")
    ]
    moved = moved_files(
        paths, {}, f"{tmp_path}/old/", f"{tmp_path}/old/run", tmp_path / "study/run"
    )
    assert moved == {paths[2]: f"{tmp_path}/study/data/a/1.npy"}


def test_a_manifest_behind_a_link_is_watched_wherever_that_leads(tmp_path):
    write_manifest("study/m.csv", "data")
    Path("project").mkdir()
    Path("project/disk").symlink_to("../study")
    run("project/disk/m.csv", "project/run", FEATURES_ONLY)
    shutil.copytree("project", "copy")
    assert places("copy/run") == {tmp_path / "copy/disk/data"}
    Path("study").rename("larger")
    Path("project/disk").unlink()
    Path("project/disk").symlink_to("../larger")
    for project in "project", "copy":
        assert not Run.load(Path(project, "run")).input_changes
        write_manifest(f"{project}/disk/m.csv", "./data")
        assert Run.load(Path(project, "run")).input_changes


def test_a_timelines_stretches_and_boxes_are_followed(tmp_path):
    rows = "a@1.mp4,groom,1,2,b.csv\na@1.mp4,,0,9,\n"
    Path("study/m.csv").write_text(f"video,label,start,end,boxes\n{rows}")
    stretch = Video("a@1.mp4@0-9", "/old/a", start_seconds=0, end_seconds=9, boxes="/old/b")
    found = listed_paths(Path("study/m.csv"), [stretch], Settings(task="timeline"))
    assert found == {"/old/a": f"{tmp_path}/study/a@1.mp4", "/old/b": f"{tmp_path}/study/b.csv"}


def test_a_folder_that_is_one_videos_frames_is_followed(tmp_path):
    found = listed_paths(Path("study"), [Video("study", "/old/study")], Settings())
    assert found == {"/old/study": str(tmp_path / "study")}


def test_a_linked_folder_of_videos_is_followed_into_its_copy(tmp_path):
    Path("project").mkdir()
    Path("project/data").symlink_to(tmp_path / "study/data")
    run("project/data", "project/run", FEATURES_ONLY)
    for name, keeps_link in ("linked", True), ("whole", False):
        shutil.copytree("project", name, symlinks=keeps_link)
    assert places("linked/run") == {tmp_path / "study/data"}
    assert places("whole/run") == {tmp_path / "whole/data"}


@pytest.mark.parametrize("way", ["current", "scripts/../study"])
def test_the_way_that_was_typed_to_the_input_may_go(tmp_path, way):
    Path("current").symlink_to("study")
    Path("scripts").mkdir()
    run(f"{way}/data", f"{way}/run", FEATURES_ONLY)
    Path("current").unlink()
    Path("scripts").rmdir()
    shutil.copytree("study", "copy")
    assert places("copy/run") == {tmp_path / "copy/data"}
    Path("study/data/a/0.npy").rename("study/data/b/9.npy")
    assert Run.load(Path("study/run")).input_changes


def test_a_prediction_by_id_says_that_the_file_is_another():
    run("study/data", "study/run")
    assert "Warning" not in hotpool("predict", "study/run", "a/0.npy")
    np.save("study/data/a/0.npy", np.ones((9, 16)))
    assert "a/0.npy, which is not as the run found it" in hotpool("predict", "study/run", "a/0.npy")


def test_after_a_move_clean_still_spares_a_file_that_is_away():
    write_manifest("study/m.csv", "data")
    run("study/m.csv", "study/run", FEATURES_ONLY)
    Path("study").rename("moved")
    Path("moved/data/a/0.npy").rename("away")
    run("moved/m.csv", "moved/run", FEATURES_ONLY, status=3)
    hotpool("clean", "moved/run")
    assert len(cached(Path("moved/run"))) == 8


def test_without_its_videos_a_finished_run_is_shown_as_it_was():
    write_manifest("study/m.csv", "data")
    run("study/m.csv", "study/run", FEATURES_ONLY)
    shutil.rmtree("study/data")
    said = hotpool("status", "study/run")
    assert "as the last run saw it, because no video can be opened" in said
    assert "failed in" not in said


def test_a_lost_split_is_not_drawn_again_in_silence():
    run("study/data", "run", "--until=i3d")
    Path("run/splits.json").unlink()
    assert "split again" not in run("study/data", "run", "--until=i3d")
    before = Run.load(Path("run")).folds["split"]
    Path("run/splits.json").unlink()
    said = " ".join(run("study/data", "run", "--until=i3d", "--set=seed=1").split())
    changed = before.items() - Run.load(Path("run")).folds["split"].items()
    assert changed and f"split again. {len(changed)} video(s) change sides" in said


def test_status_keeps_its_notices_out_of_its_json():
    run("study/data", "run", "--until=i3d")
    write_features(Path("study/data"), count=6, first=4)
    run("study/data", "run", "--until=i3d")
    Path("run/splits.json").unlink()
    done = invoke("status", "run", "--json")
    assert json.loads(done.stdout)["videos"] == 20 and "split again" in done.stderr


def test_a_read_only_run_is_verified_and_left_as_it_is(monkeypatch):
    def contents():
        return {p: (p.read_bytes(), p.stat().st_mtime_ns) for p in Path("run").rglob("*.*")}

    run("study/data", "run", FEATURES_ONLY)
    # Permissions do not bind root, who may be running the tests.
    monkeypatch.setattr("hotpool.runs.locks.is_read_only", lambda folder: True)
    assert "0 damaged" in hotpool("verify", "run")
    [pack] = Path("run").glob("cache/*/*/*.h5")
    pack.write_bytes(pack.read_bytes()[:-100])
    before = contents()
    said = hotpool("verify", "run", status=1)
    assert f"{pack}: damaged" in said and "is read-only" in said
    assert contents() == before
