"""HOG, HOF and MBH of the patches around many points, from one integral histogram.

The integral is built row by row and only a patch's height of it is kept, so it stays in the
processor's cache. It holds fixed-point integers that wrap around: a cell's four look-ups are
then exact at any frame size, where float32 would lose a faint cell in a large frame.
"""

import numpy as np
from numba import njit

from hotpool.trajectories.layout import PERIODS

PATCH = 32
CELL = PATCH // 2
CELLS = 4
BINS = 8
STILL_SPEED = 0.4
BIN_FLOOR = 0.05

# The first channel of each histogram. HOF's ninth bin counts still pixels.
HOG, HOF, STILL, MBH_X, MBH_Y, USED = 0, 8, 16, 17, 25, 33
BOUNDS = (HOG, HOF, MBH_X, MBH_Y, USED)
# Padded to whole vectors.
CHANNELS = 40
STEP_SIZE = CELLS * CHANNELS

# A cell of the largest magnitudes still fits in 31 bits.
UNIT = 2**14
MAX_MAGNITUDE = 500

f32 = np.float32


def descriptor_order() -> np.ndarray:
    """Indices that turn (PERIODS, STEP_SIZE), flattened, into histogram, time, cell, bin."""
    index = np.arange(PERIODS * STEP_SIZE).reshape(PERIODS, CELLS, CHANNELS)
    return np.concatenate([part.ravel() for part in np.split(index, BOUNDS[1:], axis=2)[:-1]])


@njit(cache=True, nogil=True)
def add_histograms(
    image: np.ndarray, flow: np.ndarray, pixels: np.ndarray, rows: np.ndarray, sums: np.ndarray
) -> None:
    """Add the normalised histograms around `pixels[i]` (x, y) to `sums[rows[i]]`.

    `image` is (H, W), `flow` is (2, H, W) and `sums` is (M, STEP_SIZE).
    """
    height, width = image.shape
    lefts = np.minimum(np.maximum(pixels[:, 0] - CELL, 0), width - PATCH)
    tops = np.minimum(np.maximum(pixels[:, 1] - CELL, 0), height - PATCH)
    # The patches that start on each row, as linked lists.
    heads, links = np.full(height, -1), np.empty(len(tops), np.int64)
    for i, top in enumerate(tops):
        links[i], heads[top] = heads[top], i

    columns = np.zeros(width * CHANNELS, np.uint32)
    integral = np.empty((PATCH + 1, (width + 1) * CHANNELS), np.uint32)
    integral[0] = 0
    vectors, votes = np.zeros((2, width), f32), np.empty((3, width), np.uint32)
    cells, gains = np.empty(STEP_SIZE, f32), np.zeros(STEP_SIZE, f32)
    for y in range(height):
        _gradient(image, y, vectors)
        _vote(vectors[0], vectors[1], HOG, votes, columns)
        _vote(flow[0, y], flow[1, y], HOF, votes, columns)
        _gradient(flow[0], y, vectors)
        _vote(vectors[0], vectors[1], MBH_X, votes, columns)
        _gradient(flow[1], y, vectors)
        _vote(vectors[0], vectors[1], MBH_Y, votes, columns)
        _accumulate(columns, integral[(y + 1) % (PATCH + 1)])

        top = y + 1 - PATCH
        i = heads[top] if top >= 0 else -1
        while i >= 0:
            _read_cells(integral, lefts[i], top, cells)
            _add_normalised(cells, gains, sums[rows[i]])
            i = links[i]


