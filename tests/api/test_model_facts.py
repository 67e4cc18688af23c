"""What a model remembers of its run's inputs, to warn of new ones that differ."""

import shutil
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from hotpool.api import model
from hotpool.api.prediction import Predictor
from hotpool.datasets.catalog import Video
from hotpool.settings import Settings
from tests.running import hotpool
from tests.tasks.made_up import write_input

FRAMES = np.arange(300)


@pytest.mark.parametrize(
    ("seconds", "given", "differs"),
    [
        (FRAMES / 25, 24, True),
        (FRAMES / 50, 25, True),
        ((FRAMES / 60).round(3), 60, False),
        (np.delete(FRAMES, range(100, 150)) / 25, 25, False),
    ],
    ids=["a little", "twice", "whole milliseconds", "lost frames"],
)
def test_one_file_among_many_whose_given_rate_is_not_its_own_is_found(seconds, given, differs):
    videos = [Video(str(n), f"/{n}", fps=given if n == 1 else 25) for n in range(60)]
    run = SimpleNamespace(
        settings=Settings(source="videos"),
        videos=videos,
        locate=lambda *_: True,
        result=lambda _, video: {"seconds": seconds if video.id == "1" else FRAMES / 25},
    )
    assert model._had_fps(run) == differs


def test_a_model_that_cannot_learn_its_features_width_says_so(tmp_path):
    manifest = write_input(tmp_path, "multilabel", 20)
    flags = "--set=task=multilabel", "--set=adapt.enabled=false", "--cache", tmp_path / "shared"
    hotpool("run", manifest, "--out", tmp_path / "r", *flags)
    assert "another width" not in hotpool("predict", tmp_path / "r", tmp_path / "3.npy")
    shutil.rmtree(tmp_path / "shared")
    assert "another width" in hotpool("predict", tmp_path / "r", tmp_path / "3.npy")


def test_a_replaced_file_that_takes_its_old_rows_rate_is_named(run_copy):
    predictor = Predictor(run_copy, warn=(said := []).append)
    run, video = predictor._run, replace(predictor._run.videos[0], fps=20)
    run.videos[0] = run.by_id[video.id] = video
    run.checksums[video.path] = "of another file"
    assert predictor.find(video.path).fps == 20
    assert "is not as the run found it" in said[-1]


def test_similar_warns_of_a_runs_own_video_whose_descriptor_is_zero(tmp_path):
    for number, row in enumerate(np.eye(3, dtype=np.float32)):
        np.save(tmp_path / f"{number}.npy", row[None])
    (tmp_path / "m.csv").write_text("video\n0.npy\n1.npy\n2.npy")
    hotpool("run", tmp_path / "m.csv", "--out", tmp_path / "r", "--set=pooling.center=true")
    assert "0.npy: its descriptor is zero" in hotpool("similar", tmp_path / "r", "0.npy")
