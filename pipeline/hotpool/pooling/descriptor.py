"""From a sequence of vectors to one descriptor. docs/method.md gives the formulas."""

import math
from itertools import count
from typing import Any

import torch
from torch import Tensor

from hotpool.pooling.arguments import (
    Array,
    as_sequences,
    as_tensor,
    check_options,
    check_order,
    check_power,
    narrowed,
    per_row,
    row_mask,
    same_kind,
)
from hotpool.pooling.batching import group_by_length
from hotpool.pooling.decomposition import decompose, map_core, scale_core
from hotpool.pooling.expansion import expand
from hotpool.pooling.operators import gamma
from hotpool.pooling.packing import descriptor_places, descriptor_size, distinct_entries


def pool(
    features: Array,
    *,
    order: int = 2,
    operator: str = "sigme",
    strength: float | None = None,
    weights: Any = None,
    center: bool = False,
    normalize: str = "sum",
    mask: Any = None,
) -> Array:
    """Pools N vectors into the tensor (1/N) Σ (wφ)^⊗r, and flattens its spectrum.

    Wang, Sun and Koniusz, "High-order Tensor Pooling with Attention for Action Recognition",
    ICASSP 2024.

    Args:
        features: (..., N, d), a tensor or a NumPy array.
        order: r, which is 2, 3 or 4.
        operator: "none", "gamma", "maxexp", "asinhe", "sigme", "hdp", or at order 2 "grassmann".
        strength: the operator's parameter. In the order above, the defaults are 0.5 (gamma),
            20, 20, 40, 0.03 and 5.
        weights: (..., N), the factors w.
        center: first subtract the unweighted mean of the vectors.
        normalize: before the operator, divide the spectrum by the "sum" of its magnitudes, by
            "kappa" = r^(−r/2), or by "none".
        mask: (..., N), true for the rows that count. The others may hold anything, even NaN.
            A sequence in which no row counts gives zeros.

    Returns:
        (..., `descriptor_size(d, order)`), of the kind, device and float type of `features`:
        the entries with i ≤ j ≤ …, scaled so that dot products equal those of whole tensors.
    """
    function = check_options(order, operator, strength, normalize)
    sequences = as_sequences(features, mask)
    length = descriptor_size(sequences.shape[-1], order)
    if sequences.numel() == 0:
        return same_kind(sequences.new_empty(*sequences.shape[:-2], length), features)
    dtype = torch.promote_types(sequences.dtype, torch.float32)
    cores, bases, members = [], [], []
    with torch.autocast(sequences.device.type, enabled=False):
        for places, rows in group_by_length(_terms(sequences, order, weights, center, mask), order):
            core, basis = decompose(rows, order)
            cores.append(map_core(scale_core(core, normalize), function).to(dtype))
            bases.append(basis.to(dtype))
            members.append(places)
        descriptors = expand(cores, bases, members)
    descriptors = descriptors.view(*sequences.shape[:-2], length)
    return same_kind(narrowed(descriptors, sequences.dtype), features)


@torch.no_grad()
def spectrum(
    features: Array,
    *,
    order: int = 2,
    operator: str = "sigme",
    strength: float | None = None,
    weights: Any = None,
    center: bool = False,
    normalize: str = "sum",
    mask: Any = None,
) -> tuple[Array, Array]:
    """Magnitudes of the scaled core before and after the operator, largest first, for plots.

    Takes the arguments of `pool`. With k = min(N, d), each result holds the k eigenvalues at
    order 2, and above it the core's `descriptor_size(k, order)` distinct entries.
    """
    function = check_options(order, operator, strength, normalize)
    sequences = as_sequences(features, mask)
    descriptor_size(min(sequences.shape[-2:]), order)
    core, _ = decompose(_terms(sequences, order, weights, center, mask), order)
    core = scale_core(core, normalize)
    if order == 2:
        entries = core.diagonal(dim1=1, dim2=2)
    else:
        positions, _ = distinct_entries(core.shape[-1], order, core.device, core.dtype)
        entries = core.flatten(1)[:, positions]
    before = entries.abs().sort(descending=True).values
    before = before.reshape(*sequences.shape[:-2], before.shape[-1])
    after = narrowed(function(before).clone(), sequences.dtype)
    return same_kind(narrowed(before, sequences.dtype), features), same_kind(after, features)


def power_normalize(descriptors: Array, power: float = 0.5) -> Array:
    """Element-wise power normalisation: sign(x) |x|^power, for 0 < power ≤ 1."""
    check_power(power)
    values = as_tensor(descriptors, "descriptors")
    # Half precision has too few small numbers for `gamma`'s guard at zero.
    widened = values.to(torch.promote_types(values.dtype, torch.float32))
    return same_kind(gamma(widened, power).to(values.dtype), descriptors)


def unpack(descriptors: Array, order: int = 2) -> Array:
    """The whole symmetric tensors (..., d, …, d) that `descriptors` (..., D) stand for."""
    check_order(order)
    packed = as_tensor(descriptors, "descriptors")
    length = packed.shape[-1] if packed.ndim else 0
    size = next(size for size in count(1) if descriptor_size(size, order) >= length)
    if descriptor_size(size, order) != length:
        raise ValueError(f"no descriptor of order {order} has {length} entries")
    _, scales = distinct_entries(size, order, packed.device, packed.dtype)
    whole = (packed / scales).index_select(-1, descriptor_places(size, order, packed.device))
    return same_kind(whole.unflatten(-1, (size,) * order), descriptors)


def _terms(sequences: Tensor, order: int, weights: Any, center: bool, mask: Any) -> Tensor:
    """Rows (B, N, d) in float64 whose outer powers add up to the tensor; masked rows are zero."""
    rows = sequences.reshape(-1, *sequences.shape[-2:]).double()
    counted = None if mask is None else row_mask(mask, sequences)[..., None]
    counts = rows.shape[1] if counted is None else counted.sum(1, keepdim=True).clamp(1).double()

    def masked(values: Tensor) -> Tensor:
        return values if counted is None else values.where(counted, 0)

    rows = masked(rows)
    if center:
        # Equal rows must cancel exactly, or normalising would blow up the rounding of the mean.
        # They do once one of their values is subtracted first.
        largest = rows if counted is None else rows.where(counted, -math.inf)
        rows = masked(rows - largest.detach().amax(1, keepdim=True))
        rows = masked(rows - rows.sum(1, keepdim=True) / counts)
    if weights is not None:
        rows = rows * masked(per_row(weights, "weights", sequences)[..., None])
    if not math.isfinite(rows.sum().item()):
        raise ValueError("features or weights hold NaN or infinity in rows that are not masked")
    return rows * counts ** (-1 / order)
