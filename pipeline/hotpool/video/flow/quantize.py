"""Flow in eight bits."""

import numpy as np

LIMIT_PIXELS = 20.0
LEVELS = 127


def quantize(field: np.ndarray) -> np.ndarray:
    """Clip to ±20 px and scale to ±127, in int8. No motion stays exactly zero."""
    levels = field * np.float32(LEVELS / LIMIT_PIXELS)
    np.clip(levels, -LEVELS, LEVELS, out=levels)
    return np.rint(levels, out=levels).astype(np.int8)
