import json
from pathlib import Path

import av
import numpy as np
import pytest

from hotpool.annotations import table
from hotpool.datasets.kinetics import read_kinetics
from hotpool.datasets.lists import Finder, ListOptions
from hotpool.datasets.mmaction import read_mmaction
from hotpool.datasets.ssv2 import read_ssv2
from hotpool.errors import InputError
from tests.datasets.files import touch

KINETICS = "label,youtube_id,time_start,time_end,split\n"


def read_tables(*arguments):
    catalog, are_bouts = table.read_tables(*arguments)
    assert not are_bouts
    return catalog


@pytest.fixture
def read(tmp_path):
    def run(reader, videos, lists, **options):
        for name, text in lists.items():
            (tmp_path / name).write_text(text if isinstance(text, str) else json.dumps(text))
        folder = touch(tmp_path / "videos", *videos)
        return reader(folder, [tmp_path / name for name in lists], ListOptions(**options))

    return run


def rows(catalog, fold="split"):
    return [(v.id, v.label, catalog.folds.get(fold, {}).get(v.id)) for v in catalog.videos]


def test_a_listed_name_finds_its_video_and_never_one_of_another_folder(tmp_path):
    finder = Finder(touch(tmp_path, "train/run/1.MP4", "val/run/1.mp4", "walk/2.avi"))
    assert finder.find("run\\1.avi", "val").id == "val/run/1.mp4"
    assert finder.find("/old/disk/walk/2").id == finder.find("2").id == "walk/2.avi"
    assert finder.find("run/2.avi") is None
    with pytest.raises(ValueError, match="could be"):
        finder.find("1")


def test_kinetics_clips_that_are_cut_are_taken_whole_and_missing_ones_left_out(read):
    clips = ["train/air drumming/-a_b_000010_000020.mp4", "val/c_000000_000010.mp4"]
    lists = {
        "a.csv": f"{KINETICS}air drumming,-a_b,10,20,train\nair drumming,gone,1,11,train\n",
        "b.csv": f'{KINETICS}"air drumming",c,0.0,10.0,validate\n',
        "c.csv": "youtube_id,time_start,time_end,split\nd,5,15,test\n",
    }
    catalog = read(read_kinetics, [*clips, "d_000005_000015.mp4"], lists)
    assert rows(catalog) == [
        (clips[0], "air drumming", "train"),
        (clips[1], "air drumming", "test"),
        ("d_000005_000015.mp4", None, None),
    ]
    assert not any(video.is_segment for video in catalog.videos)
    assert catalog.videos[0].group == "-a_b"
    assert "1 of 2 listed video(s) not found" in catalog.warnings[0]


def test_a_kinetics_file_under_its_bare_id_is_cut_only_if_it_is_the_whole_video(read, tmp_path):
    (tmp_path / "videos").mkdir()
    for name, seconds in (("clip", 10), ("whole", 30)):
        with av.open(str(tmp_path / f"videos/{name}.mp4"), "w") as container:
            stream = container.add_stream("mpeg4", rate=1, width=16, height=16)
            for _ in range(seconds):
                picture = av.VideoFrame.from_ndarray(np.zeros((16, 16, 3), np.uint8))
                container.mux(stream.encode(picture))
            container.mux(stream.encode())
    catalog = read(read_kinetics, [], {"a.csv": f"{KINETICS}x,clip,3,13,\nx,whole,3,13,\n"})
    spans = [(v.id, v.start_seconds, v.end_seconds) for v in catalog.videos]
    assert spans == [("clip.mp4", None, None), ("whole.mp4@3-13", 3, 13)]


def test_ssv2_classes_are_templates_and_answers_label_the_test_videos(read):
    entry = {"label": "holding a cup", "template": "Holding [something]", "placeholders": ["cup"]}
    lists = {
        "labels.json": {"Holding something": "0"},
        "train.json": [{"id": "1", **entry}],
        "validation.json": [{"id": "2", **entry}],
        "test.json": [{"id": "3"}, {"id": "4"}],
        "test-answers.csv": "3;Holding something\n",
    }
    assert rows(read(read_ssv2, ["1.webm", "2.mp4", "3/00001.jpg"], lists)) == [
        ("1.webm", "Holding something", "train"),
        ("2.mp4", "Holding something", "val"),
        ("3", "Holding something", "test"),
        ("4.webm", None, None),
    ]


