import json
from dataclasses import replace

import numpy as np
import pytest
import torch
from packaging.requirements import Requirement

from hotpool import speeds
from hotpool.doctor import agreement, hardware, software, trials
from hotpool.video.clip import Clip
from tests.running import TINY, invoke

SMALL = tuple((key, value) for key, value in TINY.items() if key != "preset")


@pytest.fixture
def small(monkeypatch, tmp_path):
    """Trials at small sizes, on a machine with no weights."""
    for name in ("ON_CPU", "ON_CUDA"):
        smaller = [
            replace(
                t, frames=18, size=(64, 48), changes=(*t.changes, *SMALL, ("flow.method", "dis"))
            )
            for t in getattr(trials, name)
        ]
        monkeypatch.setattr(trials, name, tuple(smaller))
    monkeypatch.setattr(trials, "EXAMPLES", 10)
    monkeypatch.setattr(trials, "SAVED", 5)
    monkeypatch.setenv("HOTPOOL_SPEEDS", str(tmp_path / "speeds.json"))
    monkeypatch.setenv("HOTPOOL_WEIGHTS", str(tmp_path))


@pytest.fixture
def card(pretend_cuda, monkeypatch):
    monkeypatch.setattr(torch.version, "cuda", "13.0")
    return pretend_cuda


def statuses(report, topic):
    return {c["subject"]: c["status"] for c in report["checks"] if c["topic"] == topic}


@pytest.mark.slow
def test_a_sound_machine_passes_and_its_speeds_are_saved(small, card):
    report = json.loads(invoke("doctor", "--json").stdout)
    assert report["ok"] and statuses(report, "versions")["torch"] == "ok"
    assert set(statuses(report, "decoders").values()) == {"ok"}
    assert set(statuses(report, "weights").values()) == {"warning"}
    compared = statuses(report, "cuda:0 against the CPU")
    assert compared.keys() >= {comparison.name for comparison in agreement.COMPARISONS}
    timed = {(speed.step, speed.device) for speed in speeds.saved_speeds()}
    assert timed >= {("I3D", "cpu"), ("I3D", "cuda"), ("Idt", "cpu"), ("FitHead", "cuda")}


def test_damage_is_named_and_the_other_checks_go_on(small, tmp_path, monkeypatch):
    (tmp_path / "rgb_imagenet.pt").write_text("<html>")
    monkeypatch.setattr(trials, "ON_CPU", ())
    monkeypatch.setattr("hotpool.devices.has_driver", lambda: False)
    printed = invoke("doctor", status=1).stdout
    assert "is a web page" in printed and "Broken: I3D rgb." in printed
    assert [speed.step for speed in speeds.saved_speeds()] == [speeds.SAVE]


def test_a_card_that_cannot_compute_is_broken(card):
    card.fault, card.capability = "no kernel image is available", (7, 0)
    *_, found = hardware.processors()
    assert found.status == "broken" and "cu126" in found.detail


@pytest.mark.parametrize("wrong", [[1, 1.1], [1, np.nan], [1]])
def test_a_result_that_differs_is_broken(wrong):
    def compute(device):
        return np.array([1, 1] if device == "cpu" else wrong)

    assert hardware._agrees(agreement.Comparison("", compute, 0.01), "cuda")[0] == "broken"


def test_a_decoder_that_gives_other_frames_is_broken(tmp_path, monkeypatch):
    frames = Clip.frames
    monkeypatch.setattr(Clip, "frames", lambda clip: np.roll(list(frames(clip)), 1, axis=0))
    assert software._decode("pyav", tmp_path / "clip.avi")[0] == "broken"


@pytest.mark.parametrize(
    ("wanted", "cause"), [("numpy>=99", "too old"), ("absent", "not installed")]
)
def test_a_library_that_will_not_do_is_named_with_its_remedy(wanted, cause):
    status, detail = software._version(Requirement(wanted), "broken")
    assert status == "broken" and cause in detail and f"pip install '{wanted}'" in detail


def test_a_torchvision_that_does_not_load_is_broken(monkeypatch):
    def fail(name):
        raise RuntimeError(f"operator {name}::nms does not exist")

    monkeypatch.setattr(software, "import_module", fail)
    [found] = [finding for finding in software.versions() if finding.subject == "hub models"]
    assert found.status == "broken" and "torchvision::nms" in found.detail


def test_what_would_stop_snakemake_is_broken(tmp_path, monkeypatch):
    monkeypatch.setattr(software, "_hub_imports", lambda: ("ok", ""))
    (tmp_path / "file").touch()
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "file"))
    [found] = [finding for finding in software.versions() if finding.subject == "scheduling"]
    assert found.status == "broken" and "Set XDG_CACHE_HOME" in found.detail


def test_a_library_built_for_another_numpy_is_a_finding(monkeypatch):
    def fail():
        raise ValueError("numpy.dtype size changed")

    for name in ("versions", "decoders", "pretrained"):
        monkeypatch.setattr(software, name, lambda *_: ())
    monkeypatch.setattr(hardware, "processors", fail)
    [found] = json.loads(invoke("doctor", "--json", status=1).stdout)["checks"]
    assert found["status"] == "broken" and "dtype size" in found["detail"]
