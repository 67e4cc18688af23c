"""A second round: corrected predictions beside the lab's own files, under the same options."""

import json
import shutil
from dataclasses import replace

import pytest

from hotpool.api.annotation_files import one_text
from tests.annotations import projects
from tests.annotations.test_frame_folders import folder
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


@pytest.mark.parametrize("tool", ["boris", "elan", "table"])
@pytest.mark.parametrize("is_copy", [False, True])
def test_corrections_that_would_go_to_a_namesake_are_named(lab, tool, is_copy):
    lab.video("a.mp4")
    (second := lab.folder / "cohort2/a.mp4").parent.mkdir()
    content = (lab.folder / "videos/a.mp4").read_bytes()
    second.write_bytes(content if is_copy else content[::-1])
    (lab.folder / "out").mkdir()
    if tool == "table":
        text = "video,label,start,end,probability\ncohort2/a.mp4,rear,1,2,0.9\n"
    else:
        text = one_text(tool, [predicted("a", path=second)], lab.folder / "out")
    suffix = {"boris": "boris", "elan": "eaf", "table": "csv"}[tool]
    said = lab.command(tool, lab.file(f"out/a.{suffix}", text))
    assert ("gets another recording's labels" in said) != is_copy


def test_a_new_recording_under_a_scored_ones_name_is_named_when_the_manifest_is_made_again(lab):
    lab.video("a.mp4"), lab.video("b.mp4")
    table = lab.file("t.csv", "video,label,start,end\na.mp4,rear,1,2\nb.mp4,rear,1,2\n")
    for _ in range(2):
        assert "Warning" not in lab.command("table", table, "--bouts")
    lab.video("b.mp4", 19)
    assert "Warning: videos/b.mp4 changed after" in lab.command("table", table, "--bouts")


@pytest.mark.parametrize("stop", [3, 3.5])
def test_an_export_of_predictions_tells_whether_they_were_corrected(lab, stop):
    lab.video("a.mp4")
    recording = predicted("a", [("rear", 1, 3), ("bite", 2.27, 2.27)], path=lab.folder / "a.mp4")
    seal = json.loads(one_text("boris", [recording], lab.folder))["observations"]["a"]
    start = f"a,{seal['description']},player #1:a.mp4,No focal subject"
    export = (
        "Observation id,Description,Source,Subject,Behavior,Behavior type,Start (s),Stop (s)\n"
        f"{start},rear,STATE,1.000,{stop}\n{start},bite,POINT,2.270,2.270\n"
    )
    said = lab.command("boris", lab.file("events.csv", export))
    assert ("own predictions, unchanged" in said) == (stop == 3)


def test_a_table_of_whole_videos_that_names_a_namesake_is_warned_of(lab):
    lab.video("a.mp4"), lab.video("b.mp4")
    table = lab.file("t.csv", "video,label\ncohort2/a,walk\nvideos/b.mp4,run\n")
    assert "different files" not in lab.command("table", table)
    (lab.folder / "cohort2").mkdir(), lab.file("cohort2/a.mp4", "another recording")
    assert "took cohort2/a to be" in lab.command("table", table) and "b.mp4 to" not in lab.said


def test_a_sessions_folder_and_a_copy_of_frames_are_no_namesakes(lab):
    lab.video("m0.mp4"), (lab.folder / "m0").mkdir()
    folder(lab, "m1", range(60))
    shutil.copytree(lab.folder / "videos/m1", lab.folder / "m1")
    table = lab.file("t.csv", "video,label,start,end\nm0,rear,1,2\nm1,rear,1,2\n")
    assert "different files" not in lab.command("table", table, "--bouts")
    for number in range(30, 60):
        lab.file(f"m1/img_{number:04}.png", "another picture")
    shutil.copytree(lab.folder / "m1", lab.folder / "m0", dirs_exist_ok=True)
    assert "took m0 to be" in lab.command("table", table, "--bouts") and "; m1 to be" in lab.said


def test_a_damaged_note_of_origins_is_written_again(lab):
    lab.video("a.mp4"), lab.file(".bouts.csv.origins", "")
    lab.command("table", lab.file("t.csv", "video,label,start,end\na,rear,1,2\n"), "--bouts")
    assert "videos/a.mp4" in (lab.folder / ".bouts.csv.origins").read_text()


def test_the_labs_own_label_is_never_taken_apart(lab):
    lab.video("a.mp4")
    rows = "a,groom,1,2,dam", "a,pup: groom,3,4,dam", "a,groom,5,6,pup"
    table = lab.file("t.csv", "\n".join(["video,label,start,end,subject", *rows]))
    labels = lab.read("table", table, *JOINED, columns=["label"])
    assert labels == [("dam: groom",), ("dam: pup: groom",), ("pup: groom",)]


@pytest.mark.parametrize("unwanted", ["male: rear", "female: rear"])
def test_predictions_whose_description_was_typed_over_are_filtered_too(lab, unwanted):
    labels = [unwanted, "female: groom"]
    flags = *JOINED, "--ignore=label=rear"
    assert second_round(lab, labels, *flags, description="checked") == ["female: groom"]


def test_the_advised_filter_drops_a_prediction_by_its_whole_label(lab):
    flags = "--column=label=category", "--ignore=label=rear"
    assert second_round(lab, ["posture", "care"], *flags) == ["posture", "care"]
    assert "add --ignore label=posture" in lab.said
    assert second_round(lab, ["posture", "care"], *flags, "--ignore=label=posture") == ["care"]
    flags = *JOINED, "--ignore=modifiers=head", "--ignore=label=female: groom"
    assert second_round(lab, ["male: rear", "female: groom"], *flags) == ["male: rear"]


def test_a_code_with_a_colon_that_a_corrector_adds_stays_whole(lab):
    assert second_round(lab, ["pup: groom"], *JOINED, subject="female") == ["female: pup: groom"]
