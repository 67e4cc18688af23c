"""Predicted bouts as tables, and as files that read back."""

import json
from dataclasses import replace

import numpy as np
import pytest

from hotpool.annotations.predicted import Predicted
from hotpool.api.annotation_files import AnnotationFiles, keys_of, one_text
from hotpool.cli.bouts import give_bouts
from hotpool.datasets.bouts import Bout
from hotpool.errors import InputError
from hotpool.store.places import Places
from tests.annotations import projects

GROOM = "Körper <putzen>"
BOUTS = ((GROOM, 0.5, 2.125), ("rear", 1, 3), (GROOM, 2.125, 4), ("bite", 2.27, 2.27))
OUTS = {"boris": "out/p.boris", "elan": "out", "activitynet": "out/p.json"}


def predicted(name, bouts=BOUTS, key="a", path="", stretch=None):
    behaviours, found = (GROOM, "bite", "dig", "rear"), tuple(Bout(*b, 0.9) for b in bouts)
    edges = np.arange(201) / 10
    return Predicted(name, key, str(path), behaviours, frozenset({"bite"}), found, edges, stretch)


def write(lab, tool):
    names = ["day 1/a.mp4", "day 2/a.mp4", "b.mp4"]
    for name in names:
        lab.video(name)
    bouts = dict(zip(names, (BOUTS, BOUTS[:1], ()), strict=True))
    keys, folder = keys_of(names), lab.folder / "videos"
    recordings = [predicted(name, bouts[name], keys[name], folder / name) for name in names]
    AnnotationFiles(tool, lab.folder / OUTS[tool], names).write(recordings, Places())
    return sorted((lab.folder / "out").iterdir())


@pytest.mark.parametrize("tool", OUTS)
def test_a_file_reads_back_as_the_same_bouts(lab, tool):
    rows = [row for row in lab.read(tool, *write(lab, tool)) if row[2] is not None]
    assert rows == [*(("day 1/a.mp4", *bout) for bout in BOUTS), ("day 2/a.mp4", *BOUTS[0])]


@pytest.mark.parametrize("tool", OUTS)
def test_a_file_is_replaced_only_until_it_is_corrected(lab, tool):
    write(lab, tool)
    [path] = [path for path in write(lab, tool) if "2270" in path.read_text().replace(".27", "270")]
    path.write_text(corrected := path.read_text().replace("rear", "dig"))
    with pytest.raises(InputError, match="somebody's own scoring or corrections"):
        write(lab, tool)
    assert path.read_text() == corrected


@pytest.mark.parametrize("tool", OUTS)
def test_predictions_that_come_back_unchanged_are_named(lab, tool):
    said = lab.command(tool, *write(lab, tool))
    assert "the bouts of day 1/a.mp4, day 2/a.mp4 are hotpool's own predictions" in said


def test_a_saved_project_still_tells_which_observations_were_corrected(lab):
    project = json.loads(write(lab, "boris")[0].read_text())
    for observation in project["observations"].values():
        # BORIS adds each event's frame number.
        observation["events"] = [[*event, 7] for event in observation["events"]]
    project["observations"]["day 1/a.mp4"]["events"][0][0] += 0.1
    assert "the bouts of day 2/a.mp4 are" in lab.command("boris", lab.file("saved.boris", project))
    assert "predictions" not in lab.command("boris", "saved.boris", "--only=observation=day 1*")


def test_a_project_finds_its_videos_beside_it_and_knows_its_instants(lab):
    [path] = write(lab, "boris")
    project = json.loads(path.read_text("ascii"))
    kinds = {b["code"]: b["type"] for b in project["behaviors_conf"].values()}
    assert kinds == dict.fromkeys((GROOM, "dig", "rear"), "State event") | {"bite": "Point event"}
    observation = project["observations"]["b"]
    assert observation["file"]["1"] == ["../videos/b.mp4"]
    assert observation["media_info"]["length"] == {"../videos/b.mp4": 20}
    assert observation["media_info"]["fps"] == {"../videos/b.mp4": 10}


@pytest.mark.parametrize("tool", OUTS)
def test_a_predicted_stretch_reads_back_as_all_that_was_watched(lab, tool):
    lab.video("a.mp4")
    part = predicted("a", BOUTS[1:2], path=lab.folder / "videos/a.mp4", stretch=(0.5, 9))
    AnnotationFiles(tool, lab.folder / OUTS[tool], ["a"]).write([part], Places())
    [path] = (lab.folder / "out").iterdir()
    assert lab.read(tool, path) == [("a.mp4", None, 0.5, 9), ("a.mp4", "rear", 1, 3)]
    assert list(part.summary_rows())[-1] == ("a", "rear", 1, 2, 2, 0.5)


