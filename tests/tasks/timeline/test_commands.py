"""One run on drawn recordings, with a plug-in's backbone, through every command."""

import csv
import json
import shutil

import numpy as np
import pytest

from hotpool import open as open_run
from hotpool.api.prediction import Predictor
from hotpool.datasets.bouts import Bout
from hotpool.learning.timeline.scores import Scored, score_bouts
from hotpool.runs.run import Run
from hotpool.settings import loading
from hotpool.steps.timeline import FindBouts
from tests.plugins.conftest import install  # noqa: F401
from tests.running import cached, hotpool, invoke, metrics
from tests.tasks.timeline.drawn import FPS, Measures, draw_frames, write_recordings
from tests.video.writing import write_video

SECONDS = 40
SETTINGS = ["task=timeline", "i3d.streams=[]", "plugins.backbones=[measures]"]
FLAGS = [f"--set={s}" for s in (*SETTINGS, "video.short_side=64", "video.crop=64")]


@pytest.fixture
def run(install, built_once):  # noqa: F811
    """To read only. What the command printed is in output.txt beside it."""
    install(backbone={"measures": Measures})

    def fill(root):
        manifest = write_recordings(root, ["train"] * 3 + ["test"], SECONDS)
        (root / "output.txt").write_text(hotpool("run", manifest, "--out", root / "run", *FLAGS))

    return built_once("timeline", fill) / "run"


def bouts_of(path, column, name):
    with path.open() as file:
        rows = [row for row in csv.DictReader(file) if row[column] == name]
    return [
        Bout(row["label"], float(row["start"]), float(row["end"]), float(row.get("probability", 1)))
        for row in rows
    ]


def test_short_overlapping_bouts_and_instants_are_found_without_cuts(run):
    scores, output = metrics(run), (run.parent / "output.txt").read_text()
    assert min(scores["frame_f1"], scores["f1_at"]["50"], scores["segment_map"]) > 0.8
    assert scores["edit"] > 0.7 and list(scores["f1_at"]) == ["10", "25", "50"]
    assert "Preset timeline" in output and f"Frame F1 {scores['frame_f1']:.1%}" in output
    assert "Warning" not in output
    found = bouts_of(run / "folds/split/predictions.csv", "id", "cage3.mp4")
    assert {bout.label for bout in found if not bout.seconds} == {"blink"}
    lasting = [bout for bout in found if bout.seconds]
    assert any(a.start_seconds < b.start_seconds < a.end_seconds for a in lasting for b in lasting)


def test_the_scores_are_those_of_the_written_bouts(run):
    true = bouts_of(run.parent / "bouts.csv", "video", "cage3.mp4")
    found = bouts_of(run / "folds/split/predictions.csv", "id", "cage3.mp4")
    again = score_bouts([Scored(true, found)])
    for name in ("frame_f1", "f1_at_50", "edit", "segment_map"):
        assert metrics(run)[name] == pytest.approx(again[name])


def test_a_model_file_gives_the_runs_timeline_to_the_recordings_end(run, tmp_path):
    hotpool("export", run, "--model", "--out", tmp_path / "model.safetensors")
    predictor = Predictor(tmp_path / "model.safetensors")
    timeline = predictor.whole(predictor.find(str(run.parent / "cage3.mp4"))).output
    stored = bouts_of(run / "folds/split/predictions.csv", "id", "cage3.mp4")
    assert [(b.label, b.start_seconds, b.end_seconds) for b in timeline.bouts] == [
        (b.label, b.start_seconds, b.end_seconds) for b in stored
    ]
    assert (timeline.start_seconds, timeline.end_seconds) == pytest.approx((0, SECONDS))
    assert np.median(np.diff(timeline.edges)) <= 1 / 3


def test_status_inspect_and_the_report_know_the_task(run, tmp_path):
    assert "train" in hotpool("status", run)
    found = bouts_of(run / "folds/split/predictions.csv", "id", "cage3.mp4")
    totals = json.loads(invoke("inspect", run, "cage3.mp4", "--json").stdout)["prediction"]
    assert sum(total["bouts"] for total in totals) == len(found)
    assert "[[" not in hotpool("inspect", run, "cage3.mp4")
    hotpool("inspect", run, "cage3.mp4", "--html", tmp_path / "page.html")
    assert f"{len(found)} bouts" in (tmp_path / "page.html").read_text()
    assert "F1@50" in (run / "report.html").read_text()


