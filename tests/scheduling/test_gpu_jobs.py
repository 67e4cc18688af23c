"""Plans for a machine with GPUs, and what their jobs do about the card."""

import logging
import os
import subprocess
import sys
import threading
import time
from dataclasses import replace

import pytest

from hotpool import devices
from hotpool.compare.grids import Row
from hotpool.compare.running import Grid, compare
from hotpool.errors import InputError
from hotpool.runs import locks
from hotpool.runs.request import Request, prepare
from hotpool.scheduling import job, launch, progress
from hotpool.scheduling.arguments import with_snakemake
from hotpool.scheduling.job_server import ENVIRONMENT, JobServer
from hotpool.scheduling.planning import plan_run
from hotpool.scheduling.supervision import JobFailed
from hotpool.settings import loading
from tests.running import hotpool

VIDEO_STAGES = ("i3d", "idt")


@pytest.fixture
def wanted(tmp_path, seeded, monkeypatch):
    """Gives the request for many clips with the `gpu` preset, on one GPU and 16 cores."""
    monkeypatch.setattr(devices, "gpu_count", lambda: 1)
    monkeypatch.setattr("hotpool.runs.resolving.choose_device", lambda wanted: "cuda")
    monkeypatch.setattr("hotpool.video.probe.glance", lambda path: (30.0, 900, 320, 240))
    monkeypatch.setattr("hotpool.memory.allowed_bytes", lambda: 128 << 30)

    def request(videos=600, **values):
        (tmp_path / "clips").mkdir(exist_ok=True)
        for number in range(videos):
            (tmp_path / f"clips/{number:04}.avi").write_text(f"{number:04}")
        values |= {"input": tmp_path / "clips", "out": tmp_path / "run", "preset": "gpu"}
        return Request(loading.from_mapping(values, "test"), VIDEO_STAGES, cores=16)

    return request


def test_a_shard_waits_for_the_shards_that_it_reads_and_no_others(wanted):
    plan = plan_run(wanted(**{"jobs.minutes": 0.2}))

    def videos(stage, shard):
        return {(task.step, name) for task in plan.tasks(stage, shard) for name in task.ids}

    flows = [videos("flow", shard) for shard in range(plan.stage("flow").shards)]
    assert len(flows) > 3
    for shard, read in enumerate(plan.stage("i3d").reads):
        needed = {("flow", name) for step, name in videos("i3d", shard) if step == "i3d_flow"}
        makers = {f"flow/{number}.done" for number, made in enumerate(flows) if made & needed}
        assert {receipt for receipt in read if receipt.startswith("flow")} == makers
    # Each pair of stages has about as many links as shards, so planning stays linear.
    links = sum(len(read) for stage in plan.stages.values() for read in stage.reads)
    assert links < 4 * sum(stage.shards for stage in plan.stages.values())


@pytest.mark.slow
def test_trajectories_run_beside_flow_and_i3d(wanted, monkeypatch):
    """Snakemake schedules the real plan. Trajectory jobs last until the GPU has finished.

    `--jobs` must not lift the limit on cores.
    """
    lock, gpu_is_done = threading.Lock(), threading.Event()
    running, moments, on_gpu = [], [], []

    def pretend_to_work(server, log, folder, stage, shard, threads, temporary):
        plan = launch.Supervisor.current.plan
        with lock:
            running.append((stage, threads))
            moments.append(list(running))
        finished = gpu_is_done.wait(60 if stage == "idt" else 0.2) or stage != "idt"
        with lock:
            running.remove((stage, threads))
            on_gpu.extend([stage] * plan.stage(stage).gpus)
            if len(on_gpu) == plan.stage("flow").shards + plan.stage("i3d").shards:
                gpu_is_done.set()
        return finished

    monkeypatch.setattr(JobServer, "start", lambda server: None)
    monkeypatch.setattr(JobServer, "run", pretend_to_work)
    assert launch.launch(with_snakemake(wanted(), extra=["--jobs=16"])) == 0

    stages = [[stage for stage, _ in moment] for moment in moments]
    for gpu_stage in ("flow", "i3d"):
        assert any(gpu_stage in now and now.count("idt") == 3 for now in stages)
    assert max(now.count("flow") + now.count("i3d") for now in stages) == 1
    assert max(sum(threads for _, threads in moment) for moment in moments) == 16


