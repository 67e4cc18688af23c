"""The track, the depth and the shape of what is read."""

from dataclasses import replace
from fractions import Fraction

import av
import numpy as np
import pytest
import tifffile

from hotpool.video.depth import Depth
from tests.video.reading import Reading
from tests.video.writing import (
    frame_number,
    join,
    numbered_frames,
    write_named,
    write_paletted,
    write_tracks,
    write_video,
)


@pytest.mark.parametrize("decoder", ["auto", "decord", "pyav"])
@pytest.mark.parametrize(("suffix", "default"), [("mp4", 0), ("mp4", 1), ("mkv", 0), ("mkv", 1)])
def test_every_decoder_reads_the_default_track(tmp_path, suffix, default, decoder):
    reading = Reading(write_tracks(tmp_path / f"a.{suffix}", default))
    assert reading.numbers(decoder=decoder) == [500 * default + n for n in range(20)]
    assert reading.numbers(0.6, 0.68, decoder=decoder) == [500 * default + n for n in (15, 16)]
    assert reading.warns(f"2 video tracks; only track {default}")


@pytest.mark.parametrize("width", [16, 24, 40, 48, 72, 80])
def test_a_narrow_picture_is_the_same_from_every_decoder(tmp_path, width):
    reading = Reading(write_video(tmp_path / "a.mp4", numbered_frames(3, (width, 32))))
    found, expected = (
        list(replace(reading.clip(), decoder=decoder).frames()) for decoder in ("decord", "pyav")
    )
    np.testing.assert_array_equal(found, expected, strict=True)


def fading():
    """Grey ramps, of which only the last reaches white."""
    return [np.tile(np.linspace(0, top, 64), (48, 1)).astype(np.uint8) for top in (20, 100, 255)]


def write_deep(folder, kind, images):
    if kind == "stack":
        tifffile.imwrite(folder / "a.tif", np.array(images), photometric="minisblack")
        return folder / "a.tif"
    if kind != "mkv":
        return write_named(folder, [f"{n}.{kind}" for n in range(len(images))], images)
    with av.open(str(folder / "a.mkv"), "w") as container:
        stream = container.add_stream("ffv1", rate=25, width=64, height=48, pix_fmt="gray16le")
        for image in images:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(image, format="gray16le")))
        container.mux(stream.encode())
    return folder / "a.mkv"


@pytest.mark.parametrize("kind", ["png", "tif", "stack", "mkv"])
@pytest.mark.parametrize("bits", [10, 12, 14, 16])
def test_sixteen_bit_frames_are_scaled_once_for_the_video(tmp_path, kind, bits):
    images = [image.astype(np.uint16) << bits - 8 for image in fading()]
    reading = Reading(write_deep(tmp_path, kind, images))
    np.testing.assert_allclose(list(reading.clip().frames(grey=True)), fading(), atol=1)
    np.testing.assert_allclose(*reading.clip(0, 0.04).frames(grey=True), fading()[0], atol=1)
    assert reading.warns(f"use only {bits} bits") == (bits < 16)


