"""A GPU that takes no time, for measuring what the host does around the networks.

Frames are cut to one pixel as they are uploaded, and stay on the CPU. Each call into torch is
still made, as it would be to launch a kernel, but has next to nothing to compute.
"""

import weakref
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from math import prod
from typing import Any
from unittest.mock import patch

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

FREE_BYTES = 80 << 30


def stand_in_for_cuda() -> None:
    """For the rest of this process."""
    to = Tensor.to

    def upload(tensor: Tensor, *arguments: Any, **options: Any) -> Tensor:
        if arguments and str(arguments[0]).startswith("cuda"):
            arguments = ("cpu", *arguments[1:])
            if tensor.dtype in (torch.uint8, torch.int8):
                tensor = tensor[..., :1, :1, :].clone()
        return to(tensor, *arguments, **options)

    patch.object(Tensor, "to", upload).start()
    patch.multiple(torch, zeros=_on_the_cpu(torch.zeros), tensor=_on_the_cpu(torch.tensor)).start()
    patch.multiple(
        torch.cuda,
        mem_get_info=lambda device: (FREE_BYTES, FREE_BYTES),
        current_device=lambda: 0,
        set_device=lambda device: None,
    ).start()
    stand_in_for_pinned_memory()
    # The release has neither kernels for I3D nor resizing on a device.
    with suppress(ImportError):
        from hotpool.backbones.i3d import gpu_layers, gpu_moves
        from hotpool.video import on_device

        patch.object(gpu_layers, "moves_for", lambda *_: gpu_moves.UNCOMPILED).start()
        sampled = on_device._sampled

        def sample_one(frames: Tensor, columns: np.ndarray, rows: np.ndarray) -> Tensor:
            return sampled(frames, 0 * columns[:, :1], 0 * rows[:, :1])

        patch.object(on_device, "_sampled", sample_one).start()


def stand_in_for_pinned_memory() -> None:
    empty = torch.empty
    unused: defaultdict[int, list[np.ndarray]] = defaultdict(list)

    def pinned(*shape: Any, pin_memory: bool | None = None, **options: Any) -> Tensor:
        """torch uses pinned blocks again, in powers of two, so they cause no page faults."""
        # The flow rows name their device `cpu:0`, so the option is given there, but is false.
        if pin_memory is None:
            return empty(*shape, **options)
        size = prod(shape) * options["dtype"].itemsize
        blocks = unused[size.bit_length()]
        try:
            block = blocks.pop()
        except IndexError:
            block = np.empty(1 << size.bit_length(), np.uint8)
        weakref.finalize(part := block[:size], blocks.append, block)
        return torch.from_numpy(part).view(options["dtype"]).view(shape)

    patch.object(torch, "empty", pinned).start()


def skip_i3d_arithmetic() -> None:
    """Even on one pixel, I3D's twelve million weights would take longer than the host's work."""
    linear = F.linear

    def product(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
        # The logits, of (windows, 1024), are the host's work.
        return linear(x, weight, bias) if x.ndim == 2 else x.new_zeros(*x.shape[:-1], len(weight))

    def maps(x: Tensor, channels: int) -> Tensor:
        return x.new_zeros(len(x), channels, 1, 1)

    patch.multiple(
        F,
        linear=product,
        conv2d=lambda x, weight, *_: maps(x, len(weight)),
        max_pool2d=lambda x, *_, **__: maps(x, x.shape[1]),
        pad=lambda x, *_, pad=F.pad: x.clone() if x.ndim > 2 else pad(x, *_),
    ).start()


def _on_the_cpu(make: Callable[..., Tensor]) -> Callable[..., Tensor]:
    def made(*arguments: Any, **options: Any) -> Tensor:
        if str(options.get("device")).startswith("cuda"):
            options["device"] = "cpu"
        return make(*arguments, **options)

    return made
