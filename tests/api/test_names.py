"""Which of a run's videos a path stands for, and whether its cached features still hold."""

from dataclasses import replace
from types import SimpleNamespace

import pytest

from hotpool.api.names import find_video, is_unchanged
from hotpool.datasets.catalog import Video
from hotpool.settings import Settings


def run_of(videos, **settings):
    by_id = {video.id: video for video in videos}
    return SimpleNamespace(videos=videos, by_id=by_id, settings=Settings(**settings))


def test_a_path_is_the_runs_video_only_if_the_run_has_that_file_whole(tmp_path):
    (path := tmp_path / "a.mp4").touch()
    whole = Video("whole", str(path), boxes="boxes.csv")
    namesake = replace(whole, id="namesake", path=str(tmp_path / "day2/a.mp4"))
    others = [namesake, replace(whole, end_seconds=2), replace(whole, member="inside")]
    assert find_video(run_of([*others, whole]), str(path)) == whole
    run = run_of(others)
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
    found = find_video(run_of(parts, task=task), str(path))
    assert found == Video(str(path), str(path), fps=fps, boxes=boxes)


def test_a_video_is_unchanged_only_if_its_boxes_are_too():
    now = {"a.mp4": "1", "same.csv": "2", "edited.csv": "3", "new.csv": "4"}
    then = {"a.mp4": "1", "same.csv": "2", "edited.csv": "0"}
    run = SimpleNamespace(checksums=then, hashes=SimpleNamespace(current=now.get))
    for boxes, expected in {"same.csv": True, "edited.csv": False, "new.csv": False}.items():
        assert is_unchanged(run, Video("a", "a.mp4", boxes=boxes)) == expected


def test_a_file_in_several_rows_says_which_it_is_taken_for(tmp_path):
    (path := tmp_path / "a.mp4").touch()
    people = [Video(name, str(path), boxes=f"{name}.csv") for name in ("left", "right")]
    run, said = run_of(people), []
    assert find_video(run, str(path), said.append) == people[0]
    assert said == [f"{path}: is in several rows, and 'left' is used. Name another by its id"]


def test_an_id_of_features_is_not_taken_for_the_video_that_they_came_from(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.mp4").touch()
    own = Video("a.mp4", "/export/a.npy")
    run = run_of([own], source="features")
    assert find_video(run, "a.mp4") == own


@pytest.mark.parametrize(("folder", "is_other"), [("study", True), (".", False)])
def test_a_file_that_has_the_id_of_another_says_so(tmp_path, monkeypatch, folder, is_other):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.mp4").touch()
    run, said = run_of([Video("a.mp4", str(tmp_path / folder / "a.mp4"))]), []
    assert find_video(run, "a.mp4", said.append).path == str(tmp_path / "a.mp4")
    assert ("not for the run's video with this id" in "".join(said)) == is_other
