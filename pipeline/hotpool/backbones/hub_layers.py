"""Layers that take the place of a Hugging Face model's own, because they are quicker on a CPU."""

import math
from collections.abc import Callable
from functools import cache
from typing import Any

import torch
from scipy.linalg import hadamard
from torch import Tensor, nn

# With fewer tokens in an image, int8 saves no time.
FEWEST_TOKENS = 16
# Channels that are mixed with each other before they are rounded to int8.
MIXED_CHANNELS = 64


def replace_linears(network: nn.Module, kind: Callable[[nn.Linear], nn.Linear]) -> None:
    for parent in list(network.modules()):
        for key, layer in parent.named_children():
            # Any other subclass may do more than multiply.
            if isinstance(layer, nn.Linear) and type(layer) in (nn.Linear, OneDnnLinear):
                setattr(parent, key, kind(layer))


class OneDnnLinear(nn.Linear):
    def __init__(self, layer: nn.Linear) -> None:
        super().__init__(layer.in_features, layer.out_features, device="meta")
        # Some models read the weight and bias themselves, and do not call the layer.
        self.weight, self.bias = layer.weight, layer.bias

    def forward(self, input: Tensor) -> Tensor:
        return _linear(input, self.weight, self.bias)


class Int8Linear(OneDnnLinear):
    """A linear layer in int8.

    Each row of weights and each token has its own scale, so no image depends on its batch.
    """

    def __init__(self, layer: nn.Linear) -> None:
        super().__init__(layer)
        whole, steps = _quantized(_mixed(layer.weight.detach()))
        self._whole, self._steps = whole.T, steps.T

    def forward(self, input: Tensor) -> Tensor:
        if input.ndim < 3 or input.shape[-2] < FEWEST_TOKENS:
            return super().forward(input)
        # What an image's tokens share is large in a few channels, which would coarsen the steps of
        # all the others. So it goes through the layer in floats, and only the rest is rounded.
        shared = input.mean(-2, keepdim=True)
        whole, steps = _quantized(_mixed(input - shared).flatten(0, -2))
        products = torch._int_mm(whole, self._whole).to(input.dtype).mul_(steps.to(input.dtype))
        products = products.unflatten(0, input.shape[:-1])
        return torch.addcmul(super().forward(shared), products, self._steps.to(input.dtype))


def attend_head_by_head(
    module: nn.Module, query: Tensor, key: Tensor, value: Tensor, mask: None, **options: Any
) -> tuple[Tensor, None]:
    """From (batch, heads, tokens, d) to (batch, tokens, heads, d), as transformers asks.

    On a CPU, torch's own kernel is no quicker in bfloat16 than in float32. Plain products are,
    as long as their scores stay in the cache, and those of one head do.
    """
    scale = options["scaling"]
    if query.device.type != "cpu" or query.dtype != torch.bfloat16:
        attended = nn.functional.scaled_dot_product_attention(query, key, value, scale=scale)
    else:
        heads = zip(*(part.flatten(0, 1) for part in (query * scale, key, value)), strict=True)
        attended = torch.stack([(q @ k.T).softmax(-1) @ v for q, k, v in heads])
        attended = attended.unflatten(0, query.shape[:2])
    return attended.transpose(1, 2).contiguous(), None


def _linear(rows: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """A linear layer, computed by oneDNN for float32 on x86.

    torch would give float32 to MKL, which runs at half of oneDNN's speed on AMD's newer CPUs.
    """
    on_x86 = torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512")
    if on_x86 and rows.dtype == torch.float32:
        return torch.ops.mkldnn._linear_pointwise(rows, weight, bias, "none", [], "")
    return nn.functional.linear(rows, weight, bias)


def _mixed(rows: Tensor) -> Tensor:
    """The rows, rotated to spread a rare large value over many channels. Dot products are kept."""
    size = math.gcd(rows.shape[-1], MIXED_CHANNELS)
    return _linear(rows.reshape(-1, size), _rotation(size, rows.dtype)).view(rows.shape)


@cache
def _rotation(size: int, dtype: torch.dtype) -> Tensor:
    return torch.tensor(hadamard(size) / size**0.5, dtype=dtype)


def _quantized(rows: Tensor) -> tuple[Tensor, Tensor]:
    """int8 rows, and the float32 value of one step of each."""
    steps = rows.abs().amax(1, keepdim=True).float().clamp_min(1e-12) / 127
    return rows.to(torch.float32, copy=True).div_(steps).round_().to(torch.int8), steps
