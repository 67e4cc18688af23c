import shutil

import h5py
import numpy as np
import pytest

from hotpool.inspection import checks, survey
from hotpool.runs.run import Run
from tests.inspection.inspecting import inspect, inspect_json, warnings_of, write_file
from tests.report.synthetic import synthetic_run


def healthy(rows=3):
    pooled = np.random.default_rng(rows).normal(size=(rows, 8)).astype(np.float32)
    return {"pooled": pooled, "windows": np.arange(3 * rows).reshape(rows, 3)}


def spoilt(place, value):
    arrays = healthy()
    arrays["pooled"][place] = value
    return arrays


def test_a_file_gives_its_shapes_sizes_and_what_made_it(tmp_path):
    path = write_file(tmp_path / "f.h5", {"a/x.avi": healthy(2), "a/y.avi": healthy(5)})
    found = inspect_json(path)
    pooled = {"dtype": "float32", "min_shape": [2, 8], "max_shape": [5, 8], "bytes": 7 * 8 * 4}
    assert found["datasets"]["pooled"] == pooled
    assert (found["videos"], found["checked"], found["warnings"]) == (2, 2, [])
    text = inspect(path)
    for part in ("2-5 x 8", "224 bytes", "i3d_rgb, version 3, weights ab12", "crop=7", "No warn"):
        assert part in text
    assert "sample" not in text


def test_each_kind_of_damage_names_its_video(tmp_path, monkeypatch):
    monkeypatch.setattr(checks, "PIECE_BYTES", 1)
    videos = {
        "fine": healthy(),
        "nan": spoilt((2, 4), np.nan),
        "flat": spoilt(1, 0),
        "stuck": spoilt(slice(None), np.arange(8)),
        "short": healthy() | {"pooled": healthy(2)["pooled"]},
        "empty": healthy(0),
        "partial": {"windows": healthy()["windows"]},
        "absent": None,
    }
    assert warnings_of(inspect_json(write_file(tmp_path / "f.h5", videos))) == {
        "pooled has NaN or infinite values": ["nan"],
        "pooled has constant rows": ["flat"],
        "pooled is the same in every row": ["stuck"],
        "pooled has missing rows (it should have one for each window)": ["short"],
        "pooled has no rows": ["empty"],
        "pooled is missing": ["partial"],
        "missing: listed, but not in the file": ["absent"],
    }


@pytest.mark.parametrize(("limit", "value"), [("SAMPLE_VIDEOS", 4), ("SAMPLE_BYTES", 4 * 96)])
def test_a_sample_is_announced_and_all_checks_the_rest(tmp_path, monkeypatch, limit, value):
    monkeypatch.setattr(survey, limit, value)
    path = write_file(tmp_path / "f.h5", {f"v{n}": spoilt((0, 0), np.inf) for n in range(30)})
    found = inspect_json(path)
    assert found["checked"] == found["warnings"][0]["count"] == 4
    assert found["datasets"]["pooled"]["bytes"] == 30 * 96
    assert "Only a sample was checked" in inspect(path)
    assert inspect_json(path, "--all")["warnings"][0]["count"] == 30


def test_a_run_lists_every_public_file_with_its_weights(finished_run):
    found, run = inspect_json(finished_run), Run.load(finished_run)
    files = {file["provenance"]["step"]: file for file in found["files"]}
    assert set(files) == {"decode", "i3d_rgb", "idt", "encode", "adapt", "describe"}
    assert files["i3d_rgb"]["datasets"]["logits"]["max_shape"][1] == 400
    assert files["i3d_rgb"]["provenance"]["weights"] == run.models["i3d_rgb"]
    assert (found["videos"], found["warnings"], found["settings"]["video"]["crop"]) == (12, [], 48)
    assert "split/descriptors.h5" in inspect(finished_run)


def test_a_run_warns_of_failed_and_missing_videos_and_of_damaged_files(tmp_path):
    synthetic_run(tmp_path, list("aaabbb"), list("aaabbb"), folds=2, failed=[4])
    with h5py.File(tmp_path / "features/imported.h5", "r+") as file:
        ids = file.pop("_ids")[()]
        file["_ids"] = ids[1:]
    (tmp_path / "folds/split1/descriptors.h5").write_text("<html>")
    (tmp_path / "folds/split2/descriptors.h5").unlink()
    assert warnings_of(inspect_json(tmp_path)) == {
        "failed in decode; `hotpool status` says why": ["clip-4"],
        "missing from features/imported.h5; finish the run": ["clip-0"],
        "folds/split1/descriptors.h5 is damaged; the next run writes it again": [],
        "folds/split2/descriptors.h5 is not there yet; finish the run": [],
    }


