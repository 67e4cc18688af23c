"""Whether a head has learned each class at all.

Where descriptors differ little, a penalty can leave a head predicting the largest class alone.
"""

from math import ceil

import numpy as np
import torch
from torch import Tensor, nn

from hotpool.learning.samples import Samples

# Of each class. Fewer say too little, and more would only take longer to read.
FEWEST_VIDEOS, MOST_VIDEOS = 3, 20


@torch.no_grad()
def training_recall(head: nn.Module, train: Samples[Tensor], classes: int) -> np.ndarray:
    """(C,): the share of each class's training videos that it gets right. NaN for too few."""
    labels = train.labels.numpy()
    shares = np.full(classes, np.nan, np.float32)
    for number in range(classes):
        places = np.flatnonzero(labels == number if labels.ndim == 1 else labels[:, number])
        if len(places) >= FEWEST_VIDEOS:
            tried = places[:: ceil(len(places) / MOST_VIDEOS)].tolist()
            logits = head(torch.stack([train[place] for place in tried]))
            is_found = logits.argmax(1) == number if labels.ndim == 1 else logits[:, number] >= 0
            shares[number] = is_found.float().mean()
    return shares
