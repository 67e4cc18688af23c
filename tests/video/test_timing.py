from dataclasses import replace

import av
import numpy as np
import pytest

from hotpool.errors import VideoError
from hotpool.video.doubts import doubts
from hotpool.video.probe import keeps_beat
from hotpool.video.timing import (
    at_rate,
    duration,
    frame_numbers,
    frame_places,
    is_even,
    numbered_seconds,
    played_seconds,
)
from tests.video.reading import Reading, made_record
from tests.video.writing import join, numbered_frames, write_video

NO_TIMING = {"x265-params": "log-level=none:pools=none:vui-timing-info=0"}


def played(milliseconds, container="matroska"):
    stamps = np.array(milliseconds, float) / 1000
    found = played_seconds(stamps, np.arange(len(stamps)), 25, container)
    return found and (found[0] * 1000).round().tolist()


@pytest.mark.parametrize(
    ("stamps", "container", "expected"),
    [
        ([0, 40, 80, 80, 160, 200, 240], "matroska", [0, 40, 80, 80, 160, 200, 240]),
        ([0, 120, 40, 80, 240, 160, 200], "mpegts", [0, 40, 80, 120, 160, 200, 240]),
        ([0, 40, 81, 80, 120, 160], "mpegts", [0, 40, 80, 81, 120, 160]),
        ([0, 40, 80, 120, 0, 40], "mpegts", [0, 40, 80, 120, 160, 200]),
        ([5000, 5040, 5080, 0, 20, 40], "matroska", [0, 40, 80, 120, 140, 160]),
        ([0, 40, 80, 60_000, 60_040], "mpegts", [0, 40, 80, 120, 160]),
        ([0, 40, 80, 60_000, 60_040], "matroska", [0, 40, 80, 60_000, 60_040]),
        ([0, 20_000, 40_000], "mpegts", [0, 20_000, 40_000]),
        ([0, np.nan, 80, 3080, np.nan], "mpegts", [0, 40, 80, 3080, 3120]),
        ([0, 40, 120, 160, 160, 200], "mpeg", [0, 40, 80, 120, 160, 200]),
    ],
    ids=[
        "repeat",
        "reordered",
        "jitter",
        "restart",
        "new-rate",
        "jump",
        "pause",
        "time-lapse",
        "some-missing",
        "misplaced",
    ],
)
def test_stamps_become_the_times_that_a_player_shows(stamps, container, expected):
    assert played(stamps, container) == expected


@pytest.mark.parametrize("stamps", [[0, 0, 0, 0], [0, 40, np.nan, 120], [np.nan] * 3, [7]])
def test_useless_stamps_give_way_to_the_frame_rate(stamps):
    assert played(stamps) is None


def test_rounded_marks_leave_room_for_lost_frames_and_unsteady_ones_do_not():
    kept = np.r_[0:30, 330:360]
    assert frame_places((kept * 1000 / 30).round()).tolist() == kept.tolist()
    assert frame_places(np.array([0, 20, 70, 100, 165])).tolist() == [0, 1, 2, 3, 4]


@pytest.mark.parametrize(
    ("name", "codec", "pixels", "options"),
    [("a.hevc", "libx265", "yuv420p", NO_TIMING), ("a.mjpeg", "mjpeg", "yuvj420p", {})],
)
def test_a_stream_with_no_rate_warns_until_one_is_given(tmp_path, name, codec, pixels, options):
    path = write_video(tmp_path / name, numbered_frames(45), 30, codec, pixels, options=options)
    assert Reading(path).warns("25 fps is a guess; give the true rate in the manifest's `fps`")
    given = Reading(path, fps=30)
    assert (given.warnings, given.numbers(1, 1.2, fps=30)) == ([], [*range(30, 36)])


@pytest.mark.parametrize(("name", "codec"), [("a.h264", "libx264"), ("a.m2v", "mpeg2video")])
def test_a_raw_stream_that_states_its_rate_is_believed(tmp_path, name, codec):
    reading = Reading(write_video(tmp_path / name, numbered_frames(30), 60, codec))
    assert (reading.record.duration_seconds, reading.warnings) == (0.5, [])


@pytest.mark.parametrize(("name", "codec"), [("a.h264", "libx264"), ("a.hevc", "libx265")])
@pytest.mark.parametrize("rate", [12, 120, 240])
def test_a_raw_streams_rate_overrules_ffmpegs_guess(tmp_path, name, codec, rate):
    reading = Reading(write_video(tmp_path / name, numbered_frames(60), rate, codec))
    assert (reading.record.duration_seconds, reading.warnings) == (60 / rate, [])


@pytest.mark.parametrize("unit", [300, 1000])
def test_a_raw_stream_that_states_the_unit_of_its_clock_warns(tmp_path, unit):
    path = write_video(tmp_path / "a.h264", numbered_frames(30), unit, "libx264")
    assert Reading(path).warns("25 fps is a guess")