def test_a_run_that_lacks_only_its_last_stage_is_unfinished(tmp_path):
    synthetic_run(tmp_path, list("aaabbb"), list("aaabbb"))
    shutil.rmtree(tmp_path / "cache/train")
    assert "has its prediction yet; finish the run" in inspect(tmp_path)


def test_a_public_file_away_from_its_cache_has_broken_links(finished_run, tmp_path):
    alone = shutil.copy(finished_run / "features/i3d_rgb.h5", tmp_path)
    warnings = inspect_json(alone)["warnings"]
    assert all(warning["message"].startswith("broken link: ../cache/") for warning in warnings)
    assert sum(warning["count"] for warning in warnings) == 12
    assert "broken link" in inspect(alone, warnings[0]["videos"][0])


def test_a_pack_is_listed_by_its_keys(finished_run):
    run = Run.load(finished_run)
    pack, key = run.locate("i3d_rgb", run.videos[0])
    assert inspect_json(pack)["provenance"]["step"] == "i3d_rgb"
    windows = run.result("i3d_rgb", run.videos[0])["windows"]
    assert len(inspect_json(pack, key)["windows"]) == len(windows)


def test_other_files_are_refused_by_name(tmp_path):
    with h5py.File(write_file(tmp_path / "newer.h5", {"a": healthy()}), "r+") as file:
        file.attrs["format_version"] = 99
    h5py.File(tmp_path / "foreign.h5", "w").close()
    (tmp_path / "page.h5").write_text("<html>")
    causes = {
        "newer.h5": "format version 99 is newer",
        "foreign.h5": "not written by hotpool",
        "page.h5": "not a readable HDF5 file",
        "": "not a run folder",
    }
    for name, cause in causes.items():
        assert f"{tmp_path / name}: {cause}" in inspect(tmp_path / name, status=2)


def test_an_unknown_id_gets_the_nearest_one(tmp_path):
    ids = [f"{action}/take_{n}.avi" for action in ("run", "walk") for n in range(200)]
    path = write_file(tmp_path / "f.h5", dict.fromkeys(ids))
    assert "did you mean 'walk/take_187.avi'" in inspect(path, "wlak/take_187", status=2)


def test_a_short_clips_windows_may_be_alike(tmp_path):
    short = spoilt(slice(None), np.arange(8))
    short["windows"][:, 0] = 0
    assert inspect_json(write_file(tmp_path / "f.h5", {"short": short}))["warnings"] == []


def test_an_exports_arrays_are_checked_under_their_steps_names(tmp_path):
    arrays = {
        "windows": healthy()["windows"],
        "seconds": np.zeros((2, 2)),
        "net2.1.pooled": healthy(2)["pooled"],
        "adapted.attention": np.ones(3),
        "descriptors.descriptor": np.zeros(4),
    }
    assert set(warnings_of(inspect_json(write_file(tmp_path / "f.h5", {"a": arrays})))) == {
        "seconds has missing rows (it should have one for each window)",
        "net2.1.pooled has missing rows (it should have one for each window)",
        "descriptors.descriptor is constant",
    }


def test_a_video_outside_an_exports_fold_misses_no_fitted_result(tmp_path):
    found = healthy() | {"imported.count": 1}
    videos = dict.fromkeys(("lacking", "unlabelled"), found)
    videos["outside"] = {"pooled": healthy()["pooled"]}
    path = write_file(tmp_path / "f.h5", videos | {"whole": found | {"encoded.count": 1}})
    with h5py.File(path, "r+") as file:
        file.attrs.update(fold="split1", backbones='["imported"]')
        file["lacking"].attrs.update(label="run", role="test")
        file["outside"].attrs.update(label="run")
    assert warnings_of(inspect_json(path)) == {
        "encoded.count is missing": ["lacking", "unlabelled"],
        "imported.count is missing": ["outside"],
        "windows is missing": ["outside"],
    }


def test_the_videos_without_a_warnings_array_lack_nothing(tmp_path):
    noted = healthy() | {"fell_back": [True], "imported.wild": 1e9, "boxes.doubts": [1]}
    assert not inspect_json(write_file(tmp_path / "f.h5", {"a": noted, "b": healthy()}))["warnings"]
