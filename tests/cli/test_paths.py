"""Paths as people type them."""

from contextlib import chdir

import hotpool as library
from tests.running import hotpool
from tests.video.writing import numbered_frames, write_video


def test_a_tilde_that_the_shell_left_is_the_home_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)
    for label in "ab":
        write_video(tmp_path / f"home/clips/{label}/1.mp4", numbered_frames(2))
    hotpool("manifest", "folder", "~/clips", "--out=~/m.csv")
    assert (tmp_path / "home/m.csv").exists() and not (tmp_path / "~").exists()


def test_a_video_in_the_models_place_gets_the_order(tmp_path):
    video = write_video(tmp_path / "a.mp4", numbered_frames(2))
    assert "The model comes before the videos" in hotpool("predict", video, tmp_path, status=2)


def test_a_name_may_begin_with_a_tilde_that_is_no_users(tmp_path):
    write_video(tmp_path / "~new clips/1.mp4", numbered_frames(2))
    hotpool("run", "~new clips", "--out=~new run", "--until=decode", cwd=tmp_path)
    with chdir(tmp_path):
        assert library.open("~new run").ids == ["1.mp4"]
