import gzip
import json

import pytest

from tests.annotations.projects import observation, project

GROOM = [(1, "groom"), (3, "groom")]


def one(lab, *arguments, **more):
    return lab.file("p.boris", project({"day 1": observation(*arguments, **more)}))


def test_overlapping_bouts_instants_and_subjects_are_kept(lab):
    lab.video("a.mp4")
    events = [(1, "groom", "ann"), (2, "groom", "bo"), (2.5, "rear"), (3, "groom", "ann")]
    events += [(4, "bite", "bo"), (5, "rear"), (6, "groom", "bo")]
    path = one(lab, [r"D:\Lab\raw\a.mp4"], events)
    assert lab.read("boris", path, columns=("label", "start", "end", "subject")) == [
        ("groom", 1, 3, "ann"),
        ("groom", 2, 6, "bo"),
        ("rear", 2.5, 5, None),
        ("bite", 4, 4, "bo"),
    ]
    assert "4 bout(s) in 1 recording(s): groom (2)" in lab.said
    apart = lab.read("boris", path, "--column", "label=Subject+Behavior", columns=["label"])
    assert apart == [("ann: groom",), ("bo: groom",), ("rear",), ("bo: bite",)]
    assert lab.read("boris", path, "--only", "subject=ann") == [("a.mp4", "groom", 1, 3)]


def test_a_stop_belongs_to_the_start_with_its_modifiers(lab):
    lab.video("a.mp4")
    events = [(t, "groom", "", how) for t, how in enumerate(["paw", "None", "None", "paw"])]
    path = one(lab, ["a.mp4"], events)
    assert [row[1:] for row in lab.read("boris", path)] == [("groom", 0, 3), ("groom", 1, 2)]
    assert "ignored the modifiers of 'groom'" in lab.said
    labels = lab.read("boris", path, "--column", "label=label+modifiers", columns=["label"])
    assert labels == [("groom: paw",), ("groom",)]


def test_sets_of_modifiers_with_the_same_values_stay_apart(lab):
    lab.video("a.mp4")
    ways = ["head|None", "None|head", "head|None", "None|head"]
    path = one(lab, ["a.mp4"], [(t, "groom", "", how) for t, how in enumerate(ways)])
    rows = lab.read("boris", path, "--column", "label=label+modifiers")
    assert [row[1:] for row in rows] == [("groom: head", 0, 2), ("groom: None|head", 1, 3)]


@pytest.mark.parametrize("lengths", [(20, 20, 20), ()])
def test_times_run_on_through_an_observations_files(lab, lengths):
    for name in "abcd":
        lab.video(f"{name}.mp4")
    events = [(118, "groom"), (123.5, "groom"), (120, "bite"), (115, "rear"), (120, "rear")]
    long = observation(["a.mp4", "b.mp4", "c.mp4"], events, lengths, **{"time offset": 100})
    path = lab.file("p.boris", project({"long": long, "short": observation(["d.mp4"], GROOM)}))
    assert lab.read("boris", path, columns=("video", "label", "start", "end", "group")) == [
        ("a.mp4", "rear", 15, 20, "long"),
        ("a.mp4", "groom", 18, 20, "long"),
        ("b.mp4", "bite", 0, 0, "long"),
        ("b.mp4", "groom", 0, 3.5, "long"),
        ("c.mp4", ";", None, None, "long"),
        ("d.mp4", "groom", 1, 3, None),
    ]


def test_a_files_date_is_taken_off_the_times(lab):
    lab.video("a.mp4")
    dated = {"media_creation_date_as_offset": True}
    dated["media_info"] = {"media_creation_time": {"a.mp4": 1_700_000_000}}
    path = one(lab, ["a.mp4"], [(1_700_000_002.125, "bite")], **dated)
    assert lab.read("boris", path) == [("a.mp4", "bite", 2.125, 2.125)]


def test_only_the_time_interval_was_watched(lab):
    lab.video("a.mp4")
    limits = {"observation time interval": [5, 15], "time offset": 1}
    path = one(lab, ["a.mp4"], [*GROOM, (8, "bite")], **limits)
    assert lab.read("boris", path) == [("a.mp4", None, 5, 15), ("a.mp4", "bite", 7, 7)]
    assert "left out 1 bout(s) outside the time interval of 'day 1'" in lab.said


