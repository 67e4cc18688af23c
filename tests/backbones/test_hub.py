import json
import time
import weakref
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import numpy as np
import pytest
import torch
import transformers

from hotpool.backbones.hub import HubBackbone, gather_windows
from hotpool.backbones.hub_pixels import Preprocessor
from hotpool.errors import InputError
from tests.backbones.tiny_models import save_model

FRAMES = np.random.default_rng(0).integers(0, 256, (4, 1, 32, 32, 3), np.uint8)
PIXELS = torch.from_numpy(FRAMES[:, 0]).permute(0, 3, 1, 2) / 127.5 - 1


def features(folder, frames=FRAMES, device="cpu", precision="float32"):
    [(_, found)] = HubBackbone(folder, device, precision).features(frames, [np.arange(4)])
    return found


def assert_close(array, tensor):
    np.testing.assert_allclose(array, tensor.detach(), atol=1e-5)


@pytest.mark.parametrize(
    ("family", "kind"),
    [("ResNet", "Image"), ("ViT", "Image"), ("VideoMAE", "Video"), ("Vivit", "Video")],
)
def test_a_classifier_gives_its_logits_and_the_features_they_come_from(tmp_path, family, kind):
    model = save_model(tmp_path, family, f"For{kind}Classification")
    found = features(tmp_path)
    assert_close(found["logits"], model(PIXELS[None] if kind == "Video" else PIXELS).logits.mean(0))
    assert_close(found["logits"], model.classifier(torch.from_numpy(found["pooled"])[None])[0])


def test_a_masked_autoencoder_sees_every_patch(tmp_path):
    save_model(tmp_path, "ViTMAE")
    np.testing.assert_allclose(
        features(tmp_path)["pooled"], features(tmp_path)["pooled"], atol=1e-5
    )


@pytest.mark.parametrize("family", ["ResNet", "VideoMAE"])
def test_views_are_averaged(tmp_path, family):
    save_model(tmp_path, family)
    views = [FRAMES, FRAMES[:, :, :, ::-1], 255 - FRAMES]
    alone = np.mean([features(tmp_path, view)["pooled"] for view in views], axis=0)
    together = features(tmp_path, np.concatenate(views, axis=1))["pooled"]
    np.testing.assert_allclose(together, alone, atol=1e-5)


def test_cuda_gives_the_features_of_the_cpu(tmp_path, cuda):
    save_model(tmp_path, "ViT", "ForImageClassification")
    on_gpu = features(tmp_path, device=cuda)
    np.testing.assert_allclose(on_gpu["pooled"], features(tmp_path)["pooled"], atol=1e-2)


VIDEO = np.random.default_rng(1).integers(0, 256, (12, 2, 32, 32, 3), np.uint8)
WINDOWS = [np.arange(first, first + 4) for first in range(9)] + [np.array([0, 5, 0, 5])]


def table(backbone, video=VIDEO, name="pooled"):
    found = dict(backbone.features(video, WINDOWS))
    return np.stack([found[number][name] for number in range(len(WINDOWS))])


@pytest.mark.parametrize(
    ("family", "head", "name"),
    [
        ("ResNet", "ForImageClassification", "logits"),
        ("Dinov2", "Model", "pooled"),
        ("CLIP", "Model", "pooled"),
        ("VideoMAE", "ForVideoClassification", "pooled"),
        ("Timesformer", "Model", "pooled"),
        ("VJEPA2", "Model", "pooled"),
        ("Siglip2", "Model", "pooled"),
        ("XCLIP", "Model", "pooled"),
    ],
)
@pytest.mark.parametrize(("precision", "error"), [("float32", 1e-5), ("float16", 5e-3)])
def test_a_gpu_gives_the_cpus_features_in_one_batch(
    tmp_path, pretend_cuda, family, head, name, precision, error
):
    save_model(tmp_path, family, head)
    if family == "Siglip2":
        transformers.Siglip2ImageProcessor(max_num_patches=4).save_pretrained(tmp_path)
    gpu = HubBackbone(tmp_path, "cuda", precision)
    pretend_cuda.operations.clear()
    found, expected = table(gpu, name=name), table(HubBackbone(tmp_path), name=name)
    assert found.dtype == np.float32
    assert np.abs(found - expected).max() < error * np.abs(expected).max()
    outputs = 2 if "Classification" in head or family == "XCLIP" else 1
    assert pretend_cuda.operations["download"] == outputs


@pytest.mark.parametrize("family", ["ViT", "VideoMAE"])
def test_waiting_videos_share_a_batch_and_get_their_own_features(tmp_path, pretend_cuda, family):
    save_model(tmp_path, family)
    gpu, videos = HubBackbone(tmp_path, "cuda"), [VIDEO, 255 - VIDEO, VIDEO[::-1]]
    with ThreadPoolExecutor(3) as threads, gpu.batcher.merger._busy:
        results = threads.map(lambda video: table(gpu, video), videos)
        while len(gpu.batcher.merger.waiting) < 3:
            time.sleep(0.001)
        pretend_cuda.operations.clear()
    assert pretend_cuda.operations["download"] == 1
    cpu = HubBackbone(tmp_path)
    for video, result in zip(videos, results, strict=True):
        np.testing.assert_allclose(result, table(cpu, video), atol=1e-5)


