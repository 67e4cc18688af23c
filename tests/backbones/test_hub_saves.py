"""Models as people save them after training their own."""

import json

import pytest
import torch
import transformers

from hotpool.backbones.hub_families import doubts, was_misread
from hotpool.backbones.hub_network import load_model
from hotpool.errors import InputError
from hotpool.settings import Settings
from hotpool.steps.hub import Hub
from tests.backbones.test_hub import PIXELS, assert_close, features
from tests.backbones.tiny_models import save_model


@pytest.mark.parametrize("family", ["ViT", "ResNet"])
def test_a_classifier_with_no_classes_gives_what_its_head_would_see(tmp_path, family):
    model = save_model(tmp_path, family, "ForImageClassification")
    wanted = features(tmp_path)["pooled"]
    assert not was_misread(tmp_path)
    type(model).from_pretrained(tmp_path, num_labels=0).save_pretrained(tmp_path / "bare")
    (tmp_path / "preprocessor_config.json").rename(tmp_path / "bare/preprocessor_config.json")
    assert_close(features(tmp_path / "bare")["pooled"], torch.from_numpy(wanted))
    assert was_misread(tmp_path / "bare")


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_a_pooler_that_a_classifier_never_had_is_warned_of(tmp_path, dtype):
    save_model(tmp_path, "ViT", "ForImageClassification")
    body = transformers.AutoModel.from_pretrained(tmp_path).to(dtype)
    body.save_pretrained(tmp_path)
    [doubt] = doubts(tmp_path)
    assert "pooler that was never trained" in doubt
    body.pooler.dense.bias.data += 0.1
    body.save_pretrained(tmp_path)
    assert doubts(tmp_path) == []


def test_shards_beside_an_earlier_single_file_are_warned_of(tmp_path):
    model = save_model(tmp_path, "ResNet")
    model.save_pretrained(tmp_path, max_shard_size="2KB")
    [doubt] = doubts(tmp_path)
    assert "the shards are not used" in doubt
    (tmp_path / "model.safetensors").unlink()
    assert doubts(tmp_path) == []
    assert_close(features(tmp_path)["pooled"], model(PIXELS).pooler_output.flatten(1).mean(0))


def test_a_head_that_its_configuration_does_not_describe_is_named(tmp_path):
    model = save_model(tmp_path, "ViT", "ForImageClassification")
    model.classifier = torch.nn.Linear(12, 7)
    model.save_pretrained(tmp_path)
    with pytest.raises(InputError, match=r"classifier\.bias has the shape \(7,\), .* for \(5,\)"):
        features(tmp_path)


def test_a_processor_may_give_the_longest_edge(tmp_path):
    model = save_model(tmp_path, "ResNet")
    path = tmp_path / "preprocessor_config.json"
    changes = {"size": {"longest_edge": 32}, "do_resize": False}
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))
    assert_close(features(tmp_path)["pooled"], model(PIXELS).pooler_output.flatten(1).mean(0))


def test_weights_that_are_cut_off_are_refused_at_planning(tmp_path):
    save_model(tmp_path, "ResNet")
    path = tmp_path / "model.safetensors"
    path.write_bytes(path.read_bytes()[:-10])
    with pytest.raises(InputError, match=r"model\.safetensors: is cut off"):
        Hub(Settings(), str(tmp_path)).model_files(download=False)


def test_weights_that_end_in_zeros_are_warned_of(tmp_path):
    save_model(tmp_path, "ViT")
    step, path = Hub(Settings(), str(tmp_path)), tmp_path / "model.safetensors"
    assert step.model_warnings() == []
    path.write_bytes(path.read_bytes()[:-35_000] + bytes(35_000))
    assert f"{path}: has a long stretch of zeros" in step.model_warnings()[-1]


@pytest.mark.parametrize("family", ["ViT", "VideoMAE", "ResNet"])
@pytest.mark.parametrize("classifies", [False, True])
def test_an_adapter_inside_a_layer_is_refused_and_an_own_head_is_not(tmp_path, family, classifies):
    task = "ForVideoClassification" if family == "VideoMAE" else "ForImageClassification"
    model = save_model(tmp_path, family, *[task] * classifies)
    model.own_head = torch.nn.Sequential(torch.nn.Linear(2, 2))
    model.save_pretrained(tmp_path)
    assert "own_head" not in dict(load_model(tmp_path)[0].named_children())
    layer = next(layer for name, layer in model.named_modules() if name.endswith(".0"))
    layer.adapter = torch.nn.Linear(2, 2)
    model.save_pretrained(tmp_path)
    with pytest.raises(InputError, match=r"0\.adapter\.weight inside a layer"):
        load_model(tmp_path)
