import numpy as np
import pytest

from hotpool.datasets.catalog import Video
from hotpool.runs.request import Request, prepare
from hotpool.runs.run import Run
from hotpool.settings import Settings, loading
from hotpool.tasks import task_of
from hotpool.tasks.grouping import (
    divides_a_recording,
    exported_groups,
    groups_of,
    validation_groups,
)
from tests.running import hotpool, metrics
from tests.tasks.made_up import features

CHECKSUMS = {"a": "1", "copy": "1", "b": "2", "c": "3"}


@pytest.mark.parametrize(
    ("task", "rows", "together"),
    [
        ("classify", "a:x a:y b:x b:y c:x", [[0, 1], [2, 3]]),
        ("classify", "a:x copy:x b:x", [[0, 1]]),
        ("classify", "a:x a:z b:x b:y c:y", [[2, 3]]),
        ("regress", "a:1 a:2 b:3", [[0, 1]]),
        ("regress", "a:1 a:2", []),
    ],
)
def test_a_file_stays_whole_unless_nothing_else_would_teach_its_class(task, rows, together):
    videos = [Video(str(n), *row.split(":")) for n, row in enumerate(rows.split())]
    groups = groups_of(videos, CHECKSUMS, task_of(Settings(task=task)))
    places = [[n for n, own in enumerate(groups) if own == group] for group in {*groups} - {None}]
    assert sorted(places) == together


@pytest.mark.parametrize(("files", "tested", "groups"), [(10, "x", 10), (9, "x", 1), (10, "0", 1)])
def test_validation_parts_files_that_are_few_or_tested_too(files, tested, groups):
    trained = [Video(f"{n}@{at}", str(n), "1", at, at + 1) for n in range(files) for at in (0, 1)]
    task = task_of(Settings(task="regress"))
    roles = {video.id: "train" for video in trained} | {"t": "test"}
    is_divided = divides_a_recording([*trained, Video("t", tested, "1", 5, 6)], roles, {})
    found = validation_groups(trained, is_divided, {}, task)
    assert len(set(found)) == groups


def test_an_export_groups_what_a_made_split_would_keep_together():
    videos = [Video(f"walk{at}", "b", "walk", at, at + 2) for at in (0, 1, 5)]
    videos += [Video("own", "a", "run", group="mouse"), Video("copy", "copy", "run")]
    videos += [Video("alone", "c", "run")]
    groups = exported_groups(videos, CHECKSUMS, task_of(Settings()))
    shared = dict.fromkeys(["walk0", "walk1"], "frames of walk0")
    assert groups == shared | {"own": "mouse", "copy": "mouse"}


def test_a_videos_own_group_comes_before_its_file():
    videos = [Video(str(n), file, "1", group=f"mouse {n}") for n, file in enumerate("aab")]
    groups = groups_of(videos, CHECKSUMS, task_of(Settings(task="regress")))
    assert groups == ["mouse 0", "mouse 1", "mouse 2"]


@pytest.mark.slow
def test_copies_do_not_flatter_cross_validation_or_a_run_on_an_export(tmp_path):
    rng = np.random.default_rng(0)
    for number in range(30):
        noise = rng.normal(size=(4, 64))
        (folder := tmp_path / "d" / "ab"[number % 2]).mkdir(parents=True, exist_ok=True)
        for copy in range(3):
            np.save(folder / f"{number}-{copy}.npy", noise)
    hotpool("run", tmp_path / "d", "--out", tmp_path / "r", "--set=head.solver=parts")
    assert Run.load(tmp_path / "r").fit("head", "split")["together"][-1] < 0.85

    hotpool("export", tmp_path / "r", "--npy", "--out", tmp_path / "npy")
    hotpool("export", tmp_path / "r", "--out", tmp_path / "e.h5")
    for source in ("npy/_ids.csv", "e.h5"):
        hotpool("run", tmp_path / source, "--out", tmp_path / "again", "--until=i3d")
        videos = Run.load(tmp_path / "again").videos
        assert len({(video.id.partition("-")[0], video.group) for video in videos}) == 30
        assert len({video.group for video in videos}) == 30


@pytest.mark.parametrize("solver", ["ridge", "parts"])
@pytest.mark.parametrize("groups", ["one in all", "one for a class"])
def test_a_class_that_one_training_group_has_is_still_predicted(tmp_path, solver, groups):
    lines = ["video,label,group,split"]
    for n, (label, windows) in enumerate(features("multilabel", 90)):
        np.save(tmp_path / f"{n}.npy", windows)
        group = "a" if groups == "one in all" or "run" in label else n % 5
        lines.append(f"{n}.npy,{label}," + (f"{group},train" if n < 60 else "t,test"))
    (tmp_path / "m.csv").write_text("\n".join(lines))
    flags = "--set=task=multilabel", f"--set=head.solver={solver}", "--set=adapt.enabled=false"
    hotpool("run", tmp_path / "m.csv", "--out", tmp_path / "r", *flags)
    assert metrics(tmp_path / "r")["folds"]["split"]["classes"]["run"]["f1"] > 0.8


def prepared(folder, files, *tested):
    """A run whose folds, split1 and split2, both train on two segments of each of the files."""
    (folder / "r").mkdir(exist_ok=True)
    lines = ["video,label,start,end,split1,split2", *tested]
    for name in *range(files), "new":
        (folder / f"{name}.mp4").write_text(f"video {name}")
    lines += [f"{n}.mp4,{at},{at},{at + 1},train,train" for n in range(files) for at in (0, 1)]
    (folder / "m.csv").write_text("\n".join([*lines, "new.mp4,0,0,1,test,test"]))
    paths = {"input": folder / "m.csv", "out": folder / "r"}
    run, _ = prepare(Request(loading.from_mapping(paths, "test"), until=["decode"]))
    run.save()
    return run


def test_a_head_is_fitted_again_when_its_fold_no_longer_divides_a_recording(tmp_path):
    def key_after(*tested):
        return prepared(tmp_path, 10, *tested).fit_key("head", "split1")

    divided = key_after("0.mp4,0,2,3,test,test")
    assert key_after() != divided
    assert key_after("1.mp4,1,3,4,test,test") == divided


@pytest.mark.parametrize(("files", "heads"), [(10, 2), (9, 1)])
def test_folds_that_train_alike_share_a_head_only_if_they_validate_alike(tmp_path, files, heads):
    run = prepared(tmp_path, files, "0.mp4,0,2,3,test,")
    counts = [len({run.fit_key(fit, fold) for fold in run.folds}) for fit in ("adapter", "head")]
    assert counts == [1, heads]
