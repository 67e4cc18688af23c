"""Files whose times a player counts otherwise than FFmpeg."""

import av
import pytest

from hotpool.video.doubts import doubts
from hotpool.video.probe import probe
from tests.video.writing import numbered_frames, with_speed, write_video


def said(path):
    return " ".join(doubts(probe(path)))


@pytest.mark.parametrize("suffix", ["mp4", "mkv"])
@pytest.mark.parametrize("held_seconds", [0.5, 5])
def test_a_last_frame_that_is_held_for_long_is_warned_of(tmp_path, suffix, held_seconds):
    source = write_video(tmp_path / "a.mp4", numbered_frames(26))
    with av.open(source) as old, av.open(path := tmp_path / f"held.{suffix}", "w") as new:
        stream = new.add_stream_from_template(old.streams.video[0])
        packets = [packet for packet in old.demux() if packet.size]
        packets[-1].duration = round(held_seconds / packets[-1].time_base)
        for packet in packets:
            packet.stream = stream
            new.mux(packet)
    warning = "it states a length of 6.00 s, but its frames end at 1.04 s"
    assert warning in said(path) if held_seconds > 1 else not said(path)


def test_an_edit_that_changes_the_speed_is_warned_of(tmp_path):
    path = write_video(tmp_path / "a.mp4", numbered_frames(25), codec="libx264", sound_from=0)
    assert not said(path)
    assert "its edit list changes the speed" in said(with_speed(path, 4))