def test_mmaction_lists_give_a_fold_for_each_split_and_names_from_a_label_map(read):
    lists = {
        "ucf_train_split_1_videos.txt": "a/x 1.avi 1\n",
        "ucf_val_split_1_videos.txt": "a/y.avi 1\n",
        "ucf_train_split_2_rawframes.txt": "a/y 120 1\n",
        "ucf_val_split_2_rawframes.txt": "a/x 1.avi\t1\nz 80 -1\n",
        "label_map.txt": "sit down\nrun 100\nwalk\n",
    }
    catalog = read(read_mmaction, ["a/x 1.avi", "a/y.avi", "z/img_1.jpg"], lists)
    assert [video.label for video in catalog.videos] == ["run 100", "run 100", None]
    assert catalog.folds == {
        "split1": {"a/x 1.avi": "train", "a/y.avi": "test"},
        "split2": {"a/y.avi": "train", "a/x 1.avi": "test"},
    }


@pytest.mark.parametrize(
    ("line", "id_", "label"), [("a 2 3 7", "a@2f-5f", "7"), ("a 6 3 7", "a", "3;7")]
)
def test_a_folders_length_tells_an_offset_from_a_second_class(read, line, id_, label):
    frames = [f"a/{kind}_{n:05}.jpg" for n in range(1, 7) for kind in ("img", "flow_x", "flow_y")]
    assert rows(read(read_mmaction, frames, {"list.txt": line})) == [(id_, label, None)]


def test_a_table_is_read_by_the_columns_that_the_user_names(read, tmp_path):
    text = "Trial;label;Verhalten;t0;t1;Tier\nm1;old;groom;500;1500;A\n"
    columns = {"video": "trial", "label": "Verhalten", "start_ms": "t0", "end_ms": "t1"}
    catalog = read(read_tables, ["day/m1.mp4"], {"log.csv": text}, columns=columns)
    assert rows(catalog) == [("day/m1.mp4@0.5-1.5", "groom", None)]
    assert Path(catalog.videos[0].path) == tmp_path / "videos/day/m1.mp4"
    assert "ignored the column(s) 'label', 'Tier'" in catalog.warnings[0]


@pytest.mark.parametrize(("ours", "start"), [("start", 120), ("start_s", 2), ("start_ms", 0.002)])
def test_a_unit_that_the_user_gives_overrides_the_one_in_the_header(read, ours, start):
    lists = {"log.csv": "video,onset_min\na,2\n"}
    catalog = read(read_tables, ["a.mp4"], lists, columns={ours: "onset_min"})
    assert catalog.videos[0].start_seconds == start


@pytest.mark.parametrize(
    ("reader", "lists", "message"),
    [
        (read_mmaction, {"train.txt": "a.avi 1", "test.txt": "a.avi 1"}, "is test in split, but"),
        (read_mmaction, {"a.txt": "a.avi 1\na.avi 2"}, "line 2: .* as '1', and here as '2'"),
        (read_mmaction, {"a.txt": "a.avi 2", "map.txt": "x\ny"}, "line 1: .* 0 to 1, but not 2"),
        (read_mmaction, {"a.txt": "a.avi 1\nb.avi run"}, "line 2: .* is not a line like"),
        (read_mmaction, {"a.txt": "b.avi 1"}, "holds none of the listed videos"),
        (read_ssv2, {"train.json": "[{"}, "train.json: is not valid JSON"),
        (read_ssv2, {"train.json": [{"id": "1", "label": "x"}]}, "train.json, entry 1"),
        (read_kinetics, {"a.csv": "youtube_id,label\na,x"}, "line 2: .* needs a time_start"),
        (read_tables, {"a.csv": "Trial,label\na,x"}, "--column video=NAME"),
    ],
)
def test_a_list_that_cannot_be_followed_is_named(read, reader, lists, message):
    with pytest.raises(InputError, match=message):
        read(reader, ["a.avi"], lists)


def labels_under_map(read, text):
    lists = {"train.txt": "a.avi 0\nb.avi 1", "map.txt": text}
    catalog = read(read_mmaction, ["a.avi", "b.avi"], lists)
    return [v.label for v in catalog.videos], [w for w in catalog.warnings if "map.txt:" in w]


