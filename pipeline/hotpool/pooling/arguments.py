"""Checks on what callers pass, and the way from NumPy to torch and back."""

import warnings
from collections.abc import Callable
from numbers import Integral
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor

from hotpool.pooling.operators import spectral_function

Array = TypeVar("Array", Tensor, np.ndarray)


def as_tensor(values: Any, name: str) -> Tensor:
    """`values` as floats. Integers become their library's default: float32, or NumPy's float64."""
    if isinstance(values, Tensor):
        if values.is_complex():
            raise TypeError(f"{name} must hold real numbers, got {values.dtype}")
        return values if values.is_floating_point() else values.float()
    if np.ma.is_masked(values):
        raise ValueError(f"{name} is a masked array, whose mask would be ignored: use mask=")
    try:
        array = np.asarray(values)
    except (RuntimeError, ValueError) as error:
        raise ValueError(
            f"{name} must be one array or tensor. Stack a list yourself; pad sequences of several "
            "lengths and give mask=, or use PoolingTransformer"
        ) from error
    if array.dtype.kind not in "biuf":
        raise TypeError(f"{name} must hold real numbers, got {array.dtype}")
    narrow = array.dtype.kind == "f" and array.itemsize < 8
    # A copy, since torch takes no read-only, reversed or byte-swapped array.
    return torch.from_numpy(np.array(array, array.dtype.type if narrow else np.float64, order="C"))


def same_kind(result: Tensor, given: Array) -> Array:
    """`result` as a tensor if `given` is one, and else as a NumPy array."""
    return result if isinstance(given, Tensor) else result.numpy(force=True)


def narrowed(result: Tensor, dtype: torch.dtype) -> Tensor:
    """`result` in the caller's float type. float16 ends at 65,504, and beyond that is infinite."""
    narrow = result.to(dtype)
    if dtype == torch.float16 and (narrow.isinf() & result.isfinite()).any():
        warnings.warn(
            "the result is too large for float16, and holds infinity: give float32 arrays",
            RuntimeWarning,
            stacklevel=3,
        )
    return narrow


def on_one_device(left: Tensor, right: Tensor) -> tuple[Tensor, Tensor]:
    """Both tensors on one device: one may come from a NumPy array, and the other be on a GPU."""
    device = right.device if left.device.type == "cpu" else left.device
    return left.to(device), right.to(device)


def check_order(order: int) -> None:
    if not isinstance(order, Integral) or order not in (2, 3, 4):
        raise ValueError(f"order must be 2, 3 or 4, got {order!r}")


def check_power(power: float) -> None:
    if not 0 < power <= 1:
        raise ValueError(f"power must be above 0 and at most 1, got {power!r}")


def check_options(
    order: int, operator: str, strength: float | None, normalize: str
) -> Callable[[Tensor], Tensor]:
    """Refuses options that `pool` does not take, and returns the operator as a function."""
    check_order(order)
    if normalize not in ("sum", "kappa", "none"):
        raise ValueError(f"normalize must be 'sum', 'kappa' or 'none', got {normalize!r}")
    if operator == "grassmann" and order != 2:
        raise ValueError(f"the grassmann operator needs order 2, got order {order}")
    return spectral_function(operator, strength)


def as_sequences(features: Any, mask: Any = None) -> Tensor:
    """`features` as floats of shape (..., N, d). A masked array may hide what `mask` leaves out."""
    if isinstance(features, list | tuple) and any(map(np.ma.isMaskedArray, features)):
        # `as_tensor` explains what is wrong with sequences of several lengths.
        features = np.ma.stack(features) if len(set(map(np.shape, features))) == 1 else features
    if mask is not None and np.ma.is_masked(features):
        plain = as_sequences(features.data)
        hidden = per_row(features.mask.any(-1), "features", plain)
        if not (hidden * row_mask(mask, plain)).any():
            return plain
    sequences = as_tensor(features, "features")
    if sequences.ndim < 2 or 0 in sequences.shape[-2:]:
        raise ValueError(
            f"features must have shape (..., N, d) with N, d ≥ 1, got {tuple(sequences.shape)}"
        )
    return sequences


def per_row(values: Any, name: str, sequences: Tensor) -> Tensor:
    """One value for each row of `sequences`, as (B, N). Sequences may share their values."""
    given, shape = as_tensor(values, name).to(sequences.device), sequences.shape[:-1]
    leading = zip(reversed(given.shape[:-1]), reversed(shape[:-1]), strict=False)
    fits = given.ndim <= len(shape) and all(size in (1, wanted) for size, wanted in leading)
    if not fits or given.shape[-1:] != shape[-1:]:
        raise ValueError(
            f"{name} must have shape {tuple(shape)}, one value for each row of features "
            f"{tuple(sequences.shape)}; got {tuple(given.shape)}"
        )
    return given.expand(shape).reshape(-1, shape[-1])


def row_mask(mask: Any, sequences: Tensor) -> Tensor:
    """The rows that count, as (B, N) booleans."""
    values = per_row(mask, "mask", sequences)
    counted = values == 1
    if not (counted | (values == 0)).all():
        raise ValueError("mask must hold only true and false, or 1 and 0; use weights for others")
    return counted
