import errno
import os
from collections import Counter

import pytest

from hotpool.datasets.checks import check_catalog
from hotpool.datasets.hmdb51 import read_hmdb51
from hotpool.datasets.mpii import read_mpii
from hotpool.datasets.ucf101 import read_ucf101
from hotpool.datasets.yup import read_yup
from hotpool.errors import InputError
from tests.datasets.files import touch
from tests.test_disk import failing
from tests.video.writing import numbered_frames, write_video

A, B = "big_hit_#_2_hit_f_cm_np1_fr_bad_0", "My film_hit_u_nm_np1_le_med_3"


def test_hmdb51_gives_roles_and_the_source_video_even_after_conversion(tmp_path):
    touch(tmp_path, f"hit/{A}.avi", f"hit/{B}.mp4")
    (tmp_path / "hit_test_split1.txt").write_text(f"{A}.avi 1 \r\n\r\n{B}.avi\t2")
    (tmp_path / "hit_test_split2.txt").write_text(f"\ufeff{A}.avi 0 \n{B}.avi 1 \n", "utf-8")
    catalog = read_hmdb51(tmp_path, tmp_path)
    assert {video.group for video in catalog.videos} == {"big_hit_#_2", "My film"}
    assert catalog.folds == {
        "split1": {f"hit/{A}.avi": "train", f"hit/{B}.mp4": "test"},
        "split2": {f"hit/{B}.mp4": "train"},
    }


def test_the_listed_file_comes_before_a_copy_of_it_and_two_copies_are_refused(tmp_path):
    touch(tmp_path, "hit/a.avi", "hit/a.mp4", "hit/b.mkv")
    (tmp_path / "hit_test_split1.txt").write_text("a.avi 1\nb.avi 2\n")
    catalog = read_hmdb51(tmp_path, tmp_path)
    assert catalog.folds == {"split1": {"hit/a.avi": "train", "hit/b.mkv": "test"}}
    assert "no list names: hit/a.mp4" in catalog.warnings[0]
    with pytest.raises(InputError, match=r"could be 'hit/b.mkv' or 'hit/b.mp4'"):
        read_hmdb51(touch(tmp_path, "hit/b.mp4"), tmp_path)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a.avi 3\n", "line 1: 'a.avi 3' is not a line like"),
        ("a.avi 1\na.avi 2\n", r"line 2: .* in split1 already \(.*line 1\)"),
        ("\n", "is empty"),
    ],
)
def test_a_mistake_in_a_split_list_is_named_with_its_line(tmp_path, text, message):
    (touch(tmp_path, "hit/a.avi") / "hit_test_split1.txt").write_text(text)
    with pytest.raises(InputError, match=message):
        read_hmdb51(tmp_path, tmp_path)


def test_a_listed_clip_that_is_missing_stays_for_the_run_to_name(tmp_path):
    (touch(tmp_path, "hit/a.avi") / "hit_test_split1.txt").write_text("a.avi 1\nb.avi 2\n")
    assert read_hmdb51(tmp_path, tmp_path).videos[1].path == f"{tmp_path}/hit/b.avi"


def test_lists_that_match_no_video_are_refused(tmp_path):
    (touch(tmp_path, "run/x.avi") / "hit_test_split1.txt").write_text("a.avi 1\nb.avi 2\n")
    with pytest.raises(InputError, match=r"none of the listed videos, such as hit/a\.avi"):
        read_hmdb51(tmp_path, tmp_path)


def test_the_real_hmdb51_lists_match_the_real_clips(shared):
    catalog = read_hmdb51(shared / "hmdb10/videos", shared / "hmdb10/splits")
    assert Counter(catalog.folds["split1"].values()) == {"train": 350, "test": 150}
    assert all(video.id.startswith(f"{video.label}/{video.group}_") for video in catalog.videos)


def test_ucf101_finds_the_class_that_it_spells_in_two_ways(tmp_path):
    clips = [f"HandstandPushups/v_HandStandPushups_g0{n}_c01.avi" for n in (1, 8)]
    touch(tmp_path, *(clip.replace("HandstandPushups/", "HandStandPushups/") for clip in clips))
    (tmp_path / "trainlist01.txt").write_text(f"{clips[1]} 37\r\n")
    with pytest.raises(InputError, match="needs one trainlist and one testlist"):
        read_ucf101(tmp_path, tmp_path)
    (tmp_path / "testlist01.txt").write_text(f"{clips[0]}\r\n")
    catalog = read_ucf101(tmp_path, tmp_path)
    test, train = catalog.videos
    assert (test.label, test.group) == ("HandstandPushups", "HandStandPushups_g01")
    assert train.id == "HandStandPushups/v_HandStandPushups_g08_c01.avi"
    assert catalog.folds == {"split1": {test.id: "test", train.id: "train"}}


