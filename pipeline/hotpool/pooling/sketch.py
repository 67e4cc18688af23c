"""Count sketch: a fixed random projection that keeps dot products on average."""

import torch
from torch import Tensor, nn

from hotpool.pooling.buckets import sketch_table


class CountSketch(nn.Module):
    """(..., in_size) to (..., out_size): each input is added to one output, with a sign."""

    buckets: Tensor
    signs: Tensor

    def __init__(self, in_size: int, out_size: int, seed: int = 0) -> None:
        super().__init__()
        self.in_size = in_size
        self.out_size = out_size
        buckets, signs = sketch_table(in_size, out_size, seed)
        self.register_buffer("buckets", torch.from_numpy(buckets))
        self.register_buffer("signs", torch.from_numpy(signs))

    def forward(self, features: Tensor) -> Tensor:
        if features.shape[-1:] != (self.in_size,):
            raise ValueError(
                f"features must have shape (..., {self.in_size}), got {tuple(features.shape)}"
            )
        signed = features * self.signs
        empty = signed.new_zeros(*signed.shape[:-1], self.out_size)
        return empty.scatter_add(-1, self.buckets.expand_as(signed), signed)

    def extra_repr(self) -> str:
        return f"in_size={self.in_size}, out_size={self.out_size}"
