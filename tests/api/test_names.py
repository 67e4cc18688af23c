"""Which of a run's videos a path stands for, and whether its cached features still hold."""

from dataclasses import replace
from types import SimpleNamespace

from hotpool.api.names import find_video, is_unchanged
from hotpool.datasets.catalog import Video


def test_a_path_is_the_runs_video_only_if_the_run_has_that_file_whole(tmp_path):
    (path := tmp_path / "a.mp4").touch()
    whole = Video("whole", str(path), boxes="boxes.csv")
    namesake = replace(whole, id="namesake", path=str(tmp_path / "day2/a.mp4"))
    others = [namesake, replace(whole, end_seconds=2), replace(whole, member="inside")]
    assert find_video(SimpleNamespace(videos=[*others, whole]), str(path)) == whole
    assert find_video(SimpleNamespace(videos=others), str(path)) == Video(str(path), str(path))


def test_a_video_is_unchanged_only_if_its_boxes_are_too():
    now = {"a.mp4": "1", "same.csv": "2", "edited.csv": "3", "new.csv": "4"}
    then = {"a.mp4": "1", "same.csv": "2", "edited.csv": "0"}
    run = SimpleNamespace(checksums=then, hashes=SimpleNamespace(current=now.get))
    for boxes, expected in {"same.csv": True, "edited.csv": False, "new.csv": False}.items():
        assert is_unchanged(run, Video("a", "a.mp4", boxes=boxes)) == expected