def test_the_real_ucf101_lists_keep_each_group_on_one_side(shared, tmp_path):
    lists = shared / "formats/ucf101"
    names = {line.split()[0] for f in lists.glob("t*.txt") for line in f.read_text().splitlines()}
    catalog = read_ucf101(touch(tmp_path, *names), lists)
    check_catalog(catalog, lists)
    assert {video.id for video in catalog.videos} == names
    assert list(catalog.folds) == ["split1", "split2", "split3"]
    for roles in catalog.folds.values():
        sides = {(video.group, roles[video.id]) for video in catalog.videos if video.id in roles}
        assert len(sides) == len(dict(sides))


def test_yup_has_a_fold_for_each_camera_and_one_for_both(tmp_path):
    lines = []
    for camera, folder in (("static", "camera_stationary"), ("moving", "camera_moving")):
        for number, role in enumerate(("train", "test")):
            touch(tmp_path, f"{folder}/Beach/Beach_{camera}_cam_{number}.mp4")
            lines.append(f"Beach_{camera}_cam_{number} {camera}_{role}\n")
    (tmp_path / "10_90_randsplit_1.txt").write_text("".join(lines))
    catalog = read_yup(tmp_path, tmp_path)
    static, moving, mixed = (catalog.folds[f"split_{n}"] for n in ("static", "moving", "mixed"))
    assert {video.label for video in catalog.videos} == {"Beach"}
    assert static == {
        "camera_stationary/Beach/Beach_static_cam_0.mp4": "train",
        "camera_stationary/Beach/Beach_static_cam_1.mp4": "test",
    }
    assert mixed == static | moving
    assert len(mixed) == 4


def test_mpii_cuts_segments_and_holds_out_one_subject_at_a_time(tmp_path):
    for subject in ("08", "10", "11"):
        write_video(tmp_path / f"s{subject}-d01-cam-002.avi", numbered_frames(3), fps=20)
    table = tmp_path / "detectionGroundtruth-1-0.csv"
    table.write_text(
        "8,s08-d01-cam-002,1,10,1, Background activity\n"
        "8,s08-d01-cam-002,11,30,4, cut apart\n"
        "8,s08-d01-cam-002,31,40,9, smell\n"
        "10,s10-d01-cam-002,1,20,4, cut apart\n"
        "11,s11-d01-cam-002,1,20,4, cut apart\n"
    )
    catalog = read_mpii(tmp_path, tmp_path)
    check_catalog(catalog, table)
    first = catalog.videos[0]
    assert (first.id, first.label, first.group) == (
        "s08-d01-cam-002.avi@0.5-1.5",
        "cut apart",
        "s08",
    )
    roles = {n: [fold.get(v.id) for v in catalog.videos] for n, fold in catalog.folds.items()}
    assert roles == {
        "split1": ["test", None, "train", "train"],
        "split2": ["train", "train", "test", "train"],
    }
    table.write_text("8,s08-d01-cam-002,eleven,30,4,cut\n")
    with pytest.raises(InputError, match="line 1: is not a row of subject"):
        read_mpii(tmp_path, table)


def test_what_a_missing_list_leaves_out_is_named(tmp_path):
    touch(tmp_path, "hit/a.avi", "run/b.avi", "walk/c.avi")
    for label, number, clip in (("hit", 1, "a"), ("hit", 2, "a"), ("run", 1, "b")):
        (tmp_path / f"{label}_test_split{number}.txt").write_text(f"{clip}.avi 1")
    assert read_hmdb51(tmp_path, tmp_path).warnings == [
        f"{tmp_path}: left out 1 video(s) that no list names: walk/c.avi.",
        f"{tmp_path}: no list gives split2 a video of 'run'.",
    ]


def test_hmdb51_may_be_flat_and_in_any_container(tmp_path):
    (touch(tmp_path, "a.mpg", "run/b.avi") / "hit_test_split1.txt").write_text("a.avi 1\nb.avi 2")
    assert [v.id for v in read_hmdb51(tmp_path, tmp_path).videos] == ["a.mpg", "hit/b.avi"]


def test_mpii_goes_on_without_a_missing_video(tmp_path):
    write_video(tmp_path / "s08.avi", numbered_frames(3), fps=20)
    (table := tmp_path / "table.csv").write_text("8,s08,1,2,4,cut\n10,s10,1,2,4,cut\n")
    catalog = read_mpii(tmp_path, table)
    assert [video.group for video in catalog.videos] == ["s08"]
    assert catalog.warnings == [f"{table}: left out 1 video(s) not found in {tmp_path}: s10.avi."]


def test_a_closed_folder_beside_the_lists_is_named_only_if_there_are_none(tmp_path, monkeypatch):
    touch(tmp_path, "hit/a.avi", "lost+found/1")
    monkeypatch.setattr(os, "listdir", failing(os.listdir, "/lost+found", errno.EACCES))
    with pytest.raises(InputError, match=r"You may not read lost\+found"):
        read_hmdb51(tmp_path, tmp_path)
    (tmp_path / "hit_test_split1.txt").write_text("a.avi 1\n")
    assert read_hmdb51(tmp_path, tmp_path).folds == {"split1": {"hit/a.avi": "train"}}
