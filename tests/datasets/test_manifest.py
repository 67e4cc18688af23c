import tracemalloc
from dataclasses import replace
from pathlib import Path

import pytest

from hotpool.datasets import manifest, sheets
from hotpool.datasets.catalog import Catalog, Video, id_hint
from hotpool.datasets.loading import load_catalog
from hotpool.errors import InputError

CLEAN = "video,label,start,split\nv/a.avi,NA,0.5,train\nv/b.avi,007,,train\nv/c.avi,NA,,test\n"


@pytest.fixture
def load(tmp_path):
    def read(text):
        (tmp_path / "clips.csv").write_text(text, encoding="utf-8", newline="")
        return load_catalog(tmp_path / "clips.csv")[0]

    return read


def without_lines(catalog):
    return Catalog([replace(video, line=None) for video in catalog.videos], catalog.folds)


def test_rows_become_videos_and_folds_with_labels_as_typed(load, tmp_path):
    catalog = load(CLEAN)
    assert catalog.videos[0] == Video("v/a.avi@0.5-", f"{tmp_path}/v/a.avi", "NA", 0.5, line=2)
    assert catalog.videos[1].label == "007"
    assert catalog.folds == {
        "split": {"v/a.avi@0.5-": "train", "v/b.avi": "train", "v/c.avi": "test"}
    }


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t"),
        "sep=;\n" + CLEAN.replace(",", ";").replace("0.5", "0,5"),
        'My "clips, May\n\n' + CLEAN + "\n,,,\n",
        CLEAN.replace(",", " , "),
        CLEAN.replace("\n", ",,\n"),
        CLEAN.replace("video,label", '"Video","LABEL"').replace("train", "Training"),
        CLEAN.replace("v/", "v\\"),
        CLEAN.replace("v/", "./x/../v/").replace("0.5", ".50"),
        CLEAN.replace("\nv/c", "\nvideo,label,start,split\nv/c"),
        CLEAN.replace("split\n", "split,notes,split2\n"),
    ],
)
def test_the_ways_people_save_a_table_give_the_same_catalog(load, text):
    assert without_lines(load(text)) == without_lines(load(CLEAN))


@pytest.mark.parametrize(
    ("row", "id_"),
    [
        ("/data/./x/../a.avi,,", "data/a.avi"),
        ("../videos/a.avi,,", "videos/a.avi"),
        ("a.avi,1.0,2.50", "a.avi@1-2.5"),
        ("a.avi,,3", "a.avi@0-3"),
        ("#1 {$x}.avi,,", "#1 {$x}.avi"),
    ],
)
def test_an_id_is_the_resolved_path_and_the_segment(load, row, id_):
    assert load(f"video,start,end\n{row}\n").videos[0].id == id_


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "line 1: no header"),
        ("a.avi,run\n", "line 1: no header"),
        ("video\n", "lists no videos"),
        ("video,lable\na,b\n", "line 1: .*Did you mean 'label'"),
        ("video,start_pos\na,1\n", "line 1: .*Did you mean 'start'"),
        ("video,label,Label\na,b,c\n", "line 1: two columns are named label"),
        ("video,label\na,b,c\n", "line 2: has 3 cells"),
        ("video,label\n,b\n", "line 2: the `video` cell is empty"),
        ('video\na\n"b\nc\n', "line 3: a quoted cell does not end"),
        ("video,split\na,dev\n", "line 2: split is 'dev'"),
        ("video,start\na,1:75\n", "line 2: start is '1:75'"),
        ("video,start\na,0_105\n", "line 2: start is '0_105'"),
        ("video,start\na,1_05\n", "line 2: start is '1_05'"),
        ("video,start\na,0:00:01:12\n", "line 2: start is '0:00:01:12'"),
        ("video,end_frame\na,1.000\n", "line 2: end_frame is '1.000'"),
        ("video,splt\na,train\n", "line 1: .*Did you mean 'split'"),
        ("video,start_frame,end\na,25,2\n", "line 2: one end of the segment is in seconds"),
        ("video,end_frame\na,2.5\n", "line 2: end_frame is '2.5'"),
        ("video,start_frame,end_frame\na,5,5\n", "line 2: .* stops before its end_frame"),
        ("video,start,end_frame\na,1,50\n", "line 2: one end of the segment is in seconds"),
        ("video,end,start_frame\na,1,\na,,50\n", "line 3: .* is cut by frames"),
        ("file,path\na,b\n", "line 1: 'file' and 'path' could each name the video"),
        (
            "video,start_frame,end_frame,label,split\na,0,9,x,train\na,8,12,x,test\n",
            "line 3: .* shares frames with 'a@0f-9f'",
        ),
        ("video,start\na,nan\n", "line 2: start is 'nan'"),
        ("video,start\na,-1\n", "line 2: start is '-1'"),
        ("video;end\na;1,500\n", "line 2: end is '1,500'"),
        ("video,start,end\na,2,2\n", "line 2: the segment ends at 2 s"),
        ("video\na\nb\n./a\n", r"line 4: repeats 'a' \(line 2\)"),
        ("video,id\na,x/y/z\nb,x\n", r"line 2: .*inside 'x' \(line 3\)"),
        ("video,id\na,_ids\n", "line 2: '_ids' cannot be an id"),
        ("video,id\na,x/../y\n", "line 2: .* cannot be an id"),
        ("video,id\na,/x\n", "line 2: .* cannot be an id"),
        (f"video,id\na,{'x' * 1001}\n", "line 2: the id is longer"),
        ("video,label,split\na,x,train\nb,,test\n", "line 3: .* has no label"),
        ("video,label,split\na,x,train\nb,y,test\n", "line 3: the class 'y' has no training"),
        ("video,label,split\na,run,train\nb,Run,test\n", "'Run' is not 'run'"),
        ("video,id,label,split\na,p,x,train\na,q,x,test\n", r"line 3: .* with 'p' \(line 2\)"),
        (
            "video,start,end,label,split\na,0,9,x,train\na,1,2,x,train\na,8,12,x,test\n",
            r"line 4: .* shares frames with 'a@0-9' \(line 2\)",
        ),
        ("video\na.avi\nb.npy\n", "line 3: lists features, but line 2 lists videos"),
    ],
)
def test_a_mistake_is_named_with_its_line(load, text, message):
    with pytest.raises(InputError, match=message):
        load(text)


