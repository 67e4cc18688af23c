"""The baseline: I3D as a direct port runs it, layer by layer in eager float32."""

import torch
from torch import Tensor
from torch.nn import functional as F

from hotpool.backbones.i3d.architecture import BATCH_NORM_EPS, MIXED, POOL_BEFORE, same_padding
from hotpool.backbones.i3d.folding import State

Sizes = tuple[int, int, int]


class PlainI3D:
    def __init__(self, state: State, device: str = "cpu") -> None:
        self.state = {key: tensor.to(device) for key, tensor in state.items()}
        self.device = device

    @torch.inference_mode()
    def __call__(self, window: Tensor) -> tuple[Tensor, Tensor]:
        """Pooled features and logits of (channels, frames, height, width) values in [-1, 1]."""
        x = self._unit("Conv3d_1a_7x7", window[None].to(self.device), stride=2)
        x = _max_pool(x, (1, 3, 3), (1, 2, 2))
        x = self._unit("Conv3d_2c_3x3", self._unit("Conv3d_2b_1x1", x))
        x = _max_pool(x, (1, 3, 3), (1, 2, 2))
        for name in MIXED:
            if side := POOL_BEFORE.get(name):
                x = _max_pool(x, (side, side, side), (2, 2, 2))
            x = self._mixed(name, x)
        x = F.avg_pool3d(x, (min(x.shape[2], 2), *x.shape[3:]), stride=1)
        logits = F.conv3d(x, self.state["logits.conv3d.weight"], self.state["logits.conv3d.bias"])
        return x.mean((0, 2, 3, 4)).cpu(), logits.mean((0, 2, 3, 4)).cpu()

    def _mixed(self, name: str, x: Tensor) -> Tensor:
        branches = [
            self._unit(f"{name}.b0", x),
            self._unit(f"{name}.b1b", self._unit(f"{name}.b1a", x)),
            self._unit(f"{name}.b2b", self._unit(f"{name}.b2a", x)),
            self._unit(f"{name}.b3b", _max_pool(x, (3, 3, 3), (1, 1, 1))),
        ]
        return torch.cat(branches, 1)

    def _unit(self, name: str, x: Tensor, stride: int = 1) -> Tensor:
        weight = self.state[f"{name}.conv3d.weight"]
        side = weight.shape[-1]
        x = F.conv3d(_pad(x, (side, side, side), (stride, stride, stride)), weight, stride=stride)
        mean, variance, gain, shift = (
            self.state[f"{name}.bn.{key}"]
            for key in ("running_mean", "running_var", "weight", "bias")
        )
        return F.relu(F.batch_norm(x, mean, variance, gain, shift, eps=BATCH_NORM_EPS))


def _max_pool(x: Tensor, kernel: Sizes, stride: Sizes) -> Tensor:
    return F.max_pool3d(_pad(x, kernel, stride), kernel, stride)


def _pad(x: Tensor, kernel: Sizes, stride: Sizes) -> Tensor:
    time, rows, columns = map(same_padding, x.shape[2:], kernel, stride)
    return F.pad(x, (*columns, *rows, *time))
