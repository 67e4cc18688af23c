"""Which of a run's videos a path stands for, and whether its cached features still hold."""

from dataclasses import replace
from types import SimpleNamespace

import pytest

from hotpool.api.names import find_video, is_unchanged
from hotpool.datasets.catalog import Video
from hotpool.settings import Settings


def test_a_path_is_the_runs_video_only_if_the_run_has_that_file_whole(tmp_path):
    (path := tmp_path / "a.mp4").touch()
    whole = Video("whole", str(path), boxes="boxes.csv")
    namesake = replace(whole, id="namesake", path=str(tmp_path / "day2/a.mp4"))
    others = [namesake, replace(whole, end_seconds=2), replace(whole, member="inside")]
    assert find_video(SimpleNamespace(videos=[*others, whole]), str(path)) == whole
    run = SimpleNamespace(videos=others, settings=Settings())
    assert find_video(run, str(path)) == Video(str(path), str(path))


@pytest.mark.parametrize(
    ("task", "rates", "fps", "boxes"),
    [
        ("timeline", (30, 30), 30, "b.csv"),
        ("classify", (30, 30), 30, None),
        ("classify", (30, 60), None, None),
    ],
)
def test_a_file_keeps_what_its_parts_say_of_it(tmp_path, task, rates, fps, boxes):
    (path := tmp_path / "a.mp4").touch()
    parts = [
        Video(str(n), str(path), end_seconds=2, fps=r, boxes="b.csv") for n, r in enumerate(rates)
    ]
    found = find_video(SimpleNamespace(videos=parts, settings=Settings(task=task)), str(path))
    assert found == Video(str(path), str(path), fps=fps, boxes=boxes)


def test_a_video_is_unchanged_only_if_its_boxes_are_too():
    now = {"a.mp4": "1", "same.csv": "2", "edited.csv": "3", "new.csv": "4"}
    then = {"a.mp4": "1", "same.csv": "2", "edited.csv": "0"}
    run = SimpleNamespace(checksums=then, hashes=SimpleNamespace(current=now.get))
    for boxes, expected in {"same.csv": True, "edited.csv": False, "new.csv": False}.items():
        assert is_unchanged(run, Video("a", "a.mp4", boxes=boxes)) == expected
