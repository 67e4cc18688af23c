"""From a manifest of bouts to samples and folds. Every recording lasts 100 s."""

import shutil
from itertools import pairwise

import numpy as np
import pytest

from hotpool.datasets.bouts import Bout
from hotpool.datasets.catalog import Video
from hotpool.datasets.loading import load_catalog
from hotpool.errors import InputError
from hotpool.runs.resolving import resolve_settings
from hotpool.settings import Settings, loading
from hotpool.tasks import task_of
from hotpool.tasks.folds import settle_folds, wanting
from hotpool.tasks.timeline.labels import bouts_in, in_picture, label_of, within
from hotpool.tasks.timeline.samples import divided
from tests.video.writing import write_video

HEADER = "video,label,start,end,split"
SPREAD = [f"a.mp4,run,{start},{start + 2}" for start in range(5, 100, 10)]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("recordings")
    write_video(folder / "a.mp4", np.zeros((200, 16, 64, 3), np.uint8), fps=2)
    for name in "bcd":
        shutil.copy(folder / "a.mp4", folder / f"{name}.mp4")
    # Two files of 10 s and 90 s end to end, with the header of the first.
    halves = [np.zeros((count, 16, 64, 3), np.uint8) for count in (20, 180)]
    joined = [write_video(folder / "joined.mkv", half, fps=2).read_bytes() for half in halves]
    (folder / "joined.mkv").write_bytes(b"".join(joined))
    # Its clock starts at 500 s, and its header says 600.
    write_video(folder / "late.mkv", np.concatenate(halves), fps=2, first_stamp=1000)
    return folder


@pytest.fixture
def load(folder, tmp_path):
    """The catalog of these rows, with its folds settled."""

    def load(*rows, header=HEADER, save=False, **values):
        path = folder / "bouts.csv"
        path.write_text("\n".join([header, *rows]))
        typed = loading.from_preset("timeline") | loading.from_mapping(values, "test")
        settings = loading.validate(typed)
        task = task_of(settings)
        catalog, _ = load_catalog(path, "auto", samples=task.samples, bouts=task.rows_are_bouts)
        catalog.folds = settle_folds(catalog, {}, settings, tmp_path, save=save)
        return catalog

    return load


def test_rows_become_recordings_that_are_scored_empty_or_unlabelled(load):
    bouts = ["a.mp4,run,1,5,train", "a.mp4,sniff,2,3,", "a.mp4,jump,4,4,train"]
    catalog = load(*bouts, "b.mp4,,,,test", "c.mp4,,,,")
    a, b, c = catalog.videos
    assert bouts_in(a.label) == [Bout("run", 1, 5), Bout("sniff", 2, 3), Bout("jump", 4, 4)]
    assert (b.label, c.label) == ("[]", None) and not a.is_segment
    assert catalog.folds == {"split": {"a.mp4": "train", "b.mp4": "test"}}
    assert not catalog.warnings


def test_only_watched_stretches_are_samples_and_they_stay_on_one_side(load):
    catalog = load("a.mp4,,0,20", "a.mp4,,50,100", "a.mp4,run,15,55", "b.mp4,run,1,2")
    first, second, _ = catalog.videos
    assert (first.span, second.start_seconds, second.end_seconds) == ((0, 20), 50, None)
    assert bouts_in(first.label) + bouts_in(second.label) == [
        Bout("run", 15, 20),
        Bout("run", 50, 55),
    ]
    roles = catalog.folds["split"]
    assert roles[first.id] == roles[second.id] != roles["b.mp4"] and first.group == second.group
    assert first.group


@pytest.mark.parametrize(
    ("times", "span"), [(",20", (None, 20)), ("10,", (10, None)), ("10,99.7", (10, None))]
)
def test_a_watched_stretch_may_be_open_and_needs_no_bout(load, times, span):
    video = load(f"a.mp4,,{times}", "b.mp4,run,1,2", "c.mp4,run,1,2").videos[0]
    assert (video.start_seconds, video.end_seconds, video.label) == (*span, "[]")


def test_an_instant_at_the_edge_of_a_stretch_is_in_it_and_a_bout_that_ends_there_is_not():
    bouts = [Bout("run", 1, 5), Bout("jump", 4, 4), Bout("jump", 5, 5)]
    assert within(bouts, 5, 9) == [Bout("jump", 5, 5)]


def test_a_row_with_only_a_role_leaves_the_watched_stretches_as_they_are(load):
    catalog = load("a.mp4,,,,train", "a.mp4,,0,20", "a.mp4,,50,60", "a.mp4,run,1,2")
    assert catalog.folds == {"split": {"a.mp4@0-20": "train", "a.mp4@50-60": "train"}}


