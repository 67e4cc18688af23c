import random
from collections import Counter

import pytest

from hotpool.datasets.catalog import Video
from hotpool.datasets.splits import make_folds, validation_ids
from hotpool.errors import InputError


def clips(count, classes=4, groups=None):
    return [
        Video(f"v{n}", f"/v{n}", f"c{n % classes}", group=groups and f"g{n // classes % groups}")
        for n in range(count)
    ]


def split(videos, saved=None, folds=1, seed=0):
    return make_folds(videos, saved or {}, folds=folds, test_fraction=0.3, seed=seed)


def held_out(videos, roles):
    return [video for video in videos if roles.get(video.id) == "test"]


def test_each_class_gives_its_share_to_the_test_set():
    videos = clips(80)
    counts = Counter(video.label for video in held_out(videos, split(videos)["split"]))
    assert counts == {"c0": 6, "c1": 6, "c2": 6, "c3": 6}


def test_the_split_depends_on_the_seed_and_not_on_the_order_of_rows():
    videos = clips(80, groups=7)
    assert split(videos) == split(videos[::-1])
    assert split(videos) != split(videos, seed=1)


def test_k_folds_test_each_video_once_and_keep_groups_whole():
    videos = clips(120, groups=10)
    folds = split(videos, folds=5)
    assert list(folds) == ["split1", "split2", "split3", "split4", "split5"]
    tests = [held_out(videos, roles) for roles in folds.values()]
    assert Counter(video for test in tests for video in test) == Counter(videos)
    assert [len({video.group for video in test}) for test in tests] == [2] * 5


@pytest.mark.parametrize("folds", [1, 3])
def test_saved_roles_never_change_and_new_videos_follow_their_group(folds):
    videos = clips(160, groups=20)
    before = split(videos[:40], folds=folds)
    after = split(videos, before, folds=folds, seed=5)
    for name, roles in after.items():
        assert roles.items() > before[name].items()
        assert len({(video.group, roles[video.id]) for video in videos}) == 20
        assert len(held_out(videos, roles)) in (48, 56)


def test_an_unlabelled_video_has_no_role():
    assert "x" not in split([*clips(8), Video("x", "/x")])["split"]


def test_overlapping_segments_stay_on_one_side():
    videos = [
        Video(f"{file}@{start}", f"/{file}", "c", start, start + 3)
        for file in range(10)
        for start in (0, 2, 4)
    ]
    roles = split(videos)["split"]
    assert len({(video.path, roles[video.id]) for video in videos}) == 10
    assert len(held_out(videos, roles)) == 9


@pytest.mark.parametrize("folds", [1, 3])
@pytest.mark.parametrize("seed", range(10))
def test_every_class_keeps_a_training_video(folds, seed):
    draw = random.Random(seed)
    videos = [
        Video(f"v{n}", f"/v{n}", f"c{int(draw.expovariate(0.3))}", group=f"g{draw.randrange(25)}")
        for n in range(50)
    ]
    for roles in split(videos, folds=folds, seed=seed).values():
        trained = {video.label for video in videos if roles[video.id] == "train"}
        assert trained == {video.label for video in videos}
        assert held_out(videos, roles)


def test_more_folds_than_groups_is_refused():
    with pytest.raises(InputError, match="too few labelled videos or groups for 5 folds"):
        split(clips(40, groups=3), folds=5)


def test_validation_takes_whole_groups():
    videos = clips(80, groups=10)
    chosen = validation_ids(videos, 0.3, seed=0)
    assert len(chosen) == 24
    assert len({video.group for video in videos if video.id in chosen}) == 3


def test_a_split_of_whole_files_is_drawn_as_it_always_was():
    videos = clips(16)
    assert [video.id for video in held_out(videos, split(videos)["split"])] == [
        "v0",
        "v6",
        "v11",
        "v13",
    ]


def test_folds_and_validation_keep_recordings_whole():
    videos = [
        Video(f"{file}@{n}", f"/{file}", "ab"[n % 2], start_frame=9 * n, end_frame=9 * n + 5)
        for file in range(6)
        for n in range(4)
    ]
    chosen = validation_ids(videos, 0.3, seed=0)
    tests = [held_out(videos, roles) for roles in split(videos, folds=3).values()]
    for test in (*tests, [video for video in videos if video.id in chosen]):
        assert (len(test), len({video.path for video in test})) == (8, 2)
    # Six recordings cannot fill eight folds.
    assert all(held_out(videos, roles) for roles in split(videos, folds=8).values())


def test_a_new_segment_joins_its_recording_even_where_another_one_is_divided():
    videos = [Video(f"{f}@{n}", f"/{f}", "c", n, n + 1) for f in range(6) for n in range(4)]
    saved = {f"{f}@0": "test" if f in (1, 2, 3) else "train" for f in range(6)} | {"0@1": "test"}
    roles = split(videos, {"split": saved})["split"]
    assert roles.items() >= saved.items()
    assert all(roles[f"{f}@{n}"] == saved[f"{f}@0"] for f in range(1, 6) for n in range(4))


def test_only_the_recording_that_holds_the_whole_of_a_class_is_divided():
    labels = ["rare", *["common"] * 6]
    videos = [
        Video(f"{file}@{n}", f"/{file}", label, n, n + 1)
        for file, label in enumerate(labels)
        for n in range(4)
    ]
    test = held_out(videos, split(videos)["split"])
    counts = Counter(video.path for video in test)
    assert (counts.pop("/0"), list(counts.values())) == (1, [4, 4])


def test_a_class_of_one_segment_is_never_tested_and_so_divides_no_recording():
    videos = [Video(f"{f}@{n}", f"/{f}", "c", n, n + 1) for f in range(4) for n in range(9)]
    videos.append(Video("0@9", "/0", "single", 9, 10))
    counts = Counter(video.path for video in held_out(videos, split(videos)["split"]))
    assert "/0" not in counts and list(counts.values()) == [9]