def test_a_behaviour_that_the_test_finds_poorly_is_named_wherever_the_model_goes(run, tmp_path):
    shutil.copytree(run.parent, tmp_path, dirs_exist_ok=True)
    copy, manifest, video = tmp_path / "run", tmp_path / "bouts.csv", tmp_path / "cage3.mp4"
    assert not invoke("predict", copy, video).stderr
    # The model still finds the blinks, which now count as wrong.
    lines = manifest.read_text().splitlines()
    manifest.write_text("\n".join(row for row in lines if not row.startswith("cage3.mp4,blink")))
    warning = "the model did poorly on 'blink' (frame F1 0.0%;"
    assert warning in hotpool("run", manifest, "--out", copy, *FLAGS)
    assert "the model did poorly on" in (copy / "report.html").read_text()
    assert warning in hotpool("export", copy, "--model", "--out", tmp_path / "model")
    hotpool("export", copy, "--model", "--refit", "--out", tmp_path / "refitted")
    for name in ("run", "model", "refitted"):
        result = invoke("predict", tmp_path / name, video, "--summary", "--json")
        assert result.stderr.count(warning) == 1 and json.loads(result.stdout)
    said = invoke("predict", copy, video, "--out", tmp_path / "found.csv").stderr
    assert warning in said.splitlines()[-1]


def test_all_folds_judge_a_model_whichever_of_them_tests_a_behaviour(run, tmp_path):
    shutil.copytree(run.parent, tmp_path, dirs_exist_ok=True)
    copy, manifest = tmp_path / "run", tmp_path / "folds.csv"
    rows = [line.rpartition(",")[0] for line in (tmp_path / "bouts.csv").read_text().splitlines()]
    # Nothing shows of `unseen`, and no fold can both learn and test `lone`.
    rows += [f"cage{n}.mp4,unseen,{10 * n},{10 * n + 2}" for n in (1, 2)] + ["cage3.mp4,lone,1,2"]
    manifest.write_text("\n".join(rows))
    said = hotpool("run", manifest, "--out", copy, *FLAGS, "--set=split.folds=3")
    assert said.count("did poorly on 'unseen'") == 1
    for fold in Run.load(copy).folds:
        heard = []
        Predictor(copy, fold, heard.append)
        assert "did poorly on 'unseen'" in heard[0] and "'lone'" in "".join(heard)


def test_a_model_whose_test_results_are_gone_says_that_it_is_unchecked(run, tmp_path):
    copy = Run.load(shutil.copytree(run, tmp_path / "run"))
    pack, _ = copy.locate("classify", copy.by_id["cage3.mp4"], "split")
    pack.unlink()
    said = hotpool("export", copy.folder, "--model", "--out", tmp_path / "model")
    assert "1 of 1 test recording(s) have no result" in said and said.count("Warning") == 1


def test_a_step_is_skipped_if_all_that_reads_it_is_known(run):
    predictor = Predictor(run)
    video = predictor.find("cage3.mp4")
    known = {"classify": Run.load(run).result("classify", video, "split")}
    with predictor.model.load().of_video(video, known) as results:
        assert list(results) == ["classify"]


def test_recordings_have_no_neighbours(run):
    assert "its task is timeline" in hotpool("similar", run, "cage3.mp4", status=2)


def test_a_batch_of_recordings_keeps_each_ones_bouts(run):
    subset = open_run(run).subset("train")
    dataset = subset.dataset("pooled")
    features, _, targets = dataset.pad([dataset[n] for n in range(3)])
    assert len(features) == 3 and len({len(bouts) for bouts in targets}) > 1
    for found, expected in zip(targets, subset.targets, strict=True):
        np.testing.assert_allclose(found, expected, rtol=1e-6)


@pytest.mark.slow
def test_compare_sets_the_head_beside_the_baseline_on_cached_features(run, tmp_path):
    copy = shutil.copytree(run, tmp_path / "run")
    assert "Warning" not in hotpool("compare", copy, "--seeds", 1)
    rows = json.loads((copy / "compare/timeline.json").read_text())["rows"]
    own, baseline = (row["test"]["mean"] for row in rows[:2])
    assert own == pytest.approx(metrics(run)["frame_f1"])
    assert baseline != own and baseline > 0.5
    assert {stage for stage, *_ in cached(copy) - cached(run)} == {"train"}


