"""The descriptor computed literally, from the whole tensor, and seeded inputs for it."""

from functools import reduce
from itertools import combinations_with_replacement, permutations

import numpy as np
import torch

SMOOTH_OPERATORS = ["none", "gamma", "maxexp", "asinhe", "sigme", "hdp"]


def unit_vectors(*shape, seed=0):
    generator = torch.Generator().manual_seed(seed)
    vectors = torch.randn(shape, generator=generator, dtype=torch.float64)
    return vectors / vectors.norm(dim=-1, keepdim=True)


def whole_tensor(vectors, order):
    return np.mean([reduce(np.multiply.outer, [row] * order) for row in vectors], axis=0)


def literal_pool(vectors, order, function):
    """With `normalize="sum"`; `function` must be odd, and smooth at zero."""
    tensor = whole_tensor(vectors, order)
    basis = np.linalg.svd(tensor.reshape(len(tensor), -1), full_matrices=False)[0]
    for _ in range(order):
        tensor = np.tensordot(tensor, basis, (0, 0))
    tensor = function(tensor / np.abs(tensor).sum())
    for _ in range(order):
        tensor = np.tensordot(tensor, basis, (0, 1))
    entries = combinations_with_replacement(range(len(tensor)), order)
    return np.array([tensor[entry] * len(set(permutations(entry))) ** 0.5 for entry in entries])
