"""The functions of `gpu_moves` as Triton kernels, with the same arguments and the same results.

A thread moves a group of neighbouring channels, which is one wide read. Sizes count such groups,
and are not specialised on, so that the trial in `gpu_moves` compiles every kernel there will be.
"""

from collections.abc import Sequence

import torch
import triton
import triton.language as tl
from torch import Tensor

from hotpool.backbones.i3d.architecture import same_padding, strided

# Channels in a group. Every layer has a multiple of it, but for the frames themselves.
GROUP = 8
# Groups that one program moves.
BLOCK = 128


def side_by_side(table: Tensor, taps: Tensor) -> Tensor:
    (steps, kernel), (_, views, height, width, channels) = taps.shape, table.shape
    images = table.new_empty(steps * views, height, width, kernel * channels)
    group, pixels = min(GROUP, channels), views * height * width
    groups, pitch = channels // group, table.stride(3) // group
    with torch.cuda.device_of(table):
        _side_by_side[(steps * triton.cdiv(pixels * kernel * groups, BLOCK),)](
            *(table, taps, taps.stride(0), images, pixels, kernel, groups, pitch),
            *(group, triton.next_power_of_2(group), BLOCK),
        )
    return images


def pool_taps(table: Tensor, taps: Tensor, stride: int) -> Tensor:
    return _pooled(table.contiguous(), taps.contiguous(), None, taps.shape[1], stride)


def halve(images: Tensor, bias: Tensor) -> Tensor:
    return _pooled(images.contiguous()[:, None], None, bias, 3, 2)


def _pooled(
    table: Tensor, taps: Tensor | None, bias: Tensor | None, side: int, stride: int
) -> Tensor:
    """Without `taps`, each row of the table is pooled by itself."""
    rows, views, height, width, channels = table.shape
    steps, size = rows if taps is None else len(taps), (height, width)
    new_height, new_width = (strided(length, stride) for length in size)
    top, left = (same_padding(length, side, stride)[0] for length in size)
    images = table.new_empty(steps * views, new_height, new_width, channels)
    groups = channels // GROUP
    with torch.cuda.device_of(table):
        _max_pool[(steps * triton.cdiv(views * new_height * new_width * groups, BLOCK),)](
            *(table, taps, bias, images, views, height, width, groups),
            *(new_height, new_width, top, left, side, stride, GROUP, BLOCK),
        )
    return images


