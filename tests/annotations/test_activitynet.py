import pytest


def entry(subset, *segments):
    return {"subset": subset, "annotations": [{"segment": s, "label": "dive"} for s in segments]}


@pytest.mark.parametrize(
    ("subsets", "last"),
    [(("training", "validation", "testing"), None), (("Validation", "Test", "Test"), ";")],
)
def test_the_subsets_that_have_segments_train_and_test(lab, subsets, last):
    for name in ("v_a.mp4", "b.mp4", "c.mp4"):
        lab.video(name)
    segments = [[1, 2.5], [2, 3]], [["4.5", "6"]], []
    database = {id_: entry(s, *own) for id_, s, own in zip("abc", subsets, segments, strict=True)}
    columns = "video", "label", "start", "end", "split"
    assert lab.read("activitynet", lab.file("a.json", {"database": database}), columns=columns) == [
        ("b.mp4", "dive", 4.5, 6, "test"),
        ("c.mp4", last, None, None, last and "test"),
        ("v_a.mp4", "dive", 1, 2.5, "train"),
        ("v_a.mp4", "dive", 2, 3, "train"),
    ]


@pytest.mark.parametrize(
    ("segment", "message"),
    [([3, 2], "a.json, video 'a': 'dive' in a.mp4 ends at 2 s"), ([3], "a > annotations > 0")],
)
def test_a_bad_segment_is_named(lab, segment, message):
    lab.video("a.mp4")
    path = lab.file("a.json", {"database": {"a": entry("training", segment)}})
    assert message in lab.refusal("activitynet", path)


def test_entries_may_stand_without_a_database(lab):
    lab.video("a.mp4")
    path = lab.file("a.json", {"v_a": entry("", [1, 2]) | {"duration_second": 50}})
    assert lab.read("activitynet", path) == [("a.mp4", "dive", 1, 2)]
    assert "lasts 50 s" in lab.said


def test_an_empty_list_of_segments_is_background_and_a_missing_one_is_not_scored(lab):
    for name in "abc":
        lab.video(f"{name}.mp4")
    path = lab.file("a.json", {"database": {"a": entry("", [1, 2]), "b": entry(""), "c": {}}})
    assert lab.read("activitynet", path, columns=["label"]) == [("dive",), (";",), (None,)]


def test_bare_files_take_their_roles_from_their_names_and_hide_their_test_set(lab):
    bare = {"a": entry("", [1, 2]), "b": entry(""), "c": entry("", [2, 3]), "d": entry("")}
    for name in bare:
        lab.video(f"{name}.mp4")
    files = [
        lab.file(f"anet_anno_{role}.json", {name: bare[name] for name in names})
        for role, names in (("train", "ab"), ("val", "c"), ("test", "d"))
    ]
    assert lab.read("activitynet", *files, columns=["label", "split"]) == [
        *(("dive", "train"), (";", "train"), ("dive", "test"), (None, None))
    ]
    mixed = lab.file("anet_anno_action.json", bare)
    assert lab.read("activitynet", mixed, columns=["label"]) == [("dive",), (None,)] * 2
    assert "nothing is marked in b.mp4, d.mp4" in lab.said
    named = lab.file("open_field_test.json", {"database": bare})
    assert "Warning" not in lab.command("activitynet", named)
