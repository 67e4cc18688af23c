import pytest

from hotpool.store.edits import note_written

TABLE = """"file";"Experimenter";"from";"to";"type";"ID"
"one.csv";"Ann";1.5;3;"rear";"cage"
"one.csv";"Ann";2;4;"groom";"cage"
"two.csv";"Bo";1.5;3;"rear";"cage"
"two.csv";"Bo";5;5;"bite";"cage"
"two.csv";"Bo";0;1;"_DEFAULT";"cage"
"Total";;10;16;;
"""
COLUMNS = "--column", "video=ID", "--column", "label=type"


def test_a_table_of_several_observers_bouts_asks_whose_to_use(lab):
    lab.video("cage.mp4")
    path = lab.file("all.csv", TABLE)
    assert "'Ann' (2 marked), 'Bo' (3 marked)" in lab.refusal("table", path, *COLUMNS)
    rows = lab.read("table", path, *COLUMNS, "--observer", "Bo", "--ignore", "label=_default")
    assert rows == [("cage.mp4", "rear", 1.5, 3), ("cage.mp4", "bite", 5, 5)]
    assert "--column label=NAME" in lab.refusal("table", path, *COLUMNS[:2])


def test_each_observer_may_have_a_table(lab):
    lab.video("a.mp4")
    files = [lab.file(f"{n}.csv", f"video,label,start,end\na,rear,{n},9") for n in (1, 2)]
    assert "several observers" in lab.refusal("table", *files)
    assert lab.read("table", *files, "--observer", "2") == [("a.mp4", "rear", 2, 9)]


def test_a_bout_with_no_observer_is_the_only_observers_and_else_is_refused(lab):
    lab.video("a.mp4")
    text = "video,label,start,end,rater\na,groom,1,2,Ann\na,rear,5,7,\n"
    rows = lab.read("table", lab.file("t.csv", text), "--observer", "Ann")
    assert rows == [("a.mp4", "groom", 1, 2), ("a.mp4", "rear", 5, 7)]
    said = lab.refusal("table", lab.file("t.csv", text + "a,rear,5,6,Bo"), "--observer", "Ann")
    assert "t.csv, line 3: has no observer, and 'Ann', 'Bo' scored a" in said


def test_rows_that_could_be_segments_are_checked_as_bouts_when_asked(lab):
    lab.video("a.mp4")
    frames = lab.file("f.csv", "video,label,start_frame,end_frame\na,groom,10,20")
    assert "add --bouts" in lab.command("table", frames)
    assert lab.read("table", frames, "--bouts") == [("a.mp4", "groom", 1, 2)]
    endless = lab.file("e.csv", "video,label,start,end\na,groom,1,2\na,rear,3,")
    assert "e.csv, line 3: 'rear' at 3 s" in lab.refusal("table", endless, "--bouts")


def test_segments_are_found_under_another_computers_paths_but_not_in_another_class(lab):
    lab.video("walk/a.mp4"), lab.video("walk/b.mp4")
    text = "video,label,start,end\n{}/a.mp4,x,1,2\n{}/b.mp4,y,1,2"

    def found(*folders):
        return lab.read("table", lab.file("t.csv", text.format(*folders)), columns=["video"])

    assert found(r"D:\lab", r"D:\lab") == [("walk/a.mp4",), ("walk/b.mp4",)]
    assert r"took D:\lab/a.mp4 to be walk/a.mp4" in lab.said
    assert found("run", "walk") == [("run/a.mp4",), ("walk/b.mp4",)]
    assert "1 listed video(s) not found" in lab.said
    relative = lab.file("r.csv", text.format("run", "run"))
    assert "holds none of the listed videos" in lab.refusal("table", relative)


@pytest.mark.parametrize("flags", [[], ["--bouts"]])
def test_two_recordings_of_one_name_are_not_taken_for_one(lab, flags):
    lab.video("a.mp4")
    path = lab.file("t.csv", "video,label,start,end\nday1/a.mp4,x,1,2\nday2/a.mp4,y,3,4")
    assert "day1/a.mp4 and day2/a.mp4 would both be" in lab.refusal("table", path, *flags)
    same = f"video,label,start,end\n../videos/a.mp4,x,1,2\n{lab.folder}/videos/a.mp4,y,3,4"
    assert len(lab.read("table", lab.file("t.csv", same), *flags)) == 2


