"""The shape of a trajectory, which extraction and encoding share."""

from itertools import accumulate

STEPS = 15
# Histograms are averaged over this many stretches of a track.
PERIODS = 3
INFO_SIZE = 10

# The parts of a descriptor, in order.
SIZES = {"shape": 2 * STEPS, "hog": 96, "hof": 108, "mbh_x": 96, "mbh_y": 96}
PARTS = {
    name: slice(stop - size, stop)
    for (name, size), stop in zip(SIZES.items(), accumulate(SIZES.values()), strict=True)
}
DESCRIPTOR_SIZE = sum(SIZES.values())
# Principal components keep half of each part.
REDUCED_SIZE = DESCRIPTOR_SIZE // 2
