import pytest

from tests.video.writing import numbered_frames, write_folder

RANGE = {"ranges": [{"start": 11, "end": 30}], "timelinelabels": ["rear"]}


def task(*values, video="/data/upload/3/0f3a9c1e-a.mp4", **data):
    results = [{"id": f"r{n}", "from_name": "tag", "value": v} for n, v in enumerate(values)]
    annotations = [{"id": 7, "completed_by": 1, "result": results}]
    return {"id": 1, "data": {"video": video, **data}, "annotations": annotations}


def read(lab, *tasks, flags=()):
    return [row[1:] for row in lab.read("label-studio", lab.file("e.json", tasks), *flags)]


def test_frames_count_from_one_at_the_projects_rate(lab):
    lab.video("a.mp4")
    assert read(lab, task(RANGE)) == [("rear", 1, 3)]
    assert "give --fps 24" in lab.said
    assert read(lab, task(RANGE, fps=20)) == [("rear", 0.5, 1.5)]
    assert "the task's `fps` is taken" in lab.said
    assert read(lab, task(RANGE), flags=["--fps", 5]) == [("rear", 2, 6)]
    assert "Warning" not in lab.said


def test_labels_on_the_sound_and_tracked_boxes_are_bouts(lab):
    lab.video("a.mp4")
    keys = [(21, True), (30, True), (40, False), (101, True)]
    sequence = [{"frame": frame, "enabled": on, "time": frame / 20} for frame, on in keys]
    box = {"sequence": sequence, "framesCount": 400, "labels": ["dig"]}
    sound = {"start": 0.25, "end": 4, "labels": ["call", "groom"]}
    assert read(lab, task(sound, box, {"choices": ["blurry"]})) == [
        ("call", 0.25, 4),
        ("groom", 0.25, 4),
        ("dig", 1, 2),
        ("dig", 5, 20),
    ]
    assert "ignored the results of 'tag', which have no times" in lab.said


@pytest.mark.parametrize("earlier", [0, 1], ids=["the editor's times", "a script's times"])
@pytest.mark.parametrize(
    ("keys", "length", "end"),
    [
        ([(3, True), (8, False)], {}, 0.4),
        ([(3, True), (8, True)], {"framesCount": 400}, 20),
        ([(3, True)], {"framesCount": 399.99999999999994, "duration": 20}, 20),
    ],
)
def test_a_tracks_times_give_its_rate(lab, earlier, keys, length, end):
    lab.video("a.mp4")
    sequence = [{"frame": n, "enabled": on, "time": (n - earlier) / 20} for n, on in keys]
    box = {"sequence": sequence, "labels": ["dig"], **length}
    assert read(lab, task(box)) == [("dig", 0.1, end)]
    assert "Warning" not in lab.said


@pytest.mark.parametrize("times", [{11: 0.5}, {11: 0.1, 30: 1.5}, {11: 0, 30: 0}])
def test_times_that_tell_no_rate_are_not_trusted(lab, times):
    lab.video("a.mp4")
    sequence = [{"frame": frame, "time": time} for frame, time in times.items()]
    box = {"sequence": sequence, "framesCount": 200, "labels": ["dig"]}
    assert read(lab, task(box)) == [("dig", 1, 20)]
    assert "give --fps 24" in lab.said


def test_marks_on_images_keep_their_frames_when_others_are_lost(lab):
    folder = write_folder(lab.folder / "videos" / "a", numbered_frames(50))
    for number in range(41, 46):
        (folder / f"{number}.png").unlink()
    path = lab.file("e.json", [task(RANGE, video="a.mp4")])
    assert lab.read("label-studio", path, columns=("start", "end", "fps")) == [(0.4, 1.2, "25")]
    assert "25 fps is a guess" in lab.said


@pytest.mark.parametrize(
    "address",
    [
        "/data/upload/3/0f3a9c1e-day_1_left.mp4",
        "/data/local-files/?d=lab%5Cday%201%20(left).mp4",
        "s3://bucket/day 1 (left).mp4",
        "<video src='https://example.org/day%201%20%28left%29.mp4?sign=1' controls>",
    ],
)
def test_a_video_is_found_by_its_address(lab, address):
    lab.video("day 1 (left).mp4")
    assert read(lab, task(RANGE, video=address, fps=10)) == [("rear", 1, 3)]


def test_only_submitted_annotations_count_and_each_is_one_observers(lab):
    lab.video("a.mp4"), lab.video("b.mp4")
    twice, skipped = task(RANGE, fps=10), task(RANGE, video="b.mp4")
    twice["annotations"].append({"id": 8, "completed_by": {"email": "bo@lab"}, "result": []})
    skipped["annotations"][0]["was_cancelled"] = True
    path = lab.file("e.json", [twice, skipped])
    assert "'1' (1 marked), 'bo@lab' (0 marked)" in lab.refusal("label-studio", path)
    rows = lab.read("label-studio", path, "--observer", "1")
    assert rows == [("a.mp4", "rear", 1, 3), ("b.mp4", None, None, None)]


