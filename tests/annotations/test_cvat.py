import zipfile
from fractions import Fraction

import av
import numpy as np


def task(number=1, source="a.mp4", first=0, last=199, step=1, subset="default"):
    return f"""<task><id>{number}</id><name>task {number}</name><subset>{subset}</subset>
        <size>{(last - first) // step + 1}</size><source>{source}</source>
        <start_frame>{first}</start_frame><stop_frame>{last}</stop_frame>
        <frame_filter>step={step}</frame_filter><labels><label><name>mouse</name><attributes>
        <attribute><name>Action</name></attribute></attributes></label></labels></task>"""


def track(label, frames, outside=(), of=1, action=lambda frame: "walk"):
    boxes = "".join(
        f'<box frame="{n}" outside="{int(n in outside)}">'
        f'<attribute name="Action">{action(n)}</attribute></box>'
        for n in frames
    )
    return f'<track label="{label}" task_id="{of}">{boxes}</track>'


def export(lab, meta, *elements):
    text = f"<annotations><meta>{meta}</meta>{''.join(elements)}</annotations>"
    return lab.file("annotations.xml", text)


def test_a_bout_is_where_a_track_is_in_the_picture(lab):
    lab.video("a.mp4")
    twice = track("rear", [*range(10, 21), *range(50, 56)], outside=(20, 55))
    path = export(lab, task(), twice, track("groom", range(15, 200)), track("dig", [100, 150]))
    with zipfile.ZipFile(lab.folder / "task.zip", "w") as archive:
        archive.write(lab.folder / path, path)
    assert [row[1:] for row in lab.read("cvat", "task.zip")] == [
        ("rear", 1, 2),
        ("groom", 1.5, 20),
        ("rear", 5, 5.5),
        ("dig", 10, 20),
    ]


def test_an_attribute_may_be_the_behaviour(lab):
    lab.video("a.mp4")
    changing = track("mouse", range(31), [30], action=lambda n: "sit" if n < 12 else "run")
    path = export(lab, task(), changing)
    assert lab.read("cvat", path) == [("a.mp4", "mouse", 0, 3)]
    assert "ignored the attribute(s) 'action'" in lab.said
    rows = lab.read("cvat", path, "--column", "label=Action")
    assert rows == [("a.mp4", "sit", 0, 1.2), ("a.mp4", "run", 1.2, 3)]


def test_tags_of_every_fifth_frame_of_a_part_are_joined(lab):
    lab.video("a.mp4")
    images = [
        f'<image id="{n}" name="frame_{50 + 5 * n:06}"><tag label="rear"/></image>'
        for n in (0, 1, 2, 9)
    ]
    rows = lab.read("cvat", export(lab, task(first=50, last=99, step=5), *images))
    assert [row[1:] for row in rows] == [(None, 5, 10), ("rear", 5, 6.5), ("rear", 9.5, 10)]


def test_a_projects_frames_run_on_through_the_tasks_of_a_subset(lab):
    subsets = {"c": "Test", "a": "Train", "b": "Train"}
    tasks = "".join(task(n, f"{v}.mp4", subset=subsets[v]) for n, v in enumerate(subsets))
    for name in subsets:
        lab.video(f"{name}.mp4")
    tracks = [track("rear", range(at, at + 11), [at + 10], n) for n, at in enumerate((30, 10, 220))]
    path = export(lab, f"<project><tasks>{tasks}</tasks></project>", *tracks)
    assert lab.read("cvat", path, columns=("video", "start", "end", "split")) == [
        ("a.mp4", 1, 2, "train"),
        ("b.mp4", 2, 3, "train"),
        ("c.mp4", 3, 4, "test"),
    ]


def test_a_frame_has_its_own_time_where_the_rate_varies(lab):
    with av.open(str(lab.folder / "videos/a.mkv"), "w") as container:
        stream = container.add_stream("ffv1", rate=10, width=16, height=16)
        for tenths in (0, 1, 2, 5, 8, 9, 10):
            frame = av.VideoFrame.from_ndarray(np.zeros((16, 16, 3), np.uint8))
            frame.pts, frame.time_base = tenths, Fraction(1, 10)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    path = export(lab, task(last=6), track("rear", [3, 4, 5], [5]))
    assert lab.read("cvat", path) == [("a.mkv", "rear", 0.5, 0.9)]


def test_frames_that_the_video_lacks_are_refused(lab):
    lab.video("a.mp4")
    path = export(lab, task(last=999), track("rear", [300, 310], [310]))
    assert "'rear' from 30 s to 31 s is past the end of a.mp4" in lab.refusal("cvat", path)
    (lab.folder / "videos/a.mp4").write_text("no video")
    assert "task 'task 1': a.mp4 is needed to time its frames" in lab.refusal("cvat", path)


def test_a_behaviour_that_is_only_tagged_on_single_frames_is_instants(lab):
    lab.video("a.mp4")
    tagged = {"bite": (10, 50), "rear": (20, 30, 31)}
    tags = [f'<tag label="{name}" frame="{n}"/>' for name, own in tagged.items() for n in own]
    assert [row[1:] for row in lab.read("cvat", export(lab, task(), *tags))] == [
        ("bite", 1, 1),
        ("rear", 2, 2.1),
        ("rear", 3, 3.2),
        ("bite", 5, 5),
    ]


def test_a_video_with_fewer_frames_than_its_task_is_named(lab):
    lab.video("a.mp4")
    bout = track("rear", range(10, 21), [20])
    assert "Warning: annotations.xml, task" not in lab.command("cvat", export(lab, task(), bout))
    said = lab.command("cvat", export(lab, task(last=399), bout))
    assert "Warning: annotations.xml, task" in said and "has 400 frames, and a.mp4 200" in said


def test_a_task_of_the_whole_video_keeps_it_whole_beside_one_of_a_part(lab):
    lab.video("a.mp4")
    tracks = track("rear", range(10, 21), [20]), track("dig", range(60, 71), [70])
    whole = (lab.folder / export(lab, task(), tracks[0])).rename(lab.folder / "whole.xml")
    part = export(lab, task(first=50, last=99), tracks[1])
    rows = lab.read("cvat", whole, part, "--observer", "*")
    assert rows == [("a.mp4", "rear", 1, 2), ("a.mp4", "dig", 6, 7)]


def test_a_listed_track_ends_after_its_last_frame_and_tracks_of_one_frame_are_joined(lab):
    lab.video("a.mp4")
    shapes = [track("dig", [n, n + 1], [n + 1]) for n in (30, 31)]
    rows = lab.read("cvat", export(lab, task(), track("rear", range(10, 15)), *shapes))
    assert rows == [("a.mp4", "rear", 1, 1.5), ("a.mp4", "dig", 3, 3.2)]


def test_the_last_step_and_an_open_track_end_with_their_own_task(lab):
    lab.video("a.mp4"), lab.video("b.mp4")
    tasks = task(1, "a.mp4") + task(2, "b.mp4", last=102, step=5)
    tracks = track("rear", [250], of=2), track("dig", [295, 300], of=2)
    rows = lab.read("cvat", export(lab, f"<project><tasks>{tasks}</tasks></project>", *tracks))
    assert [row[1:] for row in rows[1:]] == [(None, 0, 10.3), ("rear", 5, 10.3), ("dig", 9.5, 10.3)]
