"""A result stored by the first rules of reading is outdated only if the reading has changed."""

import os
from dataclasses import replace

import av
import numpy as np
import pytest
import tifffile

from hotpool.datasets.catalog import Video
from hotpool.errors import VideoError
from hotpool.runs.run import Run
from hotpool.settings import Settings
from hotpool.steps.decode import is_outdated, open_clip, warnings
from hotpool.store.result import Result
from hotpool.video import changes, scanning
from hotpool.video.probe import probe
from hotpool.video.record import OPTIONAL, Record
from tests.video.writing import (
    blank_packet,
    frame_number,
    join,
    numbered_frames,
    with_speed,
    write_folder,
    write_named,
    write_paletted,
    write_tracks,
    write_video,
)


def first_reading(path):
    """The arrays that the first rules stored: sorted stamps, or else 25 frames a second."""
    arrays = {name: a for name, a in probe(path).to_arrays().items() if name not in OPTIONAL}
    seconds = np.arange(len(arrays["seconds"])) / 25
    if path.is_file():
        with av.open(str(path)) as container:
            times = [frame.time for frame in container.decode(video=0)]
        if None not in times and len(set(times)) > 0.75 * len(times):
            seconds = np.sort(times) - min(times)
    return Result(arrays | {"seconds": seconds, "duration_seconds": np.array(seconds[-1] + 0.04)})


def outdated(path, stored):
    return is_outdated(Video("a", str(path)), stored, Settings())


def h264(path, count=20, size=(64, 48), **more):
    return write_video(path, numbered_frames(count, size), 25, "libx264", **more)


def deep(folder, shift):
    images = [frame.astype(np.uint16) << shift for frame in numbered_frames(3)]
    return write_named(folder, ["1.png", "2.png", "3.png"], images)


CHANGED = {
    "restart": lambda d: join(d / "a.ts", h264(d / "1.ts", 60), h264(d / "2.ts", 10)),
    "even restart": lambda d: join(d / "a.ts", h264(d / "1.ts"), h264(d / "2.ts")),
    "jump": lambda d: join(d / "a.ts", h264(d / "1.ts"), h264(d / "2.ts", first_stamp=9000)),
    "late picture": lambda d: h264(d / "a.mp4", first_stamp=25, sound_from=0),
    "late clock": lambda d: h264(d / "a.mkv", first_stamp=125),
    "missed seeks": lambda d: write_video(
        d / "a.avi", numbered_frames(40), 5, options={"g": "1"}, sound_from=0
    ),
    "raw rate": lambda d: write_video(d / "a.h264", numbered_frames(40), 120, "libx264"),
    "narrow picture": lambda d: h264(d / "a.mp4", size=(48, 64)),
    "two tracks": lambda d: write_tracks(d / "a.mp4"),
    "new shape": lambda d: join(d / "a.h264", h264(d / "1.h264"), h264(d / "2.h264", 9, (48, 64))),
    "twelve bits": lambda d: deep(d, 4),
    "lost frames": lambda d: write_named(d, ["1.png", "2.png", "3.png", "7.png"]),
    "named by time": lambda d: write_named(d, [f"1700000000{n}00.png" for n in range(4)]),
}


@pytest.mark.parametrize("kind", CHANGED)
def test_a_video_that_is_now_read_otherwise_is_outdated_once(tmp_path, kind):
    path = CHANGED[kind](tmp_path)
    assert outdated(path, first_reading(path))
    assert not outdated(path, Result(probe(path).to_arrays()))


@pytest.mark.parametrize("suffix", ["avi", "mp4", "mkv", "ts", "flv", "h264"])
def test_an_ordinary_file_is_cleared_without_being_checked_again(tmp_path, monkeypatch, suffix):
    path = h264(tmp_path / f"a.{suffix}", 40, options={"g": "12"})
    old = first_reading(path)
    monkeypatch.delattr(scanning, "scan")
    assert [*changes.record_is_outdated(path, Record.from_arrays(old))][-1] is False
    clip = open_clip(Video("a", str(path)), {"decode": old}, Settings())
    assert [frame_number(frame) for frame in clip.frames()] == [*range(40)]


def test_a_suspect_is_not_outdated_because_its_frames_can_now_be_skipped(tmp_path, monkeypatch):
    path = h264(tmp_path / "a.mp4")
    assert probe(path).can_skip
    monkeypatch.setattr(changes, "_has_suspect_clock", lambda *_: True)
    assert [*changes.record_is_outdated(path, Record.from_arrays(first_reading(path)))][-1] is False


@pytest.mark.parametrize(
    ("write", "words"),
    [
        (lambda d: write_folder(d, numbered_frames(3)), "video.fps is a guess"),
        (lambda d: deep(d, 8), "video.fps is a guess"),
        (lambda d: h264(d / "a.h264"), "25 fps may be a guess"),
    ],
)
def test_an_old_record_of_the_same_frames_stays_and_warns(tmp_path, write, words):
    path = write(tmp_path)
    old = first_reading(path)
    assert not outdated(path, old)
    [warning] = warnings(Video("a", str(path)), old, Settings())
    assert words in warning
    assert not warnings(Video("a", str(path), fps=30), old, Settings())


@pytest.mark.parametrize("suffix", ["mp4", "flv"])
def test_an_appended_recording_outdates_only_the_record(tmp_path, suffix):
    path = join(tmp_path / f"a.{suffix}", *[h264(tmp_path / f"1.{suffix}")] * 2)
    assert outdated(path, first_reading(path)) == "record"


