"""What holds for every tool: finding the videos, and choosing among observers."""

import unicodedata

import pytest

from hotpool.datasets.origins import origin_warnings
from tests.annotations.projects import observation, project


def bites(lab, *marked, name="p.boris"):
    """Each of `marked` is a video's path, the second of a bite, and perhaps the observer."""
    observations = {
        f"take {n}": observation(
            [path], [(time, "bite")], independent_variables={"Coder": "".join(coder)}
        )
        for n, (path, time, *coder) in enumerate(marked, 1)
    }
    return lab.file(name, project(observations))


@pytest.mark.parametrize(
    ("videos", "named", "found"),
    [
        (["day1/a.mp4", "day2/a.mp4"], r"C:\Users\jo\day2\a.mp4", "day2/a.mp4"),
        (["cohort/A.MP4"], "/Volumes/raw/a.avi", "cohort/A.MP4"),
        (["cohort2/day 1/a.mp4"], "D:/study/cohort1/day 1/a.mp4", "cohort2/day 1/a.mp4"),
        (["mouse/day 1/a.mp4"], r"D:\study\Mouse\day 1\a.mp4", "mouse/day 1/a.mp4"),
        (["mouse/day 1/a.mp4"], "D:/day 1/a.mp4", "mouse/day 1/a.mp4"),
        (["mouse/day 1/a.mp4"], "../day 1/a.mp4", "mouse/day 1/a.mp4"),
        (["a.avi", "a.mp4"], "/raw/a.avi", "a.avi"),
        (["a.mp4", "old/a.mp4"], "videos/old/a.mp4", "old/a.mp4"),
        (["möwe.mp4"], unicodedata.normalize("NFD", "/Users/jo/möwe.mp4"), "möwe.mp4"),
    ],
)
def test_a_video_is_found_under_another_computers_path(lab, videos, named, found):
    for video in videos:
        lab.video(video)
    assert lab.read("boris", bites(lab, (named, 1))) == [(found, "bite", 1, 1)]
    assert ("by its name alone" in lab.said) == ("cohort" in found)


def test_a_video_that_is_missing_or_matches_two_files_is_refused(lab):
    lab.video("x/a.mp4"), lab.video("y/a.mp4"), lab.video("c.mp4")
    said = lab.refusal("boris", bites(lab, ("E:/a.mp4", 1), ("E:/b.mp4", 1)))
    assert "p.boris, observation 'take 1': 'E:/a.mp4' could be 'x/a.mp4' or 'y/a.mp4'" in said
    assert "p.boris, observation 'take 2': the video E:/b.mp4 is not in" in said
    path = bites(lab, ("b.mp4", 1), ("c.mp4", 2))
    assert lab.read("boris", path, "--skip-missing") == [("c.mp4", "bite", 2, 2)]
    assert "left out 1 video(s) not found: b.mp4" in lab.said


def test_a_video_of_another_length_is_doubted(lab):
    lab.video("a.mp4")
    lab.command(
        "boris", lab.file("p.boris", project({"x": observation(["a.mp4"], [(1, "bite")], [60])}))
    )
    assert "the video that was scored lasts 60 s, and a.mp4 20 s" in lab.said


def test_it_asks_whose_scoring_to_use_and_takes_the_first_who_has_one(lab):
    for name in "abc":
        lab.video(f"{name}.mp4")
    marked = ("a", 1, "Ann"), ("a", 2, "Bo"), ("b", 3, "Bo"), ("b", 4, "Cy"), ("c", 5, "Cy")
    path = bites(lab, *marked)
    said = lab.refusal("boris", path)
    assert "p.boris: a.mp4 was scored by several observers: 'Ann' (1 marked), 'Bo'" in said
    assert "--observer Ann" in said
    said = lab.refusal("boris", path, "--observer", "ann")
    assert "b.mp4 was scored" in said and "a.mp4" not in said
    assert "There are 'Ann', 'Bo', 'Cy'" in lab.refusal("boris", path, "--observer", "Di")

    def times(*flags):
        return [row[2] for row in lab.read("boris", path, *flags)]

    assert times("--observer", "Ann", "--observer", "Bo") == [1, 3, 5]
    assert "only somebody else scored c.mp4" in lab.said
    assert times("--observer", "*") == [1, 2, 3, 4, 5]
    assert times("--only", "observer=Bo") == [2, 3]


def test_observers_with_a_project_each_go_by_their_files_names(lab):
    lab.video("a.mp4")
    files = [bites(lab, ("a.mp4", time), name=f"{who}.boris") for time, who in enumerate("XY")]
    assert "'X' (1 marked), 'Y' (1 marked)" in lab.refusal("boris", *files)
    assert lab.read("boris", *files, "--observer", "Y") == [("a.mp4", "bite", 1, 1)]