def join(branches: Sequence[Tensor], bias: Tensor) -> Tensor:
    images = bias.new_empty(*branches[0].shape[:-1], len(bias))
    count = images.numel() // GROUP
    with torch.cuda.device_of(images):
        _join[(triton.cdiv(count, BLOCK),)](
            *(branch.contiguous() for branch in branches),
            *(branch.shape[-1] // GROUP for branch in branches),
            *(bias, images, count, GROUP, BLOCK),
        )
    return images


@triton.jit(do_not_specialize=["taps", "taps_pitch", "pixels", "kernel", "groups", "pitch"])
def _side_by_side(
    table: tl.tensor,
    taps: tl.tensor,
    taps_pitch: tl.tensor,
    images: tl.tensor,
    pixels: tl.tensor,
    kernel: tl.tensor,
    groups: tl.tensor,
    pitch: tl.tensor,
    GROUP: tl.constexpr,
    LANES: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    """A pitch is the distance between rows of taps or between pixels. `LANES` is a power of two."""
    count = pixels * kernel * groups
    step, place = _places_in_a_step(count, BLOCK)
    pixel, tap, group = place // groups // kernel, place // groups % kernel, place % groups
    source = (tl.load(taps + step * taps_pitch + tap) * pixels + pixel) * pitch + group
    lane = tl.arange(0, LANES)[None, :]
    wanted = (place < count) & (lane < GROUP)
    values = tl.load(table + source * GROUP + lane, wanted)
    tl.store(images + (step * count + place) * GROUP + lane, values, wanted)


@triton.jit(
    do_not_specialize=[
        *("taps", "views", "height", "width", "groups"),
        *("new_height", "new_width", "top", "left"),
    ]
)
def _max_pool(
    table: tl.tensor,
    taps: tl.tensor,
    bias: tl.tensor,
    images: tl.tensor,
    views: tl.tensor,
    height: tl.tensor,
    width: tl.tensor,
    groups: tl.tensor,
    new_height: tl.tensor,
    new_width: tl.tensor,
    top: tl.tensor,
    left: tl.tensor,
    SIDE: tl.constexpr,
    STRIDE: tl.constexpr,
    GROUP: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    count = views * new_height * new_width * groups
    step, place = _places_in_a_step(count, BLOCK)
    pixel, group, wanted = place // groups, place % groups, place < count
    view, y, x = (
        pixel // new_width // new_height,
        pixel // new_width % new_height,
        pixel % new_width,
    )
    lane = tl.arange(0, GROUP)[None, :]
    largest = tl.full((BLOCK, GROUP), -float("inf"), table.dtype.element_ty)
    for tap in tl.static_range(1 if taps is None else SIDE):
        row = step if taps is None else tl.load(taps + step * SIDE + tap)
        start = table + row * views * height * width * groups * GROUP
        # Beyond an edge it reads the edge again, which leaves the maximum as it is.
        for down in tl.static_range(SIDE):
            line = view * height + tl.minimum(tl.maximum(y * STRIDE - top + down, 0), height - 1)
            for across in tl.static_range(SIDE):
                column = tl.minimum(tl.maximum(x * STRIDE - left + across, 0), width - 1)
                source = (line * width + column) * groups + group
                largest = _maximum(largest, tl.load(start + (source * GROUP + lane), wanted))
    if bias is not None:
        largest = _maximum(largest + tl.load(bias + group * GROUP + lane), 0)
    tl.store(images + (step * count + place) * GROUP + lane, largest, wanted)


@triton.jit(do_not_specialize=["groups_0", "groups_1", "groups_2", "groups_3", "count"])
def _join(
    branch_0: tl.tensor,
    branch_1: tl.tensor,
    branch_2: tl.tensor,
    branch_3: tl.tensor,
    groups_0: tl.tensor,
    groups_1: tl.tensor,
    groups_2: tl.tensor,
    groups_3: tl.tensor,
    bias: tl.tensor,
    images: tl.tensor,
    count: tl.tensor,
    GROUP: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    branches = (branch_0, branch_1, branch_2, branch_3)
    widths = (groups_0, groups_1, groups_2, groups_3)
    place = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)[:, None]
    total = groups_0 + groups_1 + groups_2 + groups_3
    pixel, group = (place // total).to(tl.int64), place % total
    lane = tl.arange(0, GROUP)[None, :]
    values = tl.load(bias + group * GROUP + lane)
    for number in tl.static_range(4):
        mine = (place < count) & (group >= 0) & (group < widths[number])
        source = pixel * widths[number] + group
        values += tl.load(branches[number] + source * GROUP + lane, mine, 0)
        group -= widths[number]
    tl.store(images + place.to(tl.int64) * GROUP + lane, _maximum(values, 0), place < count)


@triton.jit
def _places_in_a_step(count: tl.tensor, BLOCK: tl.constexpr) -> tuple:
    """This program's step, and as a column its places among the step's `count` groups."""
    blocks = tl.cdiv(count, BLOCK)
    place = tl.program_id(0) % blocks * BLOCK + tl.arange(0, BLOCK)[:, None]
    return (tl.program_id(0) // blocks).to(tl.int64), place


@triton.jit
def _maximum(a: tl.tensor, b: tl.tensor) -> tl.tensor:
    """A maximum that passes NaN on to the features, where it shows that float16 has overflowed."""
    return tl.maximum(a, b, tl.PropagateNan.ALL).to(a.dtype)
