"""`hotpool predict` with a model of the task timeline."""

import csv
import io
import json
import re
import shutil
import signal
from dataclasses import replace
from datetime import datetime
from unittest.mock import Mock

import pytest

from hotpool.annotations import boris
from hotpool.annotations.predicted import Predicted
from hotpool.api.prediction import Predictor
from hotpool.errors import InputError
from tests.api.commands import refusal, rows
from tests.plugins.conftest import install  # noqa: F401
from tests.running import hotpool, invoke
from tests.tasks.timeline.drawn import FPS, Measures
from tests.tasks.timeline.test_commands import SECONDS, run  # noqa: F401


@pytest.fixture
def model(run, tmp_path, monkeypatch):  # noqa: F811
    """The working folder has new/day1/cage.mp4, a copy of the run's test recording."""
    (tmp_path / "new/day1").mkdir(parents=True)
    shutil.copy(run.parent / "cage3.mp4", tmp_path / "new/day1/cage.mp4")
    monkeypatch.chdir(tmp_path)
    return run


def table(text):
    return list(csv.DictReader(io.StringIO(text)))


def bouts(found):
    return sorted(
        (r["label"], round(float(r["start"]), 3), round(float(r["end"]), 3)) for r in found
    )


def stored(model):
    found = table((model / "folds/split/predictions.csv").read_text())
    return bouts(row for row in found if row["id"] == "cage3.mp4")


def test_a_folder_gives_the_bouts_of_its_recordings_and_names_a_bad_one(model, tmp_path):
    (tmp_path / "new/broken.mp4").write_text("no video")
    found = rows("predict", model, "new", "--timeline", status=3)
    assert list(found[0]) == ["video", "label", "start", "end", "probability"]
    assert {row["video"] for row in found} == {"new/day1/cage.mp4"}
    assert bouts(found) == stored(model) != []


def test_a_recording_that_is_named_twice_has_its_bouts_once(model):
    assert bouts(rows("predict", model, "./cage3.mp4", "cage3.mp4")) == stored(model)


def test_a_given_rate_sets_the_times_and_a_players_file_warns_of_it(model):
    done = invoke("predict", model, "cage3.mp4", "--fps", 2 * FPS, "--format", "elan")
    last_seconds = max(map(int, re.findall(r'TIME_VALUE="(\d+)"', done.stdout))) / 1000
    assert last_seconds == pytest.approx(SECONDS / 2, abs=1)
    assert f"the given fps of {2 * FPS}" in done.stderr


@pytest.mark.parametrize("style", ["boris", "activitynet"])
def test_the_other_files_that_cannot_hold_a_given_rate_warn_too(model, style):
    said = hotpool("predict", model, "cage3.mp4", "--fps", 2 * FPS, "--format", style)
    assert f"the given fps of {2 * FPS}" in said


def test_only_a_file_outside_the_run_may_need_the_rate_that_others_were_given(model):
    predictor = Predictor(model, warn=Mock())
    predictor.model = replace(predictor.model, had_fps=True)
    own = replace(predictor.find("cage3.mp4"), label=None)
    assert not list(predictor.doubts_about(own))
    [doubt] = predictor.doubts_about(predictor.find("new/day1/cage.mp4"))
    assert doubt.endswith("add --fps")


def test_a_given_rate_comes_back_with_the_bouts_in_csv(model, tmp_path):
    hotpool("predict", model, "new", "--fps", 2 * FPS, "--out", "p.csv")
    hotpool("manifest", "table", "new", "--labels", "p.csv", "--out", "m.csv")
    assert {float(row["fps"]) for row in table((tmp_path / "m.csv").read_text())} == {2 * FPS}


def test_totals_follow_a_table_and_never_join_rows_for_a_script(model):
    assert "latency_seconds" in hotpool("predict", model, "cage3.mp4")
    assert "latency_seconds" not in hotpool("predict", model, "cage3.mp4", "--csv")


def test_a_stop_counts_a_failed_recording_and_names_the_right_one(model, monkeypatch):
    stop_at(monkeypatch, "cage0.mp4", ctrl_c)
    said = hotpool("predict", model, "typo", "cage3.mp4", "cage0.mp4", "--out", "p.csv", status=1)
    assert "Stopped at cage0.mp4 (3 of 3). The videos scored before it are in p.partial1" in said


