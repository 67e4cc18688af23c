import numpy as np
import pytest
import torch
import transformers

from hotpool.backbones.hub import HubBackbone
from hotpool.backbones.hub_text import TextTower
from hotpool.errors import InputError
from tests.backbones.tiny_models import save_model

FRAMES = np.random.default_rng(0).integers(0, 256, (4, 32, 32, 3), np.uint8)
PIXELS = torch.from_numpy(FRAMES).permute(0, 3, 1, 2) / 127.5 - 1
TEXTS = ["Red", "kick a ball"]
SENTENCES = ["this is a photo of red.", "this is a photo of kick a ball."]


def logits(folder, windows, device="cpu"):
    found = dict(HubBackbone(folder).features(FRAMES[:, None], np.array(windows)))
    tower = TextTower(folder, device)
    rows = {name: np.stack([row[name] for row in found.values()]) for name in tower.reads}
    return tower.scale * tower.cosines(tower.embed(TEXTS), rows)


def tokens(folder, texts, **padding):
    return transformers.AutoTokenizer.from_pretrained(folder)(texts, return_tensors="pt", **padding)


@pytest.mark.parametrize("family", ["CLIP", "Siglip", "Siglip2"])
@torch.no_grad()
def test_an_image_models_logits_are_those_of_its_forward_pass(tmp_path, family, monkeypatch):
    model, images = save_model(tmp_path, family), {"pixel_values": PIXELS}
    padding = {"padding": True} if family == "CLIP" else {"padding": "max_length", "max_length": 16}
    if family == "Siglip2":
        # For this family, AutoTokenizer takes only a vocabulary like Gemma's.
        plain = transformers.PreTrainedTokenizerFast.from_pretrained
        monkeypatch.setattr(transformers.AutoTokenizer, "from_pretrained", plain)
        processor = transformers.Siglip2ImageProcessor(max_num_patches=4)
        processor.save_pretrained(tmp_path)
        images = processor(list(FRAMES), return_tensors="pt")
    expected = model(**tokens(tmp_path, SENTENCES, **padding), **images).logits_per_image
    expected -= getattr(model, "logit_bias", 0)
    np.testing.assert_allclose(logits(tmp_path, [[0], [1], [2], [3]]), expected, atol=1e-4)


@torch.no_grad()
def test_x_clip_adapts_bare_names_to_each_window_as_its_forward_pass_does(tmp_path):
    model, windows = save_model(tmp_path, "XCLIP"), [[0, 0, 1, 1], [0, 1, 2, 3]]
    names = tokens(tmp_path, ["red", "kick a ball"], padding=True)
    expected = model(**names, pixel_values=PIXELS[torch.tensor(windows)]).logits_per_video
    # What the prompts are made from is stored as float16.
    np.testing.assert_allclose(logits(tmp_path, windows), expected, atol=1e-2)
    model.prompts_generator.alpha.zero_()
    plain = model(**names, pixel_values=PIXELS[torch.tensor(windows)]).logits_per_video
    assert (plain - expected).abs().max() > 0.1


@pytest.mark.parametrize("family", ["CLIP", "Siglip", "XCLIP"])
def test_a_gpu_gives_the_cpus_logits(tmp_path, pretend_cuda, family):
    save_model(tmp_path, family)
    windows = [[0, 0, 1, 1], [0, 1, 2, 3]]
    np.testing.assert_allclose(
        logits(tmp_path, windows, "cuda"), logits(tmp_path, windows), atol=1e-4
    )
    assert pretend_cuda.operations["download"]


@pytest.mark.parametrize("family", ["CLIP", "Siglip"])
def test_a_text_is_not_cut_short_unnoticed(tmp_path, family):
    save_model(tmp_path, family)
    with pytest.raises(InputError, match=r"'red red .* is too long: it makes 27 tokens.* reads 16"):
        TextTower(tmp_path).embed(["blue", "red " * 20])
    with pytest.raises(InputError, match="is not UTF-8"):
        TextTower(tmp_path).embed(["caf\udce9"])


def test_a_model_without_its_tokenizer_says_so(tmp_path):
    save_model(tmp_path, "CLIP")
    (tmp_path / "tokenizer.json").unlink()
    with pytest.raises(InputError, match="has no tokenizer"):
        TextTower(tmp_path)
