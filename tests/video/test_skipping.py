"""Skipping frames saves decoding, and changes no byte of the frames that are wanted."""

from dataclasses import replace

import av
import numpy as np
import pytest

from hotpool.video.decoders import read_frames
from hotpool.video.packets import Decoding
from hotpool.video.scanning import scan
from hotpool.video.timing import at_rate
from tests.video.writing import blank_packet, frame_number, numbered_frames, write_video

COUNT = 150
X264 = "keyint=60:scenecut=0:b-adapt=0:bframes=3"
WANTED = {
    "every eighth": np.arange(1, COUNT, 8),
    "60 a second as 25": np.arange(0, COUNT, 2.4).astype(int),
    "after a seek": np.arange(95, COUNT, 7),
    "the last alone": np.array([COUNT - 1]),
    "at random": np.unique(np.random.default_rng(0).integers(COUNT, size=25)),
}


def written(path, x264="", **how):
    how = {"codec": "libx264", "options": {"x264-params": f"{X264}:{x264}"}} | how
    return write_video(path, numbered_frames(COUNT), **how)


def restamped(source, target, change):
    """A copy whose packets have the timestamps `change(stamps)`, as stored. None drops one."""
    with av.open(str(source)) as old, av.open(str(target), "w") as new:
        stream = new.add_stream_from_template(old.streams.video[0])
        packets = [packet for packet in old.demux(video=0) if packet.size]
        stamps = change(np.array([packet.pts for packet in packets]))
        for packet, stamp in zip(packets, stamps.tolist(), strict=True):
            packet.pts, packet.dts, packet.stream = stamp, packet.dts - 2048, stream
            if stamp is not None:
                new.mux(packet)
    return target


def record_of(path):
    return list(scan(path))[-1]


@pytest.fixture
def decoded(monkeypatch):
    """`decoded(path, wanted)` checks those frames, and says what share of the decoding was done."""
    count, frames_of = 0, Decoding.__iter__

    def counted(self):
        nonlocal count
        for frame in frames_of(self):
            count += 1
            yield frame

    def read(path, record, wanted):
        before, images = count, read_frames(path, record, wanted, (64, 48), False, "pyav")
        return np.stack([image for image in images if image is not None]), count - before

    def share(path, wanted, record=None):
        record = record or record_of(path)
        ours, our_count = read(path, record, wanted)
        whole, whole_count = read(path, replace(record, can_skip=False), wanted)
        np.testing.assert_array_equal(ours, whole)
        return our_count / whole_count

    monkeypatch.setattr(Decoding, "__iter__", counted)
    return share


@pytest.mark.parametrize(
    ("name", "how"),
    [
        ("a.mp4", {}),
        ("a.mkv", {"fps": 30}),
        ("open.mp4", {"x264": "open-gop=1"}),
        ("flat.mov", {"x264": "b-pyramid=none:weightp=2:direct=temporal"}),
        ("deep.mp4", {"x264": "bframes=16:ref=8"}),
        ("late.mkv", {"first_stamp": 50, "sound_from": 1}),
        ("uneven.mp4", {"milliseconds": np.cumsum([0, *[40, 55, 25] * 50]).tolist()}),
    ],
)
def test_the_wanted_frames_are_the_same_for_less_decoding(tmp_path, decoded, name, how):
    path = written(tmp_path / name, **how)
    shares = {kind: decoded(path, wanted) for kind, wanted in WANTED.items()}
    assert shares["every eighth"] < 0.7
    assert max(shares.values()) < 0.9
    assert decoded(path, np.arange(COUNT)) == 1


def test_a_frame_that_is_skipped_to_is_the_one_that_was_asked_for(tmp_path):
    path, wanted = written(tmp_path / "a.mp4"), WANTED["at random"]
    images = read_frames(path, record_of(path), wanted, (64, 48), False, "pyav")
    assert [frame_number(image) for image in images if image is not None] == wanted.tolist()


@pytest.mark.parametrize("fps", [12.5, 50])
def test_a_rate_that_is_not_the_files_misleads_nothing(tmp_path, decoded, fps):
    path = written(tmp_path / "a.mp4")
    for wanted in WANTED.values():
        assert 1 <= decoded(path, wanted, at_rate(record_of(path), fps)) < 1.1


@pytest.mark.parametrize(
    ("name", "how"),
    [
        ("interlaced.mp4", {"x264": "tff=1"}),
        ("a.avi", {}),
        ("hevc.mp4", {"codec": "libx265", "options": {"x265-params": "log-level=none:pools=1"}}),
    ],
)
def test_other_kinds_of_file_are_decoded_in_full(tmp_path, decoded, name, how):
    assert decoded(written(tmp_path / name, **how), WANTED["every eighth"]) == 1


def test_a_damaged_file_is_decoded_in_full(tmp_path, decoded):
    assert decoded(blank_packet(written(tmp_path / "a.mp4"), 100), np.arange(1, 140, 8)) == 1


@pytest.mark.parametrize("lost", [69, 70, 73, 74])
def test_a_file_that_lost_a_whole_packet_is_decoded_in_full(tmp_path, decoded, lost):
    def without_one(stamps):
        return np.where(np.arange(COUNT) == lost, None, stamps)

    path = restamped(written(tmp_path / "a.mp4"), tmp_path / "b.mp4", without_one)
    assert decoded(path, np.arange(1, 140, 8)) == 1


def with_b_frames_as_stored(stamps):
    groups = np.split(stamps, np.flatnonzero(stamps == np.maximum.accumulate(stamps))[1:])
    return np.concatenate([[group[0], *np.sort(group[1:])] for group in groups])


@pytest.mark.parametrize("shuffle", [np.sort, with_b_frames_as_stored])
@pytest.mark.parametrize("first", [0, 60])
def test_a_file_with_stamps_in_another_order_is_decoded_in_full(tmp_path, decoded, shuffle, first):
    def change(stamps):
        return np.concatenate([stamps[:first], shuffle(stamps[first:])])

    path = restamped(written(tmp_path / "a.mp4"), tmp_path / "b.mp4", change)
    assert decoded(path, WANTED["every eighth"]) == 1


@pytest.mark.parametrize("first", [40, 100, COUNT - 1])
def test_after_a_surprise_the_rest_is_read_again_and_no_frame_comes_twice(tmp_path, decoded, first):
    path = written(tmp_path / "a.mp4")
    record = record_of(path)
    record = replace(record, seconds=record.seconds + 0.01 * (np.arange(COUNT) >= first))
    assert decoded(path, np.append(WANTED["every eighth"], COUNT - 1), record) < 1.2
