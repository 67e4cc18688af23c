"""What I3D does on a GPU between its products: gathering, pooling and joining.

Their time goes on moving values, not on sums. Here they are in plain torch; `triton_moves` does
each in one pass over memory.

`gpu_layers` says what tables and taps are. Images are (N, height, width, channels).
"""

from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from hotpool import compiling
from hotpool.backbones.i3d.architecture import same_padding


def gather(table: Tensor, taps: Tensor) -> Tensor:
    """(steps, kernel, views, height, width, channels)"""
    return table.index_select(0, taps.flatten()).view(*taps.shape, *table.shape[1:])


def side_by_side(table: Tensor, taps: Tensor) -> Tensor:
    """An image for each step and view, with the channels of one tap after those of the other.

    The table may be some of the channels of another, and the taps some of the columns.
    """
    return gather(table, taps).permute(0, 2, 3, 4, 1, 5).flatten(4).flatten(0, 1)


def pool_taps(table: Tensor, taps: Tensor, stride: int) -> Tensor:
    """The maximum over a cube. Its padding in time is zeros, and no input is negative."""
    return _max_pool(gather(table, taps).amax(1).flatten(0, 1), taps.shape[1], stride)


def halve(images: Tensor, bias: Tensor) -> Tensor:
    """Max-pool the images to half their size, and then apply the bias and ReLU.

    Both commute with a max pool, and after it they work on a quarter of the values.
    """
    return _max_pool(images, 3, 2).add_(bias).relu_()


def join(branches: Sequence[Tensor], bias: Tensor) -> Tensor:
    """The channels of a block's four branches, after bias and ReLU."""
    return torch.cat(list(branches), -1).add_(bias).relu_()


def _max_pool(x: Tensor, side: int, stride: int) -> Tensor:
    """A max pool with SAME padding. `ceil_mode` adds its odd extra without a padded copy."""
    before = [same_padding(size, side, stride)[0] for size in x.shape[1:3]]
    pooled = F.max_pool2d(x.permute(0, 3, 1, 2), side, stride, before, ceil_mode=True)
    return pooled.permute(0, 2, 3, 1)


class Moves(NamedTuple):
    """The functions above, or those of `triton_moves` if they are `compiled`."""

    side_by_side: Callable[[Tensor, Tensor], Tensor]
    pool_taps: Callable[[Tensor, Tensor, int], Tensor]
    halve: Callable[[Tensor, Tensor], Tensor]
    join: Callable[[Sequence[Tensor], Tensor], Tensor]
    compiled: bool


UNCOMPILED = Moves(side_by_side, pool_taps, halve, join, False)


@cache
def moves_for(device: str, dtype: torch.dtype) -> Moves:
    trial = partial(_trial, device=device, dtype=dtype)
    return compiling.compiled_or_plain("I3D", device, triton_moves, UNCOMPILED, trial)


def triton_moves() -> Moves:
    from hotpool.backbones.i3d import triton_moves as moves

    return Moves(moves.side_by_side, moves.pool_taps, moves.halve, moves.join, True)


def _trial(moves: Moves, device: str, dtype: torch.dtype) -> list[Tensor]:
    """Each form of each move that the layers use, on numbers that every precision holds exactly."""
    seeded = torch.Generator().manual_seed(0)
    table = torch.randint(-30, 30, (4, 2, 9, 6, 40), generator=seeded).to(device, dtype)
    taps = torch.randint(4, (2, 3), generator=seeded).to(device)
    images, bias = table[0], table[1, 0, 0, 0]
    # Flow, RGB, and a branch of a block.
    tables = table[..., :2].contiguous(), table[..., :3].contiguous(), table[..., 8:32]
    return [
        *(moves.side_by_side(some, taps) for some in tables),
        moves.side_by_side(table, taps[:, 1:2]),
        moves.pool_taps(table, taps, 1),
        moves.pool_taps(table, taps, 2),
        moves.pool_taps(table, taps[:, :2], 2),
        moves.halve(images, bias),
        moves.join([part.contiguous() for part in images.split([8, 16, 8, 8], -1)], bias),
    ]
