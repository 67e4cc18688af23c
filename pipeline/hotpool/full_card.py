"""One error for a GPU that is full, whichever library finds that out."""

from collections.abc import Callable
from typing import TypeVar

import torch

# Only torch's allocator raises OutOfMemoryError. The driver, cuBLAS and cuDNN, which passes over
# each engine whose workspace does not fit, raise a plain RuntimeError with one of these.
_SIGNS = ("CUDA error: out of memory", "_STATUS_ALLOC_FAILED", "unable to find an engine")

Out = TypeVar("Out")


def call_on_card(work: Callable[..., Out], *arguments: object) -> Out:
    """Call `work`, and raise `torch.OutOfMemoryError` whichever library finds the card full.

    The caller can then try a smaller batch.
    """
    try:
        return work(*arguments)
    except RuntimeError as error:
        if not any(sign in str(error) for sign in _SIGNS):
            raise
        message = str(error)
    # Only outside `except` has the error let go of its tensors. The driver, cuBLAS and cuDNN cannot
    # use memory that torch keeps for reuse, so it is freed.
    torch.cuda.empty_cache()
    raise torch.OutOfMemoryError(message)