def test_the_label_of_nothing_scores_a_recording_that_has_no_role(load):
    assert load("a.mp4,;", "b.mp4,run,1,2", "c.mp4,run,1,2").videos[0].label == "[]"


def test_recordings_of_one_group_stay_on_one_side(load):
    rows = [f"{name}.mp4,run,1,2,{group}" for name, group in zip("abcd", "xxyy", strict=True)]
    roles = load(*rows, header="video,label,start,end,group").folds["split"]
    assert roles["a.mp4"] == roles["b.mp4"] != roles["c.mp4"] == roles["d.mp4"]


def test_a_fold_may_leave_a_recording_out_and_a_test_recording_may_mark_a_stretch(load):
    catalog = load("a.mp4,run,1,2,train", "b.mp4,;,0,50,test", "c.mp4,jump,1,2,")
    assert catalog.folds == {"split": {"a.mp4": "train", "b.mp4@0-50": "test"}}


def test_bouts_may_be_given_in_frames(load):
    header = "video,label,start_frame,end_frame,fps"
    catalog = load("a.mp4,run,4,10,2", "b.mp4,run,4,10,2", header=header)
    assert bouts_in(catalog.videos[0].label) == [Bout("run", 2, 5)]


@pytest.mark.parametrize("suffix", ["mp4", "mkv"])
def test_frames_are_the_files_own_where_it_has_lost_some(load, folder, suffix):
    stamps, frames = 500 * np.r_[0:10, 30:60], np.zeros((40, 16, 64, 3), np.uint8)
    write_video(folder / f"lost.{suffix}", frames, fps=2, milliseconds=stamps)
    rows = f"lost.{suffix},run,12,40,2", f"lost.{suffix},run,2,4,2", "b.mp4,run,4,10,2"
    catalog = load(*rows, header="video,label,start_frame,end_frame,fps")
    assert bouts_in(catalog.videos[0].label) == [Bout("run", 1, 2), Bout("run", 16, 30)]


def test_a_validation_recording_teaches_its_behaviours(load):
    rows = "a.mp4,run,1,2,train", "b.mp4,jump,1,2,val", "c.mp4,jump,1,2,test", "d.mp4,dig,1,2,val"
    catalog = load(*rows)
    assert list(catalog.folds["split"].values()) == ["train", "val", "test", "val"]
    assert not catalog.warnings
    task = task_of(Settings(task="timeline"))
    [cause] = wanting(catalog.videos, catalog.folds, task, failed=["d.mp4"])
    assert "no training video of 'dig', which" in cause


def test_a_made_split_keeps_a_behaviours_only_recording_in_training(load):
    rows = [f"{name}.mp4,run,1,2" for name in "abcd"]
    for seed in range(5):
        roles = load(*rows, "c.mp4,jump,5,6", seed=seed).folds["split"]
        assert roles["c.mp4"] == "train" and "test" in roles.values()


@pytest.mark.parametrize("folds", [1, 3])
def test_a_single_recording_is_split_in_time_with_gaps_and_says_so(load, folds):
    rows, header = [f"{row},mouse" for row in SPREAD], "video,label,start,end,group"
    catalog = load(*rows, "b.mp4,,,,", header=header, split={"folds": folds})
    spans = [video.span for video in catalog.videos if video.label]
    assert len(spans) == 3 and all(b[0] - a[1] >= 1.9 for a, b in pairwise(spans))
    assert [list(roles.values()).count("test") for roles in catalog.folds.values()] == [1] * folds
    [warning] = catalog.warnings
    assert "a.mp4 is the only scored recording, so it is split in time, with gaps" in warning


@pytest.mark.parametrize(
    ("watched", "split", "parts", "tested"),
    [
        ("0,100", {"test_fraction": 0.2}, "0-39 41-79 81-", "81-"),
        ("20,80", {"folds": 3}, "20-39 41-59 61-80", "20-39, a.mp4@41-59, a.mp4@61-80"),
    ],
)
def test_gaps_take_a_tenth_of_the_shortest_part_of_what_was_watched(
    load, watched, split, parts, tested
):
    catalog = load(f"a.mp4,,{watched}", *SPREAD[2:8], split=split)
    assert [video.id for video in catalog.videos] == [f"a.mp4@{part}" for part in parts.split()]
    assert f"with gaps of 2 s, and tested on a.mp4@{tested}. " in catalog.warnings[0]


def test_time_that_nobody_watched_takes_no_share_of_a_single_recording(load):
    catalog = load("a.mp4,,0,30", "a.mp4,,70,100", *SPREAD[:3], *SPREAD[7:], split={"folds": 3})
    tested = [[n for n, role in of.items() if role == "test"] for of in catalog.folds.values()]
    assert tested == [["a.mp4@0-19"], ["a.mp4@21-30", "a.mp4@70-79"], ["a.mp4@81-"]]


