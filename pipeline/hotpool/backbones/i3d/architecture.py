"""The sizes of I3D, and its padding rule."""

# Channels out of b0, b1a, b1b, b2a, b2b and b3b.
MIXED = {
    "Mixed_3b": (64, 96, 128, 16, 32, 32),
    "Mixed_3c": (128, 128, 192, 32, 96, 64),
    "Mixed_4b": (192, 96, 208, 16, 48, 64),
    "Mixed_4c": (160, 112, 224, 24, 64, 64),
    "Mixed_4d": (128, 128, 256, 24, 64, 64),
    "Mixed_4e": (112, 144, 288, 32, 64, 64),
    "Mixed_4f": (256, 160, 320, 32, 128, 128),
    "Mixed_5b": (256, 160, 320, 32, 128, 128),
    "Mixed_5c": (384, 192, 384, 48, 128, 128),
}
# Side of the max pool, of stride 2, that comes before a block.
POOL_BEFORE = {"Mixed_4b": 3, "Mixed_5b": 2}
LAST_BLOCK = "Mixed_5c"
# The blocks whose peaks can be kept, and their channels. A peak is a channel's largest value in a
# time step, anywhere in the picture. It shows a small animal that a mean over the picture drowns,
# and an earlier block sees fewer frames on either side than the last.
PEAK_BLOCKS = {"Mixed_3c": 480, "Mixed_4c": 512, "Mixed_4f": 832}

BATCH_NORM_EPS = 1e-3
FRAMES_PER_STEP = 8
# A step that starts at frame f depends on the frames from f - 44 to f + 54.
REACH_FRAMES = 54
PIXELS_PER_CELL = 32
MAP_CHANNELS = 832
FEATURES = 1024
CLASSES = 400
WHOLE_CLIP_FRAMES = 64


def strided(size: int, stride: int) -> int:
    """Size of an axis after a layer with SAME padding."""
    return -(-size // stride)


def own_taps(kernel: int, stride: int) -> slice:
    """Which of a layer's taps, or input steps, lie within the time of the step that it outputs."""
    first = (kernel - stride) // 2
    return slice(first, first + stride)


def same_padding(size: int, kernel: int, stride: int) -> tuple[int, int]:
    """TensorFlow's SAME padding, before and after. An odd extra goes at the end."""
    total = max((strided(size, stride) - 1) * stride + kernel - size, 0)
    return total // 2, total - total // 2