def test_boxes_that_the_model_does_not_read_are_warned_of(model, tmp_path):
    (tmp_path / "boxes.csv").touch()
    said = hotpool("predict", model, "typo", "--boxes", "boxes.csv", status=3)
    assert "--boxes has no effect" in said


def test_boxes_for_trajectories_are_not_warned_of(finished_run, tmp_path):
    (boxes := tmp_path / "boxes.csv").touch()
    assert "no effect" not in hotpool("predict", finished_run, "typo", "--boxes", boxes, status=3)


def test_a_file_comes_with_its_summary_and_reads_back(model, tmp_path):
    said = hotpool("predict", model, "new", "--timeline", "--format", "elan", "--out", "tiers")
    hotpool("manifest", "elan", "new", "--labels", "tiers/cage.eaf", "--out", "back.csv")
    assert bouts(table((tmp_path / "back.csv").read_text())) == stored(model)
    summary = {row["label"]: row for row in table((tmp_path / "tiers/summary.csv").read_text())}
    spins = [(start, end) for label, start, end in stored(model) if label == "spin"]
    total = sum(end - start for start, end in spins)
    assert [float(cell) for cell in list(summary["spin"].values())[2:]] == pytest.approx(
        [len(spins), total, total / len(spins), spins[0][0]], abs=1e-5
    )
    assert f"{total:.3f}" in said


def test_the_frame_table_has_a_row_for_each_of_the_files_own_frames(model):
    frames = table(invoke("predict", model, "new", "--timeline", "--format", "frames").stdout)
    assert [int(row["frame"]) for row in frames] == list(range(SECONDS * FPS))
    spins = [(start, end) for label, start, end in stored(model) if label == "spin"]
    middles = [(number + 0.5) / FPS for number in range(len(frames))]
    expected = [any(start <= time < end for start, end in spins) for time in middles]
    assert [row["spin"] == "1" for row in frames] == expected


@pytest.mark.parametrize("flags", [["--csv"], ["--format", "frames"], ["--summary", "--csv"]])
def test_a_table_in_a_file_is_the_one_that_is_printed(model, tmp_path, flags):
    arguments = "predict", model, model.parent / "cage3.mp4", *flags
    hotpool(*arguments, "--out", "p.csv")
    assert (tmp_path / "p.csv").read_text().splitlines() == invoke(*arguments).stdout.splitlines()


def test_cached_features_are_used_while_the_file_is_unchanged(model, tmp_path, monkeypatch):
    copy = shutil.copytree(model, tmp_path / "run")
    state = (copy / "run.json").read_text()
    recording = tmp_path / "new/day1/cage.mp4"
    (copy / "run.json").write_text(state.replace(str(model.parent / "cage3.mp4"), str(recording)))
    with monkeypatch.context() as patched:
        patched.delattr(Measures, "__call__")
        assert bouts(rows("predict", copy, "new", "--timeline")) == stored(model)
    shutil.copy(model.parent / "cage0.mp4", recording)
    expected = bouts(rows("predict", model, model.parent / "cage0.mp4"))
    assert bouts(rows("predict", copy, "new", "--timeline")) == expected != stored(model)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--out", "own.boris"], "own.boris: exists, and may hold somebody's own scoring"),
        (["--csv", "--out", "own.boris"], "--format csv is not written to a .boris file"),
        (["--out", "new/day1/cage.mp4"], "is not written to a .mp4 file"),
        (["cage0.mp4", "--out", "x.eaf"], "an .eaf file holds one recording, and there are 2"),
        (["--out", "new"], "new: is a folder"),
        (["cage0.mp4", "--format", "elan"], "ELAN has a file for each recording"),
        (["--fps", "fast"], "--fps is 'fast'"),
        (["--backbone", "siglip"], "--backbone is for --labels"),
        (["--top", "2"], "--top is for models of whole videos"),
        (["--summary", "--format", "boris"], "--summary is a table"),
        (["--every", "nan"], "nan is not a number"),
        (["--every", "2"], "--every is for models of whole videos"),
    ],
)
def test_what_would_lose_a_file_or_do_nothing_is_refused(model, tmp_path, flags, message):
    (tmp_path / "own.boris").write_text("{}")
    assert message in refusal("predict", model, "new", *flags)
    assert (tmp_path / "own.boris").read_text() == "{}"


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("bouts.csv", "video,label,start,end\ncage0.mp4,probability,1,2\n"),
        ("export.json", '[{"video": "cage0.mp4", "id": 1, "annotator": 1}]'),
        ("units.csv", "video,label,start (seconds),end (seconds)\ncage0.mp4,groom,1,2\n"),
        ("notes.txt", "cage0.mp4 groom"),
    ],
)
def test_a_table_replaces_predictions_and_no_other_file(model, tmp_path, name, text):
    (out := tmp_path / name).write_text(text)
    command = "predict", model, "cage3.mp4", "--out", name
    assert f"{name}: exists, and is not a table of predictions" in refusal(*command)
    assert out.read_text() == text
    out.unlink()
    for flags in ([], ["--summary"], []):
        hotpool(*command, *flags)
        assert ("latency_seconds" in out.read_text()) == bool(flags)


