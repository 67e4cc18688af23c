"""Mixed_5c as an ordinary module, for fine-tuning from a cache of its input."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from hotpool.backbones.i3d.architecture import LAST_BLOCK
from hotpool.backbones.i3d.folding import State, fold


def mean_over_time(steps: Tensor) -> Tensor:
    """(..., T, d) to (..., d), as I3D pools: over pairs of steps, so both ends count half."""
    if steps.shape[-2] > 1:
        steps = (steps[..., 1:, :] + steps[..., :-1, :]) / 2
    return steps.mean(-2)


class LastBlock(nn.Module):
    """Maps (B, T, h, w, 832) to pooled features (B, 1024).

    Batch norm is folded into the convolutions, so its statistics stay frozen and a window's
    result does not depend on its batch.
    """

    def __init__(self, state: State) -> None:
        super().__init__()
        self.b0 = _unit(state, "b0")
        self.b1 = nn.Sequential(_unit(state, "b1a"), _unit(state, "b1b"))
        self.b2 = nn.Sequential(_unit(state, "b2a"), _unit(state, "b2b"))
        self.b3 = _unit(state, "b3b")

    def forward(self, maps: Tensor) -> Tensor:
        x = maps.to(next(self.parameters()).dtype).permute(0, 4, 1, 2, 3)
        # Explicit zeros, because torch refuses to pool an axis shorter than the kernel.
        peaks = F.max_pool3d(F.pad(x, (1,) * 6), 3, stride=1)
        branches = self.b0(x), self.b1(x), self.b2(x), self.b3(peaks)
        return mean_over_time(torch.cat([b.mean((3, 4)) for b in branches], 1).mT)


def _unit(state: State, branch: str) -> nn.Sequential:
    weight, bias, *_ = fold(state, f"{LAST_BLOCK}.{branch}")
    outputs, inputs, side = weight.shape[:3]
    conv = nn.Conv3d(inputs, outputs, side, padding=side // 2, device="meta")
    conv.load_state_dict({"weight": weight, "bias": bias}, assign=True)
    return nn.Sequential(conv, nn.ReLU())