@njit(cache=True, nogil=True)
def _gradient(plane: np.ndarray, y: int, out: np.ndarray) -> None:
    """[-1, 0, 1] along row `y`, and zero across the border. The ends of `out[0]` stay zero."""
    height, width = plane.shape
    row = plane[y]
    for x in range(width - 2):
        out[0, x + 1] = f32(row[x + 2]) - f32(row[x])
    reach = 1 if 0 < y < height - 1 else 0
    above, below = plane[y - reach], plane[y + reach]
    for x in range(width):
        out[1, x] = f32(below[x]) - f32(above[x])


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy", inline="always")
def _octants(dx: f32, dy: f32) -> f32:
    """The direction in [0, 8], within 2e-5. Unlike `arctan2`, this polynomial vectorises."""
    ax, ay = abs(dx), abs(dy)
    t = min(ax, ay) / max(ax, ay, f32(1e-20))
    s = t * t
    series = f32(0.22936691) + s * (f32(-0.10839429) + s * f32(0.02652797))
    angle = t * (f32(1.27306893) + s * (f32(-0.42055044) + s * series))
    angle = f32(2) - angle if ay > ax else angle
    angle = f32(4) - angle if dx < 0 else angle
    return f32(8) - angle if dy < 0 else angle


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _vote(
    dx: np.ndarray, dy: np.ndarray, first: int, votes: np.ndarray, columns: np.ndarray
) -> None:
    """Add a row of vectors to each column's histogram, whose bins start at channel `first`."""
    bins, lower, upper = votes[0], votes[1], votes[2]
    still = f32(STILL_SPEED if first == HOF else -1)
    # The arithmetic has a loop of its own, because the scattered sums do not vectorise.
    for x in range(len(dx)):
        magnitude = min(np.sqrt(dx[x] * dx[x] + dy[x] * dy[x]), f32(MAX_MAGNITUDE))
        angle = _octants(dx[x], dy[x])
        whole = np.floor(angle)
        share = (angle - whole) * magnitude
        moving = magnitude > still
        bins[x] = np.int32(whole) & (BINS - 1) if moving else BINS
        lower[x] = np.int32((magnitude - share) * f32(UNIT) + f32(0.5) if moving else f32(UNIT))
        upper[x] = np.int32(share * f32(UNIT) + f32(0.5) if moving else f32(0))
    for x in range(len(dx)):
        start = np.uint64(x * CHANNELS + first)
        columns[start + bins[x]] += lower[x]
        columns[start + np.uint64((bins[x] + 1) & (BINS - 1))] += upper[x]


@njit(cache=True, nogil=True)
def _accumulate(columns: np.ndarray, row: np.ndarray) -> None:
    row[:CHANNELS] = 0
    for i in range(len(columns)):
        row[i + CHANNELS] = row[i] + columns[i]


@njit(cache=True, nogil=True, fastmath=True, inline="always")
def _read_cells(integral: np.ndarray, left: int, top: int, cells: np.ndarray) -> None:
    """The cells go down the left half, then down the right."""
    for cell in range(CELLS):
        y = top + cell % 2 * CELL
        above, below = y % (PATCH + 1), (y + CELL) % (PATCH + 1)
        start = (left + cell // 2 * CELL) * CHANNELS
        for channel in range(CHANNELS):
            near, far = np.uint64(start + channel), np.uint64(start + CELL * CHANNELS + channel)
            lower = integral[below, far] - integral[below, near]
            upper = integral[above, far] - integral[above, near]
            total = f32(np.int32(lower - upper))
            cells[cell * CHANNELS + channel] = total * f32(1 / UNIT) + f32(BIN_FLOOR)


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy", inline="always")
def _add_normalised(cells: np.ndarray, gains: np.ndarray, out: np.ndarray) -> None:
    for part in range(len(BOUNDS) - 1):
        total = f32(0)
        for cell in range(CELLS):
            for channel in range(BOUNDS[part], BOUNDS[part + 1]):
                total += cells[cell * CHANNELS + channel]
        for cell in range(CELLS):
            for channel in range(BOUNDS[part], BOUNDS[part + 1]):
                gains[cell * CHANNELS + channel] = f32(1) / total
    for i in range(len(out)):
        out[i] += np.sqrt(cells[i] * gains[i])