def test_observations_with_no_video_or_no_events_are_no_background(lab):
    lab.video("a.mp4"), lab.video("b.mp4")
    observations = {
        "done": observation(["a.mp4"], GROOM),
        "again": observation(["a.mp4"], []),
        "to do": observation(["b.mp4"], []),
        "gone": observation(["c.mp4"], []),
        "field": {"type": "LIVE", "file": [], "events": [[1, "", "groom", "", ""]]},
        "traps": {"type": "IMAGES", "events": [[None, "", "bite", "", "", 1, "x.jpg"]]},
    }
    with gzip.open(lab.folder / "p.boris.gz", "wt") as file:
        json.dump(project(observations), file)
    assert lab.read("boris", "p.boris.gz") == [("a.mp4", "groom", 1, 3), ("b.mp4", *[None] * 3)]
    for doubt in ("'field', 'traps'", "nothing is marked in b.mp4", "not found: c.mp4"):
        assert doubt in lab.said


def test_a_variable_called_group_is_ours_only_if_asked(lab):
    lab.video("a.mp4"), lab.video("b.mp4")
    both = {n: observation([f"{n}.mp4"], GROOM, independent_variables={"Group": n}) for n in "ab"}
    path = lab.file("p.boris", project(both))
    assert lab.read("boris", path, columns=["group"]) == [(None,), (None,)]
    assert lab.read("boris", path, "--column", "group=Group", columns=["group"]) == [("a",), ("b",)]


@pytest.mark.parametrize(
    ("events", "message"),
    [
        (
            [(2, "groom", "bo")],
            "observation 'day 1': 'groom' of bo at 2 s in a.mp4 starts and never",
        ),
        (
            [(2, "rear"), (31, "rear")],
            "'rear' from 2 s to 31 s is past the end of a.mp4, which lasts",
        ),
        ([(-2, "bite")], "'bite' is at -2 s, before the start of a.mp4"),
        ([(2, "dig")], "'dig' at 2 s in a.mp4 is not in the ethogram"),
        ([("soon", "bite")], "is not a BORIS project (observations > day 1 > events > 0 > 0"),
        ([], "no bout is marked"),
    ],
)
def test_a_bad_event_is_named_with_its_file(lab, events, message):
    lab.video("a.mp4")
    said = lab.refusal("boris", one(lab, ["a.mp4"], events))
    assert "p.boris" in said and message in said


SOURCE = (
    "Observation id,Observation type,Source,Time offset (s),Media duration (s),Subject,Behavior"
)
FILES = "x,Media file(s),player #1:C:/v/a.mp4;C:/v/b.mp4|player #2:c.mp4,10,20.000;20.000|9.000"
EXPORTS = {
    "aggregated": f"""{SOURCE},Behavior type,Start (s),Stop (s),Media file name
        {FILES},No focal subject,groom,STATE,28.000,33.125,C:/v/a.mp4
        {FILES},No focal subject,bite,POINT,35.000,35.000,C:/v/b.mp4""",
    "tabular": f"""{SOURCE},Modifier #1,Behavior type,Time,Media file name
        {FILES},,groom,,START,28.000,C:/v/a.mp4
        {FILES},,groom,,STOP,33.125,C:/v/b.mp4
        {FILES},,bite,,POINT,35.000,C:/v/b.mp4""",
    "old aggregated": """Observation id;Media file;Total length;Behavior;Start (s);Stop (s)
        x;b.mp4;40,000;bite;25;25
        x;a.mp4;40,000;groom;18;23,125""",
    "old tabular": """Observation id,x
        Player #1,a.mp4
        Player #1,b.mp4
        Time offset (s),10.0

        Time,Media file path,Total length,Subject,Behavior,Comment,Status
        28,a.mp4,40.000,,groom,,START
        33.125,b.mp4,40.000,,groom,,STOP
        35,b.mp4,40.000,,bite,,POINT""",
}


def test_an_export_that_a_spreadsheet_has_rearranged_gives_the_same_fields(lab):
    lab.video("a.mp4")
    header = "Source,Time offset (s),Modifier #2,Modifier #1,Subject,Behavior,Behavior type,Time"
    path = lab.file("e.csv", f"{header}\na.mp4,-2E+00,left,,No\xa0focal subject,bite,POINT,1")
    flags, columns = ("--column", "label=label+modifiers"), ("label", "start", "subject")
    assert lab.read("boris", path, *flags, columns=columns) == [("bite: None|left", 3, None)]


@pytest.mark.parametrize("variable", ["Animal_ID", "Source", "Status", "Stop", "Observation day"])
def test_an_exports_variables_have_the_names_that_the_project_gave_them(lab, variable):
    lab.video("a.mp4"), lab.video("b.mp4")
    header = f"Observation id,Source,FPS,{variable},Subject,Behavior,Behavior type,Time"
    rows = "x,a.mp4,10,wild,,bite,POINT,2", "y,b.mp4,10,tame,,bite,POINT,3"
    path = lab.file("events.csv", "\n".join([header, *rows]))
    assert lab.read("boris", path, "--ignore", f"{variable}=tame") == [("a.mp4", "bite", 2, 2)]


