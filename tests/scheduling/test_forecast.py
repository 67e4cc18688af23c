import json

import numpy as np
import pytest

from hotpool import speeds
from hotpool.demo.clips import write_clips
from hotpool.errors import InputError
from hotpool.store.step_cache import StepCache
from tests.running import cached, hotpool, invoke
from tests.video.writing import numbered_frames, write_video


@pytest.fixture(autouse=True)
def record(tmp_path, monkeypatch):
    monkeypatch.setenv("HOTPOOL_SPEEDS", str(tmp_path / "speeds.json"))
    return tmp_path / "speeds.json"


@pytest.fixture(scope="module")
def clips(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clips")
    write_clips(folder, per_class=3, frames=100)
    return folder


def write_features(folder, count, shape):
    random = np.random.default_rng(0)
    for number in range(count):
        (folder / str(number % 3)).mkdir(parents=True, exist_ok=True)
        np.save(folder / str(number % 3) / f"{number}.npy", random.random(shape, np.float32))
    return folder


def forecast(source, out, *flags):
    flags = ("--set", "device=cpu", "--set", "i3d.precision=float32", *flags)
    return json.loads(invoke("run", source, "--out", out, "--dry-run", "--json", *flags).stdout)


@pytest.mark.parametrize("shape", [(4, 24), (40, 300)])
def test_the_disk_space_of_imported_features_is_within_a_third(tmp_path, shape):
    source, out = write_features(tmp_path / "features", 24, shape), tmp_path / "run"
    ahead = forecast(source, out, "--until", "train")
    assert not out.exists()
    hotpool("run", source, "--out", out, "--until", "train", "--set", "device=cpu")
    used = sum(path.stat().st_size for path in out.glob("cache/*/*/*.h5"))
    assert ahead["bytes"] == pytest.approx(used, rel=1 / 3)
    assert forecast(source, out, "--until", "train")["stages"] == {}


def test_the_stages_add_up_and_more_cores_take_less_time(clips, tmp_path):
    one, four = (forecast(clips, tmp_path / "run", "--cores", cores) for cores in (1, 4))
    for total in ("seconds", "bytes"):
        assert one[total] == pytest.approx(sum(stage[total] for stage in one["stages"].values()))
    assert four["bytes"] == one["bytes"]
    assert 2 < one["stages"]["i3d"]["seconds"] / four["stages"]["i3d"]["seconds"] <= 4


@pytest.mark.parametrize(
    ("sample", "error"), [(64, 0.05), (2, 0.1)], ids=["all files sampled", "most files guessed"]
)
def test_a_segment_costs_by_its_length_in_seconds_or_in_frames(
    clips, tmp_path, monkeypatch, sample, error
):
    monkeypatch.setattr("hotpool.scheduling.estimate.SAMPLE", sample)

    def idt_bytes(columns, stretch):
        rows = [f"{path},{path.parent.name},{stretch}" for path in clips.glob("*/*.mp4")]
        (tmp_path / "clips.csv").write_text("\n".join([f"video,label,{columns}", *rows]))
        flags = "--set", "idt.max_trajectories=null"
        return forecast(tmp_path / "clips.csv", tmp_path / "run", *flags)["stages"]["idt"]["bytes"]

    second = idt_bytes("start,end", "1,2")
    assert idt_bytes("start_frame,end_frame", "25,50") == pytest.approx(second, rel=0.05)
    for to_the_end in ("1,", "1,9999"):
        assert idt_bytes("start,end", to_the_end) == pytest.approx(3 * second, rel=error)


def test_segments_of_streams_that_state_no_length_cost_by_their_own(tmp_path):
    write_video(tmp_path / "a.h264", numbered_frames(5), 25, "libx264")

    def idt_bytes(end):
        (tmp_path / "clips.csv").write_text(f"video,start,end\na.h264,0,{end}")
        flags = "--set", "idt.max_trajectories=null", "--until", "idt"
        return forecast(tmp_path / "clips.csv", tmp_path / "run", *flags)["stages"]["idt"]["bytes"]

    assert idt_bytes(300) == pytest.approx(15 * idt_bytes(20), rel=0.05)


@pytest.mark.parametrize("stage", ["i3d", "idt"])
def test_a_stage_that_reads_frames_pays_for_their_size(clips, tmp_path, monkeypatch, stage):
    def stages(width, height):
        monkeypatch.setattr("hotpool.video.probe.glance", lambda path: (60.0, 1500, width, height))
        return forecast(clips, tmp_path / "run", "--cores", 1)["stages"]

    small, large = stages(640, 360), stages(3840, 2160)
    more = {name: large[name]["seconds"] - small[name]["seconds"] for name in (stage, "decode")}
    assert more[stage] == pytest.approx(more["decode"], rel=0.05)


def test_the_doctors_speeds_scale_the_time(clips, tmp_path, record):
    command = "run", clips, "--out", tmp_path / "run", "--dry-run"
    assert "`hotpool doctor` sharpens" in hotpool(*command)
    before = forecast(clips, tmp_path / "run", "--cores", 1)
    saved = [speeds.Speed(step, "cpu", 1, "", slow) for step, slow in (("I3D", 3), ("Idt", 1))]
    record.write_text(speeds.as_record(saved))
    after = forecast(clips, tmp_path / "run", "--cores", 1)
    ratios = {
        n: after["stages"][n]["seconds"] / before["stages"][n]["seconds"] for n in ("i3d", "idt")
    }
    assert ratios == pytest.approx({"i3d": 3, "idt": 1}, rel=0.1)
    assert after["measured"] and "doctor" not in hotpool(*command)


@pytest.mark.parametrize("text", ["", "[]", '{"version": "0.0", "speeds": []}', '{"speeds": [1]}'])
def test_a_record_that_cannot_be_used_is_left_out(record, text):
    record.write_text(text)
    assert speeds.saved_speeds() == []


def test_json_without_a_dry_run_is_refused(tmp_path):
    assert "needs --dry-run" in hotpool("run", tmp_path, "--out", tmp_path, "--json", status=2)


def test_the_json_says_what_would_stop_the_run(clips, tmp_path, monkeypatch):
    monkeypatch.setenv("HOTPOOL_WEIGHTS", str(tmp_path))
    warnings = forecast(clips, tmp_path / "run")["warnings"]
    assert any(w.startswith("A run would stop: rgb_imagenet.pt is missing") for w in warnings)


def test_what_an_interrupted_job_saved_is_not_estimated_again(tmp_path, monkeypatch):
    source, out = write_features(tmp_path / "features", 24, (4, 24)), tmp_path / "run"
    whole, compute, saved = forecast(source, out)["stages"]["i3d"], StepCache.compute, []

    def compute_eighteen(cache, key, *arguments):
        if len(saved) == 18:
            raise InputError("killed")
        saved.append(compute(cache, key, *arguments))

    with monkeypatch.context() as patched:
        patched.setattr(StepCache, "compute", compute_eighteen)
        hotpool("run", source, "--out", out, "--set", "device=cpu", status=2)
    assert forecast(source, out)["stages"]["i3d"]["bytes"] == pytest.approx(
        whole["bytes"] / 4, 0.01
    )
    hotpool("run", source, "--out", out, "--until", "i3d", "--set", "device=cpu")
    assert len(cached(out)) == 24


def test_a_header_that_states_no_size_does_not_stop_the_planning(clips, tmp_path, monkeypatch):
    monkeypatch.setattr("hotpool.video.probe.glance", lambda path: (2.0, 50, 0, 0))
    assert forecast(clips, tmp_path / "run")["stages"]["idt"]["seconds"] > 0