@pytest.mark.parametrize("suffix", [".csv", ".eaf"])
def test_a_file_that_is_corrected_meanwhile_is_kept_beside_the_new_predictions(
    model, tmp_path, monkeypatch, suffix
):
    out = tmp_path / f"bouts{suffix}"
    hotpool(*(command := ("predict", model, "cage3.mp4", "--out", out)))
    predicted, recording = out.read_text(), Predictor.recording
    corrected = predicted.replace("cage3", "cage4")

    def correct_meanwhile(*arguments):
        out.write_text(corrected)
        return recording(*arguments)

    monkeypatch.setattr(Predictor, "recording", correct_meanwhile)
    newer, summary = tmp_path / f"bouts.new1{suffix}", tmp_path / "bouts-summary.csv"
    summary.unlink()
    assert f"The new predictions are in {newer}" in refusal(*command)
    assert "latency_seconds" in summary.read_text()
    assert len(newer.read_text().splitlines()) == len(predicted.splitlines())
    assert f"{out}: exists, and" in refusal(*command)
    assert out.read_text() == corrected


def ctrl_c():
    raise KeyboardInterrupt


def send(number):
    assert callable(signal.getsignal(number)), "it would end the tests"
    signal.raise_signal(number)


def time_limit():
    send(signal.SIGTERM)


def bad_input():
    raise InputError("the weights are gone")


def stop_at(monkeypatch, last, stop):
    recording = Predictor.recording

    def stopping(self, video, name, key):
        return stop() if name == last else recording(self, video, name, key)

    monkeypatch.setattr(Predictor, "recording", stopping)


@pytest.mark.parametrize(
    ("suffix", "stop", "status"),
    [(".csv", ctrl_c, 1), (".json", time_limit, 1), (".boris", bad_input, 2)],
)
def test_a_stop_keeps_the_finished_recordings_and_the_earlier_file(
    model, tmp_path, monkeypatch, suffix, stop, status
):
    # A BORIS project holds the second in which it was written.
    monkeypatch.setattr(boris, "datetime", Mock(now=lambda: datetime(2020, 1, 1)))
    command = "predict", model, "cage3.mp4", "cage0.mp4", "--out", f"all{suffix}"
    hotpool(*command)
    hotpool("predict", model, "cage3.mp4", "--out", f"first{suffix}")
    earlier = {path: path.read_text() for path in tmp_path.glob("all*")}
    stop_at(monkeypatch, "cage0.mp4", stop)
    said = hotpool(*command, status=status)
    assert "Stopped at cage0.mp4 (2 of 2)" in said and f"all.partial1{suffix}" in said
    assert {path: path.read_text() for path in earlier} == earlier and len(earlier) == 2
    for partial, whole in (f".partial1{suffix}", suffix), ("-summary.partial1.csv", "-summary.csv"):
        expected = (tmp_path / f"first{whole}").read_text()
        assert (tmp_path / f"all{partial}").read_text() == expected
    assert signal.getsignal(signal.SIGTERM) == signal.SIG_DFL


def test_a_stop_while_rows_are_saved_waits_for_them(model, tmp_path, monkeypatch):
    flags = "--format", "frames", "--out"
    hotpool("predict", model, "cage3.mp4", *flags, "first.csv")
    frame_rows = Predicted.frame_rows

    def stopping(recording):
        send(signal.SIGTERM)
        yield from frame_rows(recording)

    monkeypatch.setattr(Predicted, "frame_rows", stopping)
    hotpool("predict", model, "cage3.mp4", "cage0.mp4", *flags, "all.csv", status=1)
    assert (tmp_path / "all.partial1.csv").read_text() == (tmp_path / "first.csv").read_text()


