import csv
import shutil
from dataclasses import replace

import av
import numpy as np
import pytest
import torch

from hotpool.api.model import Model
from hotpool.api.model_file import write_model
from hotpool.api.prediction import segment_cuts
from hotpool.settings import loading
from tests.api.commands import invoke, refusal, rows, scores


def held_out(run, fold="split"):
    tested = (video for video in run.videos if run.folds[fold].get(video.id) == "test")
    return [video for video in tested if video.id not in run.failures()]


def cached_scores(run, video, fold="split"):
    return run.result("classify", video, fold)["probabilities"]


def test_a_copy_of_a_test_video_gets_the_scores_of_the_run(run, tmp_path):
    video = held_out(run)[0]
    copy = shutil.copy(video.path, tmp_path / "new.mp4")
    found = rows("predict", run.folder, copy)
    assert scores(found) == pytest.approx(cached_scores(run, video), abs=1e-5)
    assert [row["rank"] for row in found] == [1, 2, 3]
    assert [row["probability"] for row in found] == sorted(scores(found), reverse=True)


def test_an_unreadable_video_is_named_and_the_others_are_scored(run, tmp_path):
    (page := tmp_path / "page.avi").write_text("<html></html>")
    good = held_out(run)[0].id
    result = invoke("predict", run.folder, page, "absent.mp4", good, "--csv", "--top=1", status=3)
    assert [line.partition(": ")[0] for line in result.stderr.splitlines()] == [
        str(page),
        "absent.mp4",
    ]
    assert [row["video"] for row in csv.DictReader(result.stdout.splitlines())] == [good]


def test_other_backbone_weights_are_refused_by_name(run, seeded, tmp_path, monkeypatch):
    state = torch.load(seeded / "rgb_imagenet.pt")
    state["logits.conv3d.bias"] += 1
    torch.save(state, tmp_path / "rgb_imagenet.pt")
    monkeypatch.setenv("HOTPOOL_WEIGHTS", str(tmp_path))
    message = refusal("predict", run.folder, run.videos[0].path)
    assert f"{tmp_path / 'rgb_imagenet.pt'}: not the i3d_rgb weights" in message


def test_a_model_from_a_gpu_in_half_precision_runs_on_a_cpu(run, tmp_path, monkeypatch):
    monkeypatch.setattr("hotpool.devices.gpu_count", lambda: 0)
    on_gpu = loading.changed(run.settings, {"device": "cuda", "i3d.precision": "float16"}, "test")
    write_model(replace(Model.of_run(run, "split"), settings=on_gpu), tmp_path / "model")
    video = held_out(run)[0]
    found = rows("predict", tmp_path / "model", video.path)
    assert scores(found) == pytest.approx(cached_scores(run, video), abs=1e-5)


def test_a_timeline_scores_each_segment_as_a_video_of_its_own(run, tmp_path):
    first, second = run.videos[0], run.videos[-1]
    # Joined without re-encoding, so that each half has exactly the pixels that the run saw.
    with av.open(str(tmp_path / "both.mp4"), "w") as joined:
        for number, video in enumerate([first, second]):
            with av.open(video.path) as part:
                source = part.streams.video[0]
                if number == 0:
                    stream = joined.add_stream_from_template(source)
                for packet in filter(lambda packet: packet.size, part.demux(source)):
                    packet.pts = packet.dts = packet.pts + number * source.duration
                    packet.stream = stream
                    joined.mux(packet)
    found = rows("predict", run.folder, tmp_path / "both.mp4", "--every", 1.12, "--top", 3)
    assert [(row["start"], row["end"]) for row in found[::3]] == [(0, 1.12), (1.12, 2.24)]
    assert scores(found[:3]) == pytest.approx(cached_scores(run, first), abs=1e-5)
    assert scores(found[3:]) == pytest.approx(cached_scores(run, second), abs=1e-5)


def test_a_timeline_gives_each_warning_about_its_segments_once(run, tmp_path):
    (boxes := tmp_path / "a.bb").write_text("".join(f"{n} 5 5 900 900 1\n" for n in range(28)))
    flags = "--every", 0.5, "--boxes", boxes
    said = invoke("predict", run.folder, run.videos[0].path, *flags).stderr
    assert said.count("mainly outside") == 1 and "first from 0 to 0.5 s" in said


def test_a_video_shorter_than_a_segment_is_one_segment(run):
    [row] = rows("predict", run.folder, run.videos[0].path, "--timeline")
    assert (row["start"], row["end"]) == (0, 1.12)


@pytest.mark.parametrize(
    ("every", "cuts"),
    [
        (3, [0, 3, 7.4]),
        (3, [0, 3, 4.5]),
        (3, [0, 3, 6, 7.5]),
        (3, [10, 13, 16, 18]),
        (0.2, [0, 0.2, 0.3]),
    ],
)
def test_only_a_rest_of_under_half_a_segment_joins_the_last_one(every, cuts):
    assert segment_cuts(cuts[0], cuts[-1], every) == pytest.approx(cuts)


def test_boxes_reach_the_steps(run, tmp_path):
    video = run.videos[0]
    (boxes := tmp_path / "boxes.csv").write_text("frame,left,top,right,bottom\n900,1,1,50,50\n")
    result = invoke("predict", run.folder, video.path, "--boxes", boxes, status=3)
    assert "the video has only 28 frames" in result.stderr
    assert "one for each" in refusal("predict", run.folder, video.id, video.id, "--boxes", boxes)


@pytest.mark.parametrize("fold", ["split1", "split2"])
def test_own_features_get_the_scores_of_the_chosen_fold(own_run, fold):
    video = held_out(own_run, fold)[0]
    found = rows("predict", own_run.folder, video.path, "--fold", fold)
    assert scores(found) == pytest.approx(cached_scores(own_run, video, fold), abs=1e-6)


def test_a_folder_stands_for_the_features_in_it(own_run, own_features):
    found = rows("predict", own_run.folder, own_features / "=1+1", "--top", 1)
    assert [row["video"] for row in found] == [f"{own_features}/=1+1/{n}.npy" for n in range(6)]


def test_features_of_another_size_are_named(own_run, tmp_path):
    np.save(tmp_path / "wide.npy", np.ones((4, 13)))
    result = invoke("predict", own_run.folder, tmp_path / "wide.npy", status=3)
    assert "has shape (4, 13), but the run's are (windows, 12)" in result.stderr


@pytest.mark.parametrize(
    ("flags", "text"),
    [
        ([], " =1+1 "),
        (["--csv"], ",1,'=1+1,"),
        (["--format", "csv"], ",1,'=1+1,"),
        (["--format", "json"], '"label": "=1+1"'),
    ],
)
def test_labels_stay_text_in_every_format(own_run, flags, text):
    assert text in invoke("predict", own_run.folder, "=1+1/0.npy", *flags).stdout


def test_what_cannot_predict_is_refused(own_run, unlabelled_run):
    video = own_run.videos[0].path
    assert "there are split1, split2" in refusal("predict", own_run.folder, video, "--fold", "x")
    assert "no times" in refusal("predict", own_run.folder, video, "--timeline")
    assert "has no folds" in refusal("predict", unlabelled_run.folder, video)
