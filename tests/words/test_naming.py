import json
import shutil

import numpy as np
import pytest
from scipy.special import softmax

from hotpool.errors import InputError
from hotpool.runs.run import Run
from hotpool.words.naming import Namer, read_labels
from tests.running import hotpool, invoke
from tests.words.expected import cosines

LABELS = ["red", "blue", "kick_ball"]


def named(folder, *arguments, status=0):
    command = "predict", folder, *arguments, "--labels", ", ".join(LABELS), "--json"
    return json.loads(invoke(*command, status=status).stdout)


def probabilities(rows, video):
    by_label = {row["label"]: row["probability"] for row in rows if row["video"] == str(video)}
    return [by_label[label] for label in LABELS]


def logits(unlabelled_run, model):
    scale, found = cosines(unlabelled_run, model, ["red", "blue", "kick ball"])
    return {name: (seconds, scale * of_windows) for name, (seconds, of_windows) in found.items()}


def test_with_no_video_named_every_video_of_the_run_is_labelled(unlabelled_run, monkeypatch):
    monkeypatch.setattr("hotpool.words.naming.WINDOWS_AT_ONCE", 7)
    rows = named(unlabelled_run, status=3)
    assert list(rows[0]) == ["video", "rank", "label", "probability"]
    assert [row["rank"] for row in rows] == [1, 2, 3] * 3
    clip, xclip = logits(unlabelled_run, "clip"), logits(unlabelled_run, "xclip")
    for name in clip:
        expected = softmax((clip[name][1] + xclip[name][1]).mean(0) / 2)
        np.testing.assert_allclose(probabilities(rows, name), expected, atol=1e-5)


def test_a_new_file_gets_what_it_would_get_in_the_run(unlabelled_run, tmp_path):
    new = shutil.copy(unlabelled_run.parent / "clips/short.mp4", tmp_path)
    rows = named(unlabelled_run, new, "short.mp4", "tiny.mp4")
    found = probabilities(rows, new)
    np.testing.assert_allclose(found, probabilities(rows, "short.mp4"), atol=1e-5)
    assert not np.allclose(found, probabilities(rows, "tiny.mp4"), atol=1e-4)


def test_a_file_that_has_changed_is_not_given_the_runs_features(unlabelled_run, folder, tmp_path):
    clips, state = unlabelled_run.parent / "clips", folder / "run.json"
    changed = shutil.copy(clips / "tiny.mp4", tmp_path / "short.mp4")
    state.write_text(state.read_text().replace(str(clips / "short.mp4"), str(changed)))
    for name in changed, "short.mp4":
        rows = named(folder, name, "tiny.mp4")
        np.testing.assert_allclose(
            probabilities(rows, name), probabilities(rows, "tiny.mp4"), atol=1e-5
        )
    said = invoke("search", folder, "kick a ball", "--top", 100).stderr
    assert said.count("results are of the old file") == 1 and "short.mp4: changed after" in said


def test_words_warn_of_an_input_that_has_changed(folder, monkeypatch):
    monkeypatch.setattr(Run, "input_changes", ["the list changed"])
    for command in ("search", folder, "kick"), ("predict", folder, "tiny.mp4", "--labels", "a,b"):
        assert invoke(*command).stderr.count("the list changed") == 1


def test_a_timeline_names_each_segment_from_the_windows_in_it(unlabelled_run):
    rows = named(unlabelled_run, "long.mp4", "--every", 4, "--backbone", "clip")
    seconds, of_windows = logits(unlabelled_run, "clip")["long.mp4"]
    assert [row["start"] for row in rows] == [0, 4, 8, 12]
    assert rows[-1]["end"] == 16
    for row in rows:
        inside = (row["start"] <= seconds.mean(1)) & (seconds.mean(1) <= row["end"])
        expected = softmax(of_windows[inside].mean(0))
        assert row["label"] == LABELS[expected.argmax()]
        assert row["probability"] == pytest.approx(expected.max(), abs=1e-5)


def test_a_long_window_does_not_blur_a_segment_that_has_shorter_ones():
    namer, seconds = Namer.__new__(Namer), np.array([[0, 2], [2, 4], [4, 6], [0, 6]])
    namer._logits = lambda video: (np.log([[1, 4], [4, 1], [1, 4], [1, 16]]), seconds)
    np.testing.assert_allclose([p.output[0] for p in namer.timeline(None, 2)], [0.2, 0.8, 0.2])
    [whole] = namer.timeline(None, 6)
    assert whole.output[0] == pytest.approx(1 / (1 + 64**0.25))


def test_the_timeline_of_a_segment_keeps_to_it_and_a_short_rest_joins_the_last_row():
    namer = Namer.__new__(Namer)
    namer._logits = lambda video: (np.log([[3, 1], [1, 4]]), np.array([[60, 63], [62, 64.5]]))
    first, last = namer.timeline(None, 2)
    assert (first.seconds, last.seconds) == ((60, 62), (62, 64.5))
    np.testing.assert_allclose([first.output, last.output], [[0.75, 0.25], [0.2, 0.8]])


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "Name a VIDEO"),
        (["tiny.mp4", "--backbone", "clip"], "--backbone is for --labels"),
        (["--labels", "a,b", "--format", "boris"], "--format boris needs a trained model"),
    ],
)
def test_flags_that_do_not_go_together_are_named(unlabelled_run, arguments, cause):
    assert cause in hotpool("predict", unlabelled_run, *arguments, status=2)


def test_labels_are_read_as_people_type_them():
    typed = ' walk ,, "sit, then stand",Kick_Ball,\nrun\n'
    assert read_labels(typed) == ["walk", "sit, then stand", "Kick_Ball", "run"]


@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        ("", "two or more"),
        ("a;b", "commas"),
        ("kick_ball,Kick ball", "'kick ball' more than once"),
        ("walk,walk.", "'walk' more than once"),
        ('walk,"sit, then stand,run', "never closed"),
    ],
)
def test_labels_that_leave_no_choice_are_refused(typed, cause):
    with pytest.raises(InputError, match=cause):
        read_labels(typed)
