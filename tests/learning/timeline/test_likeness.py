import numpy as np
import pytest

from hotpool.learning.timeline import likeness, recordings
from hotpool.learning.timeline.context import Context
from tests.learning.timeline.test_head import made


@pytest.mark.parametrize("count", [1, 5, 50])
def test_it_is_a_mean_over_near_steps_weighted_by_their_distance(monkeypatch, count):
    monkeypatch.setattr(recordings, "BLOCK_STEPS", 17)
    context, steps = Context.fit([made(0)], [], False, 0), made(1, count=count).open()
    rows, values = context.shortened(steps, 0, count), np.arange(count) % 7.0
    is_near = np.abs(np.arange(count)[:, None] - np.arange(count)) <= likeness.REACH_STEPS
    pairs = is_near * np.exp(-((rows[:, None] - rows) ** 2).sum(2) / 0.7)
    weights = likeness.weights(likeness.distances(steps, context), 0.7)
    expected = pairs @ values / pairs.sum(1)
    assert likeness.mean_of_alike(values, weights) == pytest.approx(expected, abs=1e-4)


def test_the_scale_is_a_share_of_the_mean_distance_between_steps_two_apart():
    training = [made(0, count=50), made(1, count=20), made(2, count=1)]
    context = Context.fit(training, [], False, 0)
    rows = [context.shortened(r.open(), 0, len(r)) for r in training]
    squares = np.concatenate([np.square(r[2:] - r[:-2]).sum(1) for r in rows])
    scale = likeness.usual_scale([likeness.distances(r.open(), context) for r in training])
    assert scale == pytest.approx(likeness.SCALE_SHARE * squares.mean())
