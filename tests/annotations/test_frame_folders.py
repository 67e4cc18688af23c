"""Marks in frames, on a folder of images at 25 a second."""

import cv2
import numpy as np
import pytest

from hotpool.datasets.origins import origin_warnings
from tests.annotations.test_cvat import export, track

TAG = '<tag label="rear"/>'


def folder(lab, name, numbers, pattern="img_{:04}.png"):
    (path := lab.folder / "videos" / name).mkdir(parents=True, exist_ok=True)
    for number in numbers:
        cv2.imwrite(str(path / pattern.format(number)), np.zeros((8, 8), np.uint8))


def meta(size, name="a"):
    return f"""<task><id>1</id><name>{name}</name><size>{size}</size><mode>annotation</mode>
        <start_frame>0</start_frame><stop_frame>{size - 1}</stop_frame></task>"""


def of_images(lab, marked, name="a"):
    """`marked` says by name whether an image is tagged. CVAT sorts them as text."""
    images = (
        f'<image id="{n}" name="{image}">{TAG * marked[image]}</image>'
        for n, image in enumerate(sorted(marked))
    )
    return export(lab, meta(len(marked), name), *images)


@pytest.mark.parametrize(
    ("pattern", "saved", "shown", "expected"),
    [
        ("img_{}.png", range(50), range(50), [("rear", 0.4, 1)]),
        ("img_{:04}.png", range(50), range(5, 40), [(None, 0.2, 1.6), ("rear", 0.4, 1)]),
        ("img_{:04}.png", range(50), range(0, 50, 5), [("rear", 0.4, 1)]),
        ("frame_{:06}.png", range(1, 51), range(1, 51), [("rear", 0.36, 0.96)]),
        ("frame_{:06}.png", range(0, 50, 5), range(0, 50, 5), [("rear", 0.08, 0.2)]),
        ("frame_{:06}.png", [0, 1, *range(8, 50)], [0, 1, *range(8, 50)], [("rear", 0.4, 1)]),
        (
            *("{:02}.png", range(50), [*range(15), *range(40, 50)]),
            [(None, 0, 0.6), (None, 1.6, 2), ("rear", 0.4, 0.6)],
        ),
    ],
)
def test_cvats_images_are_found_by_their_names(lab, pattern, saved, shown, expected):
    folder(lab, "a", saved, pattern)
    path = of_images(lab, {pattern.format(n): 10 <= n < 25 for n in shown})
    assert [row[1:] for row in lab.read("cvat", path)] == expected


def test_a_task_may_hold_several_recordings(lab):
    marked = {
        f"{name}/img_{n:04}.png": n >= at for name, at in (("a", 5), ("b", 8)) for n in range(10)
    }
    folder(lab, "a", range(10))
    path = of_images(lab, marked, name="study")
    assert "no folder of frames for the images in 'b'" in lab.refusal("cvat", path)
    assert lab.read("cvat", path, "--skip-missing") == [("a", "rear", 0.2, 0.4)]
    folder(lab, "b", range(9))
    assert "b has no frame called img_0009" in lab.refusal("cvat", path)
    folder(lab, "b", range(10))
    assert lab.read("cvat", path) == [("a", "rear", 0.2, 0.4), ("b", "rear", 0.32, 0.4)]


@pytest.mark.parametrize(
    ("saved", "uploaded", "message"),
    [
        (["day1/m"], ["day1/m/img", "day2/m/img"], "would both be those of day1/m"),
        (["a", "b/images"], ["images/img"], "is of a by its name, and of b/images"),
        (["a"], ["other"], "a has no frame called other_0000"),
    ],
)
def test_images_that_may_be_another_recordings_are_refused(lab, saved, uploaded, message):
    for name in saved:
        folder(lab, name, range(5))
    path = of_images(lab, {f"{start}_{n:04}.png": True for start in uploaded for n in range(5)})
    assert message in lab.refusal("cvat", path)


def test_a_tasks_name_tells_folders_of_one_name_apart(lab):
    for name in "a/images", "b/images":
        folder(lab, name, range(5))
    path = of_images(lab, {f"images/img_{n:04}.png": True for n in range(5)}, name="b")
    assert lab.read("cvat", path) == [("b/images", "rear", 0, 0.2)]


