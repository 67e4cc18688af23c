import os
import re
from unittest.mock import Mock

import numpy as np
import pytest

from hotpool.errors import VideoError
from hotpool.video.containers import open_video
from hotpool.video.packets import Decoding
from hotpool.video.probe import probe
from hotpool.video.scanning import scan
from hotpool.video.timing import played_seconds
from tests.video.reading import Reading
from tests.video.writing import blank_packet, numbered_frames, packet_spans, write_video

NO_REORDERING = {"g": "10", "bf": "0", "preset": "veryfast"}


def grainy(count):
    """Numbered frames with noise below the number, so that every packet has some length."""
    for number, frame in enumerate(numbered_frames(count)):
        frame[32:] = np.random.default_rng(number).integers(0, 256, frame[32:].shape)
        yield frame


@pytest.mark.parametrize("decoder", ["auto", "decord"])
@pytest.mark.parametrize(("codec", "bad"), [("libx264", 39), ("mjpeg", 39), ("mjpeg", 0)])
def test_one_bad_packet_costs_one_frame_and_moves_no_other(tmp_path, codec, bad, decoder):
    pixels, options = ("yuvj420p", {}) if codec == "mjpeg" else ("yuv420p", NO_REORDERING)
    path = write_video(tmp_path / "a.mp4", grainy(60), 25, codec, pixels, options=options)
    reading = Reading(blank_packet(path, bad))
    assert (len(reading.record), reading.record.damaged_frames) == (59, 1)
    assert reading.warns("damaged frames (1)") and reading.warns("frame numbers")
    assert reading.numbers(fps="native", decoder=decoder) == [n for n in range(60) if n != bad]
    assert reading.numbers(2.2, 2.4, decoder=decoder) == [*range(55, 60)]