def test_segments_that_only_touch_may_be_on_both_sides(load):
    catalog = load("video,start,end,label,split\na,0,2,x,train\na,2,,x,test\n")
    assert catalog.folds["split"] == {"a@0-2": "train", "a@2-": "test"}


def test_many_problems_are_counted_not_listed(load):
    with pytest.raises(InputError, match=r"line 12: repeats.*\nand 89 more$"):
        load("video\n" + "a\n" * 100)


def test_too_many_rows_are_refused_without_being_held(tmp_path, monkeypatch):
    monkeypatch.setattr(sheets, "MAX_VIDEOS", 50_000)
    (tmp_path / "big.csv").write_text("video\n" + "".join(f"{n}.avi\n" for n in range(50_001)))
    tracemalloc.start()
    with pytest.raises(InputError, match="more than the limit of 50,000 rows"):
        load_catalog(tmp_path / "big.csv")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 500_000


def test_a_written_manifest_reads_back_even_through_a_linked_folder(tmp_path):
    (tmp_path / "deep/lists").mkdir(parents=True)
    (tmp_path / "link").symlink_to(tmp_path / "deep/lists")
    videos = [
        Video("-a, b.avi", f"{tmp_path}/-a, b.avi", "=cmd()", 0.1, 2, f"{tmp_path}/a.bb", "007"),
        Video("c", f"{tmp_path}/deep/lists/+c.avi", fps=30000 / 1001, start_frame=0, end_frame=9),
    ]
    catalog = Catalog(videos, {"split_static": {"-a, b.avi": "train"}})
    manifest.write_manifest(tmp_path / "link/m.csv", catalog)
    assert without_lines(load_catalog(tmp_path / "link/m.csv")[0]) == catalog


def test_the_example_manifest_is_valid():
    catalog, source = load_catalog(Path(__file__).parents[2] / "manifests/example.csv")
    assert source == "videos"
    assert set(catalog.folds["split"].values()) == {"train", "val", "test"}


@pytest.mark.parametrize(
    ("names", "times"),
    [
        ("start,stop", "65.1,70"),
        ("start(s),end(s)", "65.1,70"),
        ("Start time [sec],EndTime", "65.1 s,70s"),
        ("onset,offset", "1:05.1,01:10"),
        ("from,to", '"00:01:05,100",0:01:10'),
        ("start_ms,end (ms)", "65100,70000"),
        ("time_start,duration", "65.1,4.9"),
    ],
)
def test_common_names_and_spellings_of_times_give_the_same_segment(load, names, times):
    catalog = load(f"video,{names}\na,{times}\n")
    [video] = catalog.videos
    assert (video.id, video.start_seconds, video.end_seconds) == ("a@65.1-70", 65.1, 70)
    # These could also be the user's own notes.
    assert len(catalog.warnings) == names.startswith(("onset", "from"))


