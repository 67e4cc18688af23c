import numpy as np
import pytest

from hotpool.trajectories.histograms import STEP_SIZE, add_histograms, descriptor_order
from hotpool.trajectories.scales import Level
from hotpool.trajectories.tracking import Tracker, is_motion
from tests.trajectories.scenes import texture


@pytest.mark.parametrize(
    ("steps", "shift", "kept"),
    [
        pytest.param([1] * 15, 1.1, True, id="steady"),
        pytest.param([0.3] * 15, 1.1, False, id="still"),
        pytest.param([12] * 15, 12, False, id="erratic"),
        pytest.param([0.5] * 14 + [25], 25, False, id="one jump"),
        pytest.param([2] * 14 + [25], 25, True, id="a jump within motion"),
        pytest.param([3] * 15, 1, False, id="camera"),
    ],
)
def test_pruning(steps, shift, kept):
    points, shifts = np.zeros((1, 16, 2), np.float32), np.zeros((1, 15, 2), np.float32)
    points[0, 1:, 1], shifts[0, 7, 0] = np.cumsum(steps), shift

    assert is_motion(points, shifts).tolist() == [kept]


def test_each_cell_starts_one_track_and_those_that_leave_are_dropped():
    tracker, image = Tracker(Level(2, 60, 40)), texture(60, 40)
    flow = np.zeros((2, 40, 60), np.float32)
    flow[0] = 2

    tracker.seed(image)
    tracker.seed(image)
    finished = [tracker.advance(image, flow, flow / 2) for _ in range(16)]

    assert [len(tracks.points) for tracks in finished] == [0] * 14 + [6 * 8, 0]
    assert set(finished[14].points[:, 0, 0] / 2) == {2, 7, 12, 17, 22, 27}
    assert (np.diff(finished[14].points, axis=1) == (4, 0)).all()
    assert (finished[14].shifts == (2, 0)).all()


def test_tracks_that_pile_up_in_few_cells_all_finish():
    tracker, image = Tracker(Level(1, 60, 40)), texture(60, 40)
    # Everything goes to one corner at once, which empties the other cells for new seeds.
    rows, columns = np.indices((40, 60), np.float32)
    flow = np.stack([np.maximum(1 - columns, -10), np.maximum(1 - rows, -10)])

    finished = []
    for _ in range(17):
        tracker.seed(image)
        finished.append(tracker.advance(image, flow, flow))

    assert min(len(tracks.points) for tracks in finished[14:]) > 20
    assert np.allclose(finished[-1].points[:, -1], 1)
    assert np.allclose((finished[-1].histograms[:, :96] ** 2).sum(axis=1), 3, atol=0.2)


def test_a_period_is_five_steps_in_a_row_of_the_flow_without_the_camera():
    tracker, image = Tracker(Level(1, 32, 32)), texture(32, 32)
    flow = np.ones((2, 32, 32), np.float32)
    warped = np.random.default_rng(0).normal(0, 2, (15, 2, 32, 32)).astype(np.float32)
    # The frame is a single patch, so all tracks see the same.
    steps = np.zeros((15, STEP_SIZE), np.float32)

    tracker.seed(image)
    for step, field in enumerate(warped):
        finished = tracker.advance(image, flow, field)
        add_histograms(image, field, np.array([[16, 16]]), np.array([step]), steps)

    expected = steps.reshape(3, 5, -1).mean(axis=1).ravel()[descriptor_order()]
    np.testing.assert_allclose(finished.histograms, [expected] * 9, atol=1e-5)


def test_no_track_starts_where_there_is_no_texture():
    tracker, image = Tracker(Level(1, 60, 40)), texture(60, 40)
    image[:, :30] = 128
    flow = np.zeros((2, 40, 60), np.float32)
    flow[1] = 1.5

    tracker.seed(image)
    finished = [tracker.advance(image, flow, flow) for _ in range(15)]

    assert finished[-1].points[..., 0].min() == 32