@pytest.mark.parametrize("tool", OUTS)
def test_a_bout_that_is_added_outside_the_predicted_stretch_is_warned_of(lab, tool):
    lab.video("a.mp4")
    bouts, video = (BOUTS[1], ("dig", 12, 13)), lab.folder / "videos/a.mp4"
    part = predicted("a", bouts, path=video, stretch=(0.5, 9))
    AnnotationFiles(tool, lab.folder / OUTS[tool], ["a"]).write([part], Places())
    assert "left out 1 bout(s) outside" in lab.command(tool, *(lab.folder / "out").iterdir())


def test_a_table_of_predictions_names_a_stretch_by_its_id(lab):
    lab.video("a.mp4")
    rows = "a.mp4@0.5-9,rear,1,3,0.9\na.mp4@0.5-9,dig,12,13,"
    path = lab.file("p.csv", f"video,label,start,end,probability\n{rows}")
    assert "left out line 3, whose bout is outside" in lab.command("table", path)
    assert lab.read("table", path) == [("a.mp4", None, 0.5, 9), ("a.mp4", "rear", 1, 3)]
    assert keys_of(["a.mp4@0.5-9"]) == {"a.mp4@0.5-9": "a"}


@pytest.mark.parametrize("tool", OUTS)
def test_stretches_of_namesakes_read_back(lab, tool):
    files = ["1/a.mp4", "2/a.mp4"]
    keys, parts = keys_of([f"{file}@0.5-9" for file in files]), []
    for file, (name, key) in zip(files, keys.items(), strict=True):
        lab.video(file)
        parts.append(predicted(name, BOUTS[1:2], key, lab.folder / "videos" / file, (0.5, 9)))
    AnnotationFiles(tool, lab.folder / OUTS[tool], list(keys)).write(parts, Places())
    rows = lab.read(tool, *sorted((lab.folder / "out").iterdir()))
    assert [row for row in rows if not row[1]] == [(file, None, 0.5, 9) for file in files]


def test_every_behaviour_has_a_count_a_total_a_mean_and_a_latency():
    assert [row[1:] for row in predicted("a").summary_rows()] == [
        (GROOM, 2, 3.5, 1.75, 0.5),
        ("bite", 1, 0, 0, 2.27),
        ("dig", 0, 0, None, None),
        ("rear", 1, 2, 2, 1),
    ]


def test_each_frame_shows_the_bouts_that_cover_its_middle():
    table = np.array([row[1:] for row in predicted("a").frame_rows()])
    assert table[:, :2].tolist() == [[frame, frame / 10] for frame in range(200)]
    frames = [np.flatnonzero(column).tolist() for column in table[:, 2:].T]
    assert frames == [list(range(5, 40)), [22], [], list(range(10, 30))]
    assert [row[1] for row in predicted("a", stretch=(0.3, 0.6)).frame_rows()] == [3, 4, 5]
    after_a_loss = replace(predicted("a", stretch=(0.3, 0.6)), frame_numbers=np.arange(200) + 7)
    assert [row[1] for row in after_a_loss.frame_rows()] == [10, 11, 12]


@pytest.mark.parametrize(
    ("flags", "label"),
    [
        (["--only", "category=animal"], "rear"),
        (["--only", "subject=male"], "rear"),
        (["--column", "label=category", "--ignore", "label=lamp"], "animal"),
        (["--column", "label=subject+label", "--only", "label=rear"], "male: rear"),
    ],
)
def test_corrected_predictions_pass_the_options_that_made_their_labels(lab, flags, label):
    lab.video("a.mp4"), lab.video("b.mp4")
    events = [(1, "rear", "male"), (2, "rear", "male"), (3, "lamp", "room"), (4, "lamp", "room")]
    scored = {"one": projects.observation(["a.mp4"], events)}
    own = projects.project(scored, states=("rear", "lamp"), points=())
    for number, category in enumerate(("animal", "apparatus")):
        own["behaviors_conf"][str(number)]["category"] = category
    bouts = (Bout(label, 5, 6, 0.9),)
    recording = replace(predicted("b", path=lab.folder / "videos/b.mp4"), bouts=bouts)
    text = one_text("boris", [replace(recording, behaviours=(label,))], lab.folder)
    corrected = text.replace(" 6,", " 7,")
    files = lab.file("own.boris", own), lab.file("predicted.boris", corrected)
    assert lab.read("boris", *files, *flags) == [("a.mp4", label, 1, 2), ("b.mp4", label, 5, 7)]
    assert "Warning" not in lab.said


