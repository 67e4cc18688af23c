import json
import sys

import pytest
from huggingface_hub import constants

from hotpool.backbones import hub_families, hub_files
from hotpool.errors import InputError
from tests.datasets.files import touch


@pytest.fixture(autouse=True)
def offline_cache(tmp_path, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)


def test_a_cached_model_is_found_by_name_with_the_files_that_decide_its_output(tmp_path):
    names = ["config.json", "model.safetensors", "preprocessor_config.json"]
    repository, revision = touch(tmp_path / "models--lab--net", "refs/main"), "a" * 40
    (repository / "refs/main").write_text(revision)
    snapshot = touch(repository / "snapshots" / revision, *names, "README.md")
    assert hub_files.locate("lab/net", download=False) == snapshot
    assert hub_files.locate_config("lab/net") == snapshot
    assert [path.name for path in hub_files.model_files(snapshot)] == names


@pytest.mark.parametrize(
    ("name", "download", "cause"),
    [
        ("lab/net", False, "Run `hotpool weights`"),
        ("lab/net", True, "could not be downloaded"),
        ("/no/such/folder", True, "neither a folder nor a name"),
    ],
)
def test_a_missing_model_says_what_to_do(name, download, cause):
    with pytest.raises(InputError, match=cause):
        hub_files.locate(name, download)


def test_pickled_weights_are_refused(tmp_path):
    with pytest.raises(InputError, match=r"has no model\.safetensors"):
        hub_files.locate(str(touch(tmp_path, "config.json", "pytorch_model.bin")), download=False)


def test_without_transformers_the_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "transformers", None)
    with pytest.raises(InputError, match=r"hotpool\[hub\]"):
        hub_files.locate("lab/net", download=False)


def test_an_adapter_is_in_the_key_where_it_is_applied_and_else_is_refused(tmp_path, monkeypatch):
    adapter = ["adapter_config.json", "adapter_model.safetensors"]
    monkeypatch.setattr(hub_files, "find_spec", lambda name: name)
    with pytest.raises(InputError, match="holds a LoRA adapter"):
        hub_files.locate(str(touch(tmp_path, *adapter)), download=False)
    folder = hub_files.locate(str(touch(tmp_path, "config.json", "model.safetensors")), False)
    assert [path.name for path in hub_files.model_files(folder)][:2] == adapter
    monkeypatch.setattr(hub_files, "find_spec", lambda name: None if name == "peft" else name)
    with pytest.raises(InputError, match="holds a LoRA adapter"):
        hub_files.locate(str(tmp_path), download=False)


def test_a_lost_shard_is_named(tmp_path):
    index = '{"weight_map": {"a": "model-1.safetensors", "b": "model-2.safetensors"}}'
    touch(tmp_path, "config.json", "model-1.safetensors")
    (tmp_path / hub_files.SHARD_INDEX).write_text(index)
    with pytest.raises(InputError, match=r"has no model-2\.safetensors"):
        hub_files.locate(str(tmp_path), download=False)


def write(folder, **files):
    for name, content in files.items():
        (folder / f"{name}.json").write_text(json.dumps(content))
    return folder


@pytest.mark.parametrize("joint", [False, True])
@pytest.mark.parametrize(("family", "size"), [("videomae", 2), ("vit", 1)])
def test_of_two_processors_a_model_gets_the_one_of_its_kind(tmp_path, joint, family, size):
    image, video = {"size": 1}, {"size": 2}
    if joint:
        write(tmp_path, processor_config={"image_processor": image, "video_processor": video})
    else:
        write(tmp_path, preprocessor_config=image, video_preprocessor_config=video)
    write(tmp_path, config={"model_type": family})
    assert hub_files.processor_settings(tmp_path)["size"] == size


PLAIN = {"do_normalize": False}


@pytest.mark.parametrize(
    ("files", "misread"),
    [
        ({}, False),
        ({"preprocessor_config": PLAIN}, False),
        ({"preprocessor_config": {"do_normalize": True}}, True),
        ({"processor_config": {"image_processor": PLAIN}}, True),
        ({"preprocessor_config": PLAIN, "video_preprocessor_config": PLAIN | {"size": 8}}, True),
    ],
)
def test_scaling_was_misread_unless_the_first_file_states_all_of_it(tmp_path, files, misread):
    write(tmp_path, config={"model_type": "videomae"}, **files)
    assert hub_families.was_misread(tmp_path) == misread


def test_a_clip_that_classifies_reads_no_text_and_was_not_misread(tmp_path):
    config = {"model_type": "clip", "architectures": ["CLIPForImageClassification"]}
    write(tmp_path, config=config | {"text_config": {}})
    assert not hub_families.reads_text(tmp_path) and not hub_families.was_misread(tmp_path)
