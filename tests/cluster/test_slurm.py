"""Runs through a real Slurm, which has no accounting and no network."""

import signal

import pytest

from hotpool.demo.clips import write_clips
from hotpool.scheduling.plan import Plan
from hotpool.steps.stages import STAGES
from tests.processes import finished, has_ended, jobs_under
from tests.running import hotpool_process as hotpool
from tests.running import metrics, write_tiny_config

pytestmark = pytest.mark.cluster

SMALL_DEMO = {
    "video.short_side": 48,
    "video.crop": 48,
    "windows.lengths": [16],
    "windows.rates": [2],
    "idt.short_side": 60,
    "idt.max_trajectories": 200,
    "dictionary.words": 8,
    "dictionary.components": 4,
    "pooling.size": 32,
    "adapt.epochs": 3,
    "cluster.partition": "work",
    "cluster.account": "lab",
}


@pytest.fixture
def tiny(tmp_path):
    """The arguments of a small `hotpool run` in tmp_path/run."""
    write_clips(tmp_path / "clips", per_class=4, frames=28)
    config = write_tiny_config(tmp_path / "tiny.yaml")
    return ["run", tmp_path / "clips", "--out", tmp_path / "run", "--config", config]


def suspend(slurm, stage):
    (job,) = [job for job in jobs_under(slurm.pid) if job.name() == f"job {stage}"]
    job.suspend()
    return job


def asked_for(job):
    """Megabytes and minutes."""
    memory, (hours, minutes, _) = job["MinMemoryNode"], job["TimeLimit"].split(":")
    return int(memory[:-1]) * {"M": 1, "G": 1024}[memory[-1]], 60 * int(hours) + int(minutes)


def test_the_demo_finishes_offline_though_a_job_meets_its_time_limit(slurm, submit, tmp_path):
    out = tmp_path / "my $runs {1}"
    run = submit("demo", "--out", out, *(f"--set={k}={v}" for k, v in SMALL_DEMO.items()))
    run.until(lambda: len(list(out.glob("cache/idt/*/loose/*.h5"))) >= 3)
    suspend(slurm, "idt")
    saved = finished(out)
    slurm.ask("scontrol", "update", f"JobId={slurm.jobs(out, 'idt')[0]['JobId']}", "EndTime=now+2")

    output = run.finish()

    assert "idt: a job failed (TIMEOUT in Slurm)" in output
    assert saved < finished(out)
    assert 0 <= metrics(out)["accuracy"] <= 1 and (out / "report.html").is_file()
    first, second = slurm.jobs(out, "idt")
    assert (first["JobState"], second["JobState"]) == ("TIMEOUT", "COMPLETED")
    plan = Plan.load(next(out.glob("work/plan-*")))
    assert list(plan.stages) == list(STAGES)
    for name, stage in plan.stages.items():
        job, factor = slurm.jobs(out, name)[-1], 2 if name == "idt" else 1
        assert asked_for(job) == (factor * stage.memory_mb, factor * stage.minutes)
        assert (job["Partition"], job["Account"]) == ("work", "lab")
        assert "TresPerJob" not in job


def test_the_next_run_waits_for_the_jobs_of_a_killed_one(slurm, submit, tiny, tmp_path):
    out = tmp_path / "run"
    killed = submit(*tiny, "--until", "decode")
    killed.until(lambda: list(out.glob("work/plan-*/decode/0.progress")))
    survivor = suspend(slurm, "decode")
    killed.signal_group(signal.SIGKILL)
    killed.finish(-signal.SIGKILL)

    run = submit(*tiny, "--until", "decode")
    run.until(lambda: "Waiting for the jobs of an interrupted run" in run.output())
    assert len(slurm.jobs(out)) == 1 and not has_ended(survivor)
    survivor.resume()
    run.finish()

    assert [job["JobState"] for job in slurm.jobs(out)] == ["FAILED", "COMPLETED"]
    assert len(finished(out)) == 12


def test_only_gpu_stages_ask_for_one_and_ctrl_c_cancels_the_queue(slurm, submit, tiny, tmp_path):
    out = tmp_path / "run"
    hotpool(*tiny, "--until", "boxes")
    run = submit(*tiny, "--set", "cluster.gpu_partition=gpus", "--set", "head.solver=adam")
    run.until(lambda: len(slurm.jobs(out)) == 2 and list(out.glob("work/plan-*/idt/0.progress")))

    (i3d,), (idt,) = slurm.jobs(out, "i3d"), slurm.jobs(out, "idt")
    assert (i3d["Partition"], i3d["TresPerJob"]) == ("gpus", "gres:gpu:1")
    assert idt["Partition"] == "other" and "TresPerJob" not in idt
    plan = Plan.load(next(out.glob("work/plan-*")))
    assert {name for name in STAGES if "gpu" in plan.resources(name)} == {"i3d", "adapt", "train"}

    run.signal_group(signal.SIGINT)
    assert "Stopped." in run.finish(1)
    assert slurm.jobs(out, "i3d")[0]["JobState"] == "CANCELLED"


def test_slurm_says_why_it_refuses_a_job(submit, tiny):
    output = submit(*tiny, "--set", "cluster.partition=none").finish(1)
    assert output.count("decode: a job was not submitted") == 1
    assert "invalid partition specified: none" in output


def test_a_folder_that_snakemake_would_misquote_is_refused(submit, tiny, tmp_path):
    output = submit(*tiny, "--out", tmp_path / "it's").finish(2)
    assert "cannot submit jobs from a path with ' in it" in output


def test_jobs_that_were_still_to_be_submitted_are_cancelled_too(slurm, submit, tiny, tmp_path):
    hotpool(*tiny, "--until", "boxes")
    slurm.wrap("sbatch", "sleep 1")
    # That partition is down, so its jobs wait.
    flags = "--set", "cluster.partition=gpus", "--set", "jobs.minutes=0.0001"
    run = submit(*tiny, "--until", "idt", *flags)
    run.until(lambda: slurm.jobs(tmp_path / "run"))
    run.signal_group(signal.SIGTERM)
    assert "Stopped." in run.finish(1)
    states = [job["JobState"] for job in slurm.jobs(tmp_path / "run")]
    assert len(states) > 4 and set(states) == {"CANCELLED"}


def test_a_killed_job_is_tried_again_with_more_memory_and_not_on_its_node(
    slurm, submit, tiny, tmp_path
):
    out = tmp_path / "run"
    run = submit(*tiny, "--until", "decode")
    run.until(lambda: list(out.glob("work/plan-*/decode/0.progress")))
    suspend(slurm, "decode").kill()
    run.finish()
    first, second = slurm.jobs(out)
    assert first["JobState"] == "FAILED" and asked_for(second)[0] == 2 * asked_for(first)[0]


def test_a_mistyped_account_is_named(slurm, submit, tiny):
    slurm.wrap("sacctmgr", "echo my-lab; exit")
    output = submit(*tiny, "--set", "cluster.account=mylab").finish(1)
    assert "was not submitted: The given account mylab" in output and "my-lab" in output
