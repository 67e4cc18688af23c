import numpy as np
import pytest

from hotpool.trajectories.histograms import STEP_SIZE, add_histograms, descriptor_order


def gradient(plane):
    padded = np.pad(plane.astype(float), 1, mode="reflect")
    return padded[1:-1, 2:] - padded[1:-1, :-2], padded[2:, 1:-1] - padded[:-2, 1:-1]


def votes(dx, dy):
    angle = np.arctan2(dy, dx)[..., None] / (np.pi / 4)
    distance = np.abs((angle - np.arange(8) + 4) % 8 - 4)
    return np.hypot(dx, dy)[..., None] * np.maximum(1 - distance, 0)


def reference(image, flow, pixels):
    """(N, 4 cells, bins) for each of HOG, HOF, MBHx and MBHy."""
    still = np.hypot(*flow)[..., None] <= 0.4
    hof = np.concatenate([votes(*flow.astype(float)) * ~still, still], axis=-1)
    corners = np.clip(pixels - 16, 0, np.array(image.shape[::-1]) - 32)
    offsets = [(0, 0), (0, 16), (16, 0), (16, 16)]
    for plane in votes(*gradient(image)), hof, votes(*gradient(flow[0])), votes(*gradient(flow[1])):
        sums = [
            [plane[y : y + 16, x : x + 16].sum(axis=(0, 1)) for x, y in corner + offsets]
            for corner in corners
        ]
        cells = np.array(sums) + 0.05
        yield np.sqrt(cells / cells.sum(axis=(1, 2), keepdims=True))


def assert_equals_reference(image, flow, pixels):
    """Three pixels in a row stand for the three periods of one track."""
    sums = np.zeros((len(pixels), STEP_SIZE), np.float32)
    add_histograms(image, flow, pixels, np.arange(len(pixels)), sums)
    tracks = len(pixels) // 3
    expected = np.hstack([part.reshape(tracks, -1) for part in reference(image, flow, pixels)])
    np.testing.assert_allclose(sums.reshape(tracks, -1)[:, descriptor_order()], expected, atol=3e-4)


@pytest.mark.parametrize("size", [(32, 32), (77, 45), (40, 101)])
def test_histograms_equal_plain_numpy(size):
    random = np.random.default_rng(0)
    image = random.integers(256, size=size[::-1], dtype=np.uint8)
    flow = random.normal(0, 0.6, (2, *size[::-1])).astype(np.float32)
    pixels = random.integers(size, size=(30, 2))
    pixels[:2] = (0, 0), np.subtract(size, 1)

    assert_equals_reference(image, flow, pixels)


def test_a_faint_patch_is_exact_beyond_a_busy_frame():
    random = np.random.default_rng(0)
    image = random.integers(256, size=(300, 400), dtype=np.uint8)
    flow = random.normal(0, 30, (2, 300, 400)).astype(np.float32)
    image[-40:, -40:], flow[:, -40:, -40:] = 7, 0
    image[-10, -10] = 8

    assert_equals_reference(image, flow, np.array([[399, 299], [383, 283], [200, 150]]))
