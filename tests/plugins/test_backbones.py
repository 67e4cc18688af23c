import json

import numpy as np
import pytest
import torch
from torch import nn

import hotpool as library
from hotpool.backbones.classes import I3D, Hub
from hotpool.backbones.plugin import PluginBackbone
from hotpool.errors import InputError
from hotpool.plugins import Plugin
from tests.plugins.commands import refusal, run
from tests.running import cached, hotpool

SEEN = {
    "video": {"short_side": 56, "crop": 48, "crops": 3, "flip": True},
    "windows": {"lengths": [16], "rates": [1, 2]},
    "idt": {"enabled": False},
}


class Colours:
    version, frames = 1, 2

    def __init__(self, device):
        pass

    def __call__(self, windows):
        return self.change(windows.float().mean((2, 3)).flatten(1))

    def change(self, features):
        return features


def like(parent, **changes):
    return type(parent.__name__, (parent,), changes)


def first(clips):
    return sorted(clips.glob("*/*.mp4"))[0]


def features_of(backbone, count=5):
    frames = [np.full((1, 8, 8, 3), 10 * number, np.uint8) for number in range(count + 1)]
    found = backbone.features(frames, [np.array([n, n + 1]) for n in range(count)])
    return np.stack([row["pooled"] for _, row in found])


@pytest.mark.slow
def test_i3d_as_a_plugin_sees_the_windows_and_views_of_the_i3d_step(install, clips, seeded):
    install(backbone={"short": like(I3D, frames=16)})
    i3d = {"streams": ["rgb"], "mode": "exact", "precision": "float32"}
    seen = SEEN | {"video": {"short_side": 40, "crop": 32, "flip": True}}
    found = library.extract(first(clips), seen, i3d=i3d, plugins={"backbones": ["short"]})
    assert len(found["short"]["windows"]) > 1
    for name in ("windows", "seconds", "pooled"):
        np.testing.assert_allclose(found["short"][name], found["i3d_rgb"][name], 1e-3, 1e-4)


@pytest.mark.parametrize("kind", [torch.OutOfMemoryError, RuntimeError])
def test_it_gets_batches_on_its_device_and_smaller_ones_if_it_is_full(install, pretend_cuda, kind):
    batches = []

    def call(self, windows):
        if len(windows) > 4:
            raise kind("CUDA error: out of memory")
        batches.append((windows.device.type, windows.dtype, len(windows)))
        return windows[:, :, 0, 0, 0]

    install(backbone={"theirs": like(Colours, __call__=call)})
    features = features_of(PluginBackbone(Plugin("backbone", "theirs"), "cuda", 8), 9)
    assert features.tolist() == [[10 * n, 10 * n + 10] for n in range(9)]
    assert batches[-1] == ("cuda", torch.uint8, 4)


def test_a_module_is_taken_out_of_training_mode(install):
    class Module(nn.Dropout):
        version, frames = 1, 2

        def __init__(self, device):
            super().__init__()

        def forward(self, windows):
            return super().forward(windows[:, 0, 0, 0].float())

    install(backbone={"theirs": Module})
    features = features_of(PluginBackbone(Plugin("backbone", "theirs"), "cpu", 8))
    assert features.tolist() == [[10 * n] * 3 for n in range(5)]


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"__init__": lambda self: None}, "failed when it was made with 'cpu': TypeError"),
        ({"change": lambda _, x: 1 / 0}, "failed on windows of shape .* ZeroDivisionError"),
        ({"change": lambda _, x: x.numpy()}, "must give a tensor, and gave ndarray"),
        ({"change": lambda _, x: x[0]}, r"must give shape \(batch, d\), and gave \(6,\)"),
        ({"change": lambda _, x: x[:1]}, r"must give shape \(batch, d\), and gave \(1, 6\)"),
        ({"change": lambda _, x: x[:, : 3 + bool(x.min())]}, "4 features a window, and then 3"),
        ({"change": lambda _, x: x.log()}, "NaN or infinity"),
        ({"change": lambda _, x: x / x.mean()}, "other features for the same window"),
        # As a recurrent layer without `batch_first`, which leaves the first window as it is.
        ({"change": lambda _, x: x.cumsum(0)}, "other features for the same window"),
    ],
)
def test_a_faulty_backbone_is_named(install, changes, cause):
    install(backbone={"theirs": like(Colours, **changes)})
    with pytest.raises(InputError, match=rf"backbone plug-in theirs \(lab 1.0\) .*{cause}"):
        features_of(PluginBackbone(Plugin("backbone", "theirs"), "cpu", 8))


