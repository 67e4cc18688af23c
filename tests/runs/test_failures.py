"""How many failed videos stop a run, and what they leave to a fit."""

from contextlib import nullcontext
from unittest.mock import Mock

import numpy as np
import pytest

from hotpool.errors import InputError, VideoError
from hotpool.execution.cached import run_step
from hotpool.runs import failures
from hotpool.runs.status import stage_statuses
from hotpool.steps.base import Machine
from tests.runs.own_features import planned, write_features


@pytest.mark.parametrize(
    ("tolerated", "fraction", "failed", "advice"),
    [
        (3, 0.0, 3, None),
        (3, 0.0, 4, "Too many failures"),
        (0, 0.75, 6, None),
        (0, 0.75, 7, "Too many failures"),
        (10, 1.0, 8, "No video is left"),
    ],
)
def test_failures_stop_a_run_only_beyond_both_limits(tmp_path, tolerated, fraction, failed, advice):
    write_features(tmp_path / "videos")
    run = planned(tmp_path, failures={"tolerated": tolerated, "fraction": fraction})
    with pytest.raises(InputError, match=advice) if advice else nullcontext():
        failures.stop_if_many(run, {video.id: "unreadable" for video in run.videos[:failed]})


def test_a_video_that_fails_is_counted_and_leaves_the_fit_of_a_run_without_it(tmp_path):
    write_features(tmp_path / "videos")
    (tmp_path / "videos/a/1.npy").write_text("no array")
    rows = [f"{c}/{n}.npy,{c},{'train' if n else 'test'}" for c in "ab" for n in range(4)]
    keys = set()
    for name, kept in (("without", [rows[0], *rows[2:]]), ("with", rows)):
        manifest = tmp_path / f"videos/{name}.csv"
        manifest.write_text("\n".join(["video,label,split", *kept]))
        run = planned(tmp_path, input=manifest, out=tmp_path / name)
        run_step(run, "imported", None, run.videos, Machine())
        keys.add(run.fit_key("head", "split"))
    assert len(keys) == 1
    stage = stage_statuses(run)["i3d"]
    assert (stage.done, stage.failed, stage.pending) == (7, 1, 0)


def test_a_failure_that_a_killed_job_left_unpacked_is_not_counted_as_done(tmp_path):
    write_features(tmp_path / "videos")
    run = planned(tmp_path)
    works = Mock(side_effect=VideoError("crashed", transient=True)), lambda: {"a": np.ones(1)}
    for video, work in zip(run.videos, works, strict=False):
        run.cache_of("imported").compute(run.key("imported", video), work, ())
    stage = stage_statuses(run)["i3d"]
    assert (stage.done, stage.pending) == (1, 7)
