"""The largest and the most damaged videos that are read.

Beyond these sizes, a header alone could exhaust the memory.
"""

from hotpool.errors import VideoError

MAX_SIDE = 8192
MAX_PIXELS = 8192 * 4352
# Resizing a sliver's short side would make its long side enormous.
MAX_ASPECT = 16
MAX_HOURS = 48
# Public datasets have clips with a glitch or two, and their protocols count on those clips.
MAX_DAMAGED_SHARE = 0.05
# A video that spans fewer than this many of the 256 levels of grey shows a network next to nothing.
FLAT_LEVELS = 16


def check_size(width: int, height: int) -> None:
    if max(width, height) > MAX_SIDE or width * height > MAX_PIXELS:
        raise VideoError(f"frames of {width}x{height} are larger than 8K; scale the video down")
    if max(width, height) > MAX_ASPECT * min(width, height):
        raise VideoError(
            f"frames of {width}x{height} have one side over {MAX_ASPECT} times the other"
        )


def check_damage(damaged: int, frames: int, example: str = "") -> None:
    if damaged > MAX_DAMAGED_SHARE * frames:
        raise VideoError(f"damaged: {damaged} of its {frames} frames have errors{example}")


def check_duration(seconds: float) -> None:
    if seconds > MAX_HOURS * 3600:
        raise VideoError(
            f"its timestamps span {seconds / 3600:.0f} hours, and the limit is {MAX_HOURS}; "
            "split the video, or give a time-lapse an `fps` to play at"
        )
