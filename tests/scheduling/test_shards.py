import numpy as np
import pytest

from hotpool.runs.request import Request
from hotpool.scheduling.forecast import forecast
from hotpool.scheduling.plan import Batch, Task
from hotpool.scheduling.planning import _survey, plan_run
from hotpool.scheduling.shards import cut, shard_count
from hotpool.settings import loading
from hotpool.settings.run import JobSettings
from hotpool.steps.base import Cost
from hotpool.steps.idt import Idt
from hotpool.steps.train import FitHead
from tests.runs.planned import request


def test_shards_hold_every_video_once_and_about_equal_work():
    seconds = np.random.default_rng(0).lognormal(size=5000)
    task = Task(0, "idt", None, [str(number) for number in range(5000)])
    shards = cut([Batch([task], seconds.sum(), seconds.tolist())], 10)
    assert [name for s in shards for task in s.tasks for name in task.ids] == list(
        map(str, range(5000))
    )
    assert {len(shard.tasks) for shard in shards} == {1}
    np.testing.assert_allclose([shard.seconds for shard in shards], seconds.sum() / 10, rtol=0.05)


def test_a_fit_stays_in_one_job_with_what_applies_it():
    tasks = [Task(0, "head", "split", []), Task(0, "classify", "split", ["a", "b"])]
    assert [shard.tasks for shard in cut([Batch(tasks, 100)], 4)] == [tasks]


@pytest.mark.parametrize("slots", [1, 2, 16])
@pytest.mark.parametrize("seconds", [1, 30, 700, 24_000, 500_000])
def test_jobs_are_short_enough_to_resume_and_long_enough_to_be_worth_starting(seconds, slots):
    count = shard_count(seconds, slots, JobSettings())
    assert seconds / count <= 20 * 60
    assert count == 1 or seconds / count > 2
    # No core waits while another has a round of jobs to itself.
    assert count < slots or count % slots == 0
    assert count >= min(slots, seconds // 4)


def test_jobs_grow_longer_beyond_the_most_that_are_allowed():
    assert shard_count(250_000 * 60, 2, JobSettings(most=7)) == 7


@pytest.mark.parametrize(("seconds", "threads"), [(0, 1), (100, 4)])
def test_a_brief_fit_takes_one_thread(run_copy, monkeypatch, seconds, threads):
    monkeypatch.setattr(FitHead, "fixed_seconds", lambda step: seconds)
    plan = plan_run(request(run_copy, force=["train"], cores=4))
    assert plan.stage("train").threads == threads


@pytest.mark.parametrize(("stage", "minutes"), [("idt", 50), ("train", 72)])
def test_work_that_few_threads_can_share_gets_four_times_its_estimate(
    tmp_path, monkeypatch, stage, minutes
):
    """A video's trajectories take one core for 50 minutes, and a fit takes one for 100."""
    monkeypatch.setattr("hotpool.video.probe.glance", lambda path: (3.0, 90, 320, 240))
    monkeypatch.setattr(Idt, "cost", lambda *_: Cost(3000, 0))
    monkeypatch.setattr(FitHead, "fixed_seconds", lambda step: 6000)
    for number in range(8):
        (folder := tmp_path / "clips" / "ab"[number % 2]).mkdir(parents=True, exist_ok=True)
        (folder / f"{number}.avi").write_text(str(number))
    values = {"input": tmp_path / "clips", "out": tmp_path / "run", "cluster.threads": 16}
    wanted = Request(loading.from_mapping(values, "test"), on_cluster=True, dry_run=True)
    run, stages = _survey(wanted)
    seconds = forecast(run, stages, wanted)["stages"][stage]["seconds"]
    assert seconds / 60 == pytest.approx(minutes, abs=1)
    assert stages[stage].minutes == pytest.approx(10 + 4 * minutes, abs=2)
