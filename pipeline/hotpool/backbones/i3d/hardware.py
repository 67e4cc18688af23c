"""Kernels and batch sizes for a device."""

import torch

from hotpool.backbones.i3d.kernels import Kernels
from hotpool.backbones.i3d.onednn import OneDnnKernels

# Small enough for a layer's input and output to stay in the CPU's cache.
_CPU_STEPS = 4
# Beyond this a GPU is full anyway.
_MOST_STEPS = 256
# The first layer needs most: its gathered taps, its output, and a padded copy of each.
_VALUES_PER_PIXEL = 100


def choose_kernels(precision: str, device: str) -> Kernels:
    dtype = getattr(torch, precision)
    if torch.device(device).type == "cpu" and _onednn_runs(dtype):
        return OneDnnKernels(dtype)
    return Kernels(dtype, device)


def batch_size(kernels: Kernels, crop: int) -> int:
    """Time steps in one call."""
    if kernels.device.type == "cpu":
        return _CPU_STEPS
    free_bytes, _ = torch.cuda.mem_get_info(kernels.device)
    return steps_that_fit(free_bytes, crop, kernels.dtype)


def steps_that_fit(free_bytes: int, crop: int, dtype: torch.dtype) -> int:
    """Half of the memory is left for the steps that wait between layers."""
    step_bytes = crop * crop * _VALUES_PER_PIXEL * dtype.itemsize
    return min(max(free_bytes // 2 // step_bytes, 1), _MOST_STEPS)


def _onednn_runs(dtype: torch.dtype) -> bool:
    if torch.backends.cpu.get_cpu_capability() not in ("AVX2", "AVX512"):
        return False
    if dtype == torch.bfloat16:
        return torch.ops.mkldnn._is_mkldnn_bf16_supported()
    if dtype == torch.float16:
        return torch.ops.mkldnn._is_mkldnn_fp16_supported()
    return True