@pytest.mark.parametrize(
    "text",
    [
        "sit\nair drumming",
        "id,name\n0,sit\n1,air drumming",
        '1;"air drumming"\n0;sit',
        "0 sit\n1 air drumming",
        'Classes,,\n,,\n"id","name","note"\n"0","sit","x"\n,,\n1.0,air drumming,',
        "id,name\n0,sit\n1,air drumming\n2,sit",
        "sit,0\nair drumming,1",
    ],
)
def test_a_label_map_may_have_its_numbers(read, text):
    assert labels_under_map(read, text) == (["sit", "air drumming"], [])


def test_the_names_in_a_label_map_may_start_with_numbers(read):
    assert labels_under_map(read, "sit\n100 m\n200 m\n400 m") == (["sit", "100 m"], [])
    assert labels_under_map(read, "score:1\nscore:2") == (["score:1", "score:2"], [])


@pytest.mark.parametrize("text", ["Verhalten\nsit\nrun", "action\nsit\nrun\nwalk"])
def test_what_may_be_a_label_maps_header_is_warned_of(read, text):
    [warning] = labels_under_map(read, text)[1]
    assert f"class 0 is {text.split()[0]!r}, and no video is a {text.split()[-1]!r}" in warning


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{\n "sit": 0,\n "run": 1\n}', "This is JSON"),
        ("video,label\na.avi,0\nb.avi,1", "manifest table"),
        ("1 sit\n2 run", "not 0 to 1"),
        ("id,name\n1,sit\n2,run", "not 0 to 1"),
    ],
)
def test_a_file_that_is_no_label_map_is_refused(read, text, cause):
    with pytest.raises(InputError, match=f"map.txt: a label map .*{cause}"):
        labels_under_map(read, text)


def test_a_missing_video_is_not_its_namesake_on_the_other_side(tmp_path):
    finder = Finder(touch(tmp_path, "train/1.mp4", "train/2.mp4", "test/1.mp4"))
    assert finder.find("2", "test") is None
    assert finder.find("train/2", "test").id == finder.find("2", "val").id == "train/2.mp4"
    touch(tmp_path, "train/3.mp4", "test/a.mp4", "test/b.mp4")
    assert Finder(tmp_path).find("2", "test").id == "train/2.mp4"


def test_a_list_tells_videos_from_their_frames(tmp_path):
    finder = Finder(touch(tmp_path, "videos/run/a.avi", "rawframes/run/a/img_1.jpg"))
    assert finder.find("run/a.avi").id == "videos/run/a.avi"
    assert finder.find("run/a").id == "rawframes/run/a"


@pytest.mark.parametrize("name", ["{1}_split_{0}.txt", "{1}_fold{0}.txt", "fold{0}/{1}.txt"])
def test_folds_are_numbered_by_their_lists_names_and_come_in_order(read, tmp_path, name):
    lists = {}
    for number in (10, 1, 2):
        (tmp_path / f"fold{number}").mkdir()
        lists[name.format(number, "train")] = "a.avi 0"
        lists[name.format(number, "test")] = f"{number}.avi 0"
    folds = read(read_mmaction, ["a.avi"], lists).folds
    assert [(fold, *roles) for fold, roles in folds.items()] == [
        (f"split{number}", "a.avi", f"{number}.avi") for number in (1, 2, 10)
    ]


def test_a_damaged_kinetics_clip_gives_way_to_its_replacement(read):
    sound = "replacement/replacement_for_corrupted_k400/a_000000_000010.mp4"
    lists = {"train.csv": f"{KINETICS}x,a,0,10,train"}
    [video] = read(read_kinetics, ["train/a_000000_000010.mp4", sound], lists).videos
    assert video.id == sound


def test_the_frames_of_a_whole_kinetics_video_are_not_taken_for_its_clip(read):
    frames, lists = [f"a/{n}.jpg" for n in range(150)], {"train.csv": f"{KINETICS}x,a,3,4,train"}
    assert read(read_kinetics, frames[:60], lists).videos[0].id == "a"
    with pytest.raises(InputError, match=r"line 2: .* has 150 frames, too many for a clip of 1 s"):
        read(read_kinetics, frames, lists)