def test_a_group_and_a_role_hold_whichever_observer_typed_them(lab):
    lab.video("a.mp4"), lab.video("b.mp4")
    header, flags = "video,label,start,end,rater,group,split\n", ("--observer", "Bo")
    anns, bos = "a,x,1,2,Ann,m1,train\nb,x,1,2,Ann,m2,test\n", "a,x,3,4,Bo,,\nb,x,3,4,Bo,,\n"
    one = lab.file("both.csv", header + anns + bos)
    rows = lab.read("table", one, *flags, columns=("start", "group", "split"))
    assert rows == [(3, "m1", "train"), (3, "m2", "test")]
    two = lab.file("1.csv", header + anns), lab.file("2.csv", header + bos)
    assert lab.read("table", *two, *flags, columns=("start", "group")) == [(3, "m1"), (3, "m2")]


def test_what_was_watched_of_one_subject_says_nothing_of_another(lab):
    for name in "abc":
        lab.video(f"{name}.mp4")
    text = """video,label,start,end,subject
        a,,0,10,female
        a,,10,15,male
        a,groom,12,13,male
        b,;,,,female
        c,;,,,male
        c,groom,1,2,female"""
    assert lab.read("table", lab.file("t.csv", text), "--only", "subject=male") == [
        ("a.mp4", None, 10, 15),
        ("a.mp4", "groom", 12, 13),
        ("b.mp4", None, None, None),
        ("c.mp4", ";", None, None),
    ]


def test_segments_that_are_listed_again_for_another_fold_stay_segments(lab):
    lab.video("a.mp4")
    text = "video,label,start,end,split{}\na,rear,1,2,{}\na,rear,3,4,{}"
    roles = {1: ("train", "test"), 2: ("test", "train")}
    files = [lab.file(f"{n}.csv", text.format(n, *roles[n])) for n in roles]
    assert lab.read("table", *files, columns=("id", "split1", "split2")) == [
        ("a.mp4@1-2", "train", "test"),
        ("a.mp4@3-4", "test", "train"),
    ]


def test_frames_subjects_roles_and_watched_stretches_are_kept(lab):
    lab.video("a.mp4"), lab.video("b.mp4")
    text = """video,label,start_frame,end_frame,animal,split
        a,bite,15,15,male,train
        A.mp4,,0,100,,
        b,,,,,test"""
    columns = "video", "label", "start", "end", "subject", "split"
    assert lab.read(
        "table", lab.file("t.csv", text), "--column", "subject=animal", columns=columns
    ) == [
        ("a.mp4", None, 0, 10, None, "train"),
        ("a.mp4", "bite", 1.5, 1.5, "male", "train"),
        ("b.mp4", ";", None, None, None, "test"),
    ]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("a,rear,2,,train", "t.csv, line 3: 'rear' at 2 s in a.mp4 starts and never ends"),
        ("a,rear,2,50,train", "t.csv, line 3: 'rear' from 2 s to 50 s is past the end of a.mp4"),
        ("a,rear,2,3,test", "t.csv, line 3: the split of a is 'test' here, and 'train' in line 2"),
    ],
)
def test_a_bad_row_is_named_with_its_line(lab, row, message):
    lab.video("a.mp4")
    text = f"video,label,start,end,split\na,bite,1,1,train\n{row}"
    assert message in lab.refusal("table", lab.file("t.csv", text))


def test_each_folds_tables_may_repeat_a_recording(lab):
    lab.video("a.mp4"), lab.video("b.mp4")
    sides = {"train_split_1": "a", "test_split_1": "b", "train_split_2": "b", "test_split_2": "a"}
    files = [lab.file(f"{n}.csv", f"video,label,start,end\n{v},rear,1,2") for n, v in sides.items()]
    rows = lab.read("table", *files, "--bouts", columns=("video", "split1", "split2"))
    assert rows == [("a.mp4", "train", "test"), ("b.mp4", "test", "train")]


def test_frames_are_timed_at_the_tables_own_rate(lab):
    lab.video("a.mp4")
    path = lab.file("t.csv", "video,label,start_frame,end_frame,fps\na,rear,10,30,20")
    assert lab.read("table", path, "--bouts") == [("a.mp4", "rear", 0.5, 1.5)]


def test_a_stretch_in_which_nothing_happens_says_nothing_of_the_rest(lab):
    lab.video("a.mp4"), lab.video("b.mp4")
    path = lab.file("t.csv", "video,label,start,end\na,;,0,4\nb,rear,1,2\nb,;,2,5")
    assert lab.read("table", path, "--bouts") == [("a.mp4", None, 0, 4), ("b.mp4", "rear", 1, 2)]


def test_two_tables_of_one_stretch_are_rivals_also_if_one_counts_frames(lab):
    lab.video("a.mp4")
    seconds = lab.file("s.csv", "video,label,start,end\na,,0,9\na,rear,1,2")
    frames = lab.file("f.csv", "video,label,start_frame,end_frame\na,,50,80\na,rear,60,70")
    assert "several observers" in lab.refusal("table", seconds, frames)


