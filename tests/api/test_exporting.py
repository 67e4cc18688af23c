import csv
import json
import shutil

import h5py
import numpy as np
import pytest
import torch
from safetensors.numpy import save_file

from hotpool.api import exporting
from hotpool.datasets.features import read_features
from hotpool.datasets.loading import load_catalog
from tests.api.commands import invoke, refusal
from tests.plugins.conftest import install  # noqa: F401
from tests.running import hotpool
from tests.runs.own_features import write_features


def table(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def test_the_hdf5_file_needs_no_run_folder(run, run_copy, tmp_path):
    invoke("export", run_copy, "--out", tmp_path / "all.h5")
    shutil.rmtree(run_copy)
    with h5py.File(tmp_path / "all.h5") as file:
        assert file["_ids"].asstr()[()].tolist() == list(run.by_id)
        assert (file.attrs["format_version"], file.attrs["fold"]) == (2, "split")
        made = json.loads(file.attrs["provenance"])
        assert {"i3d_rgb", "describe"} <= {step["step"] for step in [made, *made["inputs"]]}
        for video in run.videos:
            group, features = file[video.id], run.result("i3d_rgb", video)
            assert dict(group.attrs) == {"label": video.label, "role": run.folds["split"][video.id]}
            np.testing.assert_array_equal(group["i3d_rgb.pooled"], features["pooled"])
            np.testing.assert_array_equal(group["seconds"], features["seconds"])
            described = run.result("describe", video, "split")["descriptor"]
            np.testing.assert_array_equal(group["descriptors.descriptor"], described)
            assert "idt.descriptors" not in group


def test_an_unfinished_run_exports_the_stages_that_it_has(run_copy, tmp_path):
    shutil.rmtree(run_copy / "cache" / "describe")
    said = invoke("export", run_copy, "--out", tmp_path / "some.h5").output
    assert "has not computed descriptors yet" in said
    with h5py.File(tmp_path / "some.h5") as file:
        assert "i3d_rgb.pooled" in file["sway/sway_00.mp4"]
        assert "descriptors.descriptor" not in file["sway/sway_00.mp4"]
    message = refusal("export", run_copy, "--out", tmp_path / "no.h5", "--only", "descriptors")
    assert "describe is not computed yet" in message


def test_only_the_named_files_are_exported(run, tmp_path):
    invoke("export", run.folder, "--out", tmp_path / "idt.h5", "--only", "idt")
    with h5py.File(tmp_path / "idt.h5") as file:
        assert set(file[run.videos[0].id]) == {f"idt.{a}" for a in run.result("idt", run.videos[0])}
        assert json.loads(file.attrs["backbones"]) == []
    assert "i3d_rgb" in refusal("export", run.folder, "--out", tmp_path / "x.h5", "--only", "rgb")


def test_a_video_outside_the_fold_is_exported_with_features_alone(own_features, make_run, tmp_path):
    roles = {"007/0": "train", "=1+1/0": "train", "007/1": "test", "007/2": ""}
    listed = [f"{own_features / n}.npy,{n[0] == '0'},{role},g{n}" for n, role in roles.items()]
    (tmp_path / "m.csv").write_text("\n".join(["video,label,split,group", *listed]))
    settings = {"pooling.size": 8, "adapt.enabled": False, "head.solver": "logistic"}
    run = make_run(tmp_path / "m.csv", tmp_path / "run", settings)
    assert exporting.export_hdf5(run, tmp_path / "all.h5", None) == {}
    with h5py.File(tmp_path / "all.h5") as file:
        tested, outside = (file[video.id] for video in run.videos[2:])
        assert dict(outside.attrs) == {"label": "True", "group": "g007/2"}
        assert "imported.pooled" in outside and "descriptors.descriptor" in set(tested) - set(
            outside
        )
    exporting.export_npy(run, tmp_path / "npy")
    assert [row["group"] for row in table(tmp_path / "npy/_ids.csv")] == [f"g{n}" for n in roles]


def test_rows_that_start_together_are_sorted_by_their_ends(tmp_path):
    # The first frame, the length and the rate: these end at frames 32, 20 and 24.
    windows = np.array([[0, 16, 2], [4, 16, 1], [0, 24, 1]])
    exporting._write_in_time_order(tmp_path, "a", np.arange(3), {"windows": windows})
    assert np.load(tmp_path / "a.npy").tolist() == [2, 0, 1]


def test_npy_files_are_in_time_order_with_their_timestamps(run, tmp_path):
    invoke("export", run.folder, "--npy", "--out", tmp_path / "npy")
    listed = table(tmp_path / "npy" / "_ids.csv")
    assert [row["id"] for row in listed] == list(run.by_id)
    assert listed[0]["video"] == "bounce_00.npy"
    cached = run.result("i3d_rgb", run.videos[0])
    assert cached["windows"].tolist() == [[0, 16, 1], [8, 16, 1], [0, 24, 1]]
    features = np.load(tmp_path / "npy" / "bounce_00.npy")
    np.testing.assert_array_equal(features, cached["pooled"][[0, 2, 1]])
    times = [(row["start"], row["end"]) for row in table(tmp_path / "npy" / "bounce_00.csv")]
    assert times == [("0.0", "0.64"), ("0.0", "0.96"), ("0.32", "0.96")]


def test_the_list_of_npy_files_is_a_manifest_of_own_features(own_run, tmp_path):
    invoke("export", own_run.folder, "--npy", "--out", tmp_path, status=3)
    catalog, source = load_catalog(tmp_path / "_ids.csv")
    assert (len(catalog.videos), source) == (13, "features")
    for video in catalog.videos:
        original = own_run.by_id[video.id]
        assert video.label == original.label
        np.testing.assert_allclose(np.load(video.path), np.load(original.path), rtol=1e-6)


@pytest.mark.parametrize("flags", [[], ["--npy"]])
def test_a_failed_video_is_named_and_left_out(own_run, tmp_path, flags):
    result = invoke("export", own_run.folder, "--out", tmp_path / "out", *flags, status=3)
    assert "007/broken.npy: cannot be read" in result.stdout
    if flags:
        assert len(list((tmp_path / "out").glob("*.npy"))) == 13
    else:
        with h5py.File(tmp_path / "out") as file:
            assert len(file["_ids"]) == 13
            assert "007/broken.npy" not in file


@pytest.mark.parametrize(
    "name", ["run.json", "features/i3d_rgb.h5", "cache/x.h5", ".", "../clips/sway/sway_00.mp4"]
)
@pytest.mark.parametrize("flags", [[], ["--npy"], ["--model"], ["--layout", "mstcn"]])
def test_the_runs_own_files_are_never_overwritten(run, tmp_path, name, flags):
    (tmp_path / "link").symlink_to(run.folder)
    message = refusal("export", run.folder, "--out", tmp_path / "link" / name, *flags)
    assert "export to another name" in message


def test_neither_weights_nor_labels_nor_another_runs_files_are_overwritten(run, run_copy, tmp_path):
    save_file({"weight": np.ones(3)}, weights := tmp_path / "model.safetensors")
    (labels := tmp_path / "lab.boris").write_text("{}")
    theirs = run_copy / "features/i3d_rgb.h5"
    for path, *flags in ((weights, "--model"), (labels, "--model"), (labels,), (theirs,)):
        before = path.read_bytes()
        assert f"{path}: " in refusal("export", run.folder, "--out", path, *flags)
        assert path.read_bytes() == before
    for _ in range(2):
        invoke("export", run.folder, "--out", tmp_path / "ours.safetensors", "--model")
        invoke("export", run.folder, "--out", tmp_path / "ours")


@pytest.mark.parametrize(
    ("name", "right", "wrong"), [("m.safetensors", ["--model"], []), ("f.h5", [], ["--model"])]
)
def test_one_kind_of_export_does_not_replace_the_other(run, tmp_path, name, right, wrong):
    invoke("export", run.folder, "--out", tmp_path / name, *right)
    before = (tmp_path / name).read_bytes()
    assert "is named like" in refusal("export", run.folder, "--out", tmp_path / name, *wrong)
    assert (tmp_path / name).read_bytes() == before


def test_a_folder_with_files_is_not_replaced(run, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    assert "exists already" in refusal("export", run.folder, "--npy", "--out", tmp_path)
    assert "not a file" in refusal("export", run.folder, "--out", tmp_path)


@pytest.mark.parametrize(("flags", "writer"), [([], "_copy"), (["--npy"], "flush")])
def test_a_failed_export_leaves_nothing(run, tmp_path, monkeypatch, flags, writer):
    def full_disk(*arguments):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(exporting, writer, full_disk)
    invoke("export", run.folder, "--out", tmp_path / "out", *flags, status=1)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--npy --model", "choose --npy or --model"),
        ("--refit", "needs --model"),
        ("--model --refit --fold split", "choose --fold or --refit"),
        ("--model --only idt", "--only chooses features"),
        ("--layout mstcn --npy", "--layout goes with neither"),
    ],
)
def test_flags_that_contradict_each_other_are_refused(tmp_path, flags, cause):
    assert cause in refusal("export", tmp_path, "--out", tmp_path / "out", *flags.split())