def test_a_stop_prints_the_finished_recordings(model, monkeypatch):
    stop_at(monkeypatch, "cage0.mp4", ctrl_c)
    stopped = invoke("predict", model, "cage3.mp4", "cage0.mp4", "--json", status=1)
    assert bouts(json.loads(stopped.stdout)) == stored(model)
    assert "Stopped at cage0.mp4" in stopped.stderr


def test_a_stop_leaves_whole_elan_files_under_their_names(model, tmp_path, monkeypatch):
    stop_at(monkeypatch, "cage0.mp4", ctrl_c)
    for videos in ("cage3.mp4", "cage0.mp4"), ("cage0.mp4", "cage3.mp4"):
        hotpool("predict", model, *videos, "--format", "elan", "--out", "tiers", status=1)
        saved = {path.name for path in tmp_path.glob("tiers/[!.]*")}
        assert saved == {"cage3.eaf", "summary.partial1.csv"}


def test_a_manifest_and_predictions_do_not_replace_each_other(model, tmp_path):
    hotpool("manifest", "folder", "new", "--out", "m.csv")
    assert "m.csv: exists" in refusal("predict", model, "cage3.mp4", "--out", "m.csv")
    hotpool("predict", model, "cage3.mp4", "--out", "p.csv")
    assert "kept as p.csv.bak1" in hotpool("manifest", "folder", "new", "--out", "p.csv")


def test_a_mistyped_video_leaves_earlier_predictions_alone(model, tmp_path):
    hotpool("predict", model, "cage3.mp4", "--out", "p.csv")
    before = (tmp_path / "p.csv").read_text()
    assert "nothing is written" in hotpool("predict", model, "typo", "--out", "p.csv", status=3)
    assert (tmp_path / "p.csv").read_text() == before


def test_a_summary_of_the_labs_own_is_not_replaced(model, tmp_path):
    (tmp_path / "day-summary.csv").write_text("animal,weight")
    assert "day-summary.csv: exists" in refusal("predict", model, "new", "--out", "day.boris")
    assert [path.read_text() for path in tmp_path.glob("day*")] == ["animal,weight"]


def test_a_model_of_whole_videos_takes_a_folder_and_has_no_bouts(finished_run, seeded, tmp_path):
    clips = sorted((finished_run.parent / "clips").glob("*/*.mp4"))
    shutil.copy(clips[0], tmp_path / "a.mp4")
    hotpool("predict", finished_run, tmp_path, "--timeline", "--out", tmp_path / "p.csv")
    [row] = table((tmp_path / "p.csv").read_text())
    assert (row["video"], row["start"], row["end"]) == (str(tmp_path / "a.mp4"), "0.0", "1.12")
    assert "--preset timeline" in refusal("predict", finished_run, tmp_path, "--format", "boris")
    assert "--summary needs bouts" in refusal("predict", finished_run, tmp_path, "--summary")


@pytest.mark.parametrize("tool", ["boris", "elan"])
@pytest.mark.parametrize("linked", ["file", "folder", "all"])
def test_predictions_for_a_link_read_back_under_its_name(model, tmp_path, tool, linked):
    link, target, name = {
        "file": ("linked/mouse.mp4", "new/day1/cage.mp4", "mouse.mp4"),
        "folder": ("linked/mouse", "new/day1", "mouse/cage.mp4"),
        "all": ("linked", "new/day1", "cage.mp4"),
    }[linked]
    (tmp_path / link).parent.mkdir(exist_ok=True)
    (tmp_path / link).symlink_to(tmp_path / target)
    (tmp_path / "linked/old").mkdir()
    shutil.copy(model.parent / "cage0.mp4", tmp_path / "linked/old/cage.mp4")
    out = {"boris": "p.boris", "elan": "p.eaf"}[tool]
    hotpool("predict", model, f"linked/{name}", "--out", out)
    hotpool("manifest", tool, "linked", "--labels", out, "--out", "back.csv")
    back = table((tmp_path / "back.csv").read_text())
    assert bouts(back) == stored(model)
    assert all(row["video"].endswith(name) and "old" not in row["video"] for row in back)


def test_a_recording_that_is_also_named_through_its_parent_has_its_bouts_once(model):
    assert bouts(rows("predict", model, "new", "new/../new/day1/cage.mp4")) == stored(model)


def test_elan_refuses_a_name_that_its_file_cannot_hold(model, tmp_path):
    (tmp_path / "new/day1/cage.mp4").rename(tmp_path / "new/m\udce4nnchen.mp4")
    assert "not UTF-8" in refusal("predict", model, "new", "--format=elan", "--out=tiers")