@pytest.mark.parametrize(("matrix", "stale"), [("YCgCo", "record"), ("bt709", False)])
def test_a_rare_colour_matrix_outdates_only_the_record(tmp_path, matrix, stale):
    path = h264(tmp_path / "a.mp4", options={"x264-params": f"colormatrix={matrix}"})
    assert outdated(path, first_reading(path)) == stale


def test_an_edit_that_changes_the_speed_outdates_only_the_record(tmp_path):
    path = with_speed(h264(tmp_path / "a.mp4"), 4)
    assert outdated(path, first_reading(path)) == "record"


@pytest.mark.parametrize(("burst", "stale"), [(0, True), (1, "native"), (10, "native")])
def test_brief_frames_outdate_what_had_dropped_them(tmp_path, burst, stale):
    gaps = np.insert(np.full(20, 40), burst, [10] * 4)
    times = np.append(0, gaps.cumsum()).tolist()
    path = write_video(tmp_path / "a.mkv", numbered_frames(25), 25, "ffv1", milliseconds=times)
    assert outdated(path, first_reading(path)) == stale


def test_a_change_of_pace_outdates_what_the_detector_saw(tmp_path):
    times = [*range(0, 4000, 40), *range(4000, 5000, 250)]
    path = write_video(tmp_path / "a.mkv", numbered_frames(104), 25, "ffv1", milliseconds=times)
    old, detecting = first_reading(path), Settings(boxes={"enabled": True, "every_seconds": 0.1})
    assert is_outdated(Video("a", str(path)), old, detecting) is True
    assert outdated(path, old) == "native"


def test_a_folder_that_starts_late_outdates_only_the_record(tmp_path):
    path = write_named(tmp_path, ["7.png", "8.png", "9.png"])
    assert outdated(path, first_reading(path)) == "record"
    assert outdated(path, Result({**first_reading(path), "reading": np.array(2)})) == "record"


@pytest.mark.parametrize(("distance", "stale"), [("1", "segments"), ("12", False)])
def test_segments_of_a_program_stream_of_keyframes_are_outdated(tmp_path, distance, stale):
    frames, options = numbered_frames(40, (160, 128)), {"g": distance, "sc_threshold": "1000000000"}
    path = write_video(tmp_path / "a.mpg", frames, 25, "mpeg2video", options=options)
    assert outdated(path, first_reading(path)) == stale


@pytest.mark.parametrize(("metadata", "stale"), [({"TimeIncrement": 0.1}, True), ({}, False)])
def test_a_stack_is_outdated_if_its_rate_was_not_read(tmp_path, metadata, stale):
    path = tmp_path / "a.ome.tif"
    tifffile.imwrite(path, np.zeros((5, 8, 8), np.uint8), metadata={"axes": "TYX", **metadata})
    old = probe(path).to_arrays() | {"reading": np.array(2), "clock": np.array("order")}
    assert outdated(path, Result(old)) is stale


def test_a_refusal_is_outdated_if_the_video_can_now_be_read(tmp_path):
    bad_packet = blank_packet(h264(tmp_path / "a.mp4", 40), 30)
    assert outdated(bad_packet, "damaged: decoding fails after 28 frames")
    beside_flow = write_named(tmp_path / "b", ["img_1.jpg", "flow_x_1.jpg", "flow_y_1.jpg"])
    assert outdated(beside_flow, "the folder mixes series of images, such as flow_x_N and img_N")
    tifffile.imwrite(tmp_path / "c.tif", np.zeros((5, 8, 8), np.uint8))
    assert outdated(tmp_path / "c.tif", "not a video in a known format")


def test_a_refusal_by_todays_rules_is_never_outdated(tmp_path):
    (tmp_path / "text.avi").write_text("some notes\n" * 100)
    for name, share in (("much.avi", 0.6), ("some.avi", 0.9)):
        path = write_video(tmp_path / name, numbered_frames(400))
        os.truncate(path, int(path.stat().st_size * share) - 6400)
    write_named(tmp_path / "mixed", ["a1.png", "b1.png"])
    os.truncate(write_folder(tmp_path / "cut", numbered_frames(3)) / "2.png", 9)
    for path in tmp_path.iterdir():
        with pytest.raises(VideoError) as refusal:
            probe(path)
        assert not outdated(path, str(refusal.value))


def test_segments_of_a_video_with_a_palette_are_outdated(tmp_path):
    path = write_paletted(tmp_path / "a.avi", 10)
    assert outdated(path, first_reading(path)) == "segments"


@pytest.mark.parametrize(
    ("fps", "end", "steps"),
    [
        (25, 1, {"boxes", "idt"}),
        ("native", 1, {"boxes", "idt", "i3d_rgb"}),
        ("native", None, set()),
    ],
)
def test_odd_gaps_outdate_only_what_reads_a_segment_at_its_own_rate(tmp_path, fps, end, steps):
    video = Video("a", "/a.mp4", end_seconds=end)
    settings = Settings(source="videos", video={"fps": fps}, i3d={"streams": ["rgb"]})
    run = Run(tmp_path, "", "", settings, [video], {}, {"/a.mp4": "sum"})
    marked = replace(run, reread={"sum": "native"})
    names = "decode", "boxes", "idt", "i3d_rgb"
    assert {name for name in names if run.key(name, video) != marked.key(name, video)} == steps
