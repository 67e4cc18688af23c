"""Kernels for x86 CPUs: oneDNN convolutions with packed weights and fused ReLU."""

from collections.abc import Callable, Sequence
from functools import cache

import torch
from torch import Tensor

from hotpool.backbones.i3d import loops
from hotpool.backbones.i3d.architecture import same_padding, strided
from hotpool.backbones.i3d.kernels import Convolution, Kernels, Taps, flatten_time, present

# Time steps in a call: few enough for a layer's input and output to stay in the cache.
STEPS = 4


class OneDnnKernels(Kernels):
    # The stored value of a pixel that is 0.
    blank_pixel = 0

    def __init__(self, dtype: torch.dtype) -> None:
        super().__init__(dtype, "cpu")

    def convolution(self, weight: Tensor, bias: Tensor, stride: int) -> Convolution:
        side = weight.shape[-1]
        # Only the first layer is strided. Its padding is uneven, and its channels are few.
        reads_frames = stride > 1
        run = self._packed(flatten_time(weight), bias, stride, 0 if reads_frames else side // 2)

        def convolve(batch: Sequence[Taps]) -> Tensor:
            x = self._padded_frames(batch, side, stride) if reads_frames else _side_by_side(batch)
            return run(x.permute(0, 3, 1, 2)).permute(0, 2, 3, 1)

        return convolve

    def max_pool(self, batch: Sequence[Taps], side: int, stride: int) -> Tensor:
        height, width, channels = present(batch[0])[0].shape
        top, left = (same_padding(size, side, stride)[0] for size in (height, width))
        shape = len(batch), strided(height, stride), strided(width, stride), channels
        pooled = torch.empty(shape, dtype=self.dtype)
        for taps, out in zip(batch, loops.bits(pooled), strict=True):
            steps = tuple(loops.bits(step.contiguous()) for step in present(taps))
            loops.max_pool(steps, side, stride, top, left, out)
        return pooled

    def _packed(
        self, weight: Tensor, bias: Tensor, stride: int, padding: int
    ) -> Callable[[Tensor], Tensor]:
        """A 2-d convolution and ReLU, with the weights already in the order oneDNN reads them."""
        geometry = [padding] * 2, [stride] * 2, [1, 1], 1
        weight, bias = weight.to(self.dtype).contiguous(), bias.to(self.dtype)

        # The order depends on the input's size, and a wrong one is redone, slowly, at each call.
        @cache
        def packed(size: torch.Size) -> Tensor:
            return torch.ops.mkldnn._reorder_convolution_weight(weight, *geometry, [STEPS, *size])

        return lambda x: torch.ops.mkldnn._convolution_pointwise(
            x, packed(x.shape[1:]), bias, *geometry, "relu", [], ""
        )

    def _padded_frames(self, batch: Sequence[Taps], side: int, stride: int) -> Tensor:
        blank = torch.full_like(present(batch[0])[0], self.blank_pixel)
        height, width, channels = blank.shape
        rows, columns = (same_padding(size, side, stride) for size in (height, width))
        shape = len(batch), height + sum(rows), width + sum(columns), len(batch[0]) * channels
        x = torch.full(shape, self.blank_pixel, dtype=self.dtype)
        for taps, out in zip(batch, loops.bits(x), strict=True):
            frames = tuple(loops.bits(blank if frame is None else frame) for frame in taps)
            loops.interleave(frames, rows[0], columns[0], out)
        return x


def _side_by_side(batch: Sequence[Taps]) -> Tensor:
    sample = present(batch[0])[0]
    height, width, channels = sample.shape
    x = sample.new_empty(len(batch), height, width, len(batch[0]), channels)
    for taps, out in zip(batch, x, strict=True):
        for step, slot in zip(taps, out.unbind(2), strict=True):
            if step is None:
                slot.zero_()
            else:
                slot.copy_(step)
    return x.flatten(3)