def test_a_full_card_gets_smaller_batches_and_the_same_features(tmp_path, pretend_cuda):
    save_model(tmp_path, "VideoMAE")
    gpu = HubBackbone(tmp_path, "cuda")
    expected = table(gpu)
    pretend_cuda.memory = pretend_cuda.peak // 3
    np.testing.assert_allclose(table(gpu), expected, atol=1e-5)
    assert pretend_cuda.out_of_memory


def test_a_model_that_overflows_in_float16_is_an_error_with_the_remedy(tmp_path, pretend_cuda):
    model = save_model(tmp_path, "ViT")
    model.embeddings.patch_embeddings.projection.weight.data *= 3e5
    model.save_pretrained(tmp_path)
    assert np.isfinite(features(tmp_path, device="cuda")["pooled"]).all()
    with pytest.raises(InputError, match=r"infinity in float16: set hub\.precision=float32"):
        features(tmp_path, device="cuda", precision="float16")


@pytest.mark.parametrize("family", ["ViT", "ConvNext", "MobileViT", "EfficientNet"])
def test_pixels_are_scaled_as_the_models_own_processor_does(tmp_path, family):
    processor = getattr(transformers, f"{family}ImageProcessorPil")(
        size={"height": 32, "width": 32}, do_resize=False, do_center_crop=False
    )
    processor.save_pretrained(tmp_path)
    expected = processor(list(FRAMES[:, 0]), return_tensors="pt").pixel_values
    torch.testing.assert_close(Preprocessor(tmp_path, None)(torch.tensor(FRAMES[:, 0])), expected)


def test_frames_are_resized_to_the_processors_crop_not_the_models_largest_size(tmp_path):
    size = {"crop_size": {"height": 48, "width": 64}, "size": {"shortest_edge": 256}}
    transformers.BitImageProcessorPil(**size).save_pretrained(tmp_path)
    assert Preprocessor(tmp_path, 518)(torch.tensor(FRAMES)).shape == (4, 1, 3, 48, 64)


def test_a_gpu_resizes_to_within_two_grey_levels_of_the_cpu(tmp_path, pretend_cuda):
    size = {"height": 48, "width": 48}
    transformers.ViTImageProcessor(size=size, do_rescale=False, do_normalize=False).save_pretrained(
        tmp_path
    )
    frames = torch.tensor(FRAMES)
    on_gpu = Preprocessor(tmp_path, None, "cuda")(frames.cuda()).cpu()
    torch.testing.assert_close(on_gpu, Preprocessor(tmp_path, None)(frames), atol=2, rtol=0)


@pytest.mark.parametrize(("family", "images"), [("ViT", 12 * 2), ("VideoMAE", 10 * 4 * 2)])
def test_a_frame_or_a_window_that_is_asked_for_twice_is_embedded_once(tmp_path, family, images):
    save_model(tmp_path, family)
    backbone, seen = HubBackbone(tmp_path), []
    backbone.network.register_forward_pre_hook(lambda _, given: seen.append(given[0].shape[:-3]))
    assert len(dict(backbone.features(VIDEO, WINDOWS + WINDOWS))) == 20
    assert sum(shape.numel() for shape in seen) == images


def test_a_gpus_next_batch_is_read_while_it_computes(tmp_path, pretend_cuda):
    save_model(tmp_path, "ViT")
    gpu, read_further = HubBackbone(tmp_path, "cuda"), Event()
    gpu.batcher.size = 8

    def frames():
        yield from VIDEO[:7]
        read_further.set()
        yield from VIDEO[7:]

    waits = []
    gpu.network.register_forward_pre_hook(lambda *_: waits.append(read_further.wait(30)))
    table(gpu, frames())
    assert waits == [True] * 3


def test_only_frames_within_a_windows_reach_are_held():
    alive = weakref.WeakValueDictionary()
    frames = (alive.setdefault(n, np.array(n)) for n in range(1000))
    windows = [np.arange(first, first + 10, 3) for first in range(990, -1, -5)]
    numbers = []
    for number, held in gather_windows(frames, windows):
        np.testing.assert_array_equal(held, windows[number])
        assert len(alive) <= 14
        numbers.append(number)
    assert sorted(numbers) == list(range(len(windows)))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"num_hidden_layers": 2}, "would stay random"),
        ({"hidden_size": 24}, r"shape \(1, 1, 12\), and config.json asks for \(1, 1, 24\)"),
        ({"model_type": "own", "auto_map": {"AutoConfig": "own.Config"}}, "its own code"),
    ],
)
def test_a_model_that_cannot_be_loaded_as_it_is_gets_refused(tmp_path, change, cause):
    save_model(tmp_path, "ViT")
    (tmp_path / "own.py").write_text("raise SystemExit('the code of the model ran')")
    config = tmp_path / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | change))
    with pytest.raises(InputError, match=cause):
        HubBackbone(tmp_path)


def test_a_text_model_is_refused(tmp_path):
    save_model(tmp_path, "Bert")
    with pytest.raises(InputError, match="takes neither images nor video"):
        HubBackbone(tmp_path)
