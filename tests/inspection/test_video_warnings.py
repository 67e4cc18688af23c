"""What is doubtful about the reading of a video reaches every form of `hotpool inspect`."""

import pytest

from hotpool.api.exporting import export_hdf5
from hotpool.execution.cached import run_step
from hotpool.runs.publishing import publish
from hotpool.runs.request import Request, prepare
from hotpool.runs.run import Run
from hotpool.settings import loading
from hotpool.steps.base import Machine
from tests.inspection.inspecting import inspect, inspect_json, warnings_of
from tests.video.writing import numbered_frames, write_tracks, write_video

TRACKS = "it has 2 video tracks; only track 0 (from 0) is read"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    root = tmp_path_factory.mktemp("doubts")
    write_video(root / "clips/plain.avi", numbered_frames(5))
    write_tracks(root / "clips/two.mp4")
    (root / "clips/notes.txt").touch()
    typed = {"input": root / "clips", "out": root / "run", "device": "cpu"}
    run, _ = prepare(Request(loading.from_mapping(typed, "test"), until="decode"))
    run.save()
    run_step(run, "decode", None, run.videos, Machine())
    publish(Run.load(run.folder), ["decode"])
    return run.folder


def test_a_run_names_its_doubtful_videos_and_its_skipped_files(folder):
    found = warnings_of(inspect_json(folder))
    assert found[TRACKS] == ["two.mp4"]
    assert any(message.endswith("skipped 1 file, not videos: 1 .txt") for message in found)


def test_a_video_gives_its_own_warnings_only(folder):
    assert TRACKS in inspect(folder, "two.mp4")
    assert "tracks" not in inspect(folder, "plain.avi")


def test_the_decode_file_warns_and_misses_no_array_that_is_optional(folder):
    assert warnings_of(inspect_json(folder / "features/decode.h5")) == {TRACKS: ["two.mp4"]}


def test_so_does_an_export_of_it(folder, tmp_path):
    export_hdf5(Run.load(folder), tmp_path / "decode.h5", None, ["decode"])
    assert warnings_of(inspect_json(tmp_path / "decode.h5")) == {TRACKS: ["two.mp4"]}
