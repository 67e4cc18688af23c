"""A presumed record is the scanned one, or else it is doubted by the end of its reading."""

from dataclasses import replace

import av
import numpy as np
import pytest

from hotpool.errors import VideoError
from hotpool.video.clip import Clip
from hotpool.video.doubts import doubts
from hotpool.video.probe import presume, probe
from tests.video.writing import (
    blank_packet,
    join,
    numbered_frames,
    packet_spans,
    write_folder,
    write_video,
)

COUNT = 90
H264 = {"codec": "libx264", "options": {"x264-params": "keyint=20:scenecut=0:b-adapt=0"}}


def written(path, **how):
    return write_video(path, numbered_frames(COUNT), **H264 | how)


def read(path, record, first=0, stop=COUNT):
    clip = Clip.cut(path, record).take(np.arange(first, stop))
    return np.stack(list(replace(clip, decoder="pyav").frames()))


@pytest.mark.parametrize(
    ("name", "how"),
    [
        ("a.mp4", {}),
        ("a.mkv", {"fps": 30}),
        ("a.mov", {"rotation": 90, "mirror": True, "pixel_aspect": 2}),
        ("open.mp4", {"options": {"x264-params": "keyint=20:scenecut=0:b-adapt=0:open-gop=1"}}),
        ("late.mkv", {"first_stamp": 50, "sound_from": 1}),
        ("uneven.mp4", {"milliseconds": np.cumsum([0, *[40, 90, 25] * 30]).tolist()}),
        ("mpeg4.mp4", {"codec": "mpeg4", "options": {}}),
        ("vp9.webm", {"codec": "libvpx-vp9", "options": {"g": "20", "cpu-used": "8"}}),
    ],
)
def test_a_sound_file_has_its_scanned_record_and_frames(tmp_path, name, how):
    path = written(tmp_path / name, **how)
    presumed, scanned = presume(path), probe(path)
    np.testing.assert_equal(presumed.to_arrays(), scanned.to_arrays() | {"presumed": True})
    whole = read(path, scanned)
    for first, stop in (0, 50), (45, COUNT):
        np.testing.assert_array_equal(read(path, presumed, first, stop), whole[first:stop])


@pytest.mark.parametrize("packet", [0, 20, 33, COUNT - 1])
def test_a_lost_frame_is_doubted_even_after_the_last_that_is_wanted(tmp_path, packet):
    path = blank_packet(written(tmp_path / "a.mp4"), packet)
    with pytest.raises(VideoError):
        read(path, presume(path), stop=COUNT - 8)


@pytest.mark.parametrize("fps", [0.25, 0.1])
def test_a_reading_at_a_low_rate_goes_on_to_the_end(tmp_path, fps):
    path = write_video(tmp_path / "a.mp4", numbered_frames(60), fps=5, **H264)
    content, (start, size) = bytearray(path.read_bytes()), packet_spans(path)[-4]
    # Its header stays whole, so only decoding shows the damage.
    content[start + size // 2 : start + size] = b"\xff" * (size - size // 2)
    path.write_bytes(content)
    assert doubts(probe(path))
    clip = Clip.cut(path, presume(path), fps)
    with pytest.raises(VideoError, match="may not be what its packets say"):
        list(clip.frames())


@pytest.mark.parametrize("suffix", [".mp4", ".mkv"])
def test_whatever_damage_a_scan_sees_is_doubted(tmp_path, suffix):
    path, random = written(tmp_path / f"a{suffix}"), np.random.default_rng(0)
    sound, spans, doubted = path.read_bytes(), packet_spans(path), 0
    for start, size in spans[1::3]:
        spoiled = bytearray(sound)
        spoiled[start + random.integers(size)] ^= 0x55
        path.write_bytes(spoiled)
        try:
            presumed = presume(path)
            frames = read(path, presumed, stop=len(presumed))
        except VideoError:
            doubted += 1
            continue
        scanned = probe(path)
        np.testing.assert_equal(presumed.to_arrays(), scanned.to_arrays() | {"presumed": True})
        np.testing.assert_array_equal(frames, read(path, scanned, stop=len(scanned)))
    assert doubted > 5


@pytest.mark.parametrize(("width", "params"), [(96, ""), (64, ":colormatrix=YCgCo")])
def test_a_change_of_size_or_to_a_rare_colour_matrix_is_doubted(tmp_path, width, params):
    second = H264 | {"options": {"x264-params": H264["options"]["x264-params"] + params}}
    parts = [
        write_video(tmp_path / "1.ts", numbered_frames(30), **H264),
        write_video(tmp_path / "2.ts", numbered_frames(30, (width, 48)), **second),
    ]
    joined, path = join(tmp_path / "both.ts", *parts), tmp_path / "both.mkv"
    with av.open(str(joined)) as source, av.open(str(path), "w") as target:
        stream = target.add_stream_from_template(source.streams.video[0])
        for number, packet in enumerate(p for p in source.demux(video=0) if p.size):
            later = number // 30 * 30 * packet.duration
            packet.pts, packet.dts = packet.pts + later, packet.dts + later
            packet.stream = stream
            target.mux(packet)
    record = presume(path)
    with pytest.raises(VideoError, match="may not be what its packets say"):
        read(path, record, stop=60)


def test_what_has_no_time_for_each_packet_or_is_cut_short_is_not_presumed(tmp_path):
    short = written(tmp_path / "short.mkv")
    short.write_bytes(short.read_bytes()[:-300])
    folder = write_folder(tmp_path / "frames", numbered_frames(3))
    for path in short, folder, written(tmp_path / "a.avi"), tmp_path / "missing.mp4":
        with pytest.raises(VideoError):
            presume(path)