@pytest.mark.parametrize(
    ("names", "folds"),
    [
        ("train_fold0 train_fold1 test", {"split0": "0 2", "split1": "1 2"}),
        ("train test train_fold1 test_fold1", {"split": "0 1", "split1": "2 3"}),
        ("scaffold_1_train scaffold_2_test", {"split": "0 1"}),
    ],
)
def test_a_list_with_no_number_serves_the_folds_that_lack_its_role(read, names, folds):
    lists = {f"{name}.txt": f"{number}.avi 0" for number, name in enumerate(names.split())}
    assert read(read_mmaction, ["0.avi"], lists).folds == {
        fold: {f"{n}.avi": role for n, role in zip(listed.split(), ("train", "test"), strict=True)}
        for fold, listed in folds.items()
    }


@pytest.mark.parametrize(
    ("start", "length", "is_cut"),
    [(30, 39.5, True), (30, 20, False), (1, 10.2, False), (3, 12.5, True)],
)
def test_a_kinetics_file_is_cut_if_it_reaches_the_clips_end_and_is_longer_than_the_clip(
    read, monkeypatch, start, length, is_cut
):
    monkeypatch.setattr("hotpool.datasets.kinetics._length_seconds", lambda path: length)
    lists = {"k.csv": f"{KINETICS}run,abc,{start},{start + 10},\n"}
    [video] = read(read_kinetics, ["abc.mp4"], lists).videos
    assert video.start_seconds == (start if is_cut else None)


def test_namesakes_are_told_apart_by_the_folder_of_their_role_and_by_their_case(tmp_path):
    names = [f"train/{name}.mp4" for name in ("1", "2", "aB")]
    names += [f"val/{name}.mp4" for name in ("1", "4", "Cd", "cD", "5")]
    finder = Finder(touch(tmp_path, *names))
    found = [finder.find(name, "val").id for name in ("1", "Cd", "cD")]
    assert found == ["val/1.mp4", "val/Cd.mp4", "val/cD.mp4"]


def test_one_line_with_an_offset_shows_that_the_whole_list_has_them(read):
    frames = [f"a/{n}.jpg" for n in range(12)]
    videos = read(read_mmaction, frames, {"list.txt": "a 2 3 7\na 11 1 8"}).videos
    assert [(v.start_frame, v.end_frame, v.label) for v in videos] == [(2, 5, "7"), (11, 12, "8")]


@pytest.mark.parametrize(
    ("names", "roles", "warning"),
    [
        (["train", "val"], ["train", "test", None], "so it tests on `val`"),
        (["val", "test"], [None, None, None], "has only test and val videos"),
        (["train"], [None, None, None], "has only train videos"),
        (["train", "test", "more"], ["train", "test", None], "more.txt: the name says neither"),
    ],
)
def test_lists_that_are_not_scored_as_they_are_named_give_a_warning(read, names, roles, warning):
    lists = {f"{name}.txt": f"{n}.avi 0" for n, name in enumerate(names)}
    catalog = read(read_mmaction, ["0.avi"], lists)
    assert [catalog.folds.get("split", {}).get(f"{n}.avi") for n in range(3)] == roles
    assert [warning in text for text in catalog.warnings] == [True]


def test_a_fold_with_its_own_test_list_does_not_take_the_shared_one(read):
    names = ["train_fold1", "test_fold1", "train_fold2", "test"]
    lists = {f"{name}.txt": f"{name}.avi 0" for name in names}
    assert read(read_mmaction, ["test.avi"], lists).folds == {
        "split1": {"train_fold1.avi": "train", "test_fold1.avi": "test"},
        "split2": {"train_fold2.avi": "train", "test.avi": "test"},
    }


def test_a_folder_of_frames_that_is_named_like_a_video_has_a_count_before_its_class(read):
    frames = [f"a.avi/img_{n:05}.jpg" for n in range(1, 7)]
    assert rows(read(read_mmaction, frames, {"list.txt": "a.avi 6 3"})) == [("a.avi", "3", None)]


@pytest.mark.parametrize("separator", ",;")
def test_a_table_that_is_joined_to_a_wider_one_is_not_taken_for_its_title(read, separator):
    text = "video,label\na,run\nvideo,label,group\nb,walk,m1\n".replace(",", separator)
    with pytest.raises(InputError, match="line 3: is a second header"):
        read(read_tables, ["a.mp4", "b.mp4"], {"all.csv": text})


