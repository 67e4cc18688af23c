import io
import os
import struct
import wave

import numpy as np
import pytest

from hotpool.errors import VideoError
from hotpool.video.clip import Clip
from hotpool.video.limits import check_size
from hotpool.video.probe import glance, probe
from hotpool.video.truncation import missing_bytes
from tests.video.writing import frame_number, numbered_frames, packet_spans, write_video


def refusal(path):
    with pytest.raises(VideoError) as caught:
        probe(path)
    return caught.value


def overwrite(path, marker, offset, data):
    """Replace the bytes that lie `offset` after the start of the first `marker`."""
    content = bytearray(path.read_bytes())
    start = content.index(marker) + offset
    content[start : start + len(data)] = data
    path.write_bytes(content)


def noise(count):
    return np.random.default_rng(0).integers(0, 256, (count, 48, 64, 3), np.uint8)


@pytest.mark.parametrize("claimed", [0, 21, 500])
def test_frames_are_counted_whatever_the_header_says(tmp_path, claimed):
    path = write_video(tmp_path / "a.avi", numbered_frames(20))
    overwrite(path, b"avih", 24, struct.pack("<I", claimed))
    overwrite(path, b"strh", 40, struct.pack("<I", claimed))
    record = probe(path)
    assert (len(record), record.duration_seconds) == (20, pytest.approx(0.8))
    assert [frame_number(frame) for frame in Clip.cut(path, record).frames()] == [*range(20)]


def test_tags_need_not_be_utf8(tmp_path):
    path = write_video(tmp_path / "a.avi", numbered_frames(3), title="cafe")
    overwrite(path, b"cafe", 3, b"\xe9")
    assert len(list(Clip.cut(path, probe(path)).frames())) == 3


@pytest.mark.parametrize(
    ("name", "codec", "options"),
    [
        ("a.avi", "mpeg4", {}),
        ("h264.avi", "libx264", {}),
        ("index_last.mp4", "libx264", {}),
        ("index_first.mp4", "libx264", {"movflags": "faststart"}),
        ("fragments.mp4", "libx264", {"movflags": "frag_keyframe+empty_moov"}),
        ("a.mkv", "libx264", {}),
        ("live.webm", "libvpx", {"live": "1"}),
        ("a.gif", "gif", {}),
        ("a.flv", "flv", {}),
    ],
)
def test_a_file_that_is_cut_in_half_is_named_truncated(tmp_path, name, codec, options):
    pixels = "rgb8" if codec == "gif" else "yuv420p"
    path = write_video(tmp_path / name, noise(51), 25, codec, pixels, container_options=options)
    assert len(probe(path)) == 51
    os.truncate(path, path.stat().st_size // 2)
    error = refusal(path)
    assert str(error).startswith("truncated")
    assert not error.transient


def test_a_cut_between_two_frames_is_noticed_but_a_lost_index_is_harmless(tmp_path):
    path = write_video(tmp_path / "a.avi", numbered_frames(20))
    os.truncate(path, path.read_bytes().index(b"idx1") + 20)
    assert len(probe(path)) == 20
    os.truncate(path, packet_spans(path)[10][0] - 8)
    assert "truncated" in str(refusal(path))


@pytest.mark.parametrize("suffix", ["avi", "mp4", "mkv"])
def test_bytes_after_the_end_are_not_damage(tmp_path, suffix):
    path = write_video(tmp_path / f"a.{suffix}", numbered_frames(5))
    path.write_bytes(path.read_bytes() + b"recorded by some camera, version 2")
    assert len(probe(path)) == 5


def test_a_glitch_is_counted_and_much_damage_is_refused(tmp_path):
    path = write_video(tmp_path / "a.avi", noise(40))
    spans = packet_spans(path)

    def damage(position, size):
        overwrite(path, b"RIFF", position + size // 2, bytes(size // 4))

    damage(*spans[5])
    assert probe(path).damaged_frames == 1
    for span in spans[20:30]:
        damage(*span)
    assert str(refusal(path)) == "damaged: 11 of its 40 frames have errors"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "the file is empty"),
        (b"<!DOCTYPE html>\n<html><body>Not found</body></html>", "a web page"),
        (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS"),
        (b"some notes\n" * 100, "not a video"),
        (b"ffconcat version 1.0\nfile good.avi\n", "not a video"),
    ],
)
def test_a_file_that_is_no_video_is_named_for_what_it_is(tmp_path, content, cause):
    write_video(tmp_path / "good.avi", numbered_frames(2))
    (tmp_path / "a.avi").write_bytes(content)
    assert cause in str(refusal(tmp_path / "a.avi"))
    assert glance(tmp_path / "a.avi") is None