def test_a_video_whose_bouts_are_ignored_is_background(lab):
    lab.video("a.mp4"), lab.video("b.mp4")
    both = {"a": observation(["a"], [(1, "bite")]), "b": observation(["b"], [(1, "rear")])}
    rows = lab.read("boris", lab.file("p.boris", project(both)), "--ignore", "behaviour=r*")
    assert rows == [("a.mp4", "bite", 1, 1), ("b.mp4", ";", None, None)]


@pytest.mark.parametrize(
    ("flag", "left"),
    [
        ("--ignore=modifiers=unsure", [("b.mp4", ";")]),
        ("--only=modifiers=sure", [("b.mp4", ";")]),
        ("--only=subject=male", [("b.mp4", None)]),
        ("--only=cohort=1", []),
        ("--ignore=observation=second", []),
    ],
)
def test_a_video_with_no_bout_left_is_background_unscored_or_unwanted(lab, flag, left):
    lab.video("a.mp4"), lab.video("b.mp4")
    both = {
        name: observation([video], [(1, "bite", *event)], independent_variables={"Cohort": cohort})
        for name, video, event, cohort in [
            ("first", "a", ("male", "sure"), 1),
            ("second", "b", ("female", "unsure"), 2),
        ]
    }
    rows = lab.read("boris", lab.file("p.boris", project(both)), flag, columns=("video", "label"))
    assert rows == [("a.mp4", "bite"), *left]
    assert ("filters keep is marked in b.mp4" in lab.said) == (left == [("b.mp4", None)])


@pytest.mark.parametrize(("subject", "second"), [("male", ";"), ("female", None)])
def test_a_file_with_no_marks_is_scored_for_the_subjects_of_its_observation(lab, subject, second):
    for name in "abc":
        lab.video(f"{name}.mp4")
    observations = {
        "long": observation(["a", "b"], [(1, "bite", "male")], (20, 20)),
        "short": observation(["c"], [(1, "bite", "female"), (2, "bite", "male")]),
    }
    path = lab.file("p.boris", project(observations))
    rows = lab.read("boris", path, f"--only=subject={subject}", columns=("video", "label"))
    assert rows[1] == ("b.mp4", second)


def test_a_variable_does_not_hide_the_tools_field_of_its_name(lab):
    lab.video("a.mp4")
    variables = {"Subject": "pair 7", "Label": "control"}
    events = [(1, "bite", "male"), (2, "rear"), (3, "rear")]
    path = lab.file(
        "p.boris", project({"a": observation(["a"], events, independent_variables=variables)})
    )

    def labels(column):
        return lab.read("boris", path, "--ignore=label=rear", "--column", column, columns=["label"])

    assert labels("label=subject+label") == [("male: bite",)]
    assert "For the other, write 'own subject'" in lab.said
    assert labels("label=own subject+own label") == [("pair 7: control",)]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--column", "label=colour"], "no field 'colour'. They have 'category', 'coder'"),
        (["--column", "start=time"], "--column start: is not one of label"),
        (["--ignore", "label=bight"], "matches nothing. There are 'bite'"),
        (["--fps", "25"], "--fps is for label-studio"),
    ],
)
def test_an_option_that_could_do_nothing_is_refused(lab, flags, message):
    lab.video("a.mp4")
    assert message in lab.refusal("boris", bites(lab, ("a.mp4", 1)), *flags)


@pytest.mark.parametrize("tool", ["boris", "elan", "cvat", "label-studio", "activitynet"])
@pytest.mark.parametrize("content", ["", "[1]", '{"a": 1}', "<html><p/></html>", "a,b\n1,2"])
def test_a_file_of_another_kind_is_named(lab, tool, content):
    assert "Error: other.json" in lab.refusal(tool, lab.file("other.json", content))


def test_a_long_copy_that_lacks_a_few_seconds_is_doubted(lab):
    lab.video("a.mp4", 300)
    for seconds, is_doubted in ((302, True), (300.5, False)):
        scored = observation(["a.mp4"], [(1, "bite")], [seconds])
        said = lab.command("boris", lab.file("p.boris", project({"x": scored})))
        assert ("Check that it is the same" in said) == is_doubted


JOINED = "--column=label=subject+label"


