"""Files that change between planning and a job."""

import os
import shutil

import numpy as np
import pytest

from hotpool.errors import InputError
from hotpool.execution.cached import run_step
from hotpool.execution.unchanged import WatchedFiles
from hotpool.runs.request import prepare
from hotpool.steps.base import Machine
from tests.runs.own_features import planned, write_features
from tests.runs.planned import request


def failures_after(run, name):
    run_step(run, name, None, run.videos, Machine())
    return run.failures()


@pytest.mark.parametrize("change", ["replaced", "half copied"])
def test_nothing_of_other_bytes_is_kept_under_a_files_key(tmp_path, change):
    file = write_features(tmp_path / "videos") / "a/0.npy"
    run, whole = planned(tmp_path), file.read_bytes()
    other = file.with_name("1.npy").read_bytes()
    file.write_bytes(other if change == "replaced" else whole[:200])
    [(name, failure)] = failures_after(run, "imported").items()
    assert name == "a/0.npy" and "changed or went away" in failure.cause

    file.write_bytes(whole)
    run = planned(tmp_path)
    assert not failures_after(run, "imported")
    assert np.array_equal(run.result("imported", run.by_id[name])["pooled"], np.load(file))


def test_a_file_that_was_only_touched_is_used(tmp_path):
    file = write_features(tmp_path / "videos") / "a/0.npy"
    run = planned(tmp_path)
    file.touch()
    assert not failures_after(run, "imported")


def test_a_write_during_the_work_counts_even_if_it_is_undone_and_a_new_link_does_not(tmp_path):
    file = write_features(tmp_path / "videos") / "a/0.npy"
    os.utime(file, (1, 1))
    run = planned(tmp_path)
    watched = WatchedFiles(run, run.checksums)
    (tmp_path / "backup").hardlink_to(file)
    assert watched.changed() is None
    file.write_bytes(file.read_bytes())
    assert watched.changed() == str(file)


def test_other_weights_stop_the_job_and_leave_no_result(run_copy, seeded, tmp_path, monkeypatch):
    import torch

    weights = shutil.copytree(seeded, tmp_path / "weights") / "rgb_imagenet.pt"
    monkeypatch.setenv("HOTPOOL_WEIGHTS", str(weights.parent))
    run = prepare(request(run_copy, force=["i3d"]))[0]
    torch.save({name: 0.5 * value for name, value in torch.load(weights).items()}, weights)
    with pytest.raises(InputError, match=r"rgb_imagenet\.pt: is not as it was"):
        run_step(run, "i3d_rgb", None, run.videos[:1], Machine())
    assert not list(run.cache_of("i3d_rgb").folder.rglob("*.h5"))