PREDICTED = "video,label,start,end,probability\nvideos/b.mp4,male: rear,5,7.125,0.9\n"


@pytest.mark.parametrize(
    "flags", [["--only=label=rear"], ["--only=subject=male"], ["--column=video=ID"]]
)
def test_a_table_of_corrected_predictions_meets_the_options_of_the_labs_own(lab, flags):
    lab.video("a.mp4"), lab.video("b.mp4")
    first = "ID" if "ID" in flags[0] else "video"
    own = lab.file("own.csv", f"{first},label,start,end,subject\na,rear,1,2,male\n")
    rows = lab.read(
        "table", own, lab.file("p.csv", PREDICTED), "--column=label=subject+label", *flags
    )
    assert rows == [("a.mp4", "male: rear", 1, 2), ("b.mp4", "male: rear", 5, 7.125)]


def test_a_corrected_subject_replaces_that_part_of_a_predicted_label(lab):
    lab.video("a.mp4"), lab.video("b.mp4")
    own = lab.file("own.csv", "video,label,start,end,subject\na,rear,1,2,male\n")
    text = PREDICTED.replace("probability", "probability,subject").replace("0.9", "0.9,female")
    rows = lab.read("table", own, lab.file("p.csv", text), "--column=label=subject+label")
    assert rows[1] == ("b.mp4", "female: rear", 5, 7.125)


def test_a_table_of_predictions_is_named_until_it_is_corrected(lab):
    lab.video("b.mp4")
    note_written(lab.folder / lab.file("p.csv", PREDICTED), "predictions")
    assert "the bouts of b.mp4 are hotpool's own predictions" in lab.command("table", "p.csv")
    lab.file("p.csv", PREDICTED.replace("5,7", "4,7"))
    assert "own predictions" not in lab.command("table", "p.csv")


def test_a_copied_or_partly_corrected_table_of_predictions_is_named(lab):
    lab.video("a.mp4"), lab.video("b.mp4"), lab.video("c.mp4")
    own = lab.file("own.csv", "video,label,start,end\na,rear,1,2\n")
    rows = lab.read("table", own, lab.file("copy.csv", f"{PREDICTED.strip()}\nc.mp4,;,,,\n"))
    assert "the bouts of b.mp4 began as a model's" in lab.said
    assert rows[-1][:2] == ("c.mp4", ";")
    assert "began as" not in lab.command("table", own, "--bouts")


def test_bouts_beyond_the_chosen_observers_stretch_are_not_dropped_without_a_word(lab):
    lab.video("a.mp4")
    start = "video,label,start,end,observer\na,,0,10,Ann\na,rear,1,2,Ann\n"
    for times, is_named in ("11,12", True), ("9,12", False):
        path = lab.file("t.csv", f"{start}a,rear,{times},Bo\n")
        assert [row[2] for row in lab.read("table", path, "--observer=Ann") if row[1]] == [1]
        assert ("covers only a part of a.mp4" in lab.said) == is_named
    assert "covers only" not in lab.command("table", path, "--observer=Bo")


def test_two_tables_that_spell_one_video_in_two_ways_are_two_scorings(lab):
    lab.video("a.mp4")
    rows = {"ann.csv": "a.mp4,rear,1,2", "bo.csv": "videos/a.mp4,rear,4,5"}
    files = [lab.file(name, f"video,label,start,end\n{row}") for name, row in rows.items()]
    assert "a.mp4 was scored by several observers" in lab.refusal("table", *files)


def test_a_row_that_a_filter_drops_for_its_empty_subject_is_named(lab):
    lab.video("a.mp4")
    text = "video,label,start,end,subject\na,rear,1,2,male\na,rear,3,4,\na,rear,5,6,female\n"
    path = lab.file("t.csv", text)
    assert "t.csv, line 3: has no subject" in lab.command("table", path, "--only=subject=male")
    assert "several subjects" in lab.command("table", path)
    assert "several subjects" not in lab.command("table", path, "--column=label=subject+label")


def test_choosing_an_observer_keeps_the_stretch_that_only_another_scored(lab):
    lab.video("a.mp4")
    rows = (
        "a,,0,10,Ann",
        "a,rear,1,2,Ann",
        "a,,10,20,Bo",
        "a,rear,11,12,Bo",
        "a,,0,10,Cy",
        "a,rear,3,4,Cy",
    )
    path = lab.file("t.csv", "\n".join(["video,label,start,end,observer", *rows]))
    for flags, is_named in (["--observer=Ann", "--observer=Bo"], True), (["--observer=Ann"], False):
        assert [row[2] for row in lab.read("table", path, *flags) if row[1]] == [1, 11]
        assert ("only somebody else scored a.mp4" in lab.said) != is_named