@pytest.mark.parametrize(
    ("names", "times", "id_", "warns"),
    [
        ("start_ms,duration", "1000,500", "a@1-501", True),
        ("start,stop (min)", "1,2.5", "a@1-150", True),
        ("start_ms,duration_ms", "1000,500", "a@1-1.5", False),
        ("start_ms,duration_s", "1000,500", "a@1-501", False),
        ("start (min),end", "0.5,1:10", "a@30-70", False),
        ("start,duration", ",5", "a@0-5", False),
    ],
)
def test_a_time_with_no_unit_is_in_seconds_and_warns_beside_another(load, names, times, id_, warns):
    catalog = load(f"video,{names}\na,{times}\n")
    assert catalog.videos[0].id == id_
    assert ["in seconds, unlike" in warning for warning in catalog.warnings] == [True] * warns


@pytest.mark.parametrize("header", ["File name,Behaviour,start,fold", "path,class,begin,Subset"])
def test_common_names_stand_in_for_ours(load, header):
    renamed = load(CLEAN.replace("video,label,start,split", f"File,export\n{header}"))
    assert without_lines(renamed) == without_lines(load(CLEAN))


def test_columns_that_only_resemble_ours_are_ignored_and_named(load, tmp_path):
    theirs = ["file", "class", "fold", "phase", "subject", "duration", "offset", "stop"]
    rows = "a,x,f,k,1,training,s,9,3,no,?\nb,x,f,k,2,test,s,9,3,no,\nc,x,f,k,2,rest,s,9,3,no,\n"
    catalog = load(f"video,label,{','.join(theirs)},\n{rows}")
    assert catalog.videos[0] == Video("a", f"{tmp_path}/a", "x", line=2)
    assert catalog.folds == {}
    [warning] = catalog.warnings
    named = ", ".join(map(repr, theirs))
    assert warning.startswith(f"{tmp_path}/clips.csv: ignored the column(s) {named}, number 11")


def test_frames_make_a_segment_unless_the_row_has_seconds(load):
    catalog = load("video,start,end,Start Frame,stop_frame\na,,,25,50.0\nb,1,2,25,50\n")
    spans = [(v.id, v.start_frame, v.end_frame) for v in catalog.videos]
    assert spans == [("a@25f-50f", 25, 50), ("b@1-2", None, None)]
    assert "'Start Frame', 'stop_frame' in the rows that also give seconds" in catalog.warnings[0]


def test_a_rate_may_be_a_ratio_and_should_be_one_for_a_file(load):
    catalog = load("video;id;fps\na;p;30000/1001\na;q;29,97\n")
    assert [video.fps for video in catalog.videos] == [30000 / 1001, 29.97]
    assert "lines 2 and 3 differ in the fps" in catalog.warnings[0]


def test_one_bout_may_give_the_rate_of_its_recording(tmp_path):
    (tmp_path / "b.csv").write_text("video,label,start,end,fps\na,run,1,2,10\na,run,4,5,\n")
    assert manifest.read_manifest(tmp_path / "b.csv", bouts=True).warnings == []


def test_times_that_a_spreadsheet_may_have_stretched_are_named(load):
    [warning] = load("video,start,end\na,00:10:00,01:05:00\n").warnings
    assert "01:05:00 in line 2 is read as 1 h 5 min" in warning
    assert load("video,start,end\na,01:00:00,01:05:12\n").warnings == []


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "mac-roman"])
def test_another_encoding_is_read_only_when_it_is_named(tmp_path, encoding):
    (tmp_path / "m.csv").write_text("video,label\na,café\n", encoding=encoding)
    assert load_catalog(tmp_path / "m.csv", encoding=encoding)[0].videos[0].label == "café"
    with pytest.raises(InputError, match=r"is not UTF-8 .*--encoding"):
        load_catalog(tmp_path / "m.csv")


@pytest.mark.parametrize("text", ["1,200.5", "1.200,5", "1\u00a0200,5", "\uff11200\uff0e5"])
def test_thousands_are_read_where_they_are_certain(load, text):
    assert load(f"video;end\na;{text}\n").videos[0].end_seconds == 1200.5


def test_three_decimals_after_a_comma_are_read_where_another_time_settles_it(load):
    videos = load("video;start;end\na;0,826;3,974\nb;12,125;15\n").videos
    assert [video.span for video in videos] == [(0.826, 3.974), (12.125, 15)]
    for other in "2.5", "2":
        with pytest.raises(InputError, match="'3,974', whose comma may mark decimals or thousands"):
            load(f"video;start;end\na;{other};3,974\n")


