"""Colour matrices that FFmpeg does not convert to RGB. Runs in a decoder process."""

from av.video import VideoFrame

# By their numbers in ITU-T H.273.
BT_601, BT_2020 = 6, 9
# The name of each, and the matrix that decord takes in its place.
UNCONVERTED = {
    8: ("YCgCo", BT_601),
    10: ("BT.2020 with constant luminance", BT_2020),
    11: ("SMPTE 2085", BT_601),
    12: ("derived from its primaries", BT_601),
    13: ("derived from its primaries", BT_601),
    14: ("ICtCp", BT_601),
}


def odd_colours(frame: VideoFrame) -> str:
    """How the picture will differ from the file's, or ""."""
    if frame.colorspace not in UNCONVERTED:
        return ""
    name, _ = UNCONVERTED[frame.colorspace]
    return f"its colour matrix ({name}) cannot be applied, so its colours may be wrong"


def make_convertible(frame: VideoFrame) -> None:
    if frame.colorspace in UNCONVERTED:
        _, frame.colorspace = UNCONVERTED[frame.colorspace]
