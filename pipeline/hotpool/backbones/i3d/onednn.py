"""Kernels for x86 CPUs: oneDNN convolutions with packed weights and fused ReLU."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from hotpool.backbones.i3d import loops
from hotpool.backbones.i3d.architecture import same_padding, strided
from hotpool.backbones.i3d.kernels import Convolution, Kernels, Taps, flatten_time, present


class OneDnnKernels(Kernels):
    # The stored value of a pixel that is 0.
    blank_pixel = 0

    def __init__(self, dtype: torch.dtype) -> None:
        super().__init__(dtype, "cpu")

    def convolution(self, weight: Tensor, bias: Tensor, stride: int) -> Convolution:
        side = weight.shape[-1]
        reads_frames = stride > 1
        weight = flatten_time(weight)
        channels = weight.shape[1]
        run = self._packed(weight, bias, stride, 0 if reads_frames else side // 2)

        def convolve(batch: Sequence[Taps]) -> Tensor:
            if reads_frames:
                x = self._padded_frames(batch, side, stride, channels)
            else:
                x = _side_by_side(batch)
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
        typical_input = [4, weight.shape[1], 28, 28]
        packed = torch.ops.mkldnn._reorder_convolution_weight(
            weight.to(self.dtype).contiguous(), *geometry, typical_input
        )
        bias = bias.to(self.dtype)
        return lambda x: torch.ops.mkldnn._convolution_pointwise(
            x, packed, bias, *geometry, "relu", [], ""
        )

    def _padded_frames(
        self, batch: Sequence[Taps], side: int, stride: int, channels: int
    ) -> Tensor:
        blank = torch.full_like(present(batch[0])[0], self.blank_pixel)
        height, width, _ = blank.shape
        rows, columns = (same_padding(size, side, stride) for size in (height, width))
        shape = len(batch), height + sum(rows), width + sum(columns), channels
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