def test_a_projects_export_renames_the_images_that_two_tasks_share(lab):
    folder(lab, "a", range(3), "{}.png")
    folder(lab, "b", range(12), "{}.png")
    tasks = meta(3) + meta(12, "b").replace("<id>1", "<id>2")
    names = [(1, f"{n}.png") for n in range(3)]
    names += [(2, f"{n}_1.png" if n < 3 else f"{n}.png") for n in range(12)]
    images = (
        f'<image id="{n}" task_id="{task}" name="{name}">{TAG * (n in (1, 2, 5, 6))}</image>'
        for n, (task, name) in enumerate(names)
    )
    path = export(lab, f"<project><tasks>{tasks}</tasks></project>", *images)
    assert lab.read("cvat", path) == [("a", "rear", 0.04, 0.12), ("b", "rear", 0.08, 0.16)]


def test_tracks_over_images_need_an_order_that_is_sure(lab):
    folder(lab, "a", range(20))
    folder(lab, "unpadded", range(20), "{}.png")
    rear = track("rear", range(5, 11), [10])
    assert lab.read("cvat", export(lab, meta(20), rear)) == [("a", "rear", 0.2, 0.4)]
    for about in meta(15), meta(20, "unpadded"):
        assert '"CVAT for images"' in lab.refusal("cvat", export(lab, about, rear))
    lab.video("film.mp4")
    assert "was made of images" in lab.command("cvat", export(lab, meta(20, "film"), rear))


@pytest.mark.parametrize(("column", "cell"), [("", ""), (",fps", ",25")])
def test_images_keep_their_numbers_when_others_are_lost(lab, column, cell):
    folder(lab, "a", [*range(5), *range(15, 40)])
    table = lab.file("t.csv", f"video,label,start_frame,end_frame{column}\na,rear,20,30{cell}\n")
    assert lab.read("table", table, "--bouts") == [("a", "rear", 0.8, 1.2)]


def test_a_scored_folder_that_gains_frames_is_named(lab):
    folder(lab, "a", range(1, 40))
    lab.command("table", lab.file("t.csv", "video,label,start,end\na,rear,0.2,1\n"), "--bouts")
    for name in "notes.txt", "._img_0001.png", "flow_x_0001.jpg", "flow_y_0001.jpg":
        (lab.folder / "videos/a" / name).touch()
    assert not origin_warnings(lab.folder / "bouts.csv")
    folder(lab, "a", [0])
    assert origin_warnings(lab.folder / "bouts.csv")[0].startswith("videos/a changed after")


@pytest.mark.parametrize("choice", [("--observer", "Bob"), ("--only", "observer=Bob")])
def test_a_recordings_rate_boxes_and_role_hold_for_every_observer(lab, choice):
    for name in "ab":
        folder(lab, name, range(50))
    lab.file("boxes.csv", "frame,left,top,right,bottom\n0,0,0,4,4\n")
    header = "video,label,start,end,observer"
    first = (
        f"{header},fps,boxes,split\na,rear,1,2,Ann,10,boxes.csv,train\nb,rear,1,2,Bob,10,,test\n"
    )
    tables = lab.file("first.csv", first), lab.file("fixed.csv", f"{header}\na,rear,3,4,Bob\n")
    rows = lab.read("table", *tables, *choice, columns=("start", "fps", "boxes", "split"))
    assert rows[0] == (3, "10.0", "boxes.csv", "train")
    lab.file("third.csv", f"{header},fps\na,rear,1,2,Cy,20\n")
    assert "disagree on the fps of a" in lab.refusal("table", *tables, "third.csv", *choice)


def test_a_rate_from_a_row_that_names_another_folder_is_warned_of(lab):
    folder(lab, "day1/m", range(50))
    rows = "day1/m,rear,1,2,Bob,", "day2/m,rear,1,2,Ann,10"
    header = "video,label,start,end,observer,fps"
    tables = [lab.file(f"{n}.csv", f"{header}\n{row}\n") for n, row in enumerate(rows)]
    assert "took the fps of day2/m for day1/m" in lab.command(
        "table", *tables, "--only=observer=Bob"
    )
