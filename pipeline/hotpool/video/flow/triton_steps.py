"""The three hot steps of `tensor_steps`, as Triton kernels with the same arguments and results.

One iteration of TV-L1 is a few sums for each value that it reads, so a card spends its time on
memory. `iterate` therefore loads a tile once, and makes several iterations on it in registers.

Every tensor is contiguous. Sizes are not specialised on, so each kernel is compiled only once.
"""

import torch
import triton
import triton.language as tl
from torch import Tensor

from hotpool.video.flow import parameters
from hotpool.video.flow.tensor_steps import FUSED_ITERATIONS

# A tile of `iterate`, with its margin, and the warps that share it.
TILE_ROWS, TILE_COLUMNS, TILE_WARPS = 64, 64, 16
# The pixels that one program of the other kernels takes.
BLOCK = 256

# A kernel can read only those globals that are marked as constants.
_THETA = tl.constexpr(parameters.THETA)
_LONGEST_STEP = tl.constexpr(parameters.LAMBDA * parameters.THETA)
_DUAL_STEP = tl.constexpr(parameters.TAU / parameters.THETA)
_FLAT = tl.constexpr(parameters.FLAT)
# The parameter of the cubic kernel, as in OpenCV and torch.
_CUBIC = tl.constexpr(-0.75)


def linearize(first: Tensor, second: Tensor, state: Tensor) -> Tensor:
    count, _, height, width = state.shape
    terms = state.new_empty(count, 3, height, width)
    grid = (count * triton.cdiv(height * width, BLOCK),)
    with torch.cuda.device_of(state):
        _linearize[grid](first, second, state, terms, height, width, *second.shape[2:], BLOCK)
    return terms


def median(source: Tensor, target: Tensor, pairs: Tensor) -> None:
    height, width = source.shape[2:]
    grid = (len(pairs) * triton.cdiv(height * width, BLOCK),)
    with torch.cuda.device_of(source):
        _median[grid](source, target, pairs, height, width, BLOCK)


def iterate(source: Tensor, target: Tensor, terms: Tensor, pairs: Tensor, turns: Tensor) -> Tensor:
    height, width = source.shape[2:]
    # Each iteration spoils one more pixel at the edge of a tile, so tiles overlap.
    down = triton.cdiv(height, TILE_ROWS - 2 * FUSED_ITERATIONS)
    across = triton.cdiv(width, TILE_COLUMNS - 2 * FUSED_ITERATIONS)
    moved = source.new_zeros(len(pairs), FUSED_ITERATIONS, dtype=torch.float64)
    with torch.cuda.device_of(source):
        _iterate[(len(pairs) * down * across,)](
            *(source, target, terms, pairs, turns, moved, height, width),
            *(TILE_ROWS, TILE_COLUMNS, FUSED_ITERATIONS),
            num_warps=TILE_WARPS,
        )
    return moved


