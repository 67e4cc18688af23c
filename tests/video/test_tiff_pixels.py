"""However a TIFF stores its pixels, the picture is right or the cause is named."""

from dataclasses import replace

import numpy as np
import pytest
import tifffile

from hotpool.errors import VideoError
from hotpool.video.probe import is_read_otherwise, probe
from tests.video.reading import Reading
from tests.video.writing import numbered_frames

COLOUR = np.array(list(numbered_frames(3, first=5)))
GREY = COLOUR[..., 1]
PLANES = COLOUR.transpose(0, 3, 1, 2)
PAIRS = np.stack([GREY, np.full_like(GREY, 255)], -1)
OPAQUE = np.concatenate([COLOUR, PAIRS[..., 1:]], -1)
FOUR = np.concatenate([COLOUR, GREY[..., None] // 2], -1)
PLANAR = {"photometric": "rgb", "planarconfig": "separate"}
CHANNELS = {"photometric": "minisblack", "planarconfig": "contig"}


@pytest.fixture(params=["stack", "folder"])
def write(request, tmp_path):
    def write(pages, bits, **how):
        pages = pages.astype(np.uint16) * 257 if bits == 16 else pages
        if request.param == "stack":
            tifffile.imwrite(tmp_path / "a.tif", pages, **how)
            return tmp_path / "a.tif"
        for number, page in enumerate(pages):
            tifffile.imwrite(tmp_path / f"{number}.tif", page, **how)
        return tmp_path

    return write


@pytest.mark.parametrize(
    ("pages", "bits", "how", "expected"),
    [
        (PLANES, 8, PLANAR, COLOUR),
        (COLOUR, 16, CHANNELS, COLOUR),
        (255 - GREY, 8, {"photometric": "miniswhite"}, GREY[..., None]),
        (PAIRS, 16, CHANNELS | {"extrasamples": ["unassalpha"]}, GREY[..., None]),
        (OPAQUE, 8, {"photometric": "rgb"}, COLOUR),
        (OPAQUE, 16, {"photometric": "rgb"}, COLOUR),
    ],
)
def test_what_is_read_rightly_has_no_warning(write, pages, bits, how, expected):
    reading = Reading(write(pages, bits, **how), fps=25)
    assert reading.warnings == []
    assert np.all(np.array(list(reading.clip().frames())) == expected)


@pytest.mark.parametrize(
    ("pages", "bits", "how", "warning"),
    [
        (GREY, 16, {"photometric": "miniswhite"}, "read as a negative"),
        (COLOUR, 8, CHANNELS, "3 channels, not all"),
        (PAIRS, 16, CHANNELS, "2 channels, not all"),
        (FOUR[..., 2:], 8, CHANNELS | {"extrasamples": ["unassalpha"]}, "2 channels, not all"),
        (FOUR, 8, {"photometric": "rgb"}, "darkens the other three"),
        (FOUR, 8, {"photometric": "rgb", "extrasamples": ["unspecified"]}, "4 channels, not all"),
        (FOUR, 16, {"photometric": "rgb"}, "4 channels, not all"),
    ],
)
def test_another_picture_warns_also_in_an_earlier_result(write, pages, bits, how, warning):
    path = write(pages, bits, **how)
    reading = Reading(path, fps=25)
    assert reading.warns(warning)
    assert is_read_otherwise(path, replace(reading.record, reading=2, odd_pixels="")) == "record"


def test_luma_and_chroma_are_read_as_colour_with_no_warning(write):
    pages = np.full_like(COLOUR, (76, 85, 255))
    reading = Reading(write(pages, 8, photometric="ycbcr", subsampling=(1, 1)), fps=25)
    assert reading.warnings == []
    np.testing.assert_allclose(next(reading.clip().frames())[0, 0], (255, 0, 0), atol=2)


@pytest.mark.parametrize("lowest", [0, -1])
def test_signed_values_warn_if_any_page_has_one_below_zero(write, lowest):
    pages = GREY.astype(np.int16)
    pages[1, 0, 0] = lowest
    reading = Reading(write(pages, None, photometric="minisblack"))
    assert reading.warns("below 0 are read as black") == (lowest < 0)
    assert np.all(np.array(list(reading.clip().frames())) == pages.clip(0)[..., None])


def test_images_with_a_page_for_each_channel_give_the_first_and_warn(tmp_path):
    for number, page in enumerate(GREY):
        channels = np.stack([page, 255 - page])
        tifffile.imwrite(tmp_path / f"{number}.tif", channels, imagej=True)
    reading = Reading(tmp_path)
    assert reading.numbers() == [5, 6, 7]
    assert reading.warns("2 channels, and only the first is read")


def test_deep_planes_are_refused_and_not_scrambled(write):
    earlier = replace(probe(write(PLANES, 8, **PLANAR)), reading=2)
    path = write(PLANES, 16, **PLANAR)
    with pytest.raises(VideoError, match="separate planes"):
        probe(path)
    assert is_read_otherwise(path, earlier) is True


def test_pages_in_one_block_are_taken_as_stored_even_with_8_bits(tmp_path):
    path, palette = tmp_path / "a.tif", np.zeros((3, 256), np.uint16)
    tifffile.imwrite(path, GREY, truncate=True, photometric="miniswhite")
    assert Reading(path).warns("as a negative")
    tifffile.imwrite(path, GREY, truncate=True, photometric="palette", colormap=palette)
    assert Reading(path).warns("without their palette")
    tifffile.imwrite(path, PLANES, truncate=True, **PLANAR)
    with pytest.raises(VideoError, match="separate planes"):
        probe(path)


@pytest.mark.parametrize("tile", [None, (16, 16)])
def test_a_turned_picture_is_upright_or_warned_of(tmp_path, tile):
    page = np.random.default_rng(0).integers(0, 256, (48, 80), np.uint8)
    for number in range(2):
        turned = {"extratags": [("Orientation", "H", 1, 3)], "compression": "zlib", "tile": tile}
        tifffile.imwrite(tmp_path / f"{number}.tif", page[::-1, ::-1], **turned)
    reading = Reading(tmp_path)
    assert reading.warns("each tile") == bool(tile)
    assert tile or np.array_equal(next(reading.clip().frames())[..., 0], page)
