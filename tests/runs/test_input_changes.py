"""Commands warn when a step between the user's labels and the run was not repeated."""

import shutil

import h5py
import numpy as np
import pytest

import hotpool
from hotpool.datasets import loading
from hotpool.datasets.origins import note_origins
from hotpool.runs.run import Run
from tests.running import invoke

EDITED, BEHIND = "read it. Repeat `hotpool run`", "Repeat `hotpool manifest`"


@pytest.fixture
def said(tmp_path):
    """What a command prints, beside a finished run on a manifest that was made from `log.csv`."""
    for number in range(12):
        np.save(tmp_path / f"{number}.npy", np.random.default_rng(number).random((4, 8)))
    rows = "".join(f"{number}.npy,{'ab'[number % 2]}\n" for number in range(12))
    for name in ("log.csv", "m.csv"):
        (tmp_path / name).write_text(f"video,label\n{rows}")
    note_origins(tmp_path / "m.csv", [tmp_path / "log.csv"], ())

    def command(line):
        return " ".join(invoke(*line.split(), cwd=tmp_path).output.split())

    assert BEHIND not in command("run m.csv --out run")
    return command


def edit(path):
    path.write_text(path.read_text().replace("\n0.npy,a", "\n0.npy,b"))


def test_each_skipped_step_is_named_until_it_is_repeated(said, tmp_path):
    commands = "predict run 0.npy", "review run", "export run --out e.h5", "status run"
    commands += ("inspect run",)
    assert not any("Repeat `hotpool" in said(command) for command in commands)
    edit(tmp_path / "log.csv")
    assert all(BEHIND in said(command) for command in (*commands, "run m.csv --out run"))
    edit(tmp_path / "m.csv")
    note_origins(tmp_path / "m.csv", [tmp_path / "log.csv"], ())
    assert all(EDITED in said(command) for command in commands)
    assert EDITED in said("compare run --vary pooling.order=2 --seeds 1")
    said("run m.csv --out run")
    assert not any("Repeat `hotpool" in said(command) for command in commands)


def test_a_replaced_file_is_named_by_each_command_that_gives_its_results(said, tmp_path):
    shutil.copy(tmp_path / "1.npy", tmp_path / "0.npy")
    for command in (
        *("inspect run 0.npy", "inspect run", "export run --out e.h5", "review run"),
        *("similar run 2.npy --top 11", "compare run --vary pooling.order=2 --seeds 1"),
    ):
        assert "0.npy: changed after" in said(command)
    assert "changed after" not in said("inspect run 1.npy")


def test_a_file_that_the_run_never_read_has_no_old_self(said, tmp_path):
    (tmp_path / "0.npy").rename(tmp_path / "away")
    invoke("run", "m.csv", "--out", "without", cwd=tmp_path, status=3)
    (tmp_path / "away").rename(tmp_path / "0.npy")
    assert "old file" not in said("review without")


@pytest.mark.parametrize("carry", [shutil.copytree, shutil.move])
def test_a_copied_or_moved_project_is_checked_against_its_own_labels(
    said, tmp_path, tmp_path_factory, carry
):
    project = tmp_path_factory.mktemp("elsewhere") / "project"
    carry(tmp_path, project)
    export = ("export", "run", "--out", "e.h5")
    assert "Repeat `hotpool" not in invoke(*export, cwd=project).output
    assert Run.load(project / "run").by_id["0.npy"].path == str(project / "0.npy")
    edit(project / "m.csv")
    assert f"{project / 'm.csv'} changed after" in invoke(*export, cwd=project).output


def test_a_run_that_is_copied_alone_is_checked_against_the_first_labels(
    said, tmp_path, tmp_path_factory
):
    copy = shutil.copytree(tmp_path / "run", tmp_path_factory.mktemp("elsewhere") / "run")
    (copy.parent / "m.csv").write_text("video,label\nanother_study.npy,a\n")
    assert EDITED not in said(f"status {copy}")
    edit(tmp_path / "m.csv")
    assert EDITED in said(f"status {copy}")


def test_the_same_rows_for_a_replaced_recording_need_the_run_again(said, tmp_path):
    origins = tmp_path / "m.csv", [tmp_path / "log.csv"], [tmp_path / "0.npy"]
    note_origins(*origins)
    said("run m.csv --out run")
    assert EDITED not in said("review run")
    np.save(tmp_path / "0.npy", np.ones((9, 8)))
    note_origins(*origins)
    assert EDITED in said("review run")


@pytest.mark.parametrize("change", ["move", "add a class", "remove a class", "relabel an export"])
def test_a_folder_or_an_export_that_lists_other_videos_is_named(tmp_path, change):
    source, folder = tmp_path / "d", tmp_path / "run"
    for number in range(12):
        (source / "abc"[number % 3]).mkdir(parents=True, exist_ok=True)
        np.save(source / "abc"[number % 3] / f"{number}.npy", np.eye(12)[number : number + 2])
    flags = "--out", folder, "--set", "classify=false"
    invoke("run", source, *flags)
    if change == "relabel an export":
        invoke("export", folder, "--out", export := tmp_path / "e.h5")
        invoke("run", export, "--out", tmp_path / "again", "--set", "classify=false")
    (source / "a/notes.txt").touch()
    assert not Run.load(folder).input_changes
    if change == "add a class":
        shutil.copytree(source / "a", source / "new")
    elif change == "remove a class":
        shutil.rmtree(source / "c")
    else:
        (source / "a/0.npy").rename(source / "b/0.npy")
    with pytest.warns(UserWarning, match=EDITED):
        hotpool.open(folder)
    assert EDITED not in invoke("run", source, *flags).output
    assert not Run.load(folder).input_changes
    if change == "relabel an export":
        assert not Run.load(tmp_path / "again").input_changes
        invoke("export", folder, "--out", export)
        assert EDITED in Run.load(tmp_path / "again").input_changes[0]


@pytest.mark.parametrize("known", ["a/1.npy", "1.npy"])
def test_a_folder_is_listed_again_only_if_it_or_an_empty_class_was_touched(
    tmp_path, monkeypatch, known
):
    for name in "a", "empty":
        (tmp_path / name).mkdir()
    (tmp_path / known).touch()
    videos, listed = loading.find_files(tmp_path, "features"), []
    monkeypatch.setattr(loading, "CLOCK_SLACK_SECONDS", 0)
    at = max(path.stat().st_ctime for path in (tmp_path, *tmp_path.iterdir()))
    with monkeypatch.context() as spied:
        spied.setattr(loading, "find_files", lambda *arguments: listed.append(arguments) or [])
        assert not loading.lists_other_videos(tmp_path, "features", videos, at, None)
    assert not listed
    # Until the file system's clock has moved on.
    while (tmp_path / "empty").stat().st_ctime <= at:
        (tmp_path / "empty/2.npy").unlink(missing_ok=True)
        (tmp_path / "empty/2.npy").touch()
    assert loading.lists_other_videos(tmp_path, "features", videos, at, None)


def test_an_hdf5_input_is_compared_as_its_task_reads_it(tmp_path):
    with h5py.File(source := tmp_path / "own.h5", "w") as file:
        for number in range(8):
            file[f"{('run;jump', 'walk')[number % 2]}/{number}"] = np.eye(8)[number : number + 1]
    flags = "--set", "task=multilabel", "--set", "classify=false"
    assert EDITED not in invoke("run", source, "--out", tmp_path / "run", *flags).output
    source.touch()
    assert not Run.load(tmp_path / "run").input_changes