@triton.jit(do_not_specialize=["pairs", "turns", "height", "width"])
def _iterate(
    source: tl.tensor,
    target: tl.tensor,
    terms: tl.tensor,
    pairs: tl.tensor,
    turns: tl.tensor,
    moved: tl.tensor,
    height: tl.tensor,
    width: tl.tensor,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
    MARGIN: tl.constexpr,
) -> None:
    down, across = tl.cdiv(height, ROWS - 2 * MARGIN), tl.cdiv(width, COLUMNS - 2 * MARGIN)
    number, tile = tl.program_id(0) // (down * across), tl.program_id(0) % (down * across)
    pair, plane = tl.load(pairs + number), height * width
    source += pair * 6 * plane
    target += pair * 6 * plane
    terms += pair * 3 * plane

    # The tile is one long row. A neighbour beyond its edge is wrong, but only the margin reads it.
    cell = tl.arange(0, ROWS * COLUMNS)
    left, right = (cell - 1) & (ROWS * COLUMNS - 1), (cell + 1) & (ROWS * COLUMNS - 1)
    above, below = (cell - COLUMNS) & (ROWS * COLUMNS - 1), (cell + COLUMNS) & (ROWS * COLUMNS - 1)
    row, column = cell // COLUMNS - MARGIN, cell % COLUMNS - MARGIN
    y = tile // across * (ROWS - 2 * MARGIN) + row
    x = tile % across * (COLUMNS - 2 * MARGIN) + column
    inside = (y >= 0) & (y < height) & (x >= 0) & (x < width)
    own = inside & (row >= 0) & (row < ROWS - 2 * MARGIN)
    own &= (column >= 0) & (column < COLUMNS - 2 * MARGIN)
    has_right, has_below = inside & (x < width - 1), inside & (y < height - 1)

    pixel = y * width + x
    u, v = _two_planes(source + pixel, plane, inside)
    ux, vx = _two_planes(source + 2 * plane + pixel, plane, inside)
    uy, vy = _two_planes(source + 4 * plane + pixel, plane, inside)
    gx, gy = _two_planes(terms + pixel, plane, inside)
    offset = tl.load(terms + 2 * plane + pixel, inside, 0.0)
    turn, last = 0, tl.load(turns + number)
    while turn < last:
        step = (offset + gx * u + gy * v) / (gx * gx + gy * gy + _FLAT)
        step = tl.clamp(step, -_LONGEST_STEP, _LONGEST_STEP)
        du = _THETA * (ux - tl.gather(ux, left, 0) + uy - tl.gather(uy, above, 0)) - step * gx
        dv = _THETA * (vx - tl.gather(vx, left, 0) + vy - tl.gather(vy, above, 0)) - step * gy
        u += du
        v += dv
        # Tiles add up in any order; in float64 that cannot tip the test for having settled.
        squares = tl.sum(tl.where(own, du * du + dv * dv, 0.0)).to(tl.float64)
        tl.atomic_add(moved + number * MARGIN + turn, squares, sem="relaxed")
        ux, uy = _dual_step(u, ux, uy, right, below, has_right, has_below)
        vx, vy = _dual_step(v, vx, vy, right, below, has_right, has_below)
        turn += 1
    results = (u, v, ux, vx, uy, vy)
    for channel in tl.static_range(6):
        tl.store(target + channel * plane + pixel, results[channel], own)


@triton.jit
def _two_planes(first: tl.tensor, plane: tl.tensor, inside: tl.tensor) -> tuple:
    return tl.load(first, inside, 0.0), tl.load(first + plane, inside, 0.0)


@triton.jit
def _dual_step(
    flow: tl.tensor,
    dual_x: tl.tensor,
    dual_y: tl.tensor,
    right: tl.tensor,
    below: tl.tensor,
    has_right: tl.tensor,
    has_below: tl.tensor,
) -> tuple:
    dx = tl.where(has_right, _DUAL_STEP * (tl.gather(flow, right, 0) - flow), 0.0)
    dy = tl.where(has_below, _DUAL_STEP * (tl.gather(flow, below, 0) - flow), 0.0)
    shrinking = 1 / (1 + tl.sqrt(dx * dx + dy * dy))
    return (dual_x + dx) * shrinking, (dual_y + dy) * shrinking


@triton.jit(do_not_specialize=["pairs", "height", "width"])
def _median(
    source: tl.tensor,
    target: tl.tensor,
    pairs: tl.tensor,
    height: tl.tensor,
    width: tl.tensor,
    BLOCK: tl.constexpr,
) -> None:
    number, pixel, inside = _block_of_pixels(height * width, BLOCK)
    y, x = pixel // width, pixel % width
    start = tl.load(pairs + number) * 6 * height * width
    for channel in tl.static_range(6):
        plane = start + channel * height * width
        if channel < 2:
            value = _median_of_patch(source + plane, y, x, height, width)
        else:
            value = tl.load(source + plane + pixel, inside)
        tl.store(target + plane + pixel, value, inside)


@triton.jit
def _median_of_patch(
    plane: tl.tensor, y: tl.tensor, x: tl.tensor, height: tl.tensor, width: tl.tensor
) -> tl.tensor:
    """The median of each pixel's 5x5 patch, by the method of `tensor_steps.median_filter`."""
    a = _sorted_column(plane, y, x - 2, height, width)
    b = _sorted_column(plane, y, x - 1, height, width)
    c = _sorted_column(plane, y, x, height, width)
    d = _sorted_column(plane, y, x + 1, height, width)
    e = _sorted_column(plane, y, x + 2, height, width)
    p0 = _sort_five(a[0], b[0], c[0], d[0], e[0])
    p1 = _sort_five(a[1], b[1], c[1], d[1], e[1])
    p2 = _sort_five(a[2], b[2], c[2], d[2], e[2])
    p3 = _sort_five(a[3], b[3], c[3], d[3], e[3])
    p4 = _sort_five(a[4], b[4], c[4], d[4], e[4])
    before = tl.maximum(tl.maximum(p0[3], p1[2]), tl.maximum(p2[1], p3[0]))
    main = _sort_five(p0[4], p1[3], p2[2], p3[1], p4[0])[2]
    after = tl.minimum(tl.minimum(p1[4], p2[3]), tl.minimum(p3[2], p4[1]))
    return tl.clamp(main, tl.minimum(before, after), tl.maximum(before, after))


