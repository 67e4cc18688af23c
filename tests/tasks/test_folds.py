from dataclasses import replace

import pytest

from hotpool.datasets.catalog import Catalog, Video
from hotpool.datasets.folder import label_by_folder
from hotpool.errors import InputError
from hotpool.settings import Settings
from hotpool.store.files import write_json
from hotpool.tasks import task_of
from hotpool.tasks.folds import settle_folds, wanting
from hotpool.tasks.renaming import listing, renamed_ids

VIDEOS = [Video(f"{n}.avi", f"/{n}.avi", "ab"[n // 20]) for n in range(40)]
PAIRED = {video.path: str(number // 2) for number, video in enumerate(VIDEOS)}


def test_a_made_split_keeps_copies_of_a_file_on_one_side(tmp_path):
    roles = settle_folds(Catalog(VIDEOS), PAIRED, Settings(), tmp_path, save=True)["split"]
    assert all(roles[f"{n}.avi"] == roles[f"{n + 1}.avi"] for n in range(0, 40, 2))
    assert set(roles.values()) == {"train", "test"}


def test_copies_on_both_sides_of_a_given_split_are_reported(tmp_path):
    folds = {"split": {"0.avi": "train", "1.avi": "test", "20.avi": "test"}}
    catalog = Catalog([*VIDEOS[:2], VIDEOS[20]], folds)
    assert settle_folds(catalog, PAIRED, Settings(), tmp_path, save=True) == folds
    assert "'1.avi' is test in split, but shares frames with '0.avi'" in catalog.warnings[0]


def test_a_group_that_a_saved_split_divides_is_named(tmp_path):
    settle_folds(Catalog(VIDEOS), {}, Settings(), tmp_path, save=True)
    grouped = [replace(video, group=video.label) for video in VIDEOS]
    with pytest.raises(InputError, match=r"splits\.json: .* the group 'a' on both sides"):
        settle_folds(Catalog(grouped), {}, Settings(), tmp_path, save=True)


def test_a_val_folder_is_scored_when_there_is_no_labelled_test_folder():
    names = ("train/a/1.avi", "val/a/2.avi", "test/3.avi")
    catalog = label_by_folder([Video(name, f"/{name}") for name in names])
    assert catalog.folds == {"split": {names[0]: "train", names[1]: "test"}}


def settle(videos, folder, **settings):
    catalog = Catalog(videos)
    folds = settle_folds(catalog, {}, Settings(**settings), folder, save=True)
    return folds["split"], catalog.warnings


def bouts(files, labels="abab"):
    return [
        Video(f"{file}@{n}", f"/{file}.avi", label, 2 * n, 2 * n + 1)
        for file in files
        for n, label in enumerate(labels)
    ]


def parted(videos, roles):
    sides = {role: {v.path for v in videos if roles[v.id] == role} for role in ("train", "test")}
    return sides["train"] & sides["test"]


@pytest.mark.parametrize(
    ("changed", "words"),
    [
        ({"seed": 4}, "seed=4 does not change"),
        ({"split": {"test_fraction": 0.5}}, "split.test_fraction=0.5 does not change"),
    ],
)
@pytest.mark.parametrize("recorded", [True, False])
def test_a_setting_that_a_saved_split_ignores_is_named(tmp_path, changed, words, recorded):
    roles, _ = settle(VIDEOS, tmp_path)
    if not recorded:
        write_json(tmp_path / "splits.json", {"splits": {"1": {"split": roles}}})
    for _ in range(2):
        kept, [warning] = settle(VIDEOS, tmp_path, **changed)
        assert kept == roles
        assert warning.startswith(f"{tmp_path}/splits.json: {words}")
        assert "Delete that file" in warning
    assert settle(VIDEOS, tmp_path) == (roles, [])
    (tmp_path / "splits.json").unlink()
    drawn, warnings = settle(VIDEOS, tmp_path, **changed)
    assert drawn != roles
    assert warnings == []


def test_an_older_split_that_only_grew_is_not_doubted(tmp_path):
    settle(VIDEOS[::2], tmp_path)
    roles, _ = settle(VIDEOS, tmp_path)
    write_json(tmp_path / "splits.json", {"splits": {"1": {"split": roles}}})
    assert settle(VIDEOS, tmp_path) == (roles, [])


def test_a_new_split_keeps_each_recording_on_one_side(tmp_path):
    videos = bouts(range(10))
    roles, warnings = settle(videos, tmp_path)
    assert (parted(videos, roles), warnings) == (set(), [])
    assert list(roles.values()).count("test") == 12


def test_only_the_recording_that_holds_all_of_a_class_is_parted_and_named(tmp_path):
    videos = bouts(range(10)) + bouts(["rare"], "cccc")
    roles, [warning] = settle(videos, tmp_path)
    assert parted(videos, roles) == {"/rare.avi"}
    assert {video.label for video in videos if roles[video.id] == "test"} == set("abc")
    assert "/rare.avi. Keeping them together would leave a class" in warning


def test_overlapping_segments_stay_together_whatever_their_labels(tmp_path):
    videos = [Video(f"{c}{n}", "/one.avi", c, 2 * n, 2 * n + 1) for n in range(20) for c in "ab"]
    roles, _ = settle(videos, tmp_path)
    assert all(roles[f"a{n}"] == roles[f"b{n}"] for n in range(20))
    assert set(roles.values()) == {"train", "test"}


def test_a_saved_split_that_parts_a_recording_stays_and_is_named(tmp_path):
    videos = bouts(range(10))
    saved = {video.id: "test" if video.start_seconds > 3 else "train" for video in videos}
    write_json(tmp_path / "splits.json", {"splits": {"1": {"split": saved}}})
    roles, warnings = settle(videos, tmp_path)
    assert roles == saved
    assert "/0.avi, /1.avi" in warnings[-1]
    assert "Delete that file" in warnings[-1]


def test_a_recording_that_is_cut_at_other_times_keeps_its_side(tmp_path):
    whole = [Video(f"{n}.avi", f"/{n}.avi", "ab"[n % 2]) for n in range(20)]
    sides = list(settle(whole, tmp_path)[0].values())
    for end in (5, 6):
        cut = [replace(video, id=f"{video.id}@0-{end}", end_seconds=end) for video in whole]
        assert list(settle(cut, tmp_path)[0].values()) == sides


def test_a_recut_recording_that_was_in_two_folds_is_still_tested(tmp_path):
    before = bouts(range(6), "ab")
    tested = {video.id: (n // 2 + n % 2) % 3 for n, video in enumerate(before)}
    saved = {
        f"split{fold + 1}": {id_: "test" if n == fold else "train" for id_, n in tested.items()}
        for fold in range(3)
    }
    write_json(tmp_path / "splits.json", {"splits": {"3": saved}})
    recut = [replace(video, id=f"{video.id}0") for video in before]
    folds = settle_folds(Catalog(recut), {}, Settings(split={"folds": 3}), tmp_path, save=False)
    assert all([of[v.id] for of in folds.values()].count("test") == 1 for v in recut)


def test_a_class_of_recut_recordings_is_never_left_untrained(tmp_path):
    whole = [Video(f"{n}.avi", f"/{n}.avi", "ab"[n % 2]) for n in range(20)]
    sides, _ = settle(whole, tmp_path)
    cut = [replace(v, id=f"{v.id}@0-5", end_seconds=5, label=sides[v.id]) for v in whole]
    roles, _ = settle(cut, tmp_path)
    assert {video.label for video in cut if roles[video.id] == "train"} == {"train", "test"}


def test_a_new_segment_joins_its_recording(tmp_path):
    before, _ = settle(bouts(range(10), "ab"), tmp_path)
    roles, warnings = settle(videos := bouts(range(10)), tmp_path)
    assert roles.items() > before.items()
    assert (parted(videos, roles), warnings) == (set(), [])


def test_a_labelled_video_with_no_role_in_any_fold_is_named(tmp_path):
    folds = {"a": {"0.avi": "train", "2.avi": "test"}, "b": {"0.avi": "train", "4.avi": "test"}}
    folds = {name: roles | {"20.avi": "test"} for name, roles in folds.items()}
    videos = [*VIDEOS[:8:2], VIDEOS[20], replace(VIDEOS[8], label=None)]
    settle_folds(catalog := Catalog(videos, folds), PAIRED, Settings(), tmp_path, save=True)
    [warning] = catalog.warnings
    assert warning.startswith("1 labelled video(s) have no role") and warning.endswith(": 6.avi.")


def test_a_given_fold_that_only_validates_is_warned_of(tmp_path):
    folds = {
        f"split_{role}": {"0.avi": "train", "2.avi": role, "20.avi": role}
        for role in ("test", "val")
    }
    catalog = Catalog([VIDEOS[0], VIDEOS[2], VIDEOS[20]], folds)
    settle_folds(catalog, PAIRED, Settings(), tmp_path, save=True)
    assert [warning.split(",")[0] for warning in catalog.warnings] == ["split_val tests no video"]


@pytest.mark.parametrize(
    ("failed", "causes"),
    [
        ([], []),
        (["1.avi"], ["split tests no video, and so has no scores"]),
        (["0.avi"], ["split has no training video of 'a', which is never predicted"]),
    ],
)
def test_what_failed_videos_cost_a_fold_is_named(failed, causes):
    folds = {"split": {"0.avi": "train", "1.avi": "test", "20.avi": "train"}}
    assert list(wanting(VIDEOS, folds, task_of(Settings()), failed)) == causes


def test_a_class_that_an_edit_leaves_only_in_the_saved_test_set_is_named(tmp_path):
    roles, _ = settle(VIDEOS, tmp_path)
    edited = [replace(v, label="c") if roles[v.id] == "test" else v for v in VIDEOS]
    _, [untrained, untested, one_class] = settle(edited, tmp_path)
    assert one_class.startswith("Only one label is tested in split")
    assert "has no training video of 'c'" in untrained
    assert "no video of 'a', 'b' is tested" in untested


def test_only_a_new_id_with_the_frames_of_one_that_has_gone_is_a_renaming():
    """Videos 0 and 1 are copies, as are 2 and 3, and 4 and 5."""
    earlier, now = ([VIDEOS[n] for n in numbers] for numbers in ((0, 2, 4, 5), (1, 2, 3, 4)))
    assert renamed(earlier, now, PAIRED, PAIRED) == {"1.avi": "0.avi"}


def test_an_older_split_that_tests_another_share_than_the_default_says_so(tmp_path):
    roles = {video.id: ("train", "test")[n % 2] for n, video in enumerate(VIDEOS)}
    write_json(tmp_path / "splits.json", {"splits": {"1": {"split": roles}}})
    _, [warning] = settle(VIDEOS, tmp_path)
    assert "test_fraction=0.3 does not change this saved split, which tests 50% of" in warning


def renamed(earlier, videos, then, now):
    return renamed_ids(listing(earlier, then), listing(videos, now))


def test_swapped_files_take_their_sides_along_within_a_group_only():
    then, now = {"/0.avi": "x", "/1.avi": "y"}, {"/0.avi": "y", "/1.avi": "x"}
    assert renamed(VIDEOS[:2], VIDEOS[:2], then, now) == {"0.avi": "1.avi", "1.avi": "0.avi"}
    grouped = [replace(video, group=video.id) for video in VIDEOS[:2]]
    assert not renamed(grouped, grouped, then, now)


def sides_by_content(videos, folder, missing=False):
    """A video's path stands for its contents."""
    checksums = {} if missing else {video.path: f"bytes of {video.path}" for video in videos}
    catalog = Catalog(videos)
    roles = settle_folds(catalog, checksums, Settings(), folder, save=True)["split"]
    return {video.path: roles[video.id] for video in videos}, catalog.warnings


def moved(videos, folder):
    return [replace(video, id=f"{folder}/{video.id}") for video in videos]


def test_files_keep_their_sides_after_a_run_that_could_not_find_them(tmp_path):
    first = sides_by_content(VIDEOS, tmp_path)
    mistyped = [replace(video, path=f"/mvoed{video.path}") for video in moved(VIDEOS, "mvoed")]
    sides_by_content(mistyped, tmp_path, missing=True)
    assert sides_by_content(moved(VIDEOS, "moved"), tmp_path) == first


def test_files_that_come_back_under_other_names_keep_their_sides(tmp_path):
    first = sides_by_content(VIDEOS, tmp_path)
    sides_by_content(VIDEOS[::2], tmp_path)
    assert sides_by_content([*VIDEOS[::2], *moved(VIDEOS[1::2], "back")], tmp_path) == first


def stretches(first_number, ends):
    """As a timeline lists twenty recordings."""
    return [
        Video(f"{name}@{end - 1}-{end}", f"/{n}.avi", "a", end - 1, end, group=name)
        for n, name in enumerate(f"rec{first_number + n}" for n in range(20))
        for end in ends
    ]


@pytest.mark.parametrize("first_number", [1, 100])
@pytest.mark.parametrize("ends", [(2, 4), (3, 5)])
def test_renumbered_recordings_keep_their_sides_however_they_are_cut(tmp_path, first_number, ends):
    first = sides_by_content(stretches(0, (2, 4)), tmp_path)
    assert sides_by_content(stretches(first_number, ends), tmp_path) == first


GROUPED = [replace(video, group=f"g{n // 2}") for n, video in enumerate(VIDEOS)]


def test_a_group_keeps_its_side_while_its_first_videos_are_out(tmp_path):
    first, _ = sides_by_content(GROUPED[::2], tmp_path)
    second, _ = sides_by_content(GROUPED[1::2], tmp_path)
    assert list(second.values()) == list(first.values())
    assert sides_by_content(GROUPED, tmp_path) == (first | second, [])


def one_of_each_side(sides):
    return [next(v for v in GROUPED if sides[v.path] == side) for side in ("train", "test")]


def test_new_files_of_another_group_do_not_inherit_the_sides_of_reused_names(tmp_path):
    first, _ = sides_by_content(GROUPED, tmp_path)
    sides_by_content(kept := moved(GROUPED, "week1"), tmp_path)
    new = [replace(v, path=f"/new{v.path}", group="new") for v in one_of_each_side(first)]
    sides, _ = sides_by_content([*kept, *new], tmp_path)
    assert sides.items() > first.items()
    assert sides[new[0].path] == sides[new[1].path]


def test_a_file_that_is_encoded_again_stays_with_its_kept_original(tmp_path):
    first, _ = sides_by_content(VIDEOS, tmp_path)
    encoded = [replace(video, path=f"/small{video.path}") for video in VIDEOS]
    sides, _ = sides_by_content([*encoded, *moved(VIDEOS, "originals")], tmp_path)
    assert list(sides.values()) == 2 * list(first.values())


@pytest.mark.parametrize("side", [0, 1])
def test_a_new_copy_in_a_group_of_the_other_side_is_named(tmp_path, side):
    pair = one_of_each_side(sides_by_content(GROUPED, tmp_path)[0])
    copy = replace(pair[side], id="copy.avi", group=pair[1 - side].group)
    _, [warning] = sides_by_content([*GROUPED, copy], tmp_path)
    assert warning.startswith("Identical files are on both sides") and "copy.avi" in warning


def test_a_new_class_that_lies_in_the_training_groups_alone_is_named(tmp_path):
    first, _ = sides_by_content(GROUPED[::2], tmp_path)
    trained = [video.group for video in GROUPED[::2] if first[video.path] == "train"]
    later = [replace(v, label="c") if v.group in trained[:4] else v for v in GROUPED[1::2]]
    _, [warning] = sides_by_content(later, tmp_path)
    assert "no video of 'c' is tested" in warning


def test_a_renumbered_recording_keeps_its_side_under_an_id_that_another_had(tmp_path):
    def cut(first_number, end_of):
        return [
            Video(f"rec{first_number + n}@0-{end_of(n)}", f"/{n}.avi", "a", 0, end_of(n))
            for n in range(20)
        ]

    first = sides_by_content(cut(0, lambda n: (300, 600)[n % 2]), tmp_path)
    assert sides_by_content(cut(1, lambda n: 600), tmp_path) == first


def test_a_file_whose_name_was_taken_while_it_was_out_returns_to_its_side(tmp_path):
    def numbered(videos):
        return [replace(video, id=f"{n}.avi") for n, video in enumerate(videos)]

    first = sides_by_content(VIDEOS, tmp_path)
    sides_by_content(numbered(VIDEOS[1::2]), tmp_path)
    assert sides_by_content(numbered([*VIDEOS[1::2], *VIDEOS[::2]]), tmp_path) == first
