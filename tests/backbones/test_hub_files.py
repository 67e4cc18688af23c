import sys

import pytest
from huggingface_hub import constants

from hotpool.backbones import hub_files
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