@pytest.mark.parametrize(
    ("brightest", "spot", "bits"),
    [
        (100, 0, 8),
        (16383, 0, 14),
        (16384, 0, 16),
        (500, 4000, 12),
        (4000, 60000, 12),
        (9000, 20000, 16),
    ],
)
def test_the_brightest_frame_gives_the_depth_and_only_a_far_outlier_is_hot(brightest, spot, bits):
    depth = Depth()
    for top in (brightest // 4, brightest, brightest // 4):
        image = np.tile(np.repeat([0, top], 4).astype(np.uint16), (8, 1))
        image[3, 1] = spot * (top == brightest)
        depth.add(image)
    assert (depth.bits, depth.is_flat) == (bits, False)


def test_a_hot_pixel_and_a_row_of_counters_do_not_darken_the_rest(tmp_path):
    images = [image.astype(np.uint16) << 4 for image in fading()]
    images[0][20, 20] = images[1][0] = 65535
    *_, last = Reading(write_deep(tmp_path, "png", images)).clip().frames(grey=True)
    assert np.array_equal(last, fading()[-1])


@pytest.mark.parametrize("kind", ["png", "stack", "mkv"])
@pytest.mark.parametrize(("offset", "gain"), [(29_500, 4), (7_900, 1), (29_500, 40)])
def test_sixteen_bit_values_that_lie_close_together_warn(tmp_path, kind, offset, gain):
    images = [offset + gain * image.astype(np.uint16) for image in fading()]
    reading = Reading(write_deep(tmp_path, kind, images))
    levels = np.ptp(list(reading.clip().frames(grey=True)))
    assert reading.warns("stretch its contrast") == (levels < 16) == (gain < 40)


@pytest.mark.parametrize("blank", [0, 29_500, 0xFFFF])
def test_values_that_lie_close_together_warn_after_a_blank_first_frame(tmp_path, blank):
    images = [29_500 + image.astype(np.uint16) for image in fading()]
    images[0][:] = blank
    assert Reading(write_deep(tmp_path, "png", images)).warns("stretch its contrast")


@pytest.mark.parametrize("suffix", ["avi", "mov"])
def test_a_palette_is_kept_after_a_seek(tmp_path, suffix):
    reading = Reading(write_paletted(tmp_path / f"a.{suffix}", 40))
    assert (reading.record.pixel_format, reading.numbers(1, 1.2)) == ("pal8", [*range(25, 30)])


def two_parts(folder, size, **second):
    first = write_video(folder / "1.ts", numbered_frames(10, (128, 96)), 25, "libx264")
    frames = numbered_frames(10, size, first=10)
    later = write_video(folder / "2.ts", frames, 25, "libx264", first_stamp=10, **second)
    return Reading(join(folder / "a.ts", first, later))


@pytest.mark.parametrize(
    ("size", "second", "inside"),
    [
        ((64, 96), {}, np.s_[:, 32:96]),
        ((128, 48), {}, np.s_[24:72]),
        ((128, 96), {"pixel_aspect": Fraction(2)}, np.s_[24:72]),
    ],
)
def test_a_new_shape_gets_black_bars_and_a_warning(tmp_path, size, second, inside):
    reading = two_parts(tmp_path, size, **second)
    frames = list(reading.clip().frames())
    assert [frame_number(frame) for frame in frames[:10]] == [*range(10)]
    assert [frame_number(frame[inside]) for frame in frames[10:]] == [*range(10, 20)]
    assert frames[9][-1, -1].sum() > 200 and frames[10][-1, -1].sum() == 0
    assert reading.warns("changes shape at 0.40 s")


def test_a_new_size_of_the_same_shape_fills_the_frame(tmp_path):
    reading = two_parts(tmp_path, (64, 48))
    assert reading.numbers() == [*range(20)]
    assert not reading.warns("shape")


@pytest.mark.parametrize(
    "matrix", ["YCgCo", "bt2020c", "smpte2085", "chroma-derived-nc", "chroma-derived-c", "ICtCp"]
)
def test_a_rare_colour_matrix_warns_and_every_decoder_reads_it_alike(tmp_path, matrix):
    options = {"x264-params": f"colormatrix={matrix}"}
    path = write_video(tmp_path / "a.mp4", numbered_frames(3), 25, "libx264", options=options)
    reading = Reading(path)
    assert reading.warns("so its colours may be wrong")
    found, expected = (list(reading.clip(decoder=name).frames()) for name in ("decord", "pyav"))
    np.testing.assert_allclose(np.array(found, int), expected, atol=2)


def test_a_rare_colour_matrix_may_begin_midway(tmp_path):
    parts = [
        write_video(tmp_path / f"{n}.h264", numbered_frames(5, first=n), 25, "libx264", options=how)
        for n, how in [(0, {}), (5, {"x264-params": "colormatrix=YCgCo"})]
    ]
    reading = Reading(join(tmp_path / "a.h264", *parts))
    assert reading.warns("(YCgCo)") and reading.numbers() == [*range(10)]


@pytest.mark.parametrize("matrix", ["8", "16"])
@pytest.mark.parametrize(("pixels", "warns"), [("yuv420p", True), ("gray", False), ("bgr0", False)])
def test_grey_and_rgb_need_no_colour_matrix(tmp_path, pixels, warns, matrix):
    options = {"colorspace": matrix}
    path = write_video(tmp_path / "a.mkv", numbered_frames(3), 25, "ffv1", pixels, options=options)
    reading = Reading(path)
    assert (reading.warns("colour matrix"), reading.numbers()) == (warns, [0, 1, 2])


@pytest.mark.parametrize("flip", ["horizontal", "vertical"])
def test_a_mirroring_tag_on_the_first_frame_holds_after_a_seek(tmp_path, flip):
    picture = np.zeros((48, 64, 3), np.uint8)
    picture[:16, :16] = 255
    plain = write_video(tmp_path / "plain.mp4", [picture] * 30, 25, "libx264", options={"g": "10"})
    with av.open(plain) as source, av.open(tmp_path / "a.mp4", "w") as target:
        stream = target.add_stream_from_template(source.streams.video[0])
        tag = f"h264_metadata=display_orientation=insert:flip={flip}"
        tagging = av.bitstream.BitStreamFilterContext(tag, source.streams.video[0], stream)
        for packet in source.demux():
            for tagged in tagging.filter(packet if packet.size else None):
                tagged.stream = stream
                target.mux(tagged)
    reading = Reading(tmp_path / "a.mp4")
    expected = picture[:, ::-1] if flip == "horizontal" else picture[::-1]
    for start in (0, 0.9):
        assert np.abs(next(reading.clip(start).frames()) - expected.astype(int)).mean() < 5