def test_audio_alone_is_named(tmp_path):
    with wave.open(str(tmp_path / "a.avi"), "wb") as sound:
        sound.setparams((1, 2, 8000, 0, "NONE", ""))
        sound.writeframes(bytes(16000))
    assert "audio only" in str(refusal(tmp_path / "a.avi"))


def test_a_missing_file_is_tried_again_next_time(tmp_path):
    error = refusal(tmp_path / "a.avi")
    assert "missing" in str(error)
    assert error.transient


def test_a_pipe_is_refused_without_waiting_for_it(tmp_path):
    os.mkfifo(tmp_path / "a.avi")
    assert "not a regular file" in str(refusal(tmp_path / "a.avi"))


@pytest.mark.parametrize("side", [9000, 16000, 60000])
def test_frames_beyond_8k_are_refused_from_the_header(tmp_path, side):
    path = write_video(tmp_path / "a.avi", numbered_frames(2), codec="ffv1")
    overwrite(path, b"strf", 12, struct.pack("<ii", side, side))
    assert "larger than 8K" in str(refusal(path))


@pytest.mark.parametrize("name", ["a.mp4", "a.h264"])
def test_real_frames_beyond_8k_are_refused(tmp_path, name):
    frames = [np.zeros((4400, 8200, 3), np.uint8)]
    path = write_video(tmp_path / name, frames, 25, "libx264", options={"preset": "ultrafast"})
    assert "larger than 8K" in str(refusal(path))


def test_slivers_and_absurd_timestamps_are_refused(tmp_path):
    sliver = write_video(tmp_path / "a.avi", numbered_frames(1, (640, 16)))
    assert "16 times" in str(refusal(sliver))
    times = [0, 40, 80, 50 * 3600_000]
    endless = write_video(tmp_path / "a.mkv", numbered_frames(4), codec="ffv1", milliseconds=times)
    assert "50 hours" in str(refusal(endless))


def test_a_glance_reads_the_header(tmp_path):
    assert glance(write_video(tmp_path / "a.mp4", numbered_frames(60), 30)) == (2, 60, 64, 48)


def riff(kind, content):
    frames = b"LIST" + struct.pack("<I", 104) + b"movi" + bytes(100)
    return b"RIFF" + struct.pack("<I", 116 + len(content)) + kind + content + frames


@pytest.mark.parametrize(
    "whole",
    [
        riff(b"AVI ", b"JUNK\3\0\0\0abc\0"),
        riff(b"AVI ", b"") + riff(b"AVIX", b""),
        b"\0\0\0\x10ftypisom\0\0\0\0" + struct.pack(">I4sQ", 1, b"mdat", 116) + bytes(100),
        b"\x1a\x45\xdf\xa3\x80\x18\x53\x80\x67\x40\x64" + bytes(100),
        b"\x1a\x45\xdf\xa3\x80\x18\x53\x80\x67\xff\x1f\x43\xb6\x75\xe4" + bytes(100),
    ],
    ids=["avi", "avi over 1 GB", "mp4 over 4 GB", "mkv", "live mkv"],
)
def test_a_files_structure_tells_how_many_bytes_it_lacks(whole):
    contents = whole, whole + b"\r\n--end of the upload--", whole[:-30]
    assert [missing_bytes(io.BytesIO(content)) for content in contents] == [0, 0, 30]


@pytest.mark.parametrize("size", [(8200, 600), (600, 8200), (6000, 6000), (16, 258), (258, 16)])
def test_each_limit_on_size_holds_alone(size):
    check_size(8192, 4352)
    check_size(16, 256)
    with pytest.raises(VideoError):
        check_size(*size)
