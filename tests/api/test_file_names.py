from pathlib import Path

from hotpool.api.file_names import file_names


def test_a_name_is_the_stem_where_that_is_unique():
    ids = ["a/v_01.MP4", "b/take.2", "long.avi@1-2", "走る.npy"]
    assert list(file_names(ids).values()) == ["v_01", "take.2", "long.avi@1-2", "走る"]


def test_names_never_collide_or_leave_the_folder():
    ids = ["a/x.avi", "b/x.avi", "a/x.mp4", "X.avi", "\u00e9.avi", "e\u0301.avi", "_ids.mp4"]
    ids += ["..", "a/...avi", "..\\up.avi", ".avi", "ü" * 400, "ü" * 401, "a:b", "a?b", "a_b"]
    ids += [file_names(ids)["a/x.avi"]]
    names = list(file_names(ids).values())
    assert len({name.casefold() for name in [*names, "_ids"]}) == len(ids) + 1
    for name in names:
        assert Path(name).name == name
        assert name[0] != "."
        assert "\\" not in name
        assert len(f"{name}.npy".encode()) <= 255
