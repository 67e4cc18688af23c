import subprocess
import sys
from dataclasses import replace

import h5py
import numpy as np
import pytest

from hotpool.datasets.catalog import Video
from hotpool.errors import VideoError
from hotpool.settings import Settings
from hotpool.steps.base import Machine
from hotpool.steps.decode import Decode, is_outdated, open_clip
from hotpool.store.result import Result
from hotpool.video.record import Record
from tests.video.writing import (
    frame_number,
    numbered_frames,
    write_folder,
    write_named,
    write_video,
)


def decoded(video):
    return {"decode": Result.gather(Decode(Settings()).load({}, Machine())(video, {}))}


def numbers(clip):
    return [frame_number(frame) for frame in clip.frames()]


def test_a_stored_record_opens_the_segment_at_either_rate(tmp_path):
    path = write_video(tmp_path / "a.mp4", numbered_frames(100), 50)
    video = Video("a", str(path), start_seconds=1, end_seconds=1.2)
    with h5py.File(tmp_path / "decode.h5", "w") as file:
        for name, array in decoded(video)["decode"].items():
            file[name] = array.item() if array.dtype.kind == "U" else array
        inputs = {"decode": Result(file)}
        clip = open_clip(video, inputs, Settings())
        native = open_clip(video, inputs, Settings(), native=True)
        by_setting = open_clip(video, inputs, Settings(video={"fps": "native"}))
    assert numbers(clip) == [50, 52, 54, 56, 58]
    assert numbers(native) == numbers(by_setting) == [*range(50, 60)]
    assert (clip.fps, native.fps) == pytest.approx((25, 50))


def test_two_files_with_one_stem_stay_apart(tmp_path):
    for suffix, count in (("avi", 3), ("mp4", 5)):
        video = Video(suffix, str(write_video(tmp_path / f"a.{suffix}", numbered_frames(count))))
        assert numbers(open_clip(video, decoded(video), Settings())) == [*range(count)]


@pytest.mark.parametrize(("fps", "seconds"), [("native", 0.4), (25, 0.4), (5, 2)])
def test_a_folder_is_taken_to_be_at_the_wanted_rate(tmp_path, fps, seconds):
    video = Video("a", str(write_folder(tmp_path, numbered_frames(10))))
    clip = open_clip(video, decoded(video), Settings(video={"fps": fps}))
    assert numbers(clip) == [*range(10)]
    np.testing.assert_allclose(clip.seconds([[0, 10, 1]]), [[0, seconds]])


def test_planning_imports_no_decoder():
    code = (
        "import sys, hotpool.steps.views; print({'av', 'cv2', 'decord', 'torch'} & {*sys.modules})"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_frames_name_a_segment_at_the_true_rate(tmp_path):
    path = str(write_video(tmp_path / "a.mp4", numbered_frames(40)))
    video = Video("a", path, fps=10, start_frame=20, end_frame=23)
    clip = open_clip(video, decoded(video), Settings(video={"fps": 10}))
    assert numbers(clip) == [20, 21, 22]
    np.testing.assert_allclose(clip.seconds([[0, 3, 1]]), [[2, 2.3]])
    with pytest.raises(VideoError, match="starts at frame 40, but there are 40"):
        open_clip(Video("a", path, start_frame=40), decoded(video), Settings())


def test_a_segment_in_frames_is_resampled_and_counts_lost_images(tmp_path):
    folder = str(write_named(tmp_path, [f"{n}.png" for n in range(40) if n not in (30, 31)]))

    def sources(**frames):
        video = Video("a", folder, fps=50, **frames)
        return open_clip(video, decoded(video), Settings()).source_frames.tolist()

    assert sources(end_frame=6) == [0, 2, 4]
    assert sources(start_frame=34) == [32, 34, 36]
    with pytest.raises(VideoError, match="every frame of the segment is lost"):
        sources(start_frame=30, end_frame=32)


@pytest.mark.parametrize(
    ("decoder", "changes", "outdated"),
    [
        ("decord", {}, True),
        ("auto", {}, False),
        ("decord", {"reading": 2}, False),
        ("decord", {"regular": True}, False),
        ("decord", {"container": "avi"}, False),
    ],
)
def test_what_decord_was_once_made_to_misread_is_outdated(
    monkeypatch, tmp_path, decoder, changes, outdated
):
    monkeypatch.setattr("hotpool.steps.decode.is_read_otherwise", lambda *_: False)
    video = Video("a", str(write_video(tmp_path / "a.mp4", numbered_frames(2))))
    record = Record.from_arrays(decoded(video)["decode"])
    stored = replace(record, **{"reading": 1, "regular": False} | changes).to_arrays()
    assert is_outdated(video, stored, Settings(video={"decoder": decoder})) == outdated
