"""The constants of TV-L1: the defaults of OpenCV's DualTVL1, which I3D was trained on.

The method is that of Zach, Pock and Bischof, "A duality based approach for realtime TV-L1
optical flow" (2007).
"""

TAU = 0.25  # Step of the dual variable.
LAMBDA = 0.15  # Weight of brightness constancy against smoothness.
THETA = 0.3  # How far the field that fits the data may lie from the smooth one.
EPSILON = 0.01  # A warp ends when an iteration moves the field less than this, RMS in pixels.

SCALES = 5
SCALE_STEP = 0.8
SMALLEST_SIDE = 16
WARPS = 5
OUTER_ITERATIONS = 10  # Each starts with a 5x5 median of the field.
INNER_ITERATIONS = 30

# Keeps the division by the squared gradient finite where the image is flat.
FLAT = 1e-7


def scale_count(height: int, width: int) -> int:
    """Levels in a frame's pyramid. The frame itself counts, however small it is."""
    side, count = min(height, width), 1
    while count < SCALES and (side := round(side * SCALE_STEP)) >= SMALLEST_SIDE:
        count += 1
    return count