@pytest.mark.slow
def test_compare_validates_on_a_stretch_of_the_only_training_recording(run, tmp_path):
    shutil.copytree(run.parent, tmp_path, dirs_exist_ok=True)
    lines = (tmp_path / "bouts.csv").read_text().splitlines()
    kept = [line for line in lines if not line.startswith(("cage1", "cage2"))]
    (tmp_path / "two.csv").write_text("\n".join(kept))
    hotpool("run", tmp_path / "two.csv", "--out", tmp_path / "two", *FLAGS)
    said = hotpool("compare", tmp_path / "two", "--seeds=1", "--vary=timeline.pooling=order2,mean")
    assert "split in time, with a gap, and validated on cage0.mp4@" in said
    [table] = (tmp_path / "two/compare").glob("*.json")
    own = json.loads(table.read_text())["rows"][0]
    assert own["test"]["mean"] == pytest.approx(metrics(tmp_path / "two")["frame_f1"])
    assert 0.3 < own["validation"]["mean"] != own["test"]["mean"]
    assert [video.id for video in Run.load(tmp_path / "two").videos] == ["cage0.mp4", "cage3.mp4"]


def test_compare_refuses_a_setting_that_the_task_never_reads(run, tmp_path):
    copy = shutil.copytree(run, tmp_path / "run")
    output = hotpool("compare", copy, "--vary", "pooling.method=mean,tensor", status=2)
    assert "pooling.method has no effect" in output and "timeline.pooling" in output


@pytest.mark.slow
def test_one_scored_recording_is_enough_to_predict_the_others(run, tmp_path):
    shutil.copytree(run.parent, tmp_path, dirs_exist_ok=True)
    write_video(tmp_path / "still.mp4", draw_frames([], 3, 64, np.random.default_rng(0)), FPS)
    lines = (tmp_path / "bouts.csv").read_text().splitlines()
    marked = [line.removesuffix(",train") for line in lines if line.startswith("cage0")]
    rows = ["video,label,start,end", *marked, "cage3.mp4,,,", "still.mp4,,,", "gone.mp4,,,"]
    (tmp_path / "one.csv").write_text("\n".join(rows))
    arguments = tmp_path / "one.csv", "--out", tmp_path / "one"
    assert "so it is split in time" in hotpool("run", *arguments, *FLAGS, status=3)
    predictions = tmp_path / "one/folds/split/predictions.csv"
    assert {"still.mp4,;,,,", "gone.mp4,,,,"} <= set(predictions.read_text().splitlines())
    true = bouts_of(tmp_path / "bouts.csv", "video", "cage3.mp4")
    found = bouts_of(predictions, "id", "cage3.mp4")
    assert score_bouts([Scored(true, found)])["f1_at_50"] > 0.7


def test_predict_takes_a_true_rate_and_names_what_it_skips(run, tmp_path):
    (folder := tmp_path / "new").mkdir()
    shutil.copy(run.parent / "cage3.mp4", folder / "a.mp4")
    (folder / "b.seq").touch()
    done = invoke("predict", run, folder, "--format=frames", f"--fps={2 * FPS}/1")
    *_, last = csv.DictReader(done.stdout.splitlines())
    assert float(last["seconds"]) == pytest.approx(SECONDS / 2, abs=0.1)
    assert "skipped 1 file, not videos: 1 .seq" in done.stderr
    assert "Give a rate" in hotpool("predict", run, tmp_path, "--fps=fast", status=2)


@pytest.mark.parametrize(("fps", "warns"), [(FPS / 2, True), (FPS, False)])
def test_a_slow_recording_at_its_own_rate_warns_of_coarse_steps(run, fps, warns):
    step = FindBouts(loading.changed(Run.load(run).settings, {"video.fps": "native"}, "test"))
    edges = np.arange(50) * step.settings.windows.step_frames / fps
    assert bool(step.warnings(None, {"edges": edges})) == warns


