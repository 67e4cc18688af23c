import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from hotpool.datasets.catalog import Video
from hotpool.settings import Settings
from hotpool.steps.base import Machine, Workload
from hotpool.steps.decode import Decode, open_clip
from hotpool.steps.flow import Flow
from hotpool.steps.i3d import I3D, steps
from hotpool.store.result import Result
from tests.backbones.i3d.running import window_by_window
from tests.backbones.seeded import write_seeded_weights
from tests.video.flow.scenes import panning
from tests.video.writing import write_video

BASE = {
    "video": {"short_side": 48, "crop": 32},
    "windows": {"lengths": [16], "rates": [1, 2]},
    "flow": {"method": "dis"},
    "i3d": {"precision": "float32"},
}


def settings(**changes):
    sections = {name: BASE.get(name, {}) | changes.get(name, {}) for name in BASE | changes}
    return Settings(source="videos", **sections)


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    """One second, with seeded weights in place."""
    folder = tmp_path_factory.mktemp("i3d")
    frames = [np.dstack([f, f // 2, 255 - f]) for f in panning([(1, 0)] * 24, (64, 48))]
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HOTPOOL_WEIGHTS", str(write_seeded_weights(folder)))
        yield Video("pan", str(write_video(folder / "pan.avi", frames)))


def run(step, video, device="cpu"):
    """The step's result, given only the inputs that it declares."""
    upstream = {"decode": Decode(step.settings), "flow": Flow(step.settings)}
    inputs = {name: run(upstream[name], video) for name in step.inputs()}
    return Result.gather(step.load({}, Machine(device))(video, inputs))


def test_rgb_features_are_those_of_the_centre_crop_of_each_window(video):
    chosen = settings()
    result = run(I3D(chosen, "rgb"), video)
    assert set(result) == {"logits", "pooled", "windows", "seconds"}
    assert_array_equal(result["windows"], [(0, 16, 1), (8, 16, 1), (0, 16, 2)])
    assert_allclose(result["seconds"], [(0, 0.64), (0.32, 0.96), (0, 1)], atol=1e-6)
    clip = open_clip(video, {"decode": run(Decode(chosen), video)}, chosen)
    frames = np.stack(list(clip.frames()))[:, None, 8:40, 16:48]
    assert_allclose(result["logits"], window_by_window(frames, result["windows"])[1], atol=1e-4)


@pytest.mark.parametrize("stream", ["rgb", "flow"])
def test_a_gpu_gives_the_cpus_result(video, pretend_cuda, stream):
    step = I3D(settings(), stream)
    found = run(step, video, "cuda")
    assert pretend_cuda.operations["convolution"]
    for name, expected in run(step, video).items():
        assert_allclose(found[name], expected, atol=1e-4)


def test_flow_features_are_the_same_whether_or_not_the_flow_is_kept(video):
    kept, dropped = (I3D(settings(flow={"keep": keep}), "flow") for keep in (True, False))
    assert (kept.inputs(), dropped.inputs()) == (("decode", "flow"), ("decode",))
    assert_array_equal(run(kept, video)["pooled"], run(dropped, video)["pooled"])


@pytest.mark.parametrize("mode", ["exact", "shared"])
def test_settings_add_their_arrays_and_the_estimate_of_space_counts_them(video, mode):
    extras = {"time_steps": True, "whole_clip": True, "mode": mode}
    step = I3D(settings(i3d=extras, video={"flip": True}, adapt={"finetune": True}), "rgb")
    result = run(step, video)
    assert {"steps", "step_windows", "whole_clip", "maps", "map_rows", "view_pooled"} < set(result)
    stored = sum(array.nbytes for array in result.values())
    assert step.cost(Workload(1, 25, 64, 48), "cpu").bytes == pytest.approx(stored, rel=0.15)


@pytest.mark.parametrize(
    ("change", "matters"),
    [
        ({"i3d": {"mode": "shared"}}, True),
        ({"i3d": {"precision": "int8"}}, True),
        ({"windows": {"stride": 4}}, True),
        ({"adapt": {"finetune": True}}, True),
        ({"i3d": {"streams": ["rgb"]}}, False),
        ({"flow": {"method": "tvl1", "keep": False}}, False),
        ({"pooling": {"order": 3}}, False),
    ],
)
def test_only_settings_that_change_the_features_change_their_key(change, matters):
    changed = I3D(settings(**change), "rgb").identity()
    assert (changed != I3D(settings(), "rgb").identity()) == matters


def test_flow_that_is_not_kept_still_counts_in_the_key():
    step = I3D(settings(flow={"keep": False}), "flow")
    assert "flow" in step.derives_from()
    assert "flow" not in step.inputs()


def test_there_is_one_step_for_each_stream_and_none_for_imported_features():
    repeated = settings(i3d={"streams": ["flow", "rgb", "flow"]})
    assert [step.name for step in steps(repeated)] == ["i3d_rgb", "i3d_flow"]
    assert steps(Settings(source="features")) == []


def test_planning_does_not_load_torch():
    script = "import sys, hotpool.steps.i3d; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0


def test_weights_with_a_hole_in_them_are_warned_of(tmp_path, monkeypatch):
    monkeypatch.setenv("HOTPOOL_WEIGHTS", str(write_seeded_weights(tmp_path)))
    step = I3D(settings(), "rgb")
    assert step.model_warnings() == []
    with (tmp_path / "rgb_imagenet.pt").open("r+b") as file:
        file.seek(20_000_000)
        file.write(bytes(300_000))
    assert "rgb_imagenet.pt: has a long stretch of zeros" in step.model_warnings()[0]
