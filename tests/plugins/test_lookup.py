import json

import pytest
import torch
from sklearn.base import is_classifier

import hotpool as library
from hotpool.plugins import Plugin
from tests.plugins.commands import refusal, run
from tests.running import cached, hotpool


def total(vectors, weights):
    return weights @ vectors


def test_our_own_entries_have_the_interfaces_of_plugins():
    vectors, weights = torch.tensor([[1.0, -2], [3, -4]]), torch.tensor([1.0, 0.5])
    assert Plugin("pooling", "mean").load()(vectors, weights).tolist() == [1.25, -2]
    assert Plugin("pooling", "max").load()(vectors, weights).tolist() == [1.5, -2]
    tensor = Plugin("pooling", "tensor").load()(vectors, weights)
    assert torch.equal(tensor, library.pool(vectors, weights=weights))
    assert is_classifier(Plugin("head", "logistic").load()())


@pytest.mark.parametrize(
    ("setting", "known"),
    [
        ("pooling.method", "tensor, mean, max, total"),
        ("head.solver", "adam, ridge, parts, logistic"),
        ("plugins.backbones", "i3d"),
        ("plugins.steps", "none"),
    ],
)
def test_an_unknown_name_lists_the_known_ones_before_any_job(
    install, clips, seeded, tmp_path, setting, known
):
    install(pooling={"Total": total})
    message = refusal(clips, tmp_path / "run", "i3d.streams=[rgb]", f"{setting}=totl")
    assert f"{setting}: no" in message and f"'totl' (known: {known})" in message
    assert not cached(tmp_path / "run")


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("\nimport absent_library", "when it was imported: ModuleNotFoundError"),
        ("\nraise SystemExit('no licence')", "SystemExit: no licence"),
        ("entry = 3", "must be a class or function, and is int"),
    ],
)
def test_a_plugin_that_cannot_be_imported_is_named_before_any_job(
    install, features, tmp_path, source, cause
):
    install(pooling={"total": source})
    message = refusal(features, tmp_path / "run", "pooling.method=total")
    assert "the pooling plug-in total (lab 1.0)" in message and cause in message
    assert ("line 2" in message) == source.startswith("\n")
    assert not cached(tmp_path / "run")


def test_two_packages_with_one_name_are_refused(install, features, tmp_path):
    install(pooling={"total": total})
    install("other", pooling={"total": total})
    message = refusal(features, tmp_path / "run", "pooling.method=total")
    assert "lab 1.0 and other 1.0 both have" in message


def test_another_version_is_refused_by_models_and_computed_again_by_a_run(
    install, features, tmp_path
):
    out, model, video = tmp_path / "run", tmp_path / "m.safetensors", features / "a/1.npy"
    install(pooling={"total": total})
    run(features, out, "pooling.method=Total")
    hotpool("export", out, "--model", "--out", model)
    assert b"lab_module" not in model.read_bytes() + (out / "run.json").read_bytes()
    assert hotpool("predict", model, video) == hotpool("predict", out, video)
    before, descriptor = cached(out), library.open(out).descriptor("a/1.npy")

    for entries, found in (({}, "it is not installed"), ({"total": total}, "this is lab 1.1")):
        install(version="1.1", pooling=entries)
        assert (library.open(out).descriptor("a/1.npy") == descriptor).all()
        refit = ("export", out, "--model", "--refit", "--out", tmp_path / "all.safetensors")
        for command in (("predict", model, video), ("predict", out, video), refit):
            message = " ".join(hotpool(*command, status=2).split())
            assert f"plug-in total of lab 1.0, and {found}" in message

    stages = json.loads(hotpool("status", out, "--json"))["stages"]
    assert stages["describe"]["why_pending"] == ["changed: a plug-in"]
    run(features, out, "pooling.method=total")
    assert {stage for stage, *_ in cached(out) - before} == {"describe", "train"}
