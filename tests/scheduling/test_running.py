"""The command, with its jobs carried out in the test's process."""

import json
import shutil

import h5py
import numpy as np
import pytest
from sklearn.metrics import average_precision_score

from hotpool.demo.clips import write_clips
from hotpool.runs.run import Run
from tests.running import cached, hotpool, metrics
from tests.runs.planned import write_manifest


def rerun(folder, *arguments, source=None, **options):
    root = folder.parent
    arguments = ("--out", folder, "--config", root / "tiny.yaml", *arguments)
    return hotpool("run", source or root / "clips", *arguments, **options)


def results(folder):
    files = [p for p in folder.rglob("*") if p.suffix in (".h5", ".html", ".csv")]
    return {path: path.stat().st_mtime_ns for path in [*files, folder / "metrics.json"]}


def test_the_outputs_are_as_documented(finished_run):
    with h5py.File(finished_run / "features/i3d_rgb.h5") as file:
        assert len(file["_ids"]) == 12
        video = file["sway/sway_00.mp4"]
        assert video["windows"][()].tolist() == [[0, 16, 1], [8, 16, 1], [0, 24, 1]]
        np.testing.assert_allclose(video["seconds"][1], [8 / 25, 24 / 25], atol=1e-6)
        assert (video["logits"].shape, video["pooled"].shape) == ((3, 400), (3, 1024))
    shapes = {
        "adapted.h5": {"attention": (3,), "scores_i3d_rgb": (3, 3)},
        "encoded.h5": {"count": (), "fisher": (2 * 4 * 213,), "words": (8,)},
        # 16 principal axes and 3 scores make a matrix of 19 by 19.
        "descriptors.h5": {"descriptor": (190,), "spectrum": (4,), "normalized_spectrum": (4,)},
    }
    for name, expected in shapes.items():
        with h5py.File(finished_run / "folds/split" / name) as file:
            assert len(file["_ids"]) == 12
            assert {key: a.shape for key, a in file["sway/sway_00.mp4"].items()} == expected


def test_the_scores_are_those_of_the_test_videos_probabilities(finished_run):
    run = Run.load(finished_run)
    tested = [video for video in run.videos if run.folds["split"][video.id] == "test"]
    chances = np.array([run.result("classify", v, "split")["probabilities"] for v in tested])
    classes, labels = run.fit("head", "split")["classes"], np.array([v.label for v in tested])
    guesses = classes[chances.argmax(1)]

    rows = (finished_run / "folds/split/predictions.csv").read_text().splitlines()[1:]
    listed = [row.split(",")[:3] for row in rows]
    assert listed == [[v.id, v.label, guess] for v, guess in zip(tested, guesses, strict=True)]
    # The motions are so unlike that the trajectories alone tell them apart.
    assert metrics(finished_run)["accuracy"] == np.mean(guesses == labels) == 1
    expected = average_precision_score(labels[:, None] == classes, chances)
    assert metrics(finished_run)["mean_ap"] == expected


def test_a_second_run_computes_and_writes_nothing(run_copy):
    before = results(run_copy)
    assert "nothing to compute" in rerun(run_copy)
    assert results(run_copy) == before


@pytest.mark.slow
def test_another_order_reuses_the_videos_and_going_back_reuses_everything(run_copy):
    before, scores = cached(run_copy), metrics(run_copy)
    rerun(run_copy, "--set", "pooling.order=3", "--set", "pooling.size=12")
    both = cached(run_copy)
    assert {stage for stage, *_ in both - before} == {"adapt", "describe", "train"}
    rerun(run_copy)
    assert (cached(run_copy), metrics(run_copy)) == (both, scores)

    hotpool("clean", run_copy)
    assert cached(run_copy) == before
    assert "nothing to compute" in rerun(run_copy)


@pytest.mark.slow
def test_added_videos_are_extracted_alone_and_bad_ones_are_named(run_copy, tmp_path):
    clips, before = run_copy.parent / "clips", cached(run_copy)
    write_clips(tmp_path / "more", per_class=5, frames=28)
    odd = 'sway/-it\'s {a} $HOME #1 "走".MP4'
    shutil.copy(tmp_path / "more/sway/sway_04.mp4", clips / odd)
    (clips / "sway/page.avi").write_text("<!DOCTYPE html><html>Not found</html>")
    assert "sway/page.avi: " in rerun(run_copy, status=3)
    new = [stage for stage, *_ in cached(run_copy) - before]
    assert (new.count("decode"), new.count("i3d"), new.count("idt")) == (2, 1, 1)
    assert (metrics(run_copy)["failed_videos"], metrics(run_copy)["videos"]) == (1, 14)
    with h5py.File(run_copy / "features/i3d_rgb.h5") as file:
        assert odd in file and "sway/page.avi" not in file
    status = json.loads(hotpool("status", run_copy, "--json"))
    assert [status["stages"]["idt"][count] for count in ("done", "pending", "failed")] == [13, 0, 1]
    assert "web page" in status["failures"]["sway/page.avi"]["cause"]
    assert "nothing to compute" in rerun(run_copy, status=3)


def test_a_missing_file_is_named_with_its_line(run_copy):
    manifest = write_manifest(Run.load(run_copy), run_copy.parent / "videos.csv")
    manifest.write_text(manifest.read_text() + "\nclips/gone.avi,sway,test")
    assert "videos.csv, line 14: no file at" in rerun(run_copy, source=manifest, status=3)
    assert metrics(run_copy)["folds"]["split"]["failed_test_videos"] == 1