@triton.jit
def _sorted_column(
    plane: tl.tensor, y: tl.tensor, x: tl.tensor, height: tl.tensor, width: tl.tensor
) -> tuple:
    column = plane + _within(x, width)
    return _sort_five(
        tl.load(column + _within(y - 2, height) * width),
        tl.load(column + _within(y - 1, height) * width),
        tl.load(column + _within(y, height) * width),
        tl.load(column + _within(y + 1, height) * width),
        tl.load(column + _within(y + 2, height) * width),
    )


@triton.jit
def _within(index: tl.tensor, count: tl.tensor) -> tl.tensor:
    return tl.minimum(tl.maximum(index, 0), count - 1)


@triton.jit
def _sort_five(a: tl.tensor, b: tl.tensor, c: tl.tensor, d: tl.tensor, e: tl.tensor) -> tuple:
    a, d = _in_order(a, d)
    b, e = _in_order(b, e)
    a, c = _in_order(a, c)
    b, d = _in_order(b, d)
    a, b = _in_order(a, b)
    c, e = _in_order(c, e)
    b, c = _in_order(b, c)
    d, e = _in_order(d, e)
    c, d = _in_order(c, d)
    return a, b, c, d, e


@triton.jit
def _in_order(a: tl.tensor, b: tl.tensor) -> tuple:
    return tl.minimum(a, b), tl.maximum(a, b)


@triton.jit(do_not_specialize=["height", "width", "texture_height", "texture_width"])
def _linearize(
    first: tl.tensor,
    second: tl.tensor,
    state: tl.tensor,
    terms: tl.tensor,
    height: tl.tensor,
    width: tl.tensor,
    texture_height: tl.tensor,
    texture_width: tl.tensor,
    BLOCK: tl.constexpr,
) -> None:
    plane, texture_plane = height * width, texture_height * texture_width
    number, pixel, inside = _block_of_pixels(plane, BLOCK)
    pair = number.to(tl.int64)
    u, v = _two_planes(state + pair * 6 * plane + pixel, plane, inside)
    x, y = u + pixel % width, v + pixel // width
    left, top = tl.floor(x), tl.floor(y)
    second += pair * 3 * texture_plane
    gx, gy, warped = tl.zeros_like(u), tl.zeros_like(u), tl.zeros_like(u)
    for down in tl.static_range(-1, 3):
        row = top.to(tl.int32) + down
        for across in tl.static_range(-1, 3):
            column = left.to(tl.int32) + across
            weight = _cubic(y - top, down) * _cubic(x - left, across)
            there = (row >= 0) & (row < height) & (column >= 0) & (column < width)
            tap = second + (row * texture_width + column)
            gx += weight * tl.load(tap, there, 0.0)
            gy += weight * tl.load(tap + texture_plane, there, 0.0)
            warped += weight * tl.load(tap + 2 * texture_plane, there, 0.0)
    offset = warped - tl.load(first + pair * plane + pixel, inside) - (gx * u + gy * v)
    results = (gx, gy, offset)
    for channel in tl.static_range(3):
        tl.store(terms + (pair * 3 + channel) * plane + pixel, results[channel], inside)


@triton.jit
def _cubic(place: tl.tensor, TAP: tl.constexpr) -> tl.tensor:
    """The weight of the sample at `TAP`, from -1 to 2, for a `place` between 0 and 1."""
    t = tl.abs(place - TAP)
    if TAP == 0 or TAP == 1:
        weight = ((_CUBIC + 2) * t - (_CUBIC + 3)) * t * t + 1
    else:
        weight = ((_CUBIC * t - 5 * _CUBIC) * t + 8 * _CUBIC) * t - 4 * _CUBIC
    return weight


@triton.jit
def _block_of_pixels(plane: tl.tensor, BLOCK: tl.constexpr) -> tuple:
    """This program's number in the batch, its pixels, and which of those lie in the plane."""
    blocks = tl.cdiv(plane, BLOCK)
    pixel = tl.program_id(0) % blocks * BLOCK + tl.arange(0, BLOCK)
    return tl.program_id(0) // blocks, pixel, pixel < plane
