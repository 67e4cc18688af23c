"""A finished run whose input, settings or place then change."""

import json
import shutil
import signal

import numpy as np
import pytest

from hotpool.datasets.manifest import read_manifest
from hotpool.runs.run import Run
from tests.running import carry_out, hotpool, metrics
from tests.scheduling.test_running import rerun

FAST = ("--set=head.solver=ridge", "--set=pooling.method=mean")


@pytest.fixture
def features(tmp_path):
    """A folder with eight arrays in each of three classes."""
    rng = np.random.default_rng(0)
    for number, label in enumerate("abc"):
        (tmp_path / "d" / label).mkdir(parents=True)
        for clip in range(8):
            np.save(tmp_path / f"d/{label}/{clip}.npy", rng.random((4, 6)) + np.eye(6)[number])
    return tmp_path / "d"


def run(features, *flags, **options):
    return hotpool("run", features, "--out", features.parent / "r", *FAST, *flags, **options)


def with_role(features, role):
    [roles] = Run.load(features.parent / "r").folds.values()
    return sorted(name for name, own in roles.items() if own == role)


def test_a_renamed_video_keeps_its_side_and_an_untrained_class_is_named(features):
    assert "Warning" not in run(features)
    tested = with_role(features, "test")
    (features / "a").rename(features / "ab")
    assert "Warning" not in run(features)
    assert with_role(features, "test") == [name.replace("a/", "ab/") for name in tested]
    (features / "new").mkdir()
    (features / tested[-1]).rename(features / "new/0.npy")
    assert "has no training video of 'new', which is never predicted" in run(features)


@pytest.mark.parametrize(
    ("flag", "status"),
    [("--set=split.folds=3", 0), ("--force=typo", 2), ("--set=classify=false", 0)],
)
def test_files_that_are_numbered_again_keep_their_sides_whatever_runs_next(features, flag, status):
    def tested_arrays():
        return sorted((features / name).read_bytes() for name in with_role(features, "test"))

    run(features)
    before = tested_arrays()
    for clip in reversed(range(8)):
        (features / f"a/{clip}.npy").rename(features / f"a/{clip + 1}.npy")
    run(features, flag, status=status)
    run(features)
    assert tested_arrays() == before


def test_a_file_that_changes_while_the_jobs_run_is_named_at_the_end(features, monkeypatch):
    def and_then_edit(supervisor, request):
        carry_out(supervisor, request)
        np.save(features / "a/0.npy", np.ones((4, 6)))

    monkeypatch.setattr("tests.running.carry_out", and_then_edit)
    assert "a/0.npy: changed after" in run(features)


def test_an_export_that_is_told_to_stop_leaves_nothing_behind(features, monkeypatch):
    run(features)
    (out := features.parent / "exports").mkdir()
    monkeypatch.setattr("os.fsync", lambda _: signal.raise_signal(signal.SIGTERM))
    hotpool("export", features.parent / "r", "--out", out / "e.h5", status=1)
    assert not list(out.iterdir())


def test_a_fold_that_has_lost_its_test_videos_says_so_and_is_not_counted(features):
    assert "the mean of 4 folds" in run(features, "--set=split.folds=4")
    for name, role in Run.load(features.parent / "r").folds["split2"].items():
        if role == "test":
            (features / name).unlink()
    output = run(features, "--set=split.folds=4")
    assert "split2 tests no video" in output
    assert "the mean of 3 folds" in output


def test_a_class_whose_training_videos_all_fail_is_named(features):
    run(features)
    for name in with_role(features, "train"):
        if name.startswith("b/"):
            np.save(features / name, np.full((4, 6), np.nan))
    output = run(features, "--set=failures.tolerated=9", status=3)
    assert "Without them, split has no training video of 'b'" in output
    folder = features.parent / "r"
    for text in (folder / "report.html").read_text(), hotpool("status", folder):
        assert "Without the videos that failed, split has no training video" in text


@pytest.mark.parametrize("change", ["seed=1", "split.validation_fraction=0.5", "head.sample=99"])
@pytest.mark.slow
def test_a_comparison_of_other_settings_is_named_and_leaves_the_report(features, change):
    run(features)
    folder = features.parent / "r"
    hotpool("compare", folder, "--vary=head.c=3,7", "--seeds=1")
    assert "head.c=7" in (folder / "report.html").read_text()
    assert "of other videos or settings" not in run(features)
    assert "of other videos or settings" not in run(features, "--set=head.memory_mb=99")
    assert "The tables varied in" in run(features, f"--set={change}")
    assert "head.c=7" not in (folder / "report.html").read_text()


@pytest.mark.parametrize(
    "name", ["metrics.json", "folds/1/predictions.csv", "features/imported.h5"]
)
def test_a_folder_with_the_users_own_results_is_refused(features, name):
    (own := features.parent / "r" / name).parent.mkdir(parents=True)
    own.write_text("mine")
    assert f"{own}: is not of a run" in run(features, status=2)
    assert own.read_text() == "mine"