def test_a_gpu_job_takes_only_the_cores_that_feed_it(wanted):
    plan = plan_run(wanted())
    assert [plan.stage(name).threads for name in ("flow", "i3d", "idt")] == [4, 4, 4]
    assert plan.priority("i3d") > plan.priority("decode") > plan.priority("idt")


@pytest.mark.parametrize(("cores", "gpus", "threads"), [(16, 1, 8), (64, 1, 8), (16, 4, 3)])
def test_without_trajectories_more_cores_feed_a_gpu(wanted, monkeypatch, cores, gpus, threads):
    monkeypatch.setattr(devices, "gpu_count", lambda: gpus)
    plan = plan_run(replace(wanted(**{"idt.enabled": False}), cores=cores, until=["i3d"]))
    assert [plan.stage(name).threads for name in ("decode", "flow", "i3d")] == [threads] * 3


def test_a_gpu_job_asks_for_the_time_that_decoding_large_frames_takes(wanted, monkeypatch):
    def plan(width, height, threads):
        monkeypatch.setattr("hotpool.video.probe.glance", lambda path: (60.0, 3600, width, height))
        values = {"i3d.streams": ["rgb"], "cluster.threads": threads, "cluster.gpu_partition": "a"}
        return plan_run(replace(wanted(200, **values), on_cluster=True)).stage("i3d")

    small, large, wider = plan(320, 240, 4), plan(3840, 2160, 4), plan(3840, 2160, 8)
    assert sum(small.job_seconds()) == pytest.approx(sum(plan(160, 120, 4).job_seconds()))
    # No core decodes more than 100 such frames a second.
    assert sum(large.job_seconds()) > 200 * 3600 / 100 / 4
    assert sum(wider.job_seconds()) == pytest.approx(sum(large.job_seconds()) / 2)
    assert 15 < max(large.job_seconds()) / 60 < 22 < large.minutes / 3


def test_a_video_that_is_not_cut_takes_as_long_as_one_core_decodes_it(wanted, monkeypatch):
    monkeypatch.setattr("hotpool.video.probe.glance", lambda path: (600.0, 18_000, 3840, 2160))
    plan = plan_run(wanted(1, **{"i3d.streams": ["rgb"], "i3d.whole_clip": True}))
    [checking], [extracting] = (plan.stage(name).job_seconds() for name in ("decode", "i3d"))
    assert extracting == pytest.approx(checking, rel=0.01)


def test_jobs_take_different_gpus_and_wait_for_one(tmp_path, monkeypatch):
    monkeypatch.setattr(locks, "WATCH_SECONDS", 0.01)
    taken = []

    def take():
        with locks.gpu_slot(tmp_path, 2) as number:
            taken.append(number)

    third = threading.Thread(target=take)
    with locks.gpu_slot(tmp_path, 2) as first:
        with locks.gpu_slot(tmp_path, 2) as second:
            third.start()
            third.join(0.1)
            assert (first, second, taken) == (0, 1, [])
        third.join()
    assert taken == [1]


def test_a_job_computes_on_the_gpu_of_its_slot(wanted, pretend_cuda):
    pretend_cuda.count = 2
    plan = plan_run(wanted(2)).model_copy(update={"gpus": 2})
    with job._gpu(plan, "i3d") as first, job._gpu(plan, "i3d") as second:
        assert (first, second) == ("cuda:0", "cuda:1")
    assert pretend_cuda.used == {0, 1}


@pytest.mark.parametrize("on_cluster", [False, True])
def test_a_job_whose_card_fails_takes_the_cpu_or_stops(wanted, pretend_cuda, on_cluster, capsys):
    pretend_cuda.fault = "CUDA error: no kernel image is available for execution on the device"
    pretend_cuda.capability = (7, 0)

    def plan(device):
        request = wanted(2, device=device, **{"cluster.gpu_partition": "gpus"})
        return plan_run(replace(request, on_cluster=on_cluster))

    lenient = plan("auto")
    for stage in ("flow", "i3d"):
        with job._gpu(lenient, stage) as device:
            assert device == "cpu"
        progress.counter(lenient, stage, 0)
    capsys.readouterr()
    with progress.showing(lenient, bars=False):
        pass
    said = "".join(capsys.readouterr())
    assert "V100" in said and "a job of flow takes" in said and "a job of i3d takes" in said
    with (
        pytest.raises(InputError, match=r"(?s)device is cuda.*V100"),
        job._gpu(plan("cuda"), "i3d"),
    ):
        pass


