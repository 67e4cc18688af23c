import numpy as np

from hotpool.trajectories.extraction import Trajectories
from hotpool.trajectories.sampling import Reservoir


def sample(count, size, seed, batch=7):
    reservoir = Reservoir(size, seed)
    for start in range(0, count, batch):
        numbers = np.arange(start, min(start + batch, count), dtype=np.float16)
        columns = (
            np.resize(numbers, (*a.shape[:0:-1], len(numbers))).T for a in Trajectories.empty()
        )
        reservoir.add(Trajectories(*columns))
    kept = reservoir.sample()
    assert (kept.info[:, 0] == kept.descriptors[:, -1]).all()
    return kept.info[:, 0]


def test_a_short_stream_is_kept_whole():
    assert sample(20, size=20, seed=0).tolist() == list(range(20))
    assert len(sample(0, size=20, seed=0)) == 0


def test_the_sample_keeps_its_order_and_ignores_batching():
    kept = sample(500, size=30, seed=1)

    assert len(kept) == 30
    assert (np.diff(kept) > 0).all()
    assert (kept == sample(500, size=30, seed=1, batch=200)).all()


def test_early_and_late_trajectories_are_equally_likely():
    kept = np.concatenate([sample(400, size=40, seed=seed, batch=25) for seed in range(100)])

    assert np.abs(np.histogram(kept, 4, (0, 400))[0] - 1000).max() < 100