def test_results_of_earlier_settings_are_not_served_or_exported_in_silence(features, monkeypatch):
    run(features)
    folder = features.parent / "r"
    assert (folder / "folds/split/descriptors.h5").exists()
    # As if it were killed before its first job.
    monkeypatch.setattr("tests.running.carry_out", lambda supervisor, request: None)
    run(features, "--set=pooling.method=max", status=1)
    assert not (folder / "folds/split/descriptors.h5").exists()
    assert "descriptors" in hotpool("export", folder, "--out", features.parent / "e.h5")


def test_the_report_follows_videos_that_have_moved(run_copy):
    before, moved = metrics(run_copy), (run_copy.parent / "clips").rename(run_copy.parent / "away")
    rerun(run_copy, source=moved)
    assert f"{moved}/sway" in (run_copy / "report.html").read_text()
    assert metrics(run_copy) == before


@pytest.mark.slow
def test_a_compared_row_that_lacks_other_videos_is_marked(run_copy):
    rerun(run_copy)
    shutil.move(run_copy.parent / "clips/sway/sway_00.mp4", run_copy.parent)
    output = hotpool("compare", run_copy, "--vary=video.crop=48,32", "--seeds=1")
    [note] = json.loads((run_copy / "compare/varied.json").read_text())["notes"]
    assert note in output
    assert "'video.crop=32' cannot be compared" in note
    assert "sway/sway_00.mp4" in note


def test_a_model_says_that_it_lacked_training_videos(features, tmp_path):
    run(features)
    folder, video = tmp_path / "r", features / with_role(features, "test")[0]
    assert "trained without" not in hotpool("predict", folder, video)
    trained = with_role(features, "train") + with_role(features, "val")
    (features / trained[0]).write_text("broken")
    run(features, status=3)
    assert f"trained without 1 of its {len(trained)} training" in hotpool("predict", folder, video)
    warning = "trained without 1 of its 24 training videos"
    assert warning in hotpool("export", folder, "--model", "--refit", "--out", tmp_path / "model")
    assert warning in hotpool("predict", tmp_path / "model", video)


def test_a_setting_that_goes_back_for_want_of_its_flag_is_named(features):
    run(features, "--set=head.c=7", "--set=seed=3", "--set=jobs.minutes=5")
    said = run(features, "--set=seed=4", "--dry-run")
    assert "Unlike the last run here: head.c is 5.0, and was 7.0. A run" in said
    assert "Unlike" not in run(features, "--set=head.c=7", "--set=seed=3", "--dry-run")
    folder = features.parent / "other"
    hotpool("run", features, "--out", folder, "--until", "adapt")
    flags = "--set=task=multilabel", "--dry-run"
    assert "Unlike" not in hotpool("run", features, "--out", folder, *flags)


def test_a_group_on_both_sides_of_ones_own_split_is_named(features):
    rows = ["a/0.npy,a,m1,train", "b/0.npy,b,m2,train", "a/1.npy,a,m2,test", "b/1.npy,b,m3,test"]
    (manifest := features / "m.csv").write_text("\n".join(["video,label,group,split", *rows]))
    assert "learns from and tests on the group 'm2', so" in run(manifest, "--dry-run")
    manifest.write_text(manifest.read_text().replace("a,m2", "a,m3"))
    assert "Warning" not in run(manifest, "--dry-run")


def test_a_point_that_may_mark_thousands_is_not_taken_in_silence(features):
    manifest = features / "m.csv"
    manifest.write_text("video;label\na/0.npy;850,5\na/1.npy;1.200\na/2.npy;1.350,5\n")
    said = run(manifest, "--set=task=regress", "--dry-run", status=2)
    assert "line 3: label is '1.200', whose point may mark thousands" in said
    manifest.write_text("video;label;start;end\nv.mp4;a;850,5;990\nv.mp4;b;1.200;1.350,5\n")
    assert "took the point in 1.200 to mark decimals" in read_manifest(manifest).warnings[0]


def test_a_model_names_the_class_that_its_fold_never_learned(features, tmp_path):
    rows = [f"{c}/{n}.npy,{c},{'test' if n < 2 else 'train'}" for c in "ab" for n in range(8)]
    rows += [f"c/{n}.npy,c," for n in range(8)]
    (features / "m.csv").write_text("\n".join(["video,label,split", *rows]))
    folder, video = features / "r", features / "c/0.npy"
    run(features / "m.csv")
    assert "never predicts 'c', having trained on none" in hotpool("predict", folder, video)
    hotpool("export", folder, "--model", "--refit", "--out", tmp_path / "model")
    assert "never predicts" not in hotpool("predict", tmp_path / "model", video)
