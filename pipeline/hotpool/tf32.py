"""Keeping float32 exact on a GPU."""

from contextlib import ExitStack
from typing import Any

import torch

from hotpool.process_wide import ProcessWide


@ProcessWide
def without_tf32(undo: ExitStack) -> None:
    """Inside `with without_tf32():` a GPU does not round float32 to ten bits, as cuDNN would."""
    # A level with no value of its own reads as the one above it. Going downwards therefore
    # changes only levels that have their own, and what is put back is exactly what was there.
    backends: Any = torch.backends
    for level in (backends, backends.cudnn, backends.cudnn.conv, backends.cuda.matmul):
        if (before := level.fp32_precision) != "ieee":
            level.fp32_precision = "ieee"
            undo.callback(setattr, level, "fp32_precision", before)
