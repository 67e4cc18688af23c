"""The `gpu` preset from clips to predictions, with real jobs on a card or the pretending device."""

import faulthandler
import json
import os
import shutil

import numpy as np
import pytest
import torch
import yaml

from hotpool.doctor.drawn import write_drawn_clip
from hotpool.runs.run import Run
from hotpool.steps.idt import NONE_FOUND
from hotpool.video.flow.quantize import LEVELS, LIMIT_PIXELS
from hotpool.video.probe import glance
from tests.pretending import pretending_environment
from tests.running import hotpool, hotpool_process

SMALL = {
    "video": {"short_side": 32, "crop": 32},
    "windows": {"lengths": [16]},
    "dictionary": {"words": 8, "components": 4, "sample": 1000},
    "pooling": {"size": 32},
}


pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not torch.version.cuda, reason="torch is built for CPUs"),
]


@pytest.fixture
def drawn(seeded, tmp_path):
    """Eight clips, and the flags that make the preset quick."""
    for number in range(8):
        write_drawn_clip(
            tmp_path / "clips" / "ab"[number % 2] / f"{number}.avi", 18, (64, 64), number
        )
    (tmp_path / "small.yaml").write_text(yaml.safe_dump(SMALL))
    return tmp_path / "clips", "--config", tmp_path / "small.yaml"


@pytest.fixture
def real(shared, real_weights, tmp_path):
    """The four shortest clips of two classes, for the preset as it is. Allow half an hour."""
    # pytest would take that long for a hang, by `faulthandler_timeout`.
    faulthandler.cancel_dump_traceback_later()
    for name in ("catch", "kick_ball"):
        (tmp_path / "clips" / name).mkdir(parents=True)
        clips = sorted((shared / "hmdb10/videos" / name).iterdir())
        for clip in sorted(clips, key=lambda clip: glance(clip)[1])[:4]:
            shutil.copy(clip, tmp_path / "clips" / name)
    return (tmp_path / "clips",)


@pytest.mark.parametrize("clips", ["drawn", "real"])
def test_the_gpu_preset_gives_the_features_and_predictions_of_the_cpu(clips, request, tmp_path):
    command = "run", *request.getfixturevalue(clips), "--preset", "gpu"
    log = tmp_path / "cards.jsonl"
    pretends = not torch.cuda.is_available()
    print("on the pretending device" if pretends else f"on {torch.cuda.get_device_name()}")
    environment = os.environ | (pretending_environment(log) if pretends else {})
    printed = hotpool_process(*command, "--out", tmp_path / "cuda", env=environment)
    assert "on cuda, I3D in float16" in printed
    # The drawn clips are too small to have trajectories.
    assert printed.count("Warning") == printed.count(NONE_FOUND)
    on_cpu = "--set", "device=cpu", "--set", "i3d.precision=float32"
    hotpool(*command, "--out", tmp_path / "cpu", *on_cpu)

    runs = [Run.load(tmp_path / device) for device in ("cuda", "cpu")]

    def of_both(step, array, fold=None):
        for run in runs:
            arrays = [run.result(step, video, fold)[array].ravel() for video in run.videos]
            yield np.concatenate(arrays, dtype=float)

    # TV-L1 amplifies rounding, most where real motion is fast or blurred. See docs/gpu.md.
    most_pixels, flow_limit = (0.05, 0.1) if clips == "real" else (0.02, 0.005)
    pixels = np.abs(np.subtract(*of_both("flow", "flow"))).mean() * LIMIT_PIXELS / LEVELS
    print(f"flow: mean difference {pixels:.4f} px")
    assert pixels <= most_pixels
    for step, array, fold, limit in [
        ("i3d_rgb", "pooled", None, 0.005),
        ("i3d_flow", "pooled", None, flow_limit),
        ("classify", "probabilities", "split", 0.05),
    ]:
        found, expected = of_both(step, array, fold)
        difference = np.abs(found - expected).mean() / np.abs(expected).mean()
        print(f"{step}: mean difference {difference:.2%}")
        assert difference <= limit, step

    video = runs[0].videos[0]
    hotpool_process(
        "predict",
        runs[0].folder,
        video.path,
        *("--out", tmp_path / "predicted.json"),
        env=environment,
    )
    predicted = (tmp_path / "predicted.json").read_text()
    scores = [row["probability"] for row in sorted(json.loads(predicted), key=lambda r: r["label"])]
    assert scores == pytest.approx(
        runs[0].result("classify", video, "split")["probabilities"], abs=1e-2
    )
    if pretends:
        assert_each_stage_used_the_device(log)


def assert_each_stage_used_the_device(log):
    *of_the_run, predicting = map(json.loads, log.read_text().splitlines())
    jobs = {job["name"]: job["operations"] for job in of_the_run}
    assert jobs["job flow"]["download"] and jobs["job i3d"]["convolution"]
    assert jobs["job adapt"]["_fused_adam_"] and jobs["job train"]["_linalg_solve_ex"]
    assert not predicting["name"].startswith("job")
    # One of TV-L1's, and one of I3D's.
    assert predicting["operations"]["grid_sampler_2d"]
    assert predicting["operations"]["max_pool2d_with_indices"]
