"""Videos that fail for a while, as when a network disk drops, and are tried again."""

import shutil
from contextlib import contextmanager
from unittest.mock import patch

import pytest

from hotpool.errors import VideoError
from hotpool.runs.run import Run
from hotpool.steps import imported
from tests.running import hotpool
from tests.runs.own_features import run, write_features


@pytest.fixture(autouse=True)
def study(tmp_path, monkeypatch):
    write_features(tmp_path / "videos", count=6)
    monkeypatch.chdir(tmp_path)


@contextmanager
def unreadable(*ids):
    """These videos, or all."""
    read = imported.read_features

    def failing(video, layout):
        if video.id in ids or not ids:
            raise VideoError("the disk is away", transient=True)
        return read(video, layout)

    with pytest.MonkeyPatch.context() as changes:
        changes.setattr(imported, "read_features", failing)
        yield


def test_folds_that_differ_only_in_videos_to_try_again_are_all_planned():
    with unreadable():
        run("videos", "r", "--set=split.folds=3", status=2)
    assert "the mean of 3 folds" in run("videos", "r", "--set=split.folds=3")


@pytest.mark.parametrize("is_interrupted", [False, True])
def test_a_comparison_that_mends_a_failure_leaves_the_run_with_a_model(tmp_path, is_interrupted):
    run("videos", "r", "--until=i3d")
    roles = Run.load(tmp_path / "r").folds["split"]
    lost = next(name for name, role in roles.items() if role == "train")
    shutil.rmtree("r")
    with unreadable(lost):
        run("videos", "r", status=3)

    command = "compare", "r", "--vary=pooling.size=4,6", "--seeds=1"
    if is_interrupted:
        with patch("hotpool.steps.adapt.FitAdapter.fit", side_effect=KeyboardInterrupt):
            hotpool(*command, status=1)
    said = hotpool(*command)

    assert f"{lost} could be read this time" in said
    assert "Warning" not in hotpool("predict", "r", lost)
    assert "nothing to compute" in run("videos", "r")


def test_an_earlier_stage_does_not_stop_for_failures_that_a_later_one_will_try_again():
    with pytest.MonkeyPatch.context() as changes:

        def away(video, inputs):
            raise VideoError("the disk is away", transient=True)

        changes.setattr("hotpool.steps.describe.Describe.load", lambda *_: away)
        with unreadable("a/0.npy"):
            run("videos", "r", "--set=adapt.enabled=false", status=2)
    shutil.copytree("r", "partly")
    assert "Accuracy" in run("videos", "r", "--set=adapt.enabled=false")
    said = run("videos", "partly", "--set=adapt.enabled=false", "--until=i3d", status=3)
    assert "Too many failures" not in said