@pytest.mark.parametrize("name", ["joined.mkv", "late.mkv"])
def test_a_wrong_header_moves_no_cut_and_makes_no_unwatched_time_background(load, name):
    def spans(*rows):
        return [video.span for video in load(*(row.replace("a.mp4", name) for row in rows)).videos]

    assert spans(*SPREAD[:1]) == [video.span for video in load(*SPREAD[:1]).videos]
    for end in (10, 20):
        rows = f"a.mp4,,0,{end},train", "a.mp4,run,1,2,train", "b.mp4,run,1,2,test"
        assert spans(*rows)[0] == (0, end)


def test_only_the_true_length_refuses_a_bout(load):
    assert load("joined.mkv,run,90,95,train", "b.mp4,run,1,2,test").videos
    with pytest.raises(InputError, match=r"past the end of joined\.mkv, which lasts 100 s"):
        load("joined.mkv,run,90,130,train")


def test_a_cut_leaves_no_sliver_of_a_watched_stretch(load):
    catalog = load("a.mp4,,0,31.6", "a.mp4,,41.6,100", *SPREAD[:2], *SPREAD[5:], split={"folds": 3})
    assert [video.id for video in catalog.videos][:2] == ["a.mp4@0-28.5", "a.mp4@41.6-68.5"]


def test_the_tested_part_moves_rather_than_take_all_of_a_behaviour(load):
    catalog = load(*SPREAD, "a.mp4,jump,95,96")
    assert list(catalog.folds["split"].values()) == ["test", "train", "train"]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (
            ["a.mp4,run,90,130"],
            r"line 2: 'run' from 90 s to 130 s is past the end of a.mp4.* 100 s",
        ),
        (["a.mp4,run,1,2", "a.mp4,run,7,"], r"line 3: 'run' in a.mp4 starts at 7 s and never ends"),
        (["a.mp4,run,,"], "line 2: 'run' in a.mp4 has no start"),
        (["a.mp4,run,5,3"], "line 2: .* ends at 3 s, not after its start at 5 s"),
        (["a.mp4,run,1,2,train", "b.mp4,jump,1,2,test"], "line 3: .*'jump' has no training bout"),
        (["a.mp4,run,1,2,val", "b.mp4,run,1,2,test"], "line 2: .*'run' has no training bout"),
        (["a.mp4,run,1,2,train", "a.mp4,run,8,9,test"], "line 3: .*never on both sides"),
        (["a.mp4,,1,2", "a.mp4,run,8,9"], "line 3: 'run' at 8 s is outside what was watched"),
        (["a.mp4,,,,train"], "no row is a bout"),
        (["a.mp4,run,1,2", "a.mp4,,5,5"], "line 3: the instant at 5 s in a.mp4 has no label"),
        (["a.mp4,run,1,2", "b.mp4,,120,130"], "line 3: the watched stretch from 120 s is past"),
        (["a.mp4,,0,5", "a.mp4,run,1,2"], "its 5 s are too few to split in time"),
    ],
)
def test_a_bad_row_is_named_with_its_file_and_cause(load, rows, message):
    with pytest.raises(InputError, match=f"bouts.csv.*{message}"):
        load(*rows)


@pytest.mark.parametrize(
    ("columns", "cells", "message"),
    [
        ("start,end,observer", ["", "ann", "ben"], "line 4: 'ann' and 'ben' both scored a.mp4"),
        ("start,end,fps", ["2", "", "4"], "line 4: the fps of a.mp4 is 4.0 here, and 2.0 in line"),
        ("start_frame,end_frame,fps", [""], "line 2: a.mp4 is marked in frames. Add an `fps`"),
    ],
)
def test_two_observers_two_rates_and_frames_with_no_rate_are_refused(load, columns, cells, message):
    rows = [f"a.mp4,run,{n},{n + 1},{cell}" for n, cell in enumerate(cells)]
    with pytest.raises(InputError, match=message):
        load(*rows, header=f"video,label,{columns}")


def test_a_fold_that_tests_all_of_a_behaviour_warns(load):
    *_, warning = load(*SPREAD, "a.mp4,jump,95,96", split={"folds": 3}).warnings
    assert warning.startswith("split3 has no training bout of 'jump', which is never predicted")


def test_a_manifest_that_only_lists_recordings_has_no_folds(load):
    catalog = load("a.mp4", "b.mp4")
    assert (len(catalog.videos), catalog.folds, catalog.warnings) == (2, {}, [])


def test_a_bout_may_end_a_moment_after_the_last_frame(load):
    assert bouts_in(load("a.mp4,run,99,100.3", "b.mp4,run,1,2").videos[0].label)


