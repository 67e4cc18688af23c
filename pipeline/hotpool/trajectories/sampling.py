"""A uniform sample of a stream of trajectories, in bounded memory."""

import numpy as np

from hotpool.trajectories.extraction import Trajectories


class Reservoir:
    """Each trajectory draws a lot, and the `size` lowest lots stay, in the order they came."""

    def __init__(self, size: int, seed: int) -> None:
        self._size = size
        self._random = np.random.default_rng(seed)
        self._batches: list[Trajectories] = []
        self._lots = np.empty(0)
        self._highest = 1.0

    def add(self, batch: Trajectories) -> None:
        lots = self._random.random(len(batch.info))
        hopeful = lots < self._highest
        if hopeful.any():
            self._batches.append(batch.select(hopeful))
            self._lots = np.append(self._lots, lots[hopeful])
        if len(self._lots) > 1.5 * self._size:
            self._trim()

    def sample(self) -> Trajectories:
        if len(self._lots) > self._size:
            self._trim()
        return Trajectories.join(self._batches)

    def _trim(self) -> None:
        kept = np.sort(np.argpartition(self._lots, self._size)[: self._size])
        self._batches = [Trajectories.join(self._batches).select(kept)]
        self._lots = self._lots[kept]
        self._highest = self._lots.max()
