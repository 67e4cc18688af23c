"""Splits a padded batch into groups of like length, since the work grows as length^order."""

import torch
from torch import Tensor

# Entries of whole tensors held at once: on a CPU they should stay in its cache, and a GPU
# wants few, large calls.
_CPU_ENTRIES = 2**18
_GPU_ENTRIES = 2**26


def tensors_at_once(size: int, order: int, device: torch.device) -> int:
    """How many tensors of `size`^`order` entries to work on in one call."""
    return max(1, (_CPU_ENTRIES if device.type == "cpu" else _GPU_ENTRIES) // size**order)


def group_by_length(rows: Tensor, order: int) -> list[tuple[Tensor, Tensor]]:
    """Each group's places (b,) in `rows` (B, N, d), and its rows (b, n, d).

    Zero rows add nothing to a tensor, so a group keeps only as many as pad it to its longest.
    """
    if len(rows) == 1:
        return [(rows.new_zeros(1, dtype=torch.long), rows)]
    used = rows.any(-1)
    lengths, by_length = used.sum(1).clamp(min=1).sort(descending=True, stable=True)
    used_first = used.argsort(dim=1, descending=True, stable=True)
    groups, start = [], 0
    while start < len(rows):
        longest = int(lengths[start])
        stop = start + tensors_at_once(min(longest, rows.shape[-1]), order, rows.device)
        members = by_length[start:stop]
        groups.append((members, rows[members[:, None], used_first[members, :longest]]))
        start = stop
    return groups