def test_too_many_failures_stop_the_run_and_withdraw_the_scores(run_copy):
    before = cached(run_copy)
    for number in range(14):
        (run_copy.parent / f"clips/sway/{number}.avi").write_text(f"not a video {number}")
    assert "Too many failures" in rerun(run_copy, status=2)
    assert {stage for stage, *_ in cached(run_copy) - before} == {"decode"}
    assert not (run_copy / "metrics.json").exists()


def test_test_videos_and_their_labels_change_nothing_that_is_fitted(run_copy):
    """Everything is fitted again, so this compares arrays and not merely keys."""
    run = Run.load(run_copy)
    fits = {name: dict(run.fit(name, "split")) for name in ("dictionary", "adapter", "head")}
    dropped = next(name for name, role in run.folds["split"].items() if role == "test")
    manifest = write_manifest(
        run,
        run_copy.parent / "videos.csv",
        lambda row: (
            row if row[2] == "train" else dropped not in row[0] and (row[0], "sway", "test")
        ),
    )
    for stage in ("dictionary", "encode", "adapt", "describe", "train"):
        shutil.rmtree(run_copy / "cache" / stage)
    rerun(run_copy, source=manifest)
    assert metrics(run_copy)["folds"]["split"]["classes"].keys() == {"sway"}
    for name, arrays in fits.items():
        np.testing.assert_equal(dict(Run.load(run_copy).fit(name, "split")), arrays)


def test_verify_finds_damage_and_the_next_run_rebuilds_it(run_copy):
    assert "0 damaged" in hotpool("verify", run_copy)
    before = {entry[:2] for entry in cached(run_copy)}
    altered, cut = (next(run_copy.glob(f"cache/{stage}/*/*.h5")) for stage in ("idt", "boxes"))
    content = bytearray(altered.read_bytes())
    content[len(content) // 2] ^= 1
    altered.write_bytes(content)
    cut.write_bytes(cut.read_bytes()[:2000])
    found = hotpool("verify", run_copy, status=1)
    assert altered.name in found and cut.name in found
    assert "damaged cache file" in hotpool("status", run_copy)
    rerun(run_copy)
    assert {entry[:2] for entry in cached(run_copy)} == before
    assert "0 damaged" in hotpool("verify", run_copy)


def test_clean_drops_a_removed_video_from_its_pack(run_copy):
    test_video = next(n for n, role in Run.load(run_copy).folds["split"].items() if role == "test")
    (run_copy.parent / "clips" / test_video).unlink()
    rerun(run_copy)
    hotpool("clean", run_copy)
    assert [stage for stage, *_ in cached(run_copy)].count("i3d") == 11
    with h5py.File(run_copy / "features/i3d_rgb.h5") as file:
        assert [file[name]["pooled"].shape for name in file["_ids"].asstr()] == [(3, 1024)] * 11


def test_status_says_which_setting_changed(run_copy):
    rerun(run_copy, "--set", "i3d.mode=exact", "--until", "decode")
    stages = json.loads(hotpool("status", run_copy, "--json"))["stages"]
    assert (stages["i3d"]["pending"], stages["i3d"]["why_pending"]) == (12, ["changed: mode"])
    assert not (run_copy / "features/i3d_rgb.h5").exists()


@pytest.mark.slow
def test_status_names_a_setting_that_was_turned_off_again(run_copy):
    rerun(run_copy, "--set", "encode.mirror=true", "--until", "encode")
    hotpool("clean", run_copy)
    rerun(run_copy, "--until", "decode")
    stages = json.loads(hotpool("status", run_copy, "--json"))["stages"]
    assert stages["encode"]["why_pending"] == ["changed: mirror"]


def test_a_dry_run_estimates_each_stage_and_writes_nothing(run_copy):
    out = run_copy.parent / "new"
    printed = rerun(out, "--dry-run", "--set", "adapt.finetune=true")
    assert all(word in printed for word in ("decode", "idt", "train", "estimated disk", "140 GB"))
    assert not out.exists()


def test_a_web_page_saved_as_weights_stops_the_run(run_copy, tmp_path, monkeypatch):
    (tmp_path / "rgb_imagenet.pt").write_text("<!DOCTYPE html><html></html>")
    monkeypatch.setenv("HOTPOOL_WEIGHTS", str(tmp_path))
    assert "rgb_imagenet.pt: is a web page" in rerun(run_copy, status=2)


def test_a_newer_run_folder_is_refused_by_name(run_copy):
    state = json.loads((run_copy / "run.json").read_text())
    (run_copy / "run.json").write_text(json.dumps(state | {"format_version": 99}))
    assert "run.json: format version 99 is newer" in rerun(run_copy, status=2)


def test_a_disk_that_is_not_mounted_undoes_nothing(run_copy):
    manifest = write_manifest(Run.load(run_copy), run_copy.parent / "videos.csv")
    before = results(run_copy)
    shutil.rmtree(run_copy.parent / "clips")
    assert "No video is left" in rerun(run_copy, source=manifest, status=2)
    hotpool("clean", run_copy)
    assert results(run_copy) == before


def test_clean_spares_foreign_files_and_results_whose_weights_are_away(run_copy, monkeypatch):
    mine = run_copy / "cache/mine/model/weights.h5"
    mine.parent.mkdir(parents=True)
    mine.write_text("not hotpool's")
    before = results(run_copy)
    monkeypatch.setenv("HOTPOOL_WEIGHTS", str(run_copy / "nowhere"))
    rerun(run_copy, "--until", "idt")
    hotpool("verify", run_copy)
    hotpool("clean", run_copy)
    assert results(run_copy) == before
