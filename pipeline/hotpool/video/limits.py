"""The largest videos that are read. Beyond them, a header alone could exhaust the memory."""

from hotpool.errors import VideoError

MAX_SIDE = 8192
MAX_PIXELS = 8192 * 4352
# Resizing a sliver's short side would make its long side enormous.
MAX_ASPECT = 16
MAX_HOURS = 48


def check_size(width: int, height: int) -> None:
    if max(width, height) > MAX_SIDE or width * height > MAX_PIXELS:
        raise VideoError(f"frames of {width}x{height} are larger than 8K; scale the video down")
    if max(width, height) > MAX_ASPECT * min(width, height):
        raise VideoError(
            f"frames of {width}x{height} have one side over {MAX_ASPECT} times the other"
        )


def check_duration(seconds: float) -> None:
    if seconds > MAX_HOURS * 3600:
        raise VideoError(
            f"its timestamps span {seconds / 3600:.0f} hours, and the limit is {MAX_HOURS}; "
            "split the video"
        )