def test_a_name_in_two_folders_is_refused_even_if_one_is_named_like_a_role(read):
    with pytest.raises(InputError, match="could be"):
        read(read_tables, ["baseline/a.mp4", "test_day/a.mp4"], {"log.csv": "video,label\na,run"})


@pytest.mark.parametrize(
    ("ours", "theirs", "expected"),
    [
        ("start", "onsetFrame", (None, 50)),
        ("start", "first frame", (None, 50)),
        ("start", "firstFrame", (None, 50)),
        ("start", "frame_time", (50, None)),
        ("start_s", "first frame", (50, None)),
    ],
)
def test_a_chosen_column_whose_name_says_frames_is_read_as_frames(read, ours, theirs, expected):
    lists = {"log.csv": f"video,{theirs}\na,50\n"}
    [video] = read(read_tables, ["a.mp4"], lists, columns={ours: theirs}).videos
    assert (video.start_seconds, video.start_frame) == expected


def test_a_duration_in_frames_is_not_read_as_seconds(read):
    lists = {"log.csv": "video,start,n_frames\na,1,50\n"}
    with pytest.raises(InputError, match="a duration in frames is not read"):
        read(read_tables, ["a.mp4"], lists, columns={"duration": "n_frames"})


@pytest.mark.parametrize(
    ("name", "cell", "warns"),
    [
        ("start (mm.ss)", "1.30", True),
        ("start_hhmmss", "000130", True),
        ("start (mm:ss)", "1:30", False),
        ("start (mm:ss)", "45", False),
        ("start_s", "1.30", False),
    ],
)
def test_minutes_and_seconds_with_no_colon_are_named(read, name, cell, warns):
    catalog = read(read_tables, ["a.mp4"], {"log.csv": f"video,{name}\na,{cell}\n"})
    assert any("write it with a colon" in warning for warning in catalog.warnings) == warns


@pytest.mark.parametrize("folder", ["a", "a.mp4"])
def test_a_list_of_videos_keeps_its_classes_when_they_are_folders_of_frames(read, folder):
    frames = [f"{folder}/img_{n:05}.jpg" for n in range(1, 7)]
    assert rows(read(read_mmaction, frames, {"list.txt": "a.mp4 3 7"})) == [(folder, "3;7", None)]


def test_a_joined_table_with_other_names_is_found_and_notes_above_a_header_are_not(read):
    second = "video,label,group\nb,walk,m1\n"
    with pytest.raises(InputError, match="line 3: is a second header"):
        read(read_tables, ["a.mp4", "b.mp4"], {"all.csv": f"file,class\na.mp4,run\n{second}"})
    notes = "Video,Label\nthe name of the file,what is done\n\n"
    assert rows(read(read_tables, [], {"all.csv": notes + second})) == [("b.mp4", "walk", None)]


@pytest.mark.parametrize(
    ("text", "ids"),
    [
        ("a.avi 6 0\nb.avi 3 1", ["a.avi", "b.avi"]),
        ("a.avi 0 3 0\nb.avi 2 3 1", ["a.avi@0f-3f", "b.avi@2f-5f"]),
    ],
)
def test_folders_named_like_videos_may_have_a_wrong_count_or_an_offset(read, text, ids):
    frames = [f"{name}.avi/img_{n:05}.jpg" for name in "ab" for n in range(1, 7)]
    assert rows(read(read_mmaction, frames, {"list.txt": text})) == [
        (ids[0], "0", None),
        (ids[1], "1", None),
    ]


@pytest.mark.parametrize("name", ["./frames/a", "/data/day 1 am/a", "mouse 1"])
def test_a_joined_table_is_found_whatever_its_videos_are_called(read, name):
    text = f"video,label\n{name},run\nvideo,label,group\nb,walk,m1\n"
    with pytest.raises(InputError, match="line 3: is a second header"):
        read(read_tables, ["b.mp4"], {"all.csv": text})


def test_three_small_classes_are_no_segment_unless_every_line_has_three(read):
    frames = [f"{name}.mp4/img_{n:05}.jpg" for name in "ab" for n in range(1, 9)]
    catalog = read(read_mmaction, frames, {"list.txt": "a.mp4 1 3 5\nb.mp4 2 4"})
    assert [video.label for video in catalog.videos] == ["1;3;5", "2;4"]
