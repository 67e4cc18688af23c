"""Optical flow and trajectories as RGB pictures."""

import cv2
import numpy as np

TRACK, TRACK_END = (80, 255, 110), (255, 70, 50)
# OpenCV draws between pixels with coordinates that have this many bits after the point.
FRACTION_BITS = 4


def flow_colours(field: np.ndarray, full_speed: float) -> np.ndarray:
    """Hue is the direction of (H, W, 2) flow, and saturation its speed. Still is white."""
    x, y = field.astype(np.float32).transpose(2, 0, 1)
    hue = np.degrees(np.arctan2(y, x)) % 360
    saturation = np.minimum(np.hypot(x, y) / np.float32(full_speed), 1)
    rgb = cv2.cvtColor(np.dstack([hue, saturation, np.ones_like(hue)]), cv2.COLOR_HSV2RGB)
    return (255 * rgb).round().astype(np.uint8)


def flow_key(side: int = 104) -> np.ndarray:
    """Each pixel has the colour of a motion from the centre towards it."""
    steps = np.linspace(-1, 1, side)
    return flow_colours(np.dstack(np.meshgrid(steps, steps)), 1)


def draw_tracks(frame: np.ndarray, tracks: list[np.ndarray]) -> np.ndarray:
    """Each track is (K, 2) fractions of the frame, and ends in a dot. The frame is dimmed."""
    picture = (0.7 * frame).astype(np.uint8)
    scale = np.array(frame.shape[1::-1]) << FRACTION_BITS
    lines = [(track.astype(np.float32) * scale).round().astype(np.int32) for track in tracks]
    cv2.polylines(picture, lines, False, TRACK, 1, cv2.LINE_AA, FRACTION_BITS)
    for line in lines:
        radius = 3 << FRACTION_BITS - 1
        cv2.circle(picture, line[-1].tolist(), radius, TRACK_END, -1, cv2.LINE_AA, FRACTION_BITS)
    return picture
