"""Kernels and batch sizes for a device."""

import torch

from hotpool.backbones.i3d.int8 import Int8Kernels
from hotpool.backbones.i3d.kernels import Kernels
from hotpool.backbones.i3d.onednn import STEPS, OneDnnKernels
from hotpool.errors import InputError

# Beyond this a GPU is full anyway.
_MOST_STEPS = 256
# The first layer needs most: its gathered taps, its output, and a padded copy of each.
_VALUES_PER_PIXEL = 100


def choose_kernels(precision: str, device: str) -> Kernels:
    on_x86 = device == "cpu" and torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512")
    if precision == "int8":
        if not on_x86:
            raise InputError(
                "i3d.precision: int8 runs only on x86 CPUs with AVX2; "
                "use auto, or set device=cpu on a machine that has one"
            )
        return Int8Kernels()
    dtype = getattr(torch, precision)
    return OneDnnKernels(dtype) if on_x86 and _onednn_has(dtype) else Kernels(dtype, device)


def batch_size(kernels: Kernels, crop: int) -> int:
    """Time steps in one call."""
    if kernels.device.type == "cpu":
        return STEPS
    free_bytes, _ = torch.cuda.mem_get_info(kernels.device)
    return steps_that_fit(free_bytes, crop, kernels.dtype)


def steps_that_fit(free_bytes: int, crop: int, dtype: torch.dtype) -> int:
    """Half of the memory is left for the steps that wait between layers."""
    step_bytes = crop * crop * _VALUES_PER_PIXEL * dtype.itemsize
    return min(max(free_bytes // 2 // step_bytes, 1), _MOST_STEPS)


def _onednn_has(dtype: torch.dtype) -> bool:
    if dtype == torch.bfloat16:
        return torch.ops.mkldnn._is_mkldnn_bf16_supported()
    if dtype == torch.float16:
        return torch.ops.mkldnn._is_mkldnn_fp16_supported()
    return True
