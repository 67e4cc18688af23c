"""The descriptors that trajectories would have if their video were mirrored left to right."""

import numpy as np

from hotpool.trajectories.layout import DESCRIPTOR_SIZE, PARTS, PERIODS

# The two cells on the left change places with the two on the right.
CELLS = [2, 3, 0, 1]
# Bin n is the direction n × 45°. These are the bins that swap if x, or y, changes its sign.
X_TURNED = [4, 3, 2, 1, 0, 7, 6, 5]
Y_TURNED = [0, 7, 6, 5, 4, 3, 2, 1]
STILL_BIN = 8
# MBHx is the gradient of the flow along x. That flow changes its sign too, so the gradient's x
# turns twice and only its y is left turned.
BINS = {"hog": X_TURNED, "hof": [*X_TURNED, STILL_BIN], "mbh_x": Y_TURNED, "mbh_y": X_TURNED}


def mirrored(descriptors: np.ndarray) -> np.ndarray:
    """(N, 426) from (N, 426). No frame is needed, since values only change places or signs."""
    order = np.arange(DESCRIPTOR_SIZE)
    for name, bins in BINS.items():
        places = order[PARTS[name]].reshape(PERIODS, len(CELLS), len(bins))
        order[PARTS[name]] = places[:, CELLS][:, :, bins].ravel()
    result = descriptors.take(order, axis=1)
    result[:, PARTS["shape"]][:, ::2] *= -1
    return result
