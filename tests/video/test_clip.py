from dataclasses import replace
from fractions import Fraction

import av
import cv2
import numpy as np
import pytest

from hotpool.errors import VideoError
from hotpool.video.clip import Clip
from hotpool.video.decoders import read_frames, suits_decord
from hotpool.video.probe import probe
from tests.video.reading import made_record
from tests.video.writing import frame_number, numbered_frame, numbered_frames, write_video


def cut(path, *arguments):
    return Clip.cut(path, probe(path), *arguments)


def numbers(clip):
    return [frame_number(frame) for frame in clip.frames()]


def difference(first, second):
    first, second = np.array(list(first), np.int16), np.array(list(second), np.int16)
    assert first.shape == second.shape
    return np.abs(first - second).mean(axis=(1, 2, 3)).max()


@pytest.mark.parametrize(
    ("name", "codec", "pixels", "options"),
    [
        ("a.avi", "mpeg4", "yuv420p", {}),
        ("A.AVI", "mjpeg", "yuvj420p", {}),
        ("a.mp4", "libx264", "yuv420p", {}),
        ("ten_bits.mp4", "libx264", "yuv420p10le", {}),
        ("hevc.MOV", "libx265", "yuv420p", {"x265-params": "log-level=none:pools=none"}),
        ("av1.mkv", "libsvtav1", "yuv420p", {"svtav1-params": "lp=1"}),
        ("a.webm", "libvpx-vp9", "yuv420p", {}),
        ("a.gif", "gif", "rgb8", {}),
        ("no_timestamps.h264", "libx264", "yuv420p", {}),
    ],
)
def test_every_format_gives_its_frames_in_order_and_in_rgb(tmp_path, name, codec, pixels, options):
    size = (96, 64)
    clip = cut(
        write_video(tmp_path / name, numbered_frames(9, size), 25, codec, pixels, options=options),
        25,
    )
    assert numbers(clip) == [*range(9)]
    assert difference(clip.frames(), numbered_frames(9, size)) < 15


@pytest.mark.parametrize("count", [1, 2, 9, 15])
@pytest.mark.parametrize("suffix", ["avi", "mp4", "mkv"])
def test_very_short_videos_keep_every_frame(tmp_path, count, suffix):
    path = write_video(tmp_path / f"a.{suffix}", numbered_frames(count))
    assert numbers(cut(path, 25)) == numbers(cut(path)) == [*range(count)]


def test_grey_video_of_an_odd_size_gives_three_equal_channels(tmp_path):
    clip = cut(write_video(tmp_path / "a.mkv", numbered_frames(3, (67, 45)), 25, "ffv1", "gray"))
    *_, colour = clip.frames()
    *_, grey = clip.frames(grey=True)
    assert (colour.shape, frame_number(colour)) == ((45, 67, 3), 2)
    assert (colour == grey[..., None]).all()