@pytest.mark.parametrize("kind", EXPORTS)
def test_every_export_gives_the_same_bouts(lab, kind):
    lab.video("a.mp4"), lab.video("b.mp4")
    assert lab.read("boris", lab.file("events.csv", EXPORTS[kind])) == [
        ("a.mp4", "groom", 18, 20),
        ("b.mp4", "groom", 0, 3.125),
        ("b.mp4", "bite", 5, 5),
    ]


@pytest.mark.parametrize(
    ("kind", "old", "new", "message"),
    [
        ("tabular", "STOP", "START", "line 2: 'groom' at 18 s in a.mp4 starts and never ends"),
        ("tabular", "START", "POINT", "line 3: 'groom' at 3.125 s in b.mp4 stops, but never"),
        ("aggregated", "33.125", "NA", "line 2: 'groom' at 18 s in a.mp4 starts and never ends"),
        ("aggregated", "33.125", "late", "line 2: the time is 'late'"),
        ("aggregated", "33.125", "27", "line 2: 'groom' in a.mp4 ends at 17 s, before its start"),
        ("old aggregated", "x;a.mp4;40,000;groom;18;23,125", "", "Give the .boris project"),
        ("old aggregated", "Behavior", "Action", "is neither a .boris project nor"),
    ],
)
def test_a_bad_export_is_named_with_its_line(lab, kind, old, new, message):
    lab.video("a.mp4"), lab.video("b.mp4")
    assert message in lab.refusal("boris", lab.file("e.csv", EXPORTS[kind].replace(old, new)))


def test_the_test_files_of_boris_itself_agree_with_their_exports(lab, shared):
    first, second = (f"video_test_25fps_{seconds}s.mp4" for seconds in (180, 360))
    lab.video(first, 180), lab.video(second, 360)
    files, columns = shared / "formats/boris", ("video", "label", "start", "end", "subject")

    def bouts(name, *flags):
        return lab.read("boris", files / name, *flags, columns=columns)

    assert "'observation #1' (4 marked)" in lab.refusal("boris", files / "project.boris")
    single = bouts("project.boris", "--only", "observation=observation #1")
    assert single[0] == (second, "s", 3.3, 7.75, "subject1") and len(single) == 4
    assert bouts("tabular_events.csv") == bouts("tabular_events.xlsx") == single
    double = bouts("project.boris", "--observer", "observation #2")
    assert double[6] == (second, "s", 47.805, 73.53, None)
    # The export leaves the first length to the video, and this one is 0.04 s longer.
    assert bouts("aggregated_events.tsv") == [pytest.approx(row, abs=0.041) for row in double]


def test_each_of_several_files_begins_at_its_own_date(lab):
    day, files = 1_700_000_000, ["b.mp4", "a.mp4"]
    for name in files:
        lab.video(name)
    dated = {"media_creation_date_as_offset": True}
    dates = {"a.mp4": day, "b.mp4": day + 600}
    dated["media_info"] = {"media_creation_time": dates, "length": dict.fromkeys(files, 20)}
    events = [(day + 5, "bite"), (day + 18, "groom"), (day + 603, "groom"), (day + 615, "bite")]
    assert lab.read("boris", one(lab, files, events, **dated)) == [
        ("a.mp4", "bite", 5, 5),
        ("a.mp4", "groom", 18, 20),
        ("b.mp4", "groom", 0, 3),
        ("b.mp4", "bite", 15, 15),
    ]


def test_an_interval_runs_on_through_the_files_and_keeps_the_instants_at_its_ends(lab):
    lab.video("a.mp4"), lab.video("b.mp4")
    events = [(0, "groom"), (1, "groom"), (1, "bite"), (25, "bite"), (26, "bite")]
    events += [(25, "rear"), (27, "rear")]
    path = one(lab, ["a.mp4", "b.mp4"], events, (20, 20), **{"observation time interval": [1, 25]})
    assert lab.read("boris", path) == [
        ("a.mp4", None, 1, 20),
        ("a.mp4", "bite", 1, 1),
        ("b.mp4", None, 0, 5),
        ("b.mp4", "bite", 5, 5),
    ]


def test_an_instant_is_kept_where_the_interval_ends_with_a_file(lab):
    lab.video("a.mp4"), lab.video("b.mp4")
    limits = {"observation time interval": [1, 20]}
    path = one(lab, ["a.mp4", "b.mp4"], [(20, "bite")], (20, 20), **limits)
    assert lab.read("boris", path) == [("a.mp4", None, 1, 20), ("a.mp4", "bite", 20, 20)]


def test_an_interval_may_start_at_zero_and_a_category_may_be_the_label(lab):
    lab.video("a.mp4")
    content = project({"x": observation(["a.mp4"], GROOM, **{"observation time interval": [0, 9]})})
    content["behaviors_conf"]["0"]["category"] = "care"
    rows = lab.read("boris", lab.file("p.boris", content), "--column", "label=category")
    assert rows == [("a.mp4", None, 0, 9), ("a.mp4", "care", 1, 3)]