def test_a_full_card_is_named_though_a_retry_has_emptied_the_log(wanted, monkeypatch, capsys):
    def fail(server, log, *arguments):
        log.write_text("Traceback (most recent call last):\ntorch.OutOfMemoryError: no room\n")

    monkeypatch.setattr(JobServer, "run", fail)
    supervisor = launch.Supervisor(plan_run(wanted(2)))
    with pytest.raises(JobFailed):
        supervisor.run_shard("i3d_shard", "0", 1, "0.log", "")
    (supervisor.plan.folder / "0.log").write_text("")
    supervisor._show_failure("i3d", logging.makeLogRecord({"log": ["0.log"], "rule_msg": ""}))
    said = "".join(capsys.readouterr())
    assert "no room" in said and "CUDA_VISIBLE_DEVICES" in said


def test_a_command_that_fills_the_card_says_what_to_do(monkeypatch, tmp_path):
    import torch

    def fill(*arguments, **options):
        raise torch.OutOfMemoryError

    monkeypatch.setattr("hotpool.api.prediction.Predictor.__init__", fill)
    assert "The GPU's memory is full" in hotpool("predict", tmp_path, "a.mp4", status=1)


def test_a_folder_says_what_it_keeps_from_another_device(wanted, monkeypatch, capsys):
    def said_on(device, folder):
        monkeypatch.setattr("hotpool.runs.resolving.choose_device", lambda wanted: device)
        typed = wanted(2).typed | loading.from_mapping({"out": folder}, "test")
        del typed["preset"]
        prepare(Request(typed))[0].save()
        return "".join(capsys.readouterr())

    first, second = (wanted(2).path("out") / name for name in "ab")
    assert "keeps" not in said_on("cpu", first) + said_on("cuda", second)
    assert "keeps the preset laptop on a GPU too. Its form for one is --preset gpu" in said_on(
        "cuda", first
    )
    assert "keeps i3d.precision=float16" in said_on("cpu", second)
    assert "keeps" not in said_on("cuda", first) + said_on("cuda", second)


@pytest.mark.parametrize(("of_run", "of_row"), [("int8", {}), ("auto", {"i3d.precision": "int8"})])
def test_int8_is_compared_on_the_cpu(wanted, monkeypatch, of_run, of_row):
    def note(run, rows, seeds, device):
        raise LookupError(device)

    monkeypatch.setattr("hotpool.compare.running.variants_of", note)
    monkeypatch.setattr("hotpool.runs.resolving.choose_device", {"auto": "cuda", "cpu": "cpu"}.get)
    request = wanted(2, device="cpu", **{"i3d.precision": of_run})
    run = prepare(request)[0]
    replace(run, folds={"split": dict.fromkeys(run.by_id, "train")}).save()
    with pytest.raises(LookupError, match="cpu"):
        compare(run.folder, Grid("one", [Row(name="x", settings=of_row)], 1), request)


@pytest.mark.slow
def test_torch_compiles_nothing_by_itself_in_a_job():
    def compiled(variables):
        code = "import torch; print(*torch.backends.python_native.get_dsl_operations('triton'))"
        env = os.environ | {devices.TORCH_JIT_OFF: "0"} | variables
        return subprocess.run([sys.executable, "-c", code], env=env, capture_output=True).stdout

    if not compiled({}).strip():
        pytest.skip("this torch has no Triton kernels of its own")
    assert compiled(ENVIRONMENT) == b"\n"


@pytest.mark.slow
def test_beside_a_gpu_no_more_jobs_start_than_fit_the_memory(wanted, monkeypatch):
    monkeypatch.setattr("hotpool.memory.allowed_bytes", lambda: 5 << 30)
    running, counts = [], []

    def pretend_to_work(server, log, folder, stage, shard, threads, temporary):
        running.append(stage)
        counts.append(running.count("idt"))
        time.sleep(0.5 * (stage == "idt"))
        running.remove(stage)
        return True

    monkeypatch.setattr(JobServer, "start", lambda server: None)
    monkeypatch.setattr(JobServer, "run", pretend_to_work)
    assert launch.launch(wanted(60)) == 0
    assert max(counts) == 2