@pytest.mark.parametrize(
    ("name", "changes", "cause"),
    [
        ("theirs", {"frames": 0}, "has 1 and 0"),
        ("theirs", {"version": None}, "has None and 2"),
        ("theirs", {"files": classmethod(lambda *_: 1 / 0)}, "failed to find its files"),
        ("decode", {}, "would write decode.h5, as the step decode does"),
    ],
)
def test_what_planning_can_tell_is_refused_before_any_job(
    install, clips, tmp_path, name, changes, cause
):
    install(backbone={name: like(Colours, **changes)})
    message = refusal(clips, tmp_path / "run", f"plugins.backbones={name}")
    assert f"plug-in {name} (lab 1.0)" in message and cause in message
    assert not cached(tmp_path / "run")


def test_the_key_holds_both_versions_the_frames_and_the_files(install, clips, tmp_path):
    weights, out = tmp_path / "weights.bin", tmp_path / "run"
    (one := tmp_path / "one").mkdir()
    (one / "clip.mp4").symlink_to(first(clips))

    def count(package="1.0", content=b"a", **changes):
        weights.write_bytes(content)
        backbone = like(Colours, files=classmethod(lambda *_: [weights]), **changes)
        install(version=package, backbone={"theirs": backbone})
        run(one, out, "plugins.backbones=theirs", until="i3d")
        return sum(stage == "i3d" for stage, *_ in cached(out))

    counts = [
        count(),
        count(),
        count("2.0"),
        count(version=2),
        count(frames=3),
        count(content=b"bb"),
    ]
    assert counts == [1, 1, 2, 3, 4, 5]


@pytest.mark.slow
def test_compare_computes_a_backbone_that_the_run_did_not_use(install, clips, tmp_path):
    def motion(self, windows):
        change = windows.float().diff(dim=1).abs().mean((1, 4))
        return nn.functional.adaptive_avg_pool2d(change, 3).flatten(1)

    blind = like(Colours, change=lambda _, x: torch.ones_like(x))
    install(backbone={"blind": blind, "motion": like(Colours, __call__=motion)})
    run(clips, out := tmp_path / "run", "plugins.backbones=blind")
    before = {result for result in cached(out) if result[0] == "i3d"}
    hotpool("compare", out, "--vary", "plugins.backbones=blind,motion", "--seeds", 1)
    [table] = out.glob("compare/*.json")
    assert len(json.loads(table.read_text())["rows"]) == 2
    assert len({result for result in cached(out) if result[0] == "i3d"} - before) == 12
    assert {path.stem for path in out.glob("features/*")} == {"decode", "blind"}


@pytest.mark.slow
@pytest.mark.parametrize(("family", "frames"), [("Timesformer", 4), ("ViT", 16)])
def test_a_hub_model_as_a_plugin_gives_what_hub_models_gives(
    install, clips, tmp_path, family, frames
):
    from tests.backbones.tiny_models import save_model

    save_model(folder := tmp_path / "tiny", family)
    install(backbone={"theirs": like(Hub, model=str(folder), frames=frames)})
    found = library.extract(
        first(clips),
        SEEN | {"windows": {"lengths": [16], "rates": [1]}},
        i3d={"streams": []},
        hub={"models": [str(folder)], "frame_step": 1, "precision": "float32"},
        plugins={"backbones": ["theirs"]},
    )
    np.testing.assert_allclose(found["theirs"]["pooled"], found["tiny"]["pooled"], 1e-3, 1e-4)