def test_joined_exports_may_repeat_their_header_and_end_in_a_total(lab):
    header = "Observation id,Media file,Total length,Cage,Behavior,Start (s),Stop (s)"
    lines = [header, "x,a.mp4,20,c1,groom,1,2", header, "y,b.mp4,20,c2,rear,3,4", "Total,,,,,4,6"]
    lab.video("a.mp4"), lab.video("b.mp4")
    path, columns = lab.file("e.csv", "\n".join(lines)), ("video", "start", "end", "group")
    rows = lab.read("boris", path, "--column", "group=cage", columns=columns)
    assert rows == [("a.mp4", 1, 2, "c1"), ("b.mp4", 3, 4, "c2")]
    assert "Warning" not in lab.said


def test_an_old_tabular_export_has_its_variables_among_its_titles(lab):
    lab.video("a.mp4"), lab.video("b.mp4")
    text = EXPORTS["old tabular"].replace("\n\n", "\nvariable,value\nDose,high\n\n")
    rows = lab.read("boris", lab.file("e.csv", text), "--column=label=dose", columns=["label"])
    assert set(rows) == {("high",)}


def test_a_semicolon_in_a_videos_name_does_not_part_two_files(lab):
    lab.video("a;1.mp4"), lab.video("b.mp4")
    header = "Source,Media duration (s),Subject,Behavior,Behavior type,Time,Media file name"
    rows = [f"a;1.mp4;b.mp4,20;20,,bite,POINT,{end}" for end in ("2,a;1.mp4", "23,b.mp4")]
    read = lab.read("boris", lab.file("e.csv", "\n".join([header, *rows])))
    assert read == [("a;1.mp4", "bite", 2, 2), ("b.mp4", "bite", 3, 3)]


def test_two_files_of_an_observation_cannot_be_one_video(lab):
    lab.video("a.mp4")
    path = one(lab, ["D:/card1/a.mp4", "D:/card2/a.mp4"], [(1, "bite"), (25, "bite")], (20, 20))
    assert "would both be the video a.mp4" in lab.refusal("boris", path)


@pytest.mark.parametrize(
    ("second", "cause"),
    [("b.mp4,May 1", "source 'b.mp4', but 'a.mp4'"), ("a.mp4,May 2", "observation date 'May 2'")],
)
def test_two_observations_with_one_id_in_joined_exports_are_refused(lab, second, cause):
    lab.video("a.mp4"), lab.video("b.mp4")
    header = "Observation id,Source,Observation date,Behavior,Start (s),Stop (s)"
    lines = [header, "1,a.mp4,May 1,groom,1,2", "1,,,groom,3,4"]
    assert len(lab.read("boris", lab.file("e.csv", "\n".join(lines)))) == 2
    said = lab.refusal("boris", lab.file("e.csv", "\n".join([*lines, f"1,{second},groom,5,6"])))
    assert f"e.csv, line 4: the observation '1' has the {cause}" in said


def with_variables(lab, **by_video):
    observations = {}
    for name, variables in by_video.items():
        lab.video(f"{name}.mp4")
        observations[name] = observation([f"{name}.mp4"], GROOM, independent_variables=variables)
    return lab.file("p.boris", project(observations))


@pytest.mark.parametrize("names", [("Experimenter", "Observer"), ("Experimenter ID", "Coder")])
def test_a_variable_called_observer_comes_before_the_experimenter(lab, names):
    a, b = (dict(zip(names, who, strict=True)) for who in (("Ann", "Bo"), ("Bo", "Ann")))
    path = with_variables(lab, a=a, b=b)
    assert lab.read("boris", path, "--only=observer=Ann", columns=["video"]) == [("b.mp4",)]


def test_a_variable_called_category_is_not_hidden_by_the_behaviours(lab):
    path = with_variables(lab, a={"Category": "pilot"}, b={"Category": "main"})
    assert "write 'own category'" in lab.refusal("boris", path, "--ignore=category=pilot")
    assert lab.read("boris", path, "--ignore=own category=pilot", columns=["video"]) == [("b.mp4",)]


def test_a_video_whose_bouts_are_in_several_groups_is_named(lab):
    lab.video("a.mp4"), lab.video("b.mp4")
    events = [(1, "bite", "m1"), (2, "bite", "m2")]
    content = project(
        {"x": observation(["a.mp4"], events), "y": observation(["b.mp4"], events[1:])}
    )
    said = lab.command("boris", lab.file("p.boris", content), "--column=group=subject")
    assert "the bouts of a.mp4 are in several groups" in said
