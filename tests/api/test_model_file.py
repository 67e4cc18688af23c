import json

import numpy as np
import pytest
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

from hotpool.api.model_file import read_model
from hotpool.errors import InputError
from tests.api.commands import invoke, rows, scores
from tests.running import TINY


@pytest.fixture
def model(own_run, tmp_path):
    invoke("export", own_run.folder, "--model", "--fold", "split2", "--out", tmp_path / "model")
    return tmp_path / "model"


def metadata(path):
    with safe_open(path, "numpy") as file:
        return file.metadata()


def test_the_file_predicts_as_its_run_did(run, tmp_path):
    invoke("export", run.folder, "--model", "--out", tmp_path / "model.safetensors")
    video = run.videos[5]
    found = rows("predict", tmp_path / "model.safetensors", video.path)
    expected = run.result("classify", video, "split")["probabilities"]
    assert scores(found) == pytest.approx(expected, abs=1e-5)


@pytest.mark.slow
def test_every_optional_part_goes_with_the_file(run, make_run, tmp_path):
    pytest.importorskip("transformers")
    from tests.backbones.tiny_models import save_model

    save_model(tmp_path / "vit", "ViT")
    (boxes := tmp_path / "boxes.csv").write_text("frame,left,top,right,bottom\n3,10,10,70,90\n")
    first, second, third = (run.videos[number].path for number in (0, 4, 1))
    listed = [f"{first},a,train,", f"{second},b,train,", f"{third},a,test,{boxes}"]
    (manifest := tmp_path / "videos.csv").write_text(
        "\n".join(["video,label,split,boxes", *listed])
    )
    settings = TINY | {
        "video": {"short_side": 32, "crop": 32, "region": "person", "flip": True},
        "i3d": {"streams": ["rgb", "flow"], "whole_clip": True, "precision": "float32"},
        "hub": {"models": [str(tmp_path / "vit")]},
        "idt": {"enabled": False},
        "adapt": {"finetune": True, "epochs": 1},
        "head": {"solver": "logistic"},
    }
    full = make_run(manifest, tmp_path / "run", settings)
    invoke("export", full.folder, "--model", "--out", tmp_path / "model")
    expected = full.result("classify", full.videos[2], "split")["probabilities"]
    found = rows("predict", tmp_path / "model", third, "--boxes", boxes)
    assert scores(found) == pytest.approx(expected, abs=1e-5)
    unboxed = invoke("predict", tmp_path / "model", third, "--json")
    assert "has no --boxes" in unboxed.stderr
    assert scores(json.loads(unboxed.stdout)) != pytest.approx(expected, abs=1e-5)


def test_every_array_of_the_folds_fits_comes_back(own_run, model):
    fits = read_model(model).fits
    assert fits.keys() == {"adapter", "head"}
    for name, fit in fits.items():
        expected = own_run.fit(name, "split2")
        assert fit.keys() == expected.keys()
        for array in fit:
            np.testing.assert_array_equal(fit[array], expected[array], strict=True)


def test_the_metadata_describes_the_model(model):
    found = metadata(model)
    assert found["format_version"] == "2"
    assert json.loads(found["classes"]) == ["007", "=1+1"]
    assert json.loads(found["settings"])["pooling"]["size"] == 8
    assert "cluster" not in json.loads(found["settings"])


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"format_version": "99"}, "format version 99 is newer"),
        ({"steps": '{"imported": 99}'}, "version 99 of the imported step"),
        ({"settings": "{"}, "not a whole model file"),
    ],
)
def test_a_file_from_another_hotpool_is_refused_by_name(model, change, cause):
    other = model.with_name("other")
    save_file(load_file(model), other, metadata(model) | change)
    with pytest.raises(InputError, match=f"other: .*{cause}"):
        read_model(other)


def test_other_files_are_refused_by_name(model):
    model.write_bytes(model.read_bytes()[:-10])
    with pytest.raises(InputError, match="model: not a whole model file"):
        read_model(model)
    save_file({"weight": np.ones(2)}, model)
    with pytest.raises(InputError, match="model: not written by hotpool"):
        read_model(model)


def test_a_file_whose_numbers_have_changed_is_refused(model):
    content = bytearray(model.read_bytes())
    content[-3] ^= 1
    model.write_bytes(content)
    with pytest.raises(InputError, match="damaged: its numbers"):
        read_model(model)
