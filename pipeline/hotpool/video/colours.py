"""Colour matrices that FFmpeg does not convert to RGB. Runs in a decoder process."""

from av.video import VideoFrame
from av.video.codeccontext import VideoCodecContext

# By their numbers in ITU-T H.273.
BT_601, BT_2020 = 6, 9
# The name of each, and the matrix that PyAV is given in its place, so that it agrees with decord.
UNCONVERTED = {
    8: ("YCgCo", BT_601),
    10: ("BT.2020 with constant luminance", BT_2020),
    11: ("SMPTE 2085", BT_601),
    12: ("derived from its primaries", BT_601),
    13: ("derived from its primaries", BT_601),
    14: ("ICtCp", BT_601),
    15: ("IPT-C2", BT_601),
    16: ("YCgCo-Re", BT_601),
    17: ("YCgCo-Ro", BT_601),
}


def odd_colours(source: VideoFrame | VideoCodecContext) -> str:
    """How the picture will differ from the file's, or ""."""
    if source.colorspace not in UNCONVERTED:
        return ""
    # Grey and RGB need no matrix, whatever their tag says.
    if not source.format or source.format.is_rgb or len(source.format.components) < 3:
        return ""
    name, _ = UNCONVERTED[source.colorspace]
    return f"its colour matrix ({name}) cannot be applied, so its colours may be wrong"


def make_convertible(frame: VideoFrame) -> None:
    if odd_colours(frame):
        _, frame.colorspace = UNCONVERTED[frame.colorspace]
