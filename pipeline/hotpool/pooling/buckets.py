"""The random table behind a count sketch. NumPy only."""

import numpy as np


def sketch_table(in_size: int, out_size: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """The bucket (int64) and the sign (float32, ±1) of each of `in_size` inputs.

    Buckets differ in load by at most one input, so nothing collides if `out_size >= in_size`.
    """
    if in_size < 1 or out_size < 1:
        raise ValueError(f"a sketch needs positive sizes, got {in_size} to {out_size}")
    # NumPy freezes this generator's stream, so a saved model outlives an upgrade.
    random = np.random.RandomState(seed)
    buckets = random.permutation(in_size) % out_size
    # Independent signs: exactly as many of each would correlate them, and bias dot products.
    signs = random.choice([-1, 1], in_size)
    return buckets.astype(np.int64), signs.astype(np.float32)