def test_a_rate_that_is_none_and_a_row_of_totals_are_ignored_and_named(load):
    catalog = load("video,fps\na,NA\nb,30 fps\nTotal,30\n")
    assert [(video.id, video.fps) for video in catalog.videos] == [("a", None), ("b", 30)]
    assert "ignored the fps 'NA' in line 2" in catalog.warnings[0]
    assert "ignored line 4" in catalog.warnings[1]


def test_the_hint_for_a_files_name_is_its_own_segment():
    assert "'cage3.mp4@10-25'" in id_hint("cage3.mp4", ["cage2.mp4", "cage3.mp4@10-25"])


@pytest.mark.parametrize(
    ("text", "ids"),
    [
        ("video,frame_start,frame_end\na,5,9", ["a@5f-9f"]),
        ("video,start,end,duration\na,1,2,60", ["a@1-2"]),
        ("video,start,duration_frames\na,1,50", ["a@1-"]),
        ("video,begin,stop\na,1,2\nb,,\nc", ["a@1-2", "b", "c"]),
        ("label,video\nsum,a\nTotal,", ["a"]),
        ("label,video\nx,a\nsum,b", ["a", "b"]),
        ("file,label,notes\nmovie.mp4,x,y\na.mp4,stop,clip\n", ["movie.mp4", "a.mp4"]),
    ],
)
def test_a_table_gives_the_rows_and_the_times_that_it_means(load, text, ids):
    assert [video.id for video in load(text).videos] == ids


def test_a_column_of_roles_may_have_gaps_and_gives_way_to_a_split_column(load):
    catalog = load("video,label,set\na,x,train\nb,x,test\nc,x,\nd,x")
    assert catalog.folds == {"split": {"a": "train", "b": "test"}}
    catalog = load("video,label,split1,set\na,x,train,test\nb,x,test,train")
    assert catalog.folds == {"split1": {"a": "train", "b": "test"}}


def test_whole_minutes_alone_are_named_as_times_that_may_be_stretched(load):
    [warning] = load("video,start,end\na,0:02:00,0:05:00\n").warnings
    assert "0:05:00 in line 2 is read as 0 h 5 min" in warning
    assert load("video,start,end\na,0:02:10,0:05:00\nb,2:00,70:00\n").warnings == []


def test_bouts_say_that_they_take_no_ids(tmp_path):
    (path := tmp_path / "m.csv").write_text("video,label,start,end,ID\na.mp4,dig,1,2,mouse")
    [warning] = manifest.read_manifest(path, bouts=True).warnings
    assert "ignored the column 'ID'" in warning
    assert not manifest.read_manifest(path).warnings


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("video,group\na,Zo\u00e9\nb,Zoe\u0301", "count as separate groups"),
        ("video,group\na,Anna\nb,anna", "the groups 'Anna' and 'anna' differ"),
        (
            "video;start;end\na;700;900\nb;1.100;1.363\nc;2.050;\nd;3.000;",
            "1.100, 2.050, 3.000 to mark decimals",
        ),
        ("video;label;group\na;run;\nb;run;jump;", "line 3 has more cells than the header"),
        ("video,start,end\na,0,1.157e-05\nb,1.157e-05,2.315e-05", "most rows last under 0.01 s"),
        ("label,video\nrun,a\nTotal,1", "ignored line 3, which holds totals"),
    ],
)
def test_a_table_that_may_mean_something_else_says_so(load, text, words):
    [warning] = load(text).warnings
    assert words in warning


@pytest.mark.parametrize(
    "text",
    [
        "video,start,end\na,0,1.363\nb,0,2.050\nc,0,12.480",
        "video,start,end\na,7,9.25\nb,1.100,1.363\nc,2.050,",
        "video,start,end\na,0,600" + "".join(f"\nb,{n}.100,{n}.363" for n in range(1, 7)),
        "video,start,end\na,5,7.341\nb,10,12.875\nc,5,6.127",
        "video,label,group\na,group,video\nb,run,g",
        "video,label,\na,run,\nvideo,label\nb,jump",
        "video,label\na,run,\nb,jump,",
        "video,label\na,video\nVideo,Label\nb,label",
    ],
)
def test_a_sound_table_that_is_like_those_gets_no_warning(load, text):
    assert load(text).warnings == []


def test_a_second_header_in_another_order_is_refused(load):
    with pytest.raises(InputError, match="line 3: is a second header"):
        load("video,label,group\na,run,g\nvideo,group,label\nb,g,run")


def test_a_split_under_a_name_that_is_not_read_is_named(load):
    warnings = load(CLEAN.replace("split", "split_día")).warnings
    assert "'split_día' looks like a split, and is not read" in warnings[1]
    assert len(load(CLEAN.replace("split", "notes").replace("test", "late")).warnings) == 1
