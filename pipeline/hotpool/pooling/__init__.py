"""Tensor pooling with eigenvalue power normalisation, for NumPy arrays and torch tensors.

Names are imported on first use, so that `buckets` and `conversions` need no torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from hotpool.pooling.descriptor import pool, power_normalize, spectrum, unpack
    from hotpool.pooling.layer import TensorPool
    from hotpool.pooling.packing import descriptor_size

__all__ = ["TensorPool", "descriptor_size", "pool", "power_normalize", "spectrum", "unpack"]

_MODULES = {
    "TensorPool": "layer",
    "descriptor_size": "packing",
    "pool": "descriptor",
    "power_normalize": "descriptor",
    "spectrum": "descriptor",
    "unpack": "descriptor",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
