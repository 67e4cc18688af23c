"""One error for a GPU that is full, whichever library finds that out."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

# Only torch's allocator raises OutOfMemoryError. The driver, cuBLAS and cuDNN, which passes over
# each engine whose workspace does not fit, raise a plain RuntimeError with one of these.
_SIGNS = ("CUDA error: out of memory", "_STATUS_ALLOC_FAILED", "unable to find an engine")


@contextmanager
def as_out_of_memory() -> Iterator[None]:
    """Raises `torch.OutOfMemoryError` for them all, so that a smaller batch is tried."""
    try:
        yield
    except RuntimeError as error:
        if not any(sign in str(error) for sign in _SIGNS):
            raise
        # They cannot use the memory that torch keeps for later.
        torch.cuda.empty_cache()
        raise torch.OutOfMemoryError(str(error)) from error