@pytest.mark.parametrize("rotation", [90, 180, 270])
def test_a_rotation_tag_makes_frames_upright(tmp_path, rotation):
    upright = list(numbered_frames(3, (64, 96)))
    stored = [np.rot90(frame, -rotation // 90) for frame in upright]
    clip = cut(write_video(tmp_path / "a.mp4", stored, rotation=rotation))
    assert (clip.size, clip.resized(32)) == ((64, 96), (32, 48))
    assert difference(clip.frames(), upright) < 5


@pytest.mark.parametrize("rotation", [0, 90, 180, 270])
def test_a_mirroring_tag_is_applied_too(tmp_path, rotation):
    upright = list(numbered_frames(3, (64, 96)))
    stored = [np.rot90(frame[:, ::-1], -rotation // 90) for frame in upright]
    clip = cut(write_video(tmp_path / "a.mp4", stored, rotation=rotation, mirror=True))
    assert difference(clip.frames(), upright) < 5


def test_wide_pixels_are_stretched_before_turning(tmp_path):
    path = write_video(
        tmp_path / "a.mp4", numbered_frames(2), pixel_aspect=Fraction(2), rotation=90
    )
    wide = [np.rot90(frame) for frame in numbered_frames(2, (128, 48))]
    assert difference(cut(path).frames(), wide) < 10


def test_frames_are_resized_bilinearly(tmp_path):
    frame = np.random.default_rng(0).integers(0, 256, (48, 64, 3), np.uint8)
    clip = cut(write_video(tmp_path / "a.mkv", [frame], 25, "ffv1", "bgr0"))
    assert np.array_equal(*clip.frames((85, 64)), cv2.resize(frame, (85, 64)))


def test_4k_shrinks_without_aliasing(tmp_path):
    frame = numbered_frame(5, (3840, 2160))
    frame[1080:] = 255 * (np.arange(3840) % 2)[:, None]
    path = write_video(tmp_path / "a.mp4", [frame], 25, "libx264", options={"preset": "ultrafast"})
    clip = cut(path)
    [small] = clip.frames(clip.resized(256))
    assert (small.shape, frame_number(small)) == ((256, 455, 3), 5)
    assert small[140:].std() < 5


@pytest.mark.parametrize(("fps", "suffix"), [(12, "avi"), (30, "mkv"), (120, "mp4")])
def test_other_rates_are_resampled(tmp_path, fps, suffix):
    clip = cut(write_video(tmp_path / f"a.{suffix}", numbered_frames(2 * fps), fps), 25)
    assert numbers(clip) == clip.source_frames.tolist()
    assert np.abs(clip.source_frames - np.arange(50) * fps / 25).max() < 1


def test_rounded_timestamps_neither_drop_nor_repeat_frames(tmp_path):
    path = write_video(tmp_path / "a.mkv", numbered_frames(90), 30)
    assert cut(path, 30).source_frames.tolist() == [*range(90)]


def test_a_variable_rate_holds_each_frame_until_the_next(tmp_path):
    times = [1000, 1040, 1080, 1280, 1320]
    path = write_video(tmp_path / "a.mkv", numbered_frames(5), codec="ffv1", milliseconds=times)
    assert numbers(cut(path, 25)) == [0, 1, 2, 2, 2, 2, 2, 3, 4]
    np.testing.assert_allclose(cut(path).seconds([[1, 2, 1]]), [[0.04, 0.28]])


def test_window_times_are_those_of_the_source_and_end_with_the_segment(tmp_path):
    clip = cut(write_video(tmp_path / "a.avi", numbered_frames(100), 50), 25, 0.4, 1.6)
    np.testing.assert_allclose(clip.seconds([[5, 4, 2], [0, 48, 1]]), [[0.6, 0.92], [0.4, 1.6]])


@pytest.mark.parametrize("fps", [25, None])
def test_segments_have_at_least_one_frame_and_must_start_inside_the_video(tmp_path, fps):
    path = write_video(tmp_path / "a.avi", numbered_frames(25))
    assert numbers(cut(path, fps, 0.4, 0.401)) == [10]
    assert numbers(cut(path, fps, 0.92, 7)) == [23, 24]
    with pytest.raises(VideoError, match="starts at 2 s, but the video ends at 1 s"):
        cut(path, fps, 2, 3)


@pytest.mark.parametrize(
    ("name", "codec", "options"),
    [
        ("a.avi", "mpeg4", {"bf": "2"}),
        ("h264.avi", "libx264", {}),
        ("a.mp4", "libx264", {"x264-params": "open-gop=1"}),
        ("a.mkv", "libx264", {}),
        ("a.ts", "libx264", {}),
        ("a.mpg", "mpeg2video", {}),
    ],
)
def test_a_segment_is_exact_and_skips_most_of_what_precedes_it(tmp_path, name, codec, options):
    path = write_video(
        tmp_path / name, numbered_frames(300, (256, 192)), 25, codec, options={"g": "12"} | options
    )
    record = probe(path)
    for first in (1, 12, 143, 144, 145, 290):
        clip = Clip.cut(path, record, 25, first / 25, (first + 10) / 25)
        replies = list(read_frames(path, record, clip.source_frames, clip.size, False, "pyav"))
        assert [frame_number(r) for r in replies if r is not None] == [*range(first, first + 10)]
        assert len(replies) < 50


def test_a_seek_is_exact_in_an_avi_with_a_dropped_frame(tmp_path):
    # Making room for the sound's first samples drops a frame, and its early end upsets the index.
    options = {"g": "1"}
    clip = cut(
        write_video(tmp_path / "a.avi", numbered_frames(40), 5, options=options, sound_from=0)
    )
    assert numbers(clip.take(np.array([20, 21]))) == [20, 21]


def test_an_hour_streams_to_its_end(tmp_path):
    path = write_video(tmp_path / "a.avi", numbered_frames(3600), fps=1)
    assert len(cut(path, 25)) == 90_000
    assert numbers(cut(path, 2, 3598)) == [3598, 3598, 3599, 3599]


@pytest.mark.parametrize(
    "name",
    [
        "a b",
        'it\'s "so"',
        "{x}",
        "$HOME",
        "#1",
        "-i",
        "видео 動画",
        "100%d",
        "*",
        "pipe:0",
        "\udce9",
    ],
)
def test_a_name_is_only_a_name(tmp_path, monkeypatch, name):
    write_video(tmp_path / "plain.avi", numbered_frames(3)).rename(tmp_path / f"{name}.avi")
    monkeypatch.chdir(tmp_path)
    assert numbers(cut(f"{name}.avi")) == [0, 1, 2]


def test_a_video_that_shrank_since_its_check_is_not_padded(tmp_path):
    clip = cut(write_video(tmp_path / "a.avi", numbered_frames(9)))
    write_video(clip.path, numbered_frames(5))
    with pytest.raises(VideoError, match="frame 5 is gone"):
        numbers(clip)


def assert_decoders_agree(clip):
    pytest.importorskip("decord")
    assert suits_decord(clip.record, 0)
    decord, pyav = (replace(clip, decoder=name).frames() for name in ("decord", "pyav"))
    assert difference(decord, pyav) < 1


@pytest.mark.parametrize("size", [(64, 48), (70, 46)])
@pytest.mark.parametrize(
    ("name", "codec", "options"),
    [
        ("a.avi", "mpeg4", {"bf": "2"}),
        ("a.mp4", "libx264", {}),
        ("bt709.mp4", "libx264", {"x264-params": "colormatrix=bt709"}),
    ],
)
def test_both_decoders_give_the_same_frames(tmp_path, name, codec, options, size):
    frames = numbered_frames(30, size)
    assert_decoders_agree(cut(write_video(tmp_path / name, frames, 30, codec, options=options), 25))


def test_both_decoders_give_the_same_frames_of_real_clips(shared):
    for path in sorted((shared / "hmdb10" / "videos").glob("*/*.avi"))[:3]:
        assert_decoders_agree(cut(path))


def test_frames_hidden_by_an_edit_list_are_left_out(tmp_path):
    whole = write_video(tmp_path / "whole.mp4", numbered_frames(20), codec="libx264")
    with av.open(str(whole)) as source, av.open(str(tmp_path / "trimmed.mp4"), "w") as trimmed:
        stream = trimmed.add_stream_from_template(source.streams.video[0])
        for packet in source.demux(video=0):
            if packet.size:
                shift = round(5 / 25 / packet.time_base)
                packet.pts, packet.dts, packet.stream = (
                    packet.pts - shift,
                    packet.dts - shift,
                    stream,
                )
                trimmed.mux(packet)
    assert numbers(cut(tmp_path / "trimmed.mp4")) == [*range(5, 20)]


def test_forcing_decord_on_a_file_that_it_cannot_read_names_the_remedy(tmp_path):
    clip = cut(write_video(tmp_path / "a.gif", numbered_frames(3), 25, "gif", "rgb8"))
    with pytest.raises(VideoError, match=r"set video\.decoder"):
        numbers(replace(clip, decoder="decord"))


def test_a_segment_at_the_files_own_rate_allows_for_rounded_stamps_and_a_late_start():
    record = made_record(10 + np.round(np.arange(300) / 30, 3))
    clip = Clip.cut("a", record, None, 10 + 2 / 30, 10 + 7 / 30)
    assert clip.source_frames.tolist() == [2, 3, 4, 5, 6]
    assert (clip.fps, clip.take([0, 3]).fps) == pytest.approx((30, 12), rel=1e-3)


def test_a_higher_rate_shows_no_frame_before_its_time():
    clip = Clip.cut("a", made_record([0, 0.1, 0.2]), 40)
    assert (clip.fps, clip.source_frames.tolist()) == (40, [0] * 4 + [1] * 4 + [2] * 4)


@pytest.mark.parametrize("begin", [0, 100])
def test_a_long_pause_does_not_move_the_frames_after_it(begin):
    clip = Clip.cut("a", made_record(begin + np.r_[0:20, 1500:1520] / 25), None, begin + 60.2)
    assert clip.source_frames.tolist() == [*range(25, 40)]


def test_no_seek_is_trusted_where_stamps_repeat_or_the_clock_restarts():
    keyframes = np.array([[0, 0], [1, 40], [2, 40]])
    assert made_record([0, 1, 2], keyframes=keyframes[:2]).can_seek
    assert not made_record([0, 1, 2], keyframes=keyframes).can_seek
    assert not made_record([0, 1, 2], clock_breaks=np.array([1])).can_seek


BURST = np.r_[0:60, 60 + np.arange(50) / 25, 62:182]


@pytest.mark.parametrize(
    ("seconds", "start", "end", "wanted"),
    [
        (BURST, 60, 61, range(60, 85)),
        (BURST, 60.4, 61.2, range(70, 90)),
        (BURST, 58.9, 60.2, range(59, 65)),
        (BURST[60:], None, None, range(170)),
    ],
)
def test_a_burst_of_frames_is_whole_at_the_native_rate(seconds, start, end, wanted):
    assert Clip.cut("a", made_record(seconds), None, start, end).source_frames.tolist() == [*wanted]


def test_a_segment_that_starts_in_a_pause_does_not_reach_back_to_its_beginning():
    clip = Clip.cut("a", made_record(np.r_[0:250, 1750:2000] / 25), None, 60, 78)
    assert (clip.source_frames[0], *clip.edges[[0, 1, -1]]) == (249, 60, 70, 78)
