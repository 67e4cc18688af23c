import json
from contextlib import nullcontext

import numpy as np
import pytest
import torch
from pydantic import ValidationError

import hotpool
from hotpool.api.model import check_weights
from hotpool.backbones.hub import HubBackbone
from hotpool.backbones.hub_light import LightBackbone
from hotpool.backbones.hub_size import ModelSize
from hotpool.datasets.catalog import Video
from hotpool.errors import InputError
from hotpool.runs.request import Request, prepare
from hotpool.runs.run import Run
from hotpool.settings import Settings, loading
from hotpool.settings.hub import LightInput
from hotpool.settings.video import WindowSettings
from hotpool.steps import hub
from hotpool.steps.base import Machine, Workload
from hotpool.steps.decode import Decode, open_clip
from hotpool.store.hashing import checksum
from hotpool.store.result import Result
from hotpool.video.windows import plan_windows, window_frames
from tests.backbones.tiny_models import save_model
from tests.running import hotpool as command
from tests.video.writing import numbered_frames, write_video


def settings_for(*models, **more):
    return Settings(
        source="videos",
        hub={"models": models, "frame_step": 4, **more},
        video={"short_side": 32, "crop": 32},
        windows={"lengths": [8, 16], "rates": [1, 2]},
    )


def extract(folder, frame_count, device="cpu", **more):
    """The step's result, and the pixels of all the clip's frames."""
    settings = settings_for(str(folder), **more)
    path = write_video(folder / "a.mp4", numbered_frames(frame_count, (32, 32)))
    video = Video("a", str(path))
    inputs = {"decode": Result.gather(Decode(settings).load({}, Machine())(video, {}))}
    [step] = hub.steps(settings)
    frames = np.stack(list(open_clip(video, inputs, settings).frames()))
    pixels = torch.from_numpy(frames).permute(0, 3, 1, 2) / 127.5 - 1
    return Result.gather(step.load({}, Machine(device))(video, inputs)), pixels


@pytest.mark.parametrize("frame_count", [1, 43])
def test_an_image_model_averages_the_sampled_frames_of_each_window(
    tmp_path, frame_count, monkeypatch
):
    monkeypatch.setattr("hotpool.steps.windowed.BLOCK_ROWS", 5)
    model = save_model(tmp_path, "ViT", "ForImageClassification")
    result, pixels = extract(tmp_path, frame_count)
    windows = plan_windows(frame_count, [8, 16], [1, 2])
    logits = model(pixels).logits.detach()
    expected = [logits[first : first + size * rate : 4].mean(0) for first, size, rate in windows]
    np.testing.assert_array_equal(result["windows"], windows)
    np.testing.assert_allclose(result["logits"], torch.stack(expected), atol=1e-5)
    assert result.shape("pooled") == (len(windows), 12)
    assert result.shape("seconds") == (len(windows), 2)