def test_the_minimal_export_gives_the_same(lab):
    lab.video("a.mp4")
    entry = {"id": 1, "video": "a.mp4", "fps": 10, "tag": [RANGE], "annotator": 1}
    assert read(lab, entry) == [("rear", 1, 3)]


def test_a_behaviour_that_is_only_marked_on_single_frames_is_instants(lab):
    lab.video("a.mp4")
    bite = {"ranges": [{"start": 41, "end": 41}], "timelinelabels": ["bite"]}
    assert read(lab, task(RANGE, bite), flags=["--fps", 10]) == [("rear", 1, 3), ("bite", 4, 4)]


def test_regions_that_share_an_id_keep_their_own_times(lab):
    lab.video("a.mp4")
    both = task(RANGE, {"ranges": [{"start": 51, "end": 60}], "timelinelabels": ["dig"]})
    both["annotations"][0]["result"][1]["id"] = "r0"
    assert read(lab, both) == [("rear", 1, 3), ("dig", 5, 6)]


def test_seconds_may_be_written_as_text(lab):
    lab.video("a.mp4")
    assert read(lab, task({"start": "1", "end": "2.5", "labels": ["call"]})) == [("call", 1, 2.5)]


def test_a_box_that_is_only_shown_on_single_frames_is_an_instant(lab):
    lab.video("a.mp4")
    bite = {"sequence": [{"frame": 41, "enabled": False}], "labels": ["bite"]}
    dig = {"sequence": [{"frame": 51}, {"frame": 52, "enabled": False}], "labels": ["dig"]}
    assert read(lab, task(bite, dig, fps=10)) == [("bite", 4, 4), ("dig", 5, 5.2)]


def test_the_results_with_one_id_are_one_region_and_a_rate_leaves_seconds_alone(lab):
    lab.video("a.mp4")
    box = {"sequence": [{"frame": 11}, {"frame": 30, "enabled": False}]}
    both = task(box, {"labels": ["dig"]}, {"start": 4, "end": 5, "labels": ["call"]}, fps=10)
    both["annotations"][0]["result"][1]["id"] = "r0"
    assert read(lab, both) == [("dig", 1, 3), ("call", 4, 5)]


def test_a_tracked_box_gives_the_rate_of_its_whole_annotation(lab):
    lab.video("a.mp4")
    sequence = [{"frame": 11, "time": 11 / 20}, {"frame": 30, "time": 1.5, "enabled": False}]
    both = task(RANGE, {"sequence": sequence, "labels": ["dig"]}, fps=10)
    assert sorted(read(lab, both)) == [("dig", 0.5, 1.5), ("rear", 0.5, 1.5)]
    assert "Warning" not in lab.said
    read(lab, both, flags=["--fps", 10])
    assert "--fps is 10, but a tracked box gives 20" in lab.said


def test_a_nested_choice_is_read_as_its_path(lab):
    lab.video("a.mp4")
    nested = task(RANGE, {"choices": [["posture", "upright"]]})
    nested["annotations"][0]["result"][1] |= {"id": "r0", "from_name": "kind"}
    flags = "--fps", 10, "--column", "label=kind"
    assert read(lab, nested, flags=flags) == [("posture/upright", 1, 3)]


def test_the_rounded_times_of_an_early_box_do_not_set_the_rate_of_late_marks(lab):
    lab.video("a.mp4")
    sequence = [{"frame": 1, "time": 0.04}, {"frame": 3, "time": 0.13, "enabled": False}]
    late = {"ranges": [{"start": 241, "end": 264}], "timelinelabels": ["rear"]}
    assert read(lab, task(late, {"sequence": sequence, "labels": ["dig"]}, fps=24))[1][1:] == (
        10,
        11,
    )
    assert "the task's `fps` is taken" in lab.said


@pytest.mark.parametrize("address", ["s3://b/cage#2.mp4", "cage#2.mp4", "/x/?d=cage#2.mp4"])
def test_a_hash_sign_in_a_name_begins_no_fragment(lab, address):
    lab.video("cage.mp4")
    lab.video("cage#2.mp4")
    path = lab.file("e.json", [task(RANGE, video=address)])
    assert lab.read("label-studio", path, columns=["video"]) == [("cage#2.mp4",)]


def test_a_date_before_a_name_is_no_uploads_prefix(lab):
    lab.video("a.mp4")
    path = lab.file("e.json", [task(RANGE, video="/data/local-files/?d=20240102-a.mp4")])
    assert "20240102-a.mp4 is not in" in lab.refusal("label-studio", path)
    assert read(lab, task(RANGE, video="/data/upload/3/20240102-a.mp4")) == [("rear", 1, 3)]


@pytest.mark.parametrize(
    ("other", "warns"),
    [
        ("/data/upload/3/b.mp4", True),
        ("side/a.mp4", True),
        ("a.mp4", False),
        ("/side/3/a.mp4", True),
    ],
)
def test_a_task_with_a_second_video_is_named(lab, other, warns):
    lab.video("a.mp4")
    assert read(lab, task(RANGE, video2=other)) == [("rear", 1, 3)]
    assert ("task 1 names several videos" in lab.said) == warns