def test_raw_streams_of_two_rates_warn_when_joined(tmp_path):
    parts = [
        write_video(tmp_path / f"{n}.h264", numbered_frames(9), n, "libx264") for n in (10, 30)
    ]
    assert Reading(join(tmp_path / "a.h264", *parts)).warns("no frame rate, or several")


def test_a_file_that_stamps_few_frames_has_the_rate_of_its_codec(tmp_path):
    options = {"g": "1", "preset": "veryfast"}
    path = write_video(tmp_path / "a.mpg", numbered_frames(60), 15, "libx264", options=options)
    assert Reading(path).record.duration_seconds == pytest.approx(4)


def test_a_pause_is_held_and_named_and_does_not_blur_segments(tmp_path):
    times = [*range(0, 800, 40), *range(60_000, 60_800, 40)]
    path = write_video(tmp_path / "a.mkv", numbered_frames(40), codec="ffv1", milliseconds=times)
    reading = Reading(path)
    assert reading.warns("no frame between 0.76 s and 60.00 s")
    assert reading.numbers(60.2, 60.4, fps="native") == [*range(25, 30)]
    assert reading.numbers(30, 30.08) == [19, 19]


def test_a_clip_begins_with_the_picture_and_keeps_the_players_times(tmp_path):
    path = write_video(tmp_path / "a.mp4", numbered_frames(25), first_stamp=50, sound_from=0)
    reading = Reading(path)
    assert (reading.numbers(), reading.numbers(1, 2.2)) == ([*range(25)], [*range(5)])
    np.testing.assert_allclose(reading.clip().seconds([[0, 25, 1]]), [[2, 3]])
    with pytest.raises(VideoError, match="ends at 1 s, but the picture begins at 2 s"):
        reading.clip(0, 1)


def test_a_clock_that_players_disagree_on_is_named(tmp_path):
    reading = Reading(write_video(tmp_path / "a.mkv", numbered_frames(9), first_stamp=125))
    assert reading.warns("its clock starts at 5.00 s")


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "ts", "flv"])
def test_an_ordinary_file_with_sound_starts_at_zero_with_no_warning(tmp_path, suffix):
    path = write_video(tmp_path / f"a.{suffix}", numbered_frames(20), 25, "libx264", sound_from=0)
    reading = Reading(path)
    assert (reading.record.seconds[0], reading.warnings) == (0, [])


NUMBERS = np.arange(300)


@pytest.mark.parametrize(
    ("fps", "seconds"),
    [
        (25, np.round(NUMBERS * 30 / 25) / 30),
        (60, np.floor(NUMBERS * 64 / 60) / 64),
        (30, NUMBERS / 30 + 0.025 * (NUMBERS % 40 == 9)),
        (30, np.delete(NUMBERS, [50, 51, 200]) / 30),
    ],
    ids=["on another rate's beat", "by a coarse clock", "late frames", "lost frames"],
)
def test_the_true_rate_leaves_right_times_right(tmp_path, fps, seconds):
    frames, stamps = numbered_frames(len(seconds)), np.round(1000 * seconds).astype(int)
    reading = Reading(write_video(tmp_path / "a.mkv", frames, fps, milliseconds=stamps), fps=fps)
    np.testing.assert_allclose(reading.clip().record.seconds, seconds, atol=0.03)
    assert not reading.warns("unevenly")


@pytest.mark.parametrize("is_even", [True, False])
def test_a_rate_that_moves_uneven_frames_warns(tmp_path, is_even):
    stamps = np.cumsum([40] * 50 + [80] + [40 if is_even else 65] * 99)
    path = write_video(tmp_path / "a.mkv", numbered_frames(150), milliseconds=stamps)
    assert Reading(path, fps=30).warns("the given `fps` moves them by up to") != is_even


@pytest.mark.parametrize(("dropped", "begin"), [(4, 0.24), (10, 0)])
def test_a_copy_that_begins_between_keyframes_keeps_no_beat(tmp_path, dropped, begin):
    options = {"x264-params": "keyint=10:bframes=0:scenecut=0"}
    whole = write_video(tmp_path / "a.mkv", numbered_frames(30), 25, "libx264", options=options)
    with av.open(whole) as source, av.open(path := tmp_path / "b.mkv", "w") as copy:
        stream = copy.add_stream_from_template(source.streams.video[0])
        for packet in list(source.demux())[dropped:30]:
            packet.pts = packet.dts = packet.pts - 40 * dropped
            packet.stream = stream
            copy.mux(packet)
    assert Reading(path).record.seconds[0] == pytest.approx(begin)
    assert keeps_beat(path) == (begin == 0)


@pytest.mark.parametrize("container", ["mpeg", "mpegts"])
@pytest.mark.parametrize("stamped_every", [1, 5])
def test_a_late_clock_that_restarts_is_joined_at_its_second(container, stamped_every):
    stamps = np.r_[100:130, 50:80] / 25
    stamps[np.arange(60) % stamped_every > 0] = np.nan
    seconds, breaks = played_seconds(stamps, np.arange(3, 63), 25, container)
    np.testing.assert_allclose(seconds, np.arange(60) / 25, atol=1e-9)
    np.testing.assert_allclose(breaks, [1.2])