def test_both_exports_join_the_backbones_in_the_runs_order(run, install, tmp_path):  # noqa: F811
    def backbone(value):
        return type(
            "Constant",
            (),
            {
                "version": 1,
                "frames": 2,
                "__init__": lambda self, device: None,
                "__call__": lambda self, windows: torch.full((len(windows), 1), value),
            },
        )

    install(backbone={"zeta": backbone(1.0), "alpha": backbone(2.0)})
    (tmp_path / "m.csv").write_text(f"video,id\n{run.videos[0].path},a\n")
    settings = ["plugins.backbones=[zeta,alpha]", "i3d.streams=[]", "idt.enabled=false"]
    hotpool("run", tmp_path / "m.csv", "--out", tmp_path / "r", *(f"--set={s}" for s in settings))
    invoke("export", tmp_path / "r", "--out", tmp_path / "all.h5")
    invoke("export", tmp_path / "r", "--npy", "--out", tmp_path / "npy")
    [exported] = load_catalog(tmp_path / "all.h5")[0].videos
    assert read_features(exported)[0].tolist() == np.load(tmp_path / "npy/a.npy")[0].tolist()
    assert read_features(exported)[0].tolist() == [1, 2]


def test_a_run_that_trained_nothing_exports_its_inputs_roles(tmp_path):
    write_features(tmp_path)
    roles = {f"{c}/{n}.npy": "test" if n < 2 else "train" for c in "ab" for n in range(4)}
    rows = (f"{name},{name[0]},{role}\n" for name, role in roles.items())
    (tmp_path / "m.csv").write_text("video,label,split\n" + "".join(rows))
    hotpool("run", "m.csv", "--out", "run", "--set", "classify=false", cwd=tmp_path)
    for flags in (), ("--fold", "split"):
        hotpool("export", "run", "--out", "e.h5", *flags, cwd=tmp_path)
        assert load_catalog(tmp_path / "e.h5")[0].folds == {"split": roles}
