"""What users stored in format version 1 opens whole, and nothing of it is computed again."""

import json
import shutil

import cv2
import h5py
import numpy as np
import pytest

import hotpool as library
from hotpool.api import model
from hotpool.api.model_file import read_model
from hotpool.store import hashing
from tests.released.cases import HERE
from tests.running import cached, hotpool, invoke
from tests.video.writing import numbered_frames

RUN = ("run", "clips", "--out", "run", "--config", "tiny.yaml")


@pytest.fixture
def stored(tmp_path, seeded, monkeypatch):
    """The folder is the current one. The seeded weights pass for the files that were used then,
    whose numbers are the same, but whose bytes each version of torch writes in its own way.
    """
    # With no `filter`, which Debian 12's Python 3.11.2 lacks.
    shutil.unpack_archive(HERE / "version1.tar.xz", tmp_path)
    monkeypatch.chdir(tmp_path)
    used = json.loads((tmp_path / "run/run.json").read_text())["models"]
    then = {
        seeded / f"{stream}_imagenet.pt": used[f"i3d_{stream}"][0] for stream in ("rgb", "flow")
    }
    checksum = hashing.checksum
    for module in (hashing, model):
        monkeypatch.setattr(module, "checksum", lambda path: then.get(path) or checksum(path))
    return tmp_path


def arrays_in(path):
    with h5py.File(path) as file:
        return {(v, name): a[()] for v in file["_ids"].asstr() for name, a in file[v].items()}


def test_the_run_computes_nothing_again(stored):
    before, scores = cached(stored / "run"), (stored / "run/metrics.json").read_text()
    public = {path: arrays_in(path) for path in stored.glob("run/f*s/**/*.h5")}
    assert len(public) == 8

    assert "nothing to compute" in hotpool(*RUN)

    assert (cached(stored / "run"), (stored / "run/metrics.json").read_text()) == (before, scores)
    np.testing.assert_equal({path: arrays_in(path) for path in public}, public)
    stages = json.loads(invoke("status", "run", "--json").stdout)["stages"]
    assert {stage["pending"] for stage in stages.values()} == {0}
    assert "0 damaged" in hotpool("verify", "run")


def test_the_run_opens_and_exports_what_it_exported_then(stored):
    then = arrays_in("export.h5")
    run = library.open("run")
    assert len(run.finished) == 9
    for video in run.ids:
        np.testing.assert_array_equal(run.descriptor(video), then[video, "descriptors.descriptor"])
    hotpool("export", "run", "--out", "again.h5")
    np.testing.assert_equal(arrays_in("again.h5"), then)
    hotpool("export", "run", "--npy", "--out", "again")
    for file in (stored / "npy").iterdir():
        assert (stored / "again" / file.name).read_bytes() == file.read_bytes()


@pytest.mark.parametrize("source", ["model.safetensors", "run"])
def test_the_model_predicts_what_it_predicted_then(stored, source):
    then = json.loads((stored / "predicted.json").read_text())
    now = json.loads(invoke("predict", source, "clips/sway/sway_00.mp4", "--json").stdout)
    assert [row["label"] for row in now] == [row["label"] for row in then]
    chances = [[row["probability"] for row in rows] for rows in (now, then)]
    # Trajectories depend a little on the processor and on OpenCV's version.
    np.testing.assert_allclose(*chances, atol=0.03)


@pytest.mark.parametrize("source", ["model.safetensors", "run"])
def test_the_model_warns_of_a_video_that_it_would_have_read_otherwise(stored, source):
    for name, pattern in ("plain", "{:03}.png"), ("timed", "t_{}00ms.png"):
        (stored / name).mkdir()
        for number, frame in enumerate(numbered_frames(5)):
            cv2.imwrite(str(stored / name / pattern.format(number)), frame)
    said = invoke("predict", source, "plain", "timed").stderr
    assert said.count("is read otherwise") == 1 and "timed: is read otherwise" in said


@pytest.mark.parametrize("export", ["export.h5", "npy/_ids.csv"])
def test_the_exports_are_inputs(stored, export):
    hotpool("run", export, "--out", "own", "--until", "i3d")
    then, own = library.open("run"), library.open("own")
    assert own.labels == then.labels
    for video in then.ids:
        np.testing.assert_array_equal(own.sequence(video), then.sequence(video))


def test_a_shared_cache_adopts_the_run(stored):
    before = arrays_in("run/features/i3d_rgb.h5")
    assert "nothing to compute" in hotpool(*RUN, "--cache", "shared")
    assert not list(stored.glob("run/cache/i3d/*/*.h5"))
    np.testing.assert_equal(arrays_in("run/features/i3d_rgb.h5"), before)


@pytest.mark.parametrize(
    ("outdated", "stages"),
    [(True, ["boxes", "decode", "idt"]), ("record", ["decode"]), ("segments", [])],
)
def test_only_what_is_read_otherwise_today_is_computed_again(stored, monkeypatch, outdated, stages):
    before = cached(stored / "run")
    odd = "sway/sway_00.mp4"
    monkeypatch.setattr(
        "hotpool.runs.rereading.is_outdated", lambda video, *_: video.id == odd and outdated
    )
    hotpool(*RUN, "--until", "idt")
    assert sorted(s for s, *_ in cached(stored / "run") - before) == stages
    monkeypatch.setattr("hotpool.runs.rereading.is_outdated", None)
    assert "nothing to compute" in hotpool(*RUN, "--until", "idt")


def test_a_model_that_is_exported_today_still_knows_which_release_trained_it(stored):
    hotpool("export", "run", "--model", "--out", "today.safetensors")
    assert read_model(stored / "today.safetensors").is_version_1