@pytest.mark.parametrize("frame_count", [3, 43])
def test_a_video_model_sees_frames_spread_over_each_window(tmp_path, frame_count):
    model = save_model(tmp_path, "VideoMAE")
    result, pixels = extract(tmp_path, frame_count)
    chosen = [window_frames(w, frame_count)[w[1] // 8 :: w[1] // 4] for w in result["windows"]]
    expected = model(pixels[np.stack(chosen)]).last_hidden_state.mean(1).detach()
    np.testing.assert_allclose(result["pooled"], expected, atol=1e-5)


def test_half_precision_on_a_gpu_is_close_to_the_cpu(tmp_path, pretend_cuda):
    save_model(tmp_path, "VideoMAE")
    half = extract(tmp_path, 43, "cuda", precision="float16")[0]["pooled"]
    assert 1e-5 < np.abs(half - extract(tmp_path, 43)[0]["pooled"]).max() < 1e-2


def test_only_half_precision_has_keys_of_its_own():
    auto, full, half, brain = (
        hub.steps(settings_for("lab/net", precision=precision))[0].identity()
        for precision in ("auto", "float32", "float16", "bfloat16")
    )
    assert auto == full
    assert "precision" not in full
    assert full != half != brain != full


@pytest.mark.parametrize(
    ("typed", "device", "earlier", "precision"),
    [
        ("auto", "cpu", None, "auto"),
        ("auto", "cuda", None, "float16"),
        ("auto", "cuda", {"models": []}, "float16"),
        ("auto", "cuda", {"models": ["lab/net"]}, "float32"),
        ("auto", "cpu", {"models": ["lab/net"], "precision": "float16"}, "float16"),
        ("float16", "cuda", {"models": ["lab/net"]}, "float16"),
    ],
)
def test_auto_follows_the_device_but_never_leaves_a_runs_results(typed, device, earlier, precision):
    chosen = settings_for("lab/net", precision=typed).hub
    assert chosen.resolved_precision(device, earlier) == precision


def test_a_run_on_a_gpu_takes_float16_unless_it_has_float32_results(tmp_path):
    save_model(tmp_path / "net", "ViT")
    (tmp_path / "clips").mkdir()
    write_video(tmp_path / "clips" / "a.mp4", numbered_frames(3, (32, 32)))
    values = {"input": tmp_path / "clips", "out": tmp_path / "run", "device": "cuda"}
    values |= {"i3d.streams": [], "hub.models": [str(tmp_path / "net")]}

    def planned(**more):
        typed = loading.from_mapping(values | more, "test")
        return prepare(Request(typed, on_cluster=True))[0]

    assert planned().settings.hub.precision == "float16"
    full = planned(hub={"precision": "float32"})
    full.save()
    # As it was saved before there was a choice.
    state = json.loads((tmp_path / "run" / "run.json").read_text())
    del state["settings"]["hub"]["precision"]
    (tmp_path / "run" / "run.json").write_text(json.dumps(state))
    assert planned().steps["hub_net"].identity() == full.steps["hub_net"].identity()


def test_each_model_has_its_own_step_and_file():
    found = hub.steps(settings_for("microsoft/resnet-50", "lab/net"))
    assert [(step.name, step.public) for step in found] == [
        ("hub_resnet-50", "resnet-50.h5"),
        ("hub_net", "net.h5"),
    ]


@pytest.mark.parametrize("models", [("a/net", "b/net"), ("lab/flow",)])
def test_two_outputs_with_one_name_are_refused(models):
    with pytest.raises(ValidationError, match="is taken"):
        settings_for(*models)


def test_a_dry_run_can_estimate_before_the_model_is_there(tmp_path):
    [step] = hub.steps(settings_for(str(tmp_path / "absent")))
    short, long = (step.cost(Workload(s, 25 * s, 320, 240), "cpu") for s in (4, 40))
    assert long.seconds == pytest.approx(10 * short.seconds)
    assert short.seconds > 0


def planned_with(model, tmp_path):
    (tmp_path / "clips").mkdir(exist_ok=True)
    write_video(tmp_path / "clips" / "a.mp4", numbered_frames(3, (32, 32)))
    values = {"input": tmp_path / "clips", "out": tmp_path / "run", "device": "cpu"}
    values |= {"i3d.streams": [], "hub.models": [str(model)]}
    return prepare(Request(loading.from_mapping(values, "test")))[0]


@pytest.mark.parametrize(("family", "stays"), [("Dinov2", True), ("CLIP", False), ("XCLIP", False)])
def test_the_first_releases_results_are_stale_only_where_they_were_wrong(tmp_path, family, stays):
    save_model(tmp_path / "net", family)
    run = planned_with(tmp_path / "net", tmp_path)
    run.save()
    state = json.loads((tmp_path / "run/run.json").read_text())
    state["settings"]["hub"] = {"models": [str(tmp_path / "net")], "frame_step": 8}
    state["models"]["hub_net"] = list(map(checksum, run.steps["hub_net"].model_files(False)))
    del state["listed_at"]
    (tmp_path / "run/run.json").write_text(json.dumps(state))

    released, today = Run.load(tmp_path / "run"), planned_with(tmp_path / "net", tmp_path)
    assert ("its hub_net features come from an earlier" in "".join(released.changes())) != stays
    assert not today.changes()
    assert (released.place("hub_net") == today.place("hub_net")) == stays
    with nullcontext() if stays else pytest.raises(InputError, match="misread this model"):
        check_weights(released.steps["hub_net"], released.models["hub_net"])


def test_a_run_warns_of_a_family_that_is_not_known(tmp_path):
    save_model(tmp_path / "net", "DeiT")
    assert "is of the family deit" in " ".join(planned_with(tmp_path / "net", tmp_path).warnings())
    settings = {"i3d.streams": [], "idt.enabled": False, "hub.models": [str(tmp_path / "net")]}
    with pytest.warns(UserWarning, match="is of the family deit"):
        hotpool.extract(tmp_path / "clips/a.mp4", settings)


def test_a_processor_whose_size_does_not_fit_its_model_is_named(tmp_path):
    save_model(tmp_path, "Siglip")
    backbone = HubBackbone(tmp_path)
    backbone._pixels.size = (48, 48)
    with pytest.raises(InputError, match=r"cannot take features .* \(1, 3, 48, 48\)"):
        backbone.forward(torch.zeros(1, 48, 48, 3, dtype=torch.uint8))


@pytest.mark.parametrize("frame_count", [1, 43])
def test_x_clip_takes_a_clip_of_any_length_and_keeps_what_its_prompts_need(tmp_path, frame_count):
    save_model(tmp_path, "XCLIP")
    result, _ = extract(tmp_path, frame_count)
    count = len(result["windows"])
    assert result.shape("pooled") == (count, 12)
    assert result.shape("prompt_context") == (count, 4, 12)
    assert result["prompt_context"].dtype == np.float16


def test_the_text_tower_is_not_counted_in_a_models_cost(tmp_path):
    model = save_model(tmp_path, "Siglip")
    seen = sum(p.numel() for name, p in model.named_parameters() if "text_model" not in name)
    size = ModelSize.of(tmp_path)
    assert (size.weights, size.operations_per_frame) == (seen, 2 * seen * 4)


def test_a_light_window_is_the_mean_of_the_short_ones_within_it(tmp_path):
    # With the usual small weights, positions would hardly matter.
    strong = {"initializer_range": 0.5}
    model = save_model(
        tmp_path, "VJEPA2", changes={"frames_per_clip": 16, "crop_size": 64} | strong
    )
    (tmp_path / "preprocessor_config.json").write_text(
        json.dumps({"size": 64, "do_normalize": True, "image_mean": 0.5, "image_std": 0.5})
    )
    light = {"light": [str(tmp_path)], "light_frames": 4, "light_side": 32}
    result, pixels = extract(tmp_path, 43, **light)
    # The same weights, in a model that was made for that input.
    small = save_model(tmp_path / "small", "VJEPA2")
    small.load_state_dict(model.state_dict())
    short = {
        start: small.encoder(pixels[None, start + 1 : start + 8 : 2]).last_hidden_state[0].mean(0)
        for start in range(0, 36, 4)
    }
    expected = [
        torch.stack([v for s, v in short.items() if first <= s <= first + size * rate - 8]).mean(0)
        for first, size, rate in plan_windows(43, [8, 16], [1, 2])
    ]
    np.testing.assert_allclose(result["pooled"], torch.stack(expected).detach(), atol=1e-4)

    few, _ = extract(tmp_path, 5, **light)
    assert few.shape("pooled") == (2, 12)
    np.testing.assert_array_equal(*few["pooled"])

    work = Workload(40, 1000, 320, 240)
    [plain], [lighter] = (hub.steps(settings_for(str(tmp_path), **more)) for more in ({}, light))
    assert lighter.cost(work, "cpu").seconds < plain.cost(work, "cpu").seconds / 8


def test_a_light_classifier_in_bfloat16_is_close_and_its_stem_is_not_rounded(tmp_path):
    save_model(tmp_path, "VJEPA2", "ForVideoClassification", {"num_hidden_layers": 6})
    backbone = HubBackbone(tmp_path, precision="bfloat16", light=LightInput(4, 32))
    frames = torch.from_numpy(np.stack(list(numbered_frames(4, (32, 32)))))[None]
    found = backbone.forward(frames)["pooled"]
    expected = HubBackbone(tmp_path).forward(frames)["pooled"]
    assert found.dtype == torch.bfloat16
    assert torch.cosine_similarity(found.float(), expected) > 0.999
    layers = backbone.network._network.model.vjepa2.encoder.layer
    assert [layer.norm1.weight.dtype for layer in layers[:2]] == [torch.float32, torch.bfloat16]


def test_a_model_with_a_fixed_input_cannot_be_light(tmp_path):
    save_model(tmp_path, "VideoMAE")
    [step] = hub.steps(settings_for(str(tmp_path), light=[str(tmp_path)]))
    with pytest.raises(InputError, match="only a V-JEPA 2"):
        step.model_files(download=False)


@pytest.mark.parametrize(
    ("lengths", "rates", "stride"),
    [([8, 16], [1, 2], None), ([5, 12], [2, 3], None), ([6, 7], [1, 3], 11), ([2], [3, 5], 1)],
)
def test_a_light_window_takes_no_frame_from_outside_its_time(tmp_path, lengths, rates, stride):
    save_model(tmp_path, "VJEPA2")
    windows = WindowSettings(lengths=lengths, rates=rates, stride=stride)
    backbone = LightBackbone(tmp_path, "cpu", "float32", LightInput(4, 32), windows)
    for count in range(1, 60):
        for window in plan_windows(count, lengths, rates, stride):
            first, length, rate = window
            frames = backbone.frames_of(window, count, frame_step=8)
            assert first <= frames.min() <= frames.max() < min(first + length * rate, count)


def test_a_light_classifier_on_a_gpu_is_close_to_the_cpu(tmp_path, pretend_cuda):
    save_model(tmp_path, "VJEPA2", "ForVideoClassification")
    light = {"light": [str(tmp_path)], "light_frames": 4, "light_side": 32}
    half = extract(tmp_path, 43, "cuda", precision="float16", **light)[0]["pooled"]
    full = extract(tmp_path, 43, **light)[0]["pooled"]
    assert 0 < np.abs(half - full).max() < 1e-2 * np.abs(full).max()


@pytest.mark.parametrize(
    ("device", "light", "warned"),
    [("cpu", "nte", True), ("cpu", "net", False), ("cuda", "nte", False)],
)
def test_v_jepa_at_its_full_size_on_a_cpu_is_warned_of(tmp_path, device, light, warned):
    save_model(tmp_path / "net", "VJEPA2")
    settings = settings_for(str(tmp_path / "net"), light=[light])
    [step] = hub.steps(settings.model_copy(update={"device": device}))
    assert ("List it in hub.light" in " ".join(step.model_warnings())) == warned


def test_a_model_is_light_also_if_it_is_named_through_a_link(tmp_path):
    (tmp_path / "net").mkdir()
    (link := tmp_path / "latest").symlink_to("net")
    settings = settings_for(str(link), light=[str(link)]).hub
    assert settings.light_input(settings.models[0]) == (12, 160)


@pytest.mark.parametrize(
    ("family", "frame_step", "stale"), [("ViT", 4, False), ("ViT", 8, True), ("VideoMAE", 8, False)]
)
def test_results_that_took_a_frame_before_a_window_are_stale(tmp_path, family, frame_step, stale):
    save_model(tmp_path, family)
    [step] = hub.steps(settings_for(str(tmp_path), frame_step=frame_step))
    assert step.corrections() == [hub.EARLY_FRAME] * stale


@pytest.mark.parametrize(
    ("resample", "stated", "mode"),
    [
        ("model", {"do_normalize": False}, "nearest-exact"),
        ("bilinear", {"do_normalize": False}, "bilinear"),
        # The first release misread this file, so there are no results of its to match.
        ("bilinear", {"image_mean": 0, "image_std": 1}, "nearest-exact"),
    ],
)
def test_the_filter_is_the_models_unless_old_results_need_bilinear(
    tmp_path, resample, stated, mode
):
    model = save_model(tmp_path, "ResNet")
    processor = {"image_processor_type": "ViTImageProcessor", "size": 64, "resample": 0}
    (tmp_path / "preprocessor_config.json").write_text(json.dumps(processor | stated))
    result, pixels = extract(tmp_path, 1, resample=resample)
    expected = model(torch.nn.functional.interpolate((pixels + 1) / 2, 64, mode=mode)).pooler_output
    np.testing.assert_allclose(result["pooled"][0], expected.detach().flatten(), atol=1e-5)


@pytest.mark.parametrize("least_cosine", [0, 1.1])
def test_a_video_whose_model_left_its_precision_is_warned_of(tmp_path, monkeypatch, least_cosine):
    monkeypatch.setattr("hotpool.backbones.hub_rounding.LEAST_COSINE", least_cosine)
    save_model(tmp_path, "ViT")
    result, _ = extract(tmp_path, 20, precision="bfloat16")
    [step] = hub.steps(settings_for(str(tmp_path), precision="bfloat16"))
    said = step.warnings(Video("a", "a.mp4"), result)
    assert step.warns and ["hub.precision=float32" in w for w in said] == [True] * (
        least_cosine > 1
    )


def test_a_fallback_is_named_by_the_run_and_by_its_model_file(tmp_path, monkeypatch):
    monkeypatch.setattr("hotpool.backbones.hub_rounding.LEAST_COSINE", 1.1)
    monkeypatch.chdir(tmp_path)
    save_model(tmp_path / "vit", "ViT")
    for number in range(6):
        write_video(f"clips/{number % 2}/{number}.mp4", numbered_frames(8 + number, (32, 32)))
    flags = "hub.models=[./vit]", "hub.precision=bfloat16", "i3d.streams=[]", "idt.enabled=false"
    said = command("run", "clips", "--out=r", *(f"--set={flag}" for flag in flags))
    assert "was too coarse in bfloat16" in said
    command("export", "r", "--model", "--out=m.safetensors")
    assert "vit left its precision" in command("predict", "m.safetensors", "clips/0/0.mp4")