def test_corrected_elan_predictions_pass_a_filter_on_the_labs_tiers(lab):
    lab.video("a.mp4"), lab.video("b.mp4")
    a, b = (
        one_text("elan", [predicted(n, BOUTS[1:2], path=lab.folder / "videos" / n)], lab.folder)
        for n in ("a.mp4", "b.mp4")
    )
    own = a.replace('TIER_ID="rear"', 'TIER_ID="male"').replace("Model-labelled by hotpool", "")
    files = lab.file("a.eaf", own), lab.file("b.eaf", b.replace('"3000"', '"4000"'))
    rows = lab.read("elan", *files, "--only", "tier=male")
    assert rows == [("a.mp4", "rear", 1, 3), ("b.mp4", "rear", 1, 4)]
    # A corrected text stays on the tier that hotpool named.
    lab.file("a.eaf", own.replace(">rear<", ">dig<"))
    lab.file("b.eaf", b.replace(">rear<", ">dig<"))
    lab.video("c.mp4"), lab.file("c.eaf", own.replace("a.mp4", "c.mp4"))
    assert lab.read("elan", *files, "c.eaf", "--only", "tier=male")[1] == ("b.mp4", "dig", 1, 3)
    lab.file("a.eaf", own)
    # A tier that the corrector chose counts.
    lab.file("b.eaf", b.replace('TIER_ID="rear"', 'TIER_ID="female"'))
    assert lab.read("elan", *files, "--only", "tier=male")[1] == ("b.mp4", None, None, None)
    assert lab.read("elan", *files, "--column", "label=tier")[1] == ("b.mp4", "female", 1, 3)


def test_corrected_predictions_get_no_field_that_nobody_gave_them(lab):
    lab.video("a.mp4"), lab.video("b.mp4")
    events = [(1, "rear", "m1"), (2, "rear", "m1"), (3, GROOM, "keeper"), (4, GROOM, "keeper")]
    scored = {
        "one": projects.observation(["a.mp4"], events, independent_variables={"light": "day"})
    }
    own = lab.file("own.boris", projects.project(scored, states=("rear", GROOM), points=()))
    recording = predicted("b", BOUTS[:2], path=lab.folder / "videos/b.mp4")
    files = own, lab.file("b.boris", text := one_text("boris", [recording], lab.folder))

    rows = lab.read("boris", *files, "--column=group=subject", "--ignore=subject=keeper")
    assert rows[1:] == [("b.mp4", *bout) for bout in BOUTS[:2]]
    assert "--column gives b.mp4 no group" in lab.said
    assert lab.read("boris", *files, "--only=subject=m1")[1:] == [("b.mp4", *BOUTS[1])]
    assert f"b.boris, {GROOM!r}: has no subject, so --only leaves out" in lab.said

    text = text.replace('"rear"', '"day: rear"')
    lab.file("b.boris", text.replace('_variables": {}', '_variables": {"light": "day"}'))
    assert ("b.mp4", "day: rear", 1, 3) in lab.read("boris", *files, "--column=label=light+label")


def test_an_elan_file_is_not_replaced_by_that_of_a_namesake(lab):
    def write_one(name, bouts):
        lab.video(name)
        recording = predicted(name, bouts, path=lab.folder / "videos" / name)
        AnnotationFiles("elan", lab.folder / "out", [name]).write([recording], Places())

    for _ in range(2):
        write_one("day 1/a.mp4", BOUTS[:1]), write_one("day 2/a.mp4", BOUTS[1:2])
    files = sorted((lab.folder / "out").iterdir())
    assert lab.read("elan", *files) == [("day 1/a.mp4", *BOUTS[0]), ("day 2/a.mp4", *BOUTS[1])]
    assert len(files) == 2
    (lab.folder / "videos/day 1").rename(lab.folder / "videos/first")
    write_one("first/a.mp4", BOUTS[:1])
    assert sorted((lab.folder / "out").iterdir()) == files


def test_namesakes_that_were_typed_alike_each_get_an_elan_file(lab):
    for day in "123":
        lab.video(f"{day}/a.mp4")
        recording = predicted("a.mp4", path=lab.folder / "videos" / day / "a.mp4")
        AnnotationFiles("elan", lab.folder / "out", ["a.mp4"]).write([recording], Places())
    assert len(list((lab.folder / "out").iterdir())) == 3


def test_a_behaviour_cannot_take_the_name_of_a_column_of_the_frame_table(capsys):
    give_bouts([], [], ["seconds", "dig"], "frames", None, False, Places())
    assert capsys.readouterr().out.strip() == "video,frame,seconds,seconds (behaviour),dig"
    give_bouts([], [], ["frame", "frame (behaviour)"], "frames", None, False, Places())
    assert len(set(capsys.readouterr().out.strip().split(","))) == 5


def test_no_two_videos_get_one_key_where_a_name_is_anothers_stem():
    assert len(set(keys_of(["a.avi", "a.mp4", "a.avi.mp4"]).values())) == 3


def test_a_bout_that_is_rounded_to_before_its_stretch_has_no_negative_latency():
    label, start, *_ = BOUTS[0]
    part = predicted("a", BOUTS[:1], stretch=(start + 0.0003, 19))
    assert [row[-1] for row in part.summary_rows() if row[1] == label] == [0]
