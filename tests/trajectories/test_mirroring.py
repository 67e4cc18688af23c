import numpy as np

from hotpool.trajectories.histograms import STEP_SIZE, add_histograms, descriptor_order
from hotpool.trajectories.layout import PARTS, PERIODS
from hotpool.trajectories.mirroring import mirrored
from tests.trajectories.scenes import extract, scene


def descriptor(image, flow, pixels):
    """Of a track that is at one of `pixels` in each period. Its displacements are zero."""
    sums = np.zeros((PERIODS, STEP_SIZE), np.float32)
    add_histograms(image.copy(), flow.copy(), pixels, np.arange(PERIODS), sums)
    return np.r_[np.zeros(PARTS["shape"].stop), sums.ravel()[descriptor_order()]][None]


def test_histograms_are_those_of_the_mirrored_frame_and_flow():
    random = np.random.default_rng(0)
    image = random.integers(256, size=(60, 80), dtype=np.uint8)
    flow = random.normal(0.2, 0.6, (2, 60, 80)).astype(np.float32)
    pixels = np.array([[20, 20], [37, 41], [60, 30]])
    mirrored_flow = flow[..., ::-1] * np.float32([-1, 1])[:, None, None]

    original = descriptor(image, flow, pixels)
    expected = descriptor(image[:, ::-1], mirrored_flow, [80, 0] + pixels * [-1, 1])

    np.testing.assert_allclose(mirrored(original), expected, atol=3e-4)
    assert np.abs(original - expected).max() > 0.05


def test_trajectories_are_like_those_tracked_in_the_mirrored_video():
    video = scene(patch=(2, 1))
    original, expected = (extract(v, "dis").descriptors for v in (video, video[..., ::-1]))

    for name in "shape", "hof":
        before, after, wanted = (
            rows[:, PARTS[name]].mean(0, dtype=float)
            for rows in (original, mirrored(original), expected)
        )
        assert np.linalg.norm(after - wanted) < 0.15 * np.linalg.norm(before - wanted)