def test_many_bad_packets_are_refused(tmp_path):
    path = write_video(tmp_path / "a.mp4", grainy(60), 25, "libx264", options=NO_REORDERING)
    for number in (9, 19, 29, 39):
        blank_packet(path, number)
    with pytest.raises(VideoError, match="damaged: 4 of its 60 frames"):
        probe(path)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.avi", {}),
        ("a.mp4", {"movflags": "faststart"}),
        ("fragments.mp4", {"movflags": "frag_keyframe+empty_moov"}),
        ("a.mkv", {}),
        ("live.mkv", {"live": "1"}),
        ("a.flv", {}),
        ("a.ts", {}),
        ("a.h264", {}),
    ],
)
def test_a_cut_last_frame_is_damage_like_any_other(tmp_path, name, options):
    path = tmp_path / name
    write_video(path, grainy(60), 25, "libx264", options=NO_REORDERING, container_options=options)
    start, size = packet_spans(path)[-1]
    os.truncate(path, start + size // 2)
    reading = Reading(path)
    assert reading.record.damaged_frames == 1
    assert reading.numbers(2, 2.36) == [*range(50, 59)]
    assert reading.warns("damaged")


@pytest.mark.parametrize("name", ["a.avi", "a.mp4", "a.mkv", "a.flv"])
def test_frames_that_are_cut_off_count_against_the_limit(tmp_path, name):
    first = {"movflags": "faststart"} if name == "a.mp4" else {}
    path = write_video(
        tmp_path / name, grainy(60), 25, "libx264", options=NO_REORDERING, container_options=first
    )
    start, size = packet_spans(path)[54]
    os.truncate(path, start + size // 2)
    with pytest.raises(VideoError, match=r"truncated: it ends after 5[45] of 60 frames"):
        probe(path)


@pytest.mark.parametrize("name", ["a.mkv", "a.flv"])
def test_uneven_frames_that_are_cut_off_are_counted_at_their_own_pace(tmp_path, name):
    times = [1000 * second + 40 * n for second in range(20) for n in range(5)]
    path = write_video(
        tmp_path / name, grainy(100), 25, "libx264", options=NO_REORDERING, milliseconds=times
    )
    os.truncate(path, packet_spans(path)[98][0] + 9)
    assert Reading(path).warns("cut short")
    os.truncate(path, packet_spans(path)[80][0] + 9)
    with pytest.raises(VideoError, match=r"truncated: it ends after 8\d of (9|10)\d frames"):
        probe(path)


@pytest.mark.parametrize(("name", "codec"), [("a.flv", "libx264"), ("a.wmv", "wmv2")])
def test_a_download_that_ends_between_frames_is_refused(tmp_path, name, codec):
    path = write_video(tmp_path / name, grainy(200), 25, codec, sound_from=0)
    assert not Reading(path).warnings
    starts = np.array([start for start, _ in packet_spans(path)])
    os.truncate(path, starts[starts > 0.7 * path.stat().st_size][0] + 3)
    with pytest.raises(VideoError, match=r"truncated: it ends after 1\d\d of [12]\d\d frames"):
        probe(path)


def test_a_wmv_that_lacks_only_its_last_padding_keeps_its_frames(tmp_path):
    path = write_video(tmp_path / "a.wmv", numbered_frames(60), 25, "wmv2", sound_from=0)
    os.truncate(path, path.stat().st_size - 200)
    assert len(probe(path)) == 60


def test_an_flv_that_an_editor_has_shortened_is_whole(tmp_path):
    path = write_video(tmp_path / "a.flv", grainy(60), 25, "libx264", options=NO_REORDERING)
    os.truncate(path, packet_spans(path)[40][0])
    assert len(probe(path)) == 40


def overwritten(path, packet, offset, new):
    content = bytearray(path.read_bytes())
    start = packet_spans(path)[packet][0] + offset
    content[start : start + len(new)] = new
    path.write_bytes(content)
    return path


@pytest.mark.parametrize(
    ("name", "codec", "offset", "new", "words"),
    [
        ("a.webm", "libvpx", -3, bytes(40), 'FFmpeg reports "0x00 at pos'),
        ("a.ts", "libx264", 0, bytes(3), "skips frames (1), first after 1.52 s"),
        ("a.avi", "mjpeg", -8, bytes(8), "index are not found (1); frames may be"),
        ("a.mov", "mjpeg", 450, b"\xff\0" * 9, "damaged after 1.52 s: FFmpeg reports"),
        ("a.h264", "libx264", 0, bytes(40), "later ones may come early"),
    ],
    ids=["webm", "ts", "avi", "mov", "h264"],
)
def test_damage_that_ffmpeg_goes_past_is_warned_of(tmp_path, name, codec, offset, new, words):
    pixels = "yuvj420p" if codec == "mjpeg" else "yuv420p"
    options = NO_REORDERING if codec == "libx264" else {}
    path = write_video(tmp_path / name, grainy(60), 25, codec, pixels, options=options)
    assert Reading(path).warnings == []
    reading = Reading(overwritten(path, 39, offset, new))
    assert reading.record.damaged_frames == 0
    assert reading.warns(words), reading.warnings


@pytest.mark.parametrize(
    "milliseconds",
    [[0, *range(80, 1600, 40), 1640], np.cumsum([40, 40, 80, 40, 120] * 8).tolist()],
    ids=["gaps at the ends", "variable rate"],
)
def test_uneven_frames_are_not_taken_for_lost_ones(tmp_path, milliseconds):
    path = write_video(tmp_path / "a.mkv", numbered_frames(40), milliseconds=milliseconds)
    assert Reading(path).warnings == []


@pytest.fixture(params=["with lengths", "without lengths"])
def multipart(request, tmp_path):
    path = tmp_path / "a.mjpg"
    write_video(path, grainy(60), 25, "mjpeg", "yuvj420p", container_format="mpjpeg")
    if request.param == "without lengths":
        path.write_bytes(re.sub(rb"Content-length: \d+\r\n", b"", path.read_bytes()))
    return path


def test_a_whole_multipart_stream_has_no_damage_and_gives_late_segments(multipart):
    reading = Reading(multipart, fps=25)
    assert reading.warnings == []
    assert reading.numbers(2, 2.2) == [*range(50, 55)]


def test_a_multipart_stream_that_is_cut_in_a_frame_warns(multipart):
    multipart.write_bytes(multipart.read_bytes()[:-300])
    assert Reading(multipart).warns("it is cut short; frames that are lost or damaged: 1")


def test_a_frame_after_a_multipart_streams_closing_line_is_not_lost_unnoticed(multipart):
    before, boundary, last = multipart.read_bytes().rpartition(b"--ffmpeg\r\nContent-type")
    multipart.write_bytes(before + b"--ffmpeg--\r\n" + boundary + last)
    assert Reading(multipart).warns("it is cut short")


def test_an_error_while_memory_is_short_is_not_taken_for_damage(tmp_path, monkeypatch):
    path = write_video(tmp_path / "a.mp4", grainy(60), 25, "libx264", options=NO_REORDERING)
    blank_packet(path, 39)
    monkeypatch.setattr("hotpool.video.packets.np", Mock(empty=Mock(side_effect=MemoryError)))
    with pytest.raises(MemoryError):
        list(scan(path))


def test_a_stream_that_ffmpeg_makes_of_zeros_does_not_stop_the_reading(tmp_path):
    def demux(stream):
        yield from opened.demux(stream)
        # PyAV looks past the end of an array here, so a real file does this only at times.
        raise IndexError

    with open_video(write_video(tmp_path / "a.mkv", numbered_frames(20))) as (opened, stream):
        assert len(list(Decoding(Mock(demux=demux), stream))) == 20


@pytest.mark.parametrize("container", ["mpegts", "flv"])
@pytest.mark.parametrize("late", [[61, 30], [61, 62, 29, 30], [61, 29, 62, 30]])
def test_frames_that_come_late_after_a_hole_move_no_others(container, late):
    numbers = np.array([*range(29), *late, *range(63, 100)])
    seconds, breaks = played_seconds(numbers / 25, np.arange(len(numbers)), 25, container)
    assert seconds == pytest.approx(np.sort(numbers) / 25)
    assert not len(breaks)
