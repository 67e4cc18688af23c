"""Kernels and batch sizes for a device."""

import warnings

import torch
from torch import Tensor

from hotpool import devices
from hotpool.backbones.i3d.int8 import Int8Kernels, PlainInt8Kernels
from hotpool.backbones.i3d.kernels import Kernels
from hotpool.backbones.i3d.onednn import STEPS, OneDnnKernels
from hotpool.errors import InputError, first_line

# A batch of this many time steps already keeps a GPU full.
_MOST_STEPS = 256
# The first layer needs most memory: its gathered taps, its output, and a padded copy of each.
_VALUES_PER_PIXEL = 100
# That layer's gathered taps are the largest tensor, which some CUDA kernels index with 32 bits.
_TAP_VALUES_PER_PIXEL = 32


def choose_kernels(precision: str, device: str) -> Kernels:
    on_x86 = device == "cpu" and torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512")
    if precision == "int8":
        if not on_x86:
            raise InputError(
                "i3d.precision: int8 runs only on x86 CPUs with AVX2; "
                "use auto, or set device=cpu on a machine that has one"
            )
        return _checked(Int8Kernels(), PlainInt8Kernels())
    dtype = getattr(torch, precision)
    plain = Kernels(dtype, device)
    return _checked(OneDnnKernels(dtype), plain) if on_x86 else plain


def batch_size(kernels: Kernels, crop: int) -> int:
    """Time steps in one call."""
    if kernels.device.type == "cpu":
        return STEPS
    return steps_that_fit(devices.free_bytes(str(kernels.device)), crop, kernels.dtype)


def steps_that_fit(free_bytes: int, crop: int, dtype: torch.dtype) -> int:
    """How many time steps fit in a batch, leaving half the memory for those between layers."""
    step_bytes = crop * crop * _VALUES_PER_PIXEL * dtype.itemsize
    addressable = 2**31 // (crop * crop * _TAP_VALUES_PER_PIXEL)
    return max(min(free_bytes // 2 // step_bytes, addressable, _MOST_STEPS), 1)


def _checked(quick: Kernels, plain: Kernels) -> Kernels:
    """`quick` if it works here and agrees with `plain` on a trial, and otherwise `plain`.

    `quick` calls operators that are private to torch, and that a new version may change.
    """
    try:
        if not _onednn_has(quick.dtype):
            return plain
        if (_trial(quick) - _trial(plain)).abs().max() <= 1:
            return quick
        cause = "they give wrong values"
    # An operator that is gone and one with other arguments raise different errors.
    except Exception as error:
        cause = first_line(error)
    warnings.warn(
        f"I3D cannot use the oneDNN operators of torch {torch.__version__} ({cause}), "
        "so it computes the same features more slowly",
        RuntimeWarning,
        stacklevel=3,
    )
    return plain


def _trial(kernels: Kernels) -> Tensor:
    """A convolution of small whole numbers, which every precision holds exactly."""
    random = torch.Generator().manual_seed(0)
    weight = torch.randint(-1, 2, (16, 8, 3, 3, 3), generator=random).float()
    steps = torch.randint(0, 4, (3, 5, 5, 8), generator=random).to(kernels.dtype)
    return kernels.convolution(weight, torch.arange(16.0), 1)([list(steps)]).float()


def _onednn_has(dtype: torch.dtype) -> bool:
    if dtype == torch.bfloat16:
        return torch.ops.mkldnn._is_mkldnn_bf16_supported()
    if dtype == torch.float16:
        return torch.ops.mkldnn._is_mkldnn_fp16_supported()
    return True