@pytest.mark.parametrize(
    ("events", "ethogram", "options", "doubt"),
    [
        ([(1, "bite")], {}, "", ""),
        ([(1, "nip")], {"points": ["nip", "bite"]}, "", "a.boris: its ethogram lacks 'nip'"),
        ([(1, "bite"), (2, "bite")], {"states": ["bite"], "points": []}, "", "is an instant here"),
        ([(1, "bite", "bo")], {}, JOINED, ""),
        ([(1, "bite", "bo")], {}, "--column=label=subject", ""),
        ([(1, "ok")], {"points": ["ok"]}, "--ignore=label=ok", "b.boris: its ethogram lacks"),
        ([(1, "bo: bite")], {"points": ["ann: bite", "bo: bite"]}, JOINED, ""),
        ([(1, "bite")], {}, JOINED, "b.boris: its ethogram lacks 'ann: bite'"),
    ],
)
def test_projects_that_disagree_on_a_behaviour_are_doubted(lab, events, ethogram, options, doubt):
    lab.video("a.mp4"), lab.video("b.mp4")
    first = lab.file("a.boris", project({"x": observation(["a.mp4"], [(1, "bite", "ann")])}))
    second = lab.file("b.boris", project({"y": observation(["b.mp4"], events)}, **ethogram))
    said = lab.command("boris", first, second, *options.split())
    assert doubt in said and ("Warning" in said) == bool(doubt)


def test_a_marker_that_is_ignored_says_that_nothing_happens(lab):
    lab.video("a.mp4"), lab.video("b.mp4")
    scored = {n: observation([f"{n}.mp4"], [(1, code)]) for n, code in (("a", "bite"), ("b", "ok"))}
    path = lab.file("p.boris", project(scored, points=["bite", "ok"]))
    assert lab.read("boris", path, "--ignore", "label=ok")[1] == ("b.mp4", ";", None, None)


def test_a_manifest_knows_when_its_project_or_a_scored_video_has_changed(lab):
    lab.video("a.mp4")
    manifest = lab.folder / "bouts.csv"
    lab.command("boris", bites(lab, ("a.mp4", 1)))
    assert origin_warnings(manifest) == []
    path = bites(lab, ("a.mp4", 2))
    lab.video("a.mp4", 10)
    [warning] = origin_warnings(manifest)
    assert warning.startswith("p.boris, videos/a.mp4 changed after")
    lab.command("boris", path)
    (lab.folder / path).unlink()
    assert origin_warnings(manifest) == []


def test_a_scoring_of_the_whole_video_is_not_bound_by_anothers_interval(lab):
    lab.video("a.mp4")
    part = observation(["a"], [(7, "bite")], **{"observation time interval": [5, 10]})
    path = lab.file("p.boris", project({"whole": observation(["a"], [(1, "bite")]), "part": part}))
    rows = lab.read("boris", path, "--observer", "*")
    assert rows == [("a.mp4", "bite", 1, 1), ("a.mp4", "bite", 7, 7)]


def test_scorings_of_different_parts_need_no_choice(lab):
    lab.video("a.mp4")

    def parts(*starts):
        limits = ({"observation time interval": [start, start + 5]} for start in starts)
        both = {str(n): observation(["a"], [(5, "bite")], **own) for n, own in enumerate(limits)}
        return lab.file("p.boris", project(both))

    for path in map(parts, (0, 5), (5, 0)):
        assert [row[2:] for row in lab.read("boris", path)] == [(0, 5), (5, 10), (5, 5)]
    assert "several observers" in lab.refusal("boris", parts(0, 4))


def test_a_scored_video_that_gets_no_group_is_named(lab):
    animals = {"a.mp4": "m1", "b.mp4": "m2", "c.mp4": "", "unscored.mp4": ""}
    observations = {
        name: observation(
            [name], [(1, "bite")] * (name != "unscored.mp4"), independent_variables={"animal": who}
        )
        for name, who in animals.items()
    }
    for name in animals:
        lab.video(name)
    path = lab.file("p.boris", project(observations))
    assert "--column gives c.mp4 no group" in lab.command("boris", path, "--column", "group=animal")
    assert "no group" not in lab.command("boris", path)


def test_bouts_that_a_filter_drops_for_an_empty_field_are_named(lab):
    lab.video("a.mp4"), lab.video("b.mp4"), lab.video("c.mp4")
    path = bites(lab, ("a.mp4", 1, "Ann"), ("b.mp4", 2, "Bo"), ("c.mp4", 3))
    assert lab.read("boris", path, "--only", "observer=Ann") == [("a.mp4", "bite", 1, 1)]
    assert "p.boris, observation 'take 3': has no observer, so --only leaves out" in lab.said
    assert "take 2" not in lab.said

    sorted_ = project({"one": observation(["a.mp4"], [(1, "bite")])})
    sorted_["behaviors_conf"]["2"]["category"] = "social"
    files = lab.file("sorted.boris", sorted_), bites(lab, ("b.mp4", 2))
    said = lab.command("boris", *files, "--only", "category=social")
    assert "p.boris: has no category" in said and "sorted.boris: has no" not in said
