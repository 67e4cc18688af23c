"""Gathering frames for their upload to a device."""

from collections.abc import Iterable

import numpy as np
import torch
from torch import Tensor

# The most to gather for one upload. torch rounds pinned memory up to a power of two, and keeps it.
UPLOAD_BYTES = 64 << 20


def stacked(frames: Iterable[np.ndarray], count: int, device: torch.device) -> Tensor:
    """Exactly `count` frames in one host tensor, pinned if a GPU is to copy from it."""
    for number, frame in zip(range(count), frames, strict=True):
        if not number:
            dtype, pinned = getattr(torch, frame.dtype.name), device.type == "cuda"
            host = torch.empty(count, *frame.shape, dtype=dtype, pin_memory=pinned)
            slots = host.numpy()
        slots[number] = frame
    return host
