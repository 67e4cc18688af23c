from collections import Counter

import numpy as np
import pytest

from hotpool.datasets.catalog import Catalog, Video
from hotpool.errors import InputError
from hotpool.settings import Settings
from hotpool.tasks import task_of
from hotpool.tasks.folds import settle_folds
from tests.tasks.made_up import read


def labels(folder, task, *cells):
    catalog = read(folder, task, "video,label", *(f'{n}.avi,"{c}"' for n, c in enumerate(cells)))
    return [video.label for video in catalog.videos], catalog.warnings


def test_a_set_of_classes_is_one_label_however_it_is_typed(tmp_path):
    found = labels(tmp_path, "multilabel", "b;a", " a ; b;", "a;b;a", "a", ";", "", "1;2")
    assert found == (["a;b", "a;b", "a;b", "a", ";", None, "1;2"], [])


def test_an_empty_cell_means_no_class_only_beside_a_role(tmp_path):
    rows = ["a.avi,x;y;z,train", "b.avi,,train", "c.avi,y,test", "d.avi,,test", "e.avi,,"]
    catalog = read(tmp_path, "multilabel", "video,label,split", *rows)
    assert [video.label for video in catalog.videos] == ["x;y;z", ";", "y", ";", None]
    assert not catalog.warnings


def test_a_test_set_with_no_labels_at_all_is_doubted(tmp_path):
    catalog = read(tmp_path, "multilabel", "video,label,split", "a.avi,x,train", "b.avi,,test")
    assert "every test video of split has an empty label" in catalog.warnings[0]


@pytest.mark.parametrize(
    ("task", "cells", "words"),
    [
        ("classify", ("a;b", "a"), "set task=multilabel"),
        ("classify", ("1.5", "2"), "set task=regress"),
        ("multilabel", ("a,b", "a"), "Only `;` splits"),
        ("multilabel", ("Run;sit", "run"), "'Run' and 'run' differ only in case"),
    ],
)
def test_labels_that_suit_another_reading_get_a_warning(tmp_path, task, cells, words):
    [warning] = labels(tmp_path, task, *cells)[1]
    assert words in warning


def test_a_number_is_one_label_however_it_is_typed(tmp_path):
    cells = ("1,5", "1.50", "+15e-1", "-1,5", "−1.5", "1 500", "1.500,0", "-0", "0,125", "")
    expected = ["1.5", "1.5", "1.5", "-1.5", "-1.5", "1500", "1500", "0", "0.125", None]
    assert labels(tmp_path, "regress", *cells) == (expected, [])


@pytest.mark.parametrize(
    "cell", ["1,500", "-1,500", "NA", "nan", "inf", "3 kg", "1;2", "--1", "1_5"]
)
def test_what_is_not_plainly_a_number_is_named_with_its_line(tmp_path, cell):
    with pytest.raises(InputError, match=f"m.csv, line 3: label is '{cell}'") as error:
        labels(tmp_path, "regress", "1", cell)
    assert ("decimals or thousands" in str(error.value)) == ("," in cell)


@pytest.mark.parametrize(
    ("task", "first", "second", "message"),
    [
        ("multilabel", "a", "a;b", "line 3: the class 'b' has no training video in split$"),
        ("multilabel", "", "", "m.csv: no video has a class"),
        ("regress", "1", "", "line 3: 'b.avi' is test in split, but has no label"),
        ("regress", "1", "1.0", "m.csv: every label is 1,"),
        ("classify", "1", "2.5", "line 3: .* set task=regress"),
        ("classify", "a", "a;b", "line 3: .* set task=multilabel"),
    ],
)
def test_a_split_that_cannot_be_learned_is_refused(tmp_path, task, first, second, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, task, "video,label,split", f"a.avi,{first},train", f"b.avi,{second},test")


def held_out(folder, task, videos, checksums=None, **settings):
    """Each fold's test videos."""
    settings = Settings(task=task, **settings)
    folds = settle_folds(Catalog(videos), checksums or {}, settings, folder, save=False)
    return [[v for v in videos if roles[v.id] == "test"] for roles in folds.values()]


def videos_with(cells, group=lambda n: None):
    return [Video(str(n), f"/{n}", cell, group=group(n)) for n, cell in enumerate(cells)]


@pytest.mark.parametrize("seed", range(5))
def test_a_rare_class_is_on_both_sides_though_its_sets_all_differ(tmp_path, seed):
    cells = ["a;rare", "b;rare", "a;b;rare", "a;only", *["a", "b", "a;b", ";"] * 10]
    [tested] = held_out(tmp_path, "multilabel", videos_with(cells), seed=seed)
    counts = Counter(name for video in tested for name in video.label.split(";"))
    assert (counts["rare"], counts["only"]) == (1, 0)
    assert 12 <= len(tested) <= 14


def test_each_fold_tests_the_whole_range_of_numbers(tmp_path):
    videos = videos_with(map(str, range(100)))
    for tested in held_out(tmp_path, "regress", videos, split={"folds": 5}):
        assert np.bincount([int(video.label) // 10 for video in tested]).tolist() == [2] * 10


def test_groups_that_each_have_one_number_are_still_tested(tmp_path):
    videos = videos_with([str(n // 10) for n in range(100)], lambda n: f"subject {n // 10}")
    [tested] = held_out(tmp_path, "regress", videos)
    assert list(Counter(video.group for video in tested).values()) == [10] * 3


def test_copies_of_a_file_stay_together_though_their_numbers_differ(tmp_path):
    videos = videos_with(map(str, range(40)))
    [tested] = held_out(tmp_path, "regress", videos, {v.path: str(int(v.id) % 20) for v in videos})
    assert set(Counter(int(video.id) % 20 for video in tested).values()) == {2}


@pytest.mark.parametrize(
    ("values", "code"),
    [
        ([*range(5, 20), *[-999] * 4], "-999"),
        ([1, 2, 3, 998, 999] * 8, "998, 999"),
        ([0, 0.5, 1, 2, 48] * 8, None),
        ([40, 60, 80, 99] * 8, None),
    ],
)
def test_a_common_code_for_a_missing_value_is_named(tmp_path, values, code):
    _, warnings = labels(tmp_path, "regress", *values)
    assert [f"so {code} may be a code" in warning for warning in warnings] == [True] * bool(code)


@pytest.mark.parametrize(
    ("outputs", "is_doubted"),
    [
        ([5, 4, 3, 2, 1], True),
        ([3] * 5, True),
        ([2, 3, 3, 3, 4], False),
        ([5, 4, 3, 2, None], False),
    ],
)
def test_a_model_that_is_no_better_than_the_mean_is_doubted(outputs, is_doubted):
    task = task_of(Settings(task="regress"))
    said = "".join(task.score_warnings("12345", zip("12345", outputs, strict=True)))
    assert ("no better than always saying 3," in said) == is_doubted


@pytest.mark.parametrize(("last", "is_named"), [(9999, True), (60, False)])
def test_a_number_that_outweighs_all_others_is_named(tmp_path, last, is_named):
    rows = [f"{n}.avi,{value}" for n, value in enumerate([*range(5, 25), last])]
    said = "".join(read(tmp_path, "regress", "video,label", *rows).warnings)
    assert ("far from that of 20.avi (9999)" in said) == is_named
