"""Whether a head has learned each class at all.

Where descriptors differ little, a penalty can leave a head predicting the largest class alone.
"""

from collections.abc import Callable
from math import ceil

import numpy as np
import torch
from torch import Tensor

# How many videos of each class are checked. Fewer say too little, and more only take longer.
FEWEST_VIDEOS, MOST_VIDEOS = 3, 20


@torch.no_grad()
def training_recall(
    logits_of: Callable[[list[int]], Tensor], labels: Tensor, classes: int
) -> np.ndarray:
    """(C,): the share of each class's training videos that a head gets right. NaN for too few.

    Where a video may have several classes, it is the lower of that and the share of those without
    the class, since a head that always says yes has learned nothing either.
    """

    def share(number: int, is_among: Tensor, expected: bool) -> float:
        if len(places := np.flatnonzero(is_among.numpy())) < FEWEST_VIDEOS:
            return np.nan
        logits = logits_of(places[:: ceil(len(places) / MOST_VIDEOS)].tolist())
        is_found = logits.argmax(1) == number if labels.ndim == 1 else logits[:, number] >= 0
        return float((is_found == expected).float().mean())

    if labels.ndim == 1:
        return np.array([share(n, labels == n, True) for n in range(classes)], np.float32)
    found = [share(n, labels[:, n] > 0, True) for n in range(classes)]
    rejected = [share(n, labels[:, n] == 0, False) for n in range(classes)]
    return np.fmin(found, rejected).astype(np.float32)
