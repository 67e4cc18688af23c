"""Points followed by the flow at one level of the pyramid."""

from typing import NamedTuple

import cv2
import numpy as np
from numba import njit

from hotpool.trajectories.histograms import STEP_SIZE, add_histograms, descriptor_order
from hotpool.trajectories.layout import PERIODS, STEPS
from hotpool.trajectories.scales import Level

SPACING = 5
SEED_QUALITY = 0.001

# Limits on a finished track, in full-size pixels.
MIN_DEVIATION = 3**0.5
MAX_DEVIATION = 50
MAX_STEP = 20
MAX_STEP_SHARE = 0.7
MIN_SHIFT = 1

FREE = -1
PERIOD_STEPS = STEPS // PERIODS
_ORDER = descriptor_order()


class Tracks(NamedTuple):
    """Finished tracks, in full-size pixels."""

    # (N, 16, 2): where the point was in each frame.
    points: np.ndarray
    # (N, 15, 2): its steps without the camera's motion.
    shifts: np.ndarray
    # (N, 396): HOG, HOF, MBHx and MBHy.
    histograms: np.ndarray


class Tracker:
    """Each live track has a slot in the arrays, which the next seed reuses."""

    def __init__(self, level: Level) -> None:
        self._level = level
        # Tracks drift into shared cells, so there are often more tracks than cells.
        slots = 2 * level.width * level.height // SPACING**2
        self._ages = np.full(slots, FREE)
        self._points = np.empty((slots, STEPS + 1, 2), np.float32)
        self._shifts = np.empty((slots, STEPS, 2), np.float32)
        self._sums = np.empty((slots, PERIODS, STEP_SIZE), np.float32)

    def seed(self, image: np.ndarray) -> None:
        """Start a track in each textured cell that has none."""
        texture = cv2.cornerMinEigenVal(image, 3)
        centre = SPACING // 2
        rows, columns = self._level.height // SPACING, self._level.width // SPACING
        at_centres = texture[centre::SPACING, centre::SPACING][:rows, :columns]
        wanted = at_centres > SEED_QUALITY * max(texture.max(), 0)
        _clear_occupied(self._ages, self._points, wanted)
        seeds = np.argwhere(wanted)[:, ::-1] * SPACING + centre

        slots = self._free_slots(len(seeds))
        self._ages[slots] = 0
        self._points[slots, 0] = seeds
        self._sums[slots] = 0

    def advance(self, image: np.ndarray, flow: np.ndarray, warped: np.ndarray) -> Tracks:
        """Describe each point in `image`, move it, and give the tracks that this completes.

        `flow` and `warped` are (2, H, W), with and without the camera's motion.
        """
        pixels, rows = _step(self._ages, self._points, self._shifts, flow, warped)
        if len(pixels):
            add_histograms(image, warped, pixels, rows, self._sums.reshape(-1, STEP_SIZE))
        slots = np.flatnonzero(self._ages == STEPS)
        self._ages[slots] = FREE
        points = self._points[slots] * self._level.scale
        shifts = self._shifts[slots] * self._level.scale
        kept = is_motion(points, shifts)
        sums = self._sums.reshape(-1, PERIODS * STEP_SIZE)[slots[kept]]
        return Tracks(points[kept], shifts[kept], sums.take(_ORDER, axis=1) / PERIOD_STEPS)

    def _free_slots(self, count: int) -> np.ndarray:
        missing = count - int(np.count_nonzero(self._ages == FREE))
        if missing > 0:
            extra = missing + len(self._ages) // 8
            self._ages = np.append(self._ages, np.full(extra, FREE))
            self._points, self._shifts, self._sums = (
                np.pad(array, ((0, extra), (0, 0), (0, 0)))
                for array in (self._points, self._shifts, self._sums)
            )
        return np.flatnonzero(self._ages == FREE)[:count]


@njit(cache=True, nogil=True)
def is_motion(points: np.ndarray, shifts: np.ndarray) -> np.ndarray:
    """Which tracks are neither still, erratic, one jump, nor the camera's doing."""
    kept = np.empty(len(points), np.bool_)
    for track in range(len(points)):
        x, y = points[track, :, 0], points[track, :, 1]
        length = longest = largest_shift = 0.0
        for i in range(STEPS):
            step = np.sqrt((x[i + 1] - x[i]) ** 2 + (y[i + 1] - y[i]) ** 2)
            shift = np.sqrt(shifts[track, i, 0] ** 2 + shifts[track, i, 1] ** 2)
            length += step
            longest, largest_shift = max(longest, step), max(largest_shift, shift)
        kept[track] = (
            largest_shift > MIN_SHIFT
            and longest <= max(MAX_STEP, MAX_STEP_SHARE * length)
            and MIN_DEVIATION <= max(x.std(), y.std()) <= MAX_DEVIATION
        )
    return kept


@njit(cache=True, nogil=True)
def _clear_occupied(ages: np.ndarray, points: np.ndarray, cells: np.ndarray) -> None:
    for slot, age in enumerate(ages):
        if age != FREE:
            column, row = int(points[slot, age, 0] / SPACING), int(points[slot, age, 1] / SPACING)
            if row < cells.shape[0] and column < cells.shape[1]:
                cells[row, column] = False


@njit(cache=True, nogil=True)
def _step(
    ages: np.ndarray, points: np.ndarray, shifts: np.ndarray, flow: np.ndarray, warped: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Move the points, and free the tracks that leave the image.

    For the others, give the pixel that each left and the row of the sums that describes it.
    """
    _, height, width = flow.shape
    pixels, rows = np.empty((len(ages), 2), np.int64), np.empty(len(ages), np.int64)
    count = 0
    for slot, age in enumerate(ages):
        if age == FREE:
            continue
        x, y = points[slot, age, 0], points[slot, age, 1]
        column, row = min(int(x + 0.5), width - 1), min(int(y + 0.5), height - 1)
        x, y = x + flow[0, row, column], y + flow[1, row, column]
        if not (0 < x < width and 0 < y < height):
            ages[slot] = FREE
            continue
        points[slot, age + 1] = x, y
        shifts[slot, age] = warped[0, row, column], warped[1, row, column]
        ages[slot] += 1
        pixels[count] = column, row
        rows[count] = slot * PERIODS + age // PERIOD_STEPS
        count += 1
    return pixels[:count], rows[:count]