@pytest.mark.parametrize("suffix", ["mp4", "mkv"])
def test_a_bout_after_the_picture_is_warned_of_whenever_it_is_marked(tmp_path, suffix):
    for number, name in enumerate((f"a.{suffix}", "b.mp4")):
        write_video(tmp_path / name, np.full((20, 16, 64, 3), number, np.uint8), 2, sound_from=15)

    def warnings(*rows):
        (tmp_path / "m.csv").write_text("\n".join(["video,label,start,end,split", *rows]))
        flags = "--preset=timeline", "--until=decode"
        output = hotpool("run", tmp_path / "m.csv", "--out", tmp_path / "run", *flags)
        assert ("the picture ends" in " ".join(output.split())) == (len(rows) > 2)
        return Run.load(tmp_path / "run").video_warnings()

    rows = f"a.{suffix},run,9,10.4,train", "b.mp4,run,1,2,test"
    assert not warnings(*rows)
    [cause] = warnings(*rows, f"a.{suffix},jump,12,13,")[f"a.{suffix}"]
    assert "'jump' goes on until 13 s, but the picture ends at 10 s" in cause
    [cause] = warnings(*rows, f"a.{suffix},jump,10.1,10.3,")[f"a.{suffix}"]
    assert "the picture ends at 10 s" in cause


def test_a_bout_before_the_picture_is_warned_of(tmp_path):
    for number, name in enumerate("ab"):
        frames = np.full((20, 16, 64, 3), number, np.uint8)
        write_video(tmp_path / f"{name}.mkv", frames, 2, first_stamp=6, sound_from=0)
    rows = "video,label,start,end,split", "a.mkv,run,1,5,train", "b.mkv,run,2.8,5,test"
    (tmp_path / "m.csv").write_text("\n".join(rows))
    flags = "--preset=timeline", "--until=decode"
    hotpool("run", tmp_path / "m.csv", "--out", tmp_path / "run", *flags)
    [(name, [cause])] = Run.load(tmp_path / "run").video_warnings().items()
    assert name == "a.mkv" and "is marked from 1 s, but the picture begins at 3" in cause


@pytest.mark.parametrize("factor", [1, 2])
def test_the_manifests_rate_holds_for_a_recording_that_is_scored_in_part(run, tmp_path, factor):
    shutil.copytree(run.parent, tmp_path, dirs_exist_ok=True)
    copy, manifest, rate = tmp_path / "run", tmp_path / "bouts.csv", factor * FPS
    with manifest.open() as file:
        _, *rows = csv.reader(file)
    # A stretch that was watched.
    rows = [r for r in rows if r[0] != "cage0.mp4" or float(r[3]) < 30]
    rows.append(["cage0.mp4", "", 0, 30, "train"])
    lines = [
        f"{v},{b},{float(s) / factor},{float(e) / factor},{r},{rate}" for v, b, s, e, r in rows
    ]
    manifest.write_text("\n".join(["video,label,start,end,split,fps", *lines]))
    hotpool("run", manifest, "--out", copy, "--until", "train", *FLAGS)
    found = invoke("predict", copy, tmp_path / "cage0.mp4", "--json")
    last = max(row["end"] for row in json.loads(found.stdout))
    assert 30 / factor < last <= SECONDS / factor and "--fps" not in found.stderr
    first = invoke("predict", copy, tmp_path / "cage0.mp4", "--csv").stdout.splitlines()[1]
    assert list(map(float, first.split(",")[5:])) == ([rate] if factor == 2 else [])

    hotpool("export", copy, "--model", "--out", tmp_path / "model")
    command = "predict", tmp_path / "model", tmp_path / "cage0.mp4"
    assert ("videos needed another" in invoke(*command).stderr) == (factor == 2)
    assert "--fps" not in invoke(*command, "--fps", rate).stderr


def test_an_export_is_not_learned_as_one_class_for_each_list_of_bouts(run, tmp_path):
    hotpool("export", run, "--out", tmp_path / "e.h5")
    hotpool("export", run, "--npy", "--out", tmp_path / "npy")
    for export in "e.h5", "npy/_ids.csv":
        said = hotpool("run", export, "--out", "again", cwd=tmp_path)
        assert f"{export}: its labels are the bouts of a timeline" in said
        again = open_run(tmp_path / "again")
        assert len(again.finished) == 4 and not again.labels and not again.folds