def test_each_joined_part_ends_with_a_frame_of_its_own_length():
    stamps = [9000, 9100, 9200, 5000, 5020, 5040, 0, 100, 200]
    assert played(stamps) == [0, 100, 200, 300, 320, 340, 360, 460, 560]


def test_a_given_rate_moves_a_late_start_and_a_restart_with_the_frames():
    places = np.r_[50:60, 62:80]
    timed = at_rate(made_record(places / 25, clock_breaks=np.array([2.8])), 50)
    np.testing.assert_allclose(timed.seconds, places / 50)
    np.testing.assert_allclose([timed.duration_seconds, *timed.clock_breaks], [1.6, 1.4])


def test_a_late_picture_that_fills_its_length_at_the_given_rate_keeps_its_times():
    seconds = 4 + np.round(NUMBERS * 30 / 25) / 30
    assert np.array_equal(at_rate(made_record(seconds), 25).seconds, seconds)


@pytest.mark.parametrize("unreadable", [[5], [0, 1], [4, 10]])
def test_unreadable_images_that_are_named_by_time_keep_their_numbers(unreadable):
    seconds = np.arange(12) / 10
    record = replace(
        made_record(np.delete(seconds, unreadable), "folder", clock="names"),
        duration_seconds=1.2,
        damaged_frames=len(unreadable),
        unreadable_images=np.array(unreadable),
    )
    np.testing.assert_allclose(numbered_seconds(record), seconds)
    assert frame_numbers(record).tolist() == [n for n in range(12) if n not in unreadable]
    np.testing.assert_allclose(numbered_seconds(at_rate(record, 10)), seconds)


def test_lost_and_unreadable_images_keep_their_numbers():
    lost = {"clock": "order", "missing_frames": 2, "damaged_frames": 1}
    timed = at_rate(made_record(np.r_[0:4, 7:12] / 25, "folder", **lost), 10)
    np.testing.assert_allclose(numbered_seconds(timed), np.arange(12) / 10)
    assert frame_numbers(timed).tolist() == [*range(4), *range(7, 12)]


@pytest.mark.parametrize(
    ("marks", "expected"),
    [([7], True), ([100, 133, 167, 200], True), ([100, 140, 220, 260, 300], False)],
)
def test_rounded_times_are_even_and_those_that_lack_a_frame_are_not(marks, expected):
    assert is_even(np.array(marks)) == expected


STEADY = np.arange(50) / 25


@pytest.mark.parametrize(
    ("seconds", "fields", "fps", "words"),
    [
        (np.delete(STEADY, [20, 21]), {}, None, "skips frames (2), first after 0.76 s"),
        (np.delete(STEADY, [20, 21]), {"container": "avi"}, None, None),
        (np.delete(STEADY, [20, 21]), {"damaged_frames": 2}, None, "damaged frames (2)"),
        (np.r_[0:20, 20.6, 21:30, 31:50] / 25, {}, None, None),
        (np.r_[0:20, 40:60] / 25, {"container": "avi"}, None, None),
        (np.r_[0:20, 50:70] / 25, {"container": "avi"}, None, "between 0.76 s and 2.00 s"),
        (np.r_[0:20, 26:40] * 2, {"container": "avi"}, None, None),
        (STEADY, {"clock_breaks": np.array([1, 1.5])}, None, "at 1.00 s and 1 more times;"),
        (STEADY, {"flaw": "x", "frames_before_flaw": 26}, None, "damaged after 1.00 s: x;"),
        (STEADY, {"flaw": "x", "damaged_frames": 1}, None, "damaged frames (1)"),
        (STEADY, {"flaw": "x", "container": "avi"}, None, "later ones may come early"),
        (
            STEADY,
            {"flaw": "x", "container": "avi", "cut_short": True, "damaged_frames": 1},
            None,
            "cut short",
        ),
        (STEADY, {"container": "h264"}, None, None),
        (STEADY / 2, {"container": "h264", "reading": 1}, None, None),
        (STEADY + 8, {}, 50, None),
        (np.r_[0:40, 45:100] / 25, {"container": "avi"}, 50, "moves them by up to 1.98 s"),
        (np.r_[0:40, 45:100] / 25, {"container": "avi"}, 26, None),
    ],
)
def test_a_record_has_its_one_warning_or_none(seconds, fields, fps, words):
    found = doubts(made_record(seconds, **fields), fps)
    assert [words in warning for warning in found] == ([True] if words else []), found


def test_counted_damage_does_not_hide_that_an_avis_frames_may_have_moved():
    assert "may come early" in doubts(made_record(STEADY, "avi", flaw="x", damaged_frames=1))[1]


def test_a_time_lapse_that_ends_in_a_burst_ends_with_it():
    assert duration(np.r_[0:1000:10, 1000 + np.arange(75) / 25], 25) == pytest.approx(1003)
