"""Where the distinct entries of a symmetric tensor lie in a descriptor."""

import math
from functools import lru_cache
from itertools import permutations

import numpy as np
import torch
from torch import Tensor

# Entries of one whole tensor: 256 MB in float32.
MAX_ENTRIES = 2**26


def descriptor_size(size: int, order: int) -> int:
    """Length of the descriptor of `size`-d vectors. Refuses one that is too large to compute."""
    if int(size) ** int(order) > MAX_ENTRIES:
        raise ValueError(
            f"order {order} takes vectors of at most {int(MAX_ENTRIES ** (1 / order))} numbers, "
            f"got {size}: sketch them to a smaller size, or lower the order"
        )
    return math.comb(size + order - 1, order)


# A table that was cached in inference mode could not take part in a later gradient.
@lru_cache(maxsize=16)
@torch.inference_mode(False)
def distinct_entries(
    size: int, order: int, device: torch.device, dtype: torch.dtype
) -> tuple[Tensor, Tensor]:
    """Flat positions of the entries with i ≤ j ≤ …, and √(how often the tensor holds each)."""
    indices = _sorted_indices(size, order)
    copies = np.full(len(indices[0]), float(math.factorial(order)))
    run = np.ones_like(copies)
    for axis in range(1, order):
        run = np.where(indices[axis] == indices[axis - 1], run + 1, 1)
        copies /= run
    positions = np.ravel_multi_index(indices, (size,) * order)
    return (
        torch.from_numpy(positions).to(device),
        torch.from_numpy(np.sqrt(copies)).to(device, dtype),
    )


@lru_cache(maxsize=4)
@torch.inference_mode(False)
def descriptor_places(size: int, order: int, device: torch.device) -> Tensor:
    """For each entry of the flattened tensor, its place in the descriptor."""
    indices = _sorted_indices(size, order)
    places = np.empty((size,) * order, np.int64)
    for permuted in permutations(indices):
        places[permuted] = np.arange(len(indices[0]))
    return torch.from_numpy(places).flatten().to(device)


def _sorted_indices(size: int, order: int) -> tuple[np.ndarray, ...]:
    """One array for each axis, of all i ≤ j ≤ … in lexicographic order."""
    axes = np.indices((size,) * order, sparse=True)
    ascending = np.ones((size,) * order, bool)
    for axis in range(1, order):
        ascending &= axes[axis - 1] <= axes[axis]
    return ascending.nonzero()
