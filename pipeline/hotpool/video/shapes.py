"""Videos whose picture changes shape on the way, as when a phone is turned during a call."""

import cv2
import numpy as np
from av.video import VideoFrame, VideoStream

# Sizes are rounded to whole blocks, so a change of resolution alone may change the shape this much.
TOLERANCE = 0.03


class Shapes:
    """Follows the width over the height of the frames, as displayed but before any rotation."""

    def __init__(self, stream: VideoStream) -> None:
        self._stream = stream
        self._size = (0, 0)
        self._first_pixel = 0.0
        self._rows: list[tuple[int, float]] = []

    def add(self, number: int, frame: VideoFrame) -> None:
        # The decoder is some frames ahead, so its pixel aspect holds only at a keyframe.
        if (frame.width, frame.height) == self._size and not frame.key_frame:
            return
        self._size = frame.width, frame.height
        pixel = float(self._stream.codec_context.sample_aspect_ratio or 1)
        self._first_pixel = self._first_pixel or pixel
        # The container may overrule the codec about the first frame's pixels.
        pixel *= float(self._stream.sample_aspect_ratio or 1) / self._first_pixel
        shape = frame.width * pixel / frame.height
        if not self._rows or not _is_close(shape, self._rows[-1][1]):
            self._rows.append((number, shape))

    @property
    def changes(self) -> np.ndarray | None:
        """Rows of (first frame, shape), if there is more than one shape."""
        return np.array(self._rows) if len(self._rows) > 1 else None


def letterboxed(image: np.ndarray, number: int, changes: np.ndarray) -> np.ndarray:
    """The frame with black bars, so that resizing it like the first frame does not stretch it."""
    first = changes[0, 1]
    own = changes[np.searchsorted(changes[:, 0], number, side="right") - 1, 1]
    if _is_close(own, first):
        return image
    height, width = image.shape[:2]
    # The picture shrinks and the canvas stays, so that no shape can ask for a huge image.
    size = max(round(width * min(own / first, 1)), 1), max(round(height * min(first / own, 1)), 1)
    left, top = (width - size[0]) // 2, (height - size[1]) // 2
    canvas = np.zeros_like(image)
    picture = cv2.resize(image, size, interpolation=cv2.INTER_AREA)
    canvas[top : top + size[1], left : left + size[0]] = picture
    return canvas


def _is_close(shape: float, other: float) -> bool:
    return abs(shape / other - 1) < TOLERANCE
