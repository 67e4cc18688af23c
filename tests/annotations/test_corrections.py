"""A second round: corrected predictions beside the lab's own files, under the same options."""

import json
from dataclasses import replace

import pytest

from hotpool.api.annotation_files import one_text
from tests.annotations import projects
from tests.annotations.test_predicted import predicted

JOINED = "--column", "label=subject+label"
OWN = [
    *((time, "rear", "male") for time in (1, 2)),
    *((time, "groom", "female", "head") for time in (3, 4)),
]


def second_round(lab, labels, *flags, subject="", description=None):
    """The labels of b.mp4, where each of `labels` was predicted. `subject` corrects the first."""
    lab.video("a.mp4"), lab.video("b.mp4")
    own = projects.project({"one": projects.observation(["a.mp4"], OWN)}, points=())
    for behaviour in own["behaviors_conf"].values():
        behaviour["category"] = {"rear": "posture", "groom": "care"}[behaviour["code"]]
    bouts = [(label, 2 * n + 1, 2 * n + 2) for n, label in enumerate(labels)]
    recording = replace(predicted("b", bouts, "b", lab.folder / "videos/b.mp4"), behaviours=labels)
    project = json.loads(one_text("boris", [recording], lab.folder))
    observation = project["observations"]["b"]
    observation["events"][0][0] += 0.1
    observation["events"][0][1] = observation["events"][1][1] = subject
    observation["description"] = description or observation["description"]
    files = lab.file("predicted.boris", project), lab.file("own.boris", own)
    return [label for video, label, *_ in lab.read("boris", *files, *flags) if video == "b.mp4"]


@pytest.mark.parametrize("unwanted", ["label=rear", "subject=male", "category=posture"])
def test_a_behaviour_that_is_dropped_goes_from_joined_predictions_too(lab, unwanted):
    labels = second_round(lab, ["male: rear", "female: groom"], *JOINED, "--ignore", unwanted)
    assert labels == ["female: groom"] and "predictions" not in lab.said


@pytest.mark.parametrize("flag", ["--ignore=category=posture", "--only=category=care"])
def test_a_predicted_behaviour_has_the_category_that_the_lab_gave_it(lab, flag):
    assert second_round(lab, ["rear", "groom"], flag) == ["groom"]
    assert "category" not in lab.said


def test_a_behaviour_that_a_filter_cannot_reach_in_predictions_is_named(lab):
    assert second_round(lab, ["rear", "groom"], "--ignore=subject=male") == ["rear", "groom"]
    assert "leave 'rear' out of your own marks, but not out of the predictions" in lab.said
    assert "leave 'groom'" not in lab.said


@pytest.mark.parametrize("description", [None, "checked by Ann"])
def test_a_corrected_subject_replaces_that_of_a_label_with_no_modifier(lab, description):
    labels = second_round(
        *(lab, ["male: rear", "female: groom: head"], "--column=label=subject+label+modifiers"),
        subject="female",
        description=description,
    )
    assert labels == ["female: rear", "female: groom: head"]


def test_a_bout_that_is_corrected_to_a_wanted_subject_is_kept(lab):
    flags = *JOINED, "--ignore=subject=male"
    assert second_round(lab, ["male: rear"], *flags, subject="female") == ["female: rear"]


def test_a_correction_that_lacks_its_subject_is_named(lab):
    second_round(lab, ["male: rear"], *JOINED)
    assert "two behaviours" not in lab.said
    second_round(lab, ["rear"], *JOINED)
    assert "'rear' and 'male: rear' are learned as two behaviours" in lab.said


def test_a_manifest_whose_labels_are_joined_again_is_named(lab):
    lab.video("a.mp4"), lab.video("b.mp4")
    own = lab.file("own.csv", "video,label,start,end,subject\na.mp4,male: rear,1,2,male\n")
    new = lab.file("new.csv", "video,label,start,end,probability\nb.mp4,male: rear,1,2,0.9\n")
    assert "'male: rear' and 'male: male: rear' are" in lab.command("table", own, new, *JOINED)