def test_a_made_split_that_can_test_nothing_warns(load):
    [warning] = load("a.mp4,run,1,2", "b.mp4,jump,1,2").warnings
    assert "split tests no recording, so there are no scores" in warning


def test_coarse_time_steps_warn(load):
    [warning] = load("a.mp4,run,1,2", "b.mp4,run,1,2", windows={"stride": 25}).warnings
    assert "a time step every 1 s" in warning


def test_the_task_alone_takes_its_preset():
    typed = loading.from_flags(["task=timeline", "device=cpu", "i3d.precision=float32"])
    assert resolve_settings(typed)[1] == "timeline"
    assert resolve_settings(typed, preset="laptop")[1] == "laptop"


@pytest.mark.parametrize(("seconds", "is_suggested"), [(2, True), (10, False)])
def test_classifying_bouts_that_leave_much_uncovered_suggests_the_task(load, seconds, is_suggested):
    rows = [
        f"{name}.mp4,{'xy'[start % 20 // 10]},{start},{start + seconds}"
        for name in "ab"
        for start in range(0, 100, 10)
    ]
    warnings = " ".join(load(*rows, task="classify").warnings)
    assert ("80% of their recordings uncovered" in warnings) == is_suggested
    assert ("--preset timeline" in warnings) == is_suggested


@pytest.mark.parametrize(
    ("last", "trained", "validated"),
    [("a", (None, 79), (81, None)), ("b", (21, None), (None, 19))],
)
def test_a_recording_is_divided_with_a_gap_so_that_each_behaviour_is_learned(
    last, trained, validated
):
    bouts = [Bout("a", 10, 12), Bout("a", 50, 52), Bout(last, 90, 92)]
    video = Video("a.mp4", "/a.mp4", label=label_of(bouts))
    parts = divided(video, 0, 100, 0.2)
    assert [(part.start_seconds, part.end_seconds) for part in parts] == [trained, validated]
    assert [len(bouts_in(part.label)) for part in parts] == [2, 1]
    assert divided(video, 0, 5, 0.2) is None


def test_a_watched_stretch_is_divided_within_its_own_times():
    video = Video("a.mp4@100-200", "/a.mp4", label_of([Bout("a", 110, 112)]), 100, 200)
    assert [part.span for part in divided(video, 100, 200, 0.2)] == [(100, 179), (181, 200)]
    assert [part.span for part in divided(video, 100, 200, 0.8)] == [(100, 119), (121, 200)]


@pytest.mark.parametrize(
    ("second", "is_named"), [("8,12,f", True), ("10,12,f", False), ("8,12,m", False)]
)
def test_bouts_of_two_subjects_that_are_scored_as_one_are_named(load, second, is_named):
    rows = "a.mp4,run,1,10,m", "a.mp4,run,2,3,m", f"a.mp4,run,{second}", "b.mp4,run,1,2,f"
    said = "".join(load(*rows, header="video,label,start,end,subject").warnings)
    assert ("lines 2 and 4: two subjects show 'run' at once" in said) == is_named


@pytest.mark.parametrize(("first", "second", "is_named"), [(5, 5, True), (0, 5, False)])
def test_two_subjects_instants_are_named_if_they_coincide(load, first, second, is_named):
    rows = f"a.mp4,hop,{first},{first},m", f"a.mp4,hop,{second},{second},f", "b.mp4,hop,1,1,f"
    said = "".join(load(*rows, header="video,label,start,end,subject").warnings)
    assert ("two subjects show 'hop' at once" in said) == is_named


def test_an_instant_just_outside_the_picture_is_scored_at_its_edge():
    marked = [Bout("hop", time, time) for time in (0, 0.9, 5, 10.001, 11)]
    assert [bout.start_seconds for bout in in_picture(marked, 1, 10)] == [1, 5, 10]


def test_one_bout_with_a_length_among_instants_is_named(load):
    rows = [f"{name}.mp4,blink,{n},{n}" for name in "ab" for n in (1, 5)]
    for extra, is_named in ("a.mp4,blink,9,9.04", True), ("a.mp4,blink,9,9", False):
        said = "".join(load(*rows, extra, header="video,label,start,end").warnings)
        assert ("line 6: 'blink' has a length here" in said) == is_named


def test_a_new_behaviour_that_the_saved_split_only_tests_says_how_to_learn_it(load, tmp_path):
    rows = [f"{name}.mp4,run,1,2" for name in "abcd"]
    tested = next(
        id_ for id_, role in load(*rows, save=True).folds["split"].items() if role == "test"
    )
    rows.append(f"{tested},dig,5,6")
    assert any("'dig'" in said and "Delete that file" in said for said in load(*rows).warnings)
    (tmp_path / "splits.json").unlink()
    assert not load(*rows, save=True).warnings and not load(*rows).warnings
