"""All of a run's windows in one table, so that a search need not open each video's result."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np

from hotpool import disk
from hotpool.datasets.catalog import Video
from hotpool.errors import DamagedFile
from hotpool.runs.keys import SETTINGS_HASH_LENGTH
from hotpool.runs.run import Run
from hotpool.store import packs
from hotpool.store.hashing import digest
from hotpool.store.result import Arrays, Result
from hotpool.store.step_cache import StepCache

ROWS_AT_ONCE = 4096


class WindowIndex:
    """For each window, its `video` (a place in `videos`), its `row` there, and its `seconds`.

    The table is a result in the run's own cache, keyed by the results that it gathers. No step
    needs it, so `clean` removes it.
    """

    def __init__(self, run: Run, names: Sequence[str], videos: Sequence[Video]) -> None:
        """`names` are the steps whose features it holds, which all of `videos` must have."""
        self._run, self._names, self.videos = run, names, videos
        settings_hash = digest([run.lineage[name].settings_hash for name in names])
        self._cache = StepCache(
            run.folder / "cache" / "search" / settings_hash[:SETTINGS_HASH_LENGTH]
        )
        self._key = digest([run.key(name, video) for name in names for video in videos])
        try:
            self._open()
        except DamagedFile:
            self._open(afresh=True)

    def products(self, name: str, direction: np.ndarray) -> np.ndarray:
        """The product of `direction` with each window's features, taken at unit length."""
        try:
            return self._products(name, direction)
        except DamagedFile:
            self._open(afresh=True)
            return self._products(name, direction)

    def _products(self, name: str, direction: np.ndarray) -> np.ndarray:
        # numpy takes ten times as long to widen float16.
        import torch

        vector, found = torch.from_numpy(direction), []
        for start in range(0, len(self.video), ROWS_AT_ONCE):
            rows = torch.from_numpy(self._table.rows(name, start, start + ROWS_AT_ONCE))
            found += [some.float() @ vector for some in rows.split(256)]
        return torch.cat(found).numpy()

    def _open(self, afresh: bool = False) -> None:
        self._table = self._stored(afresh) or Result.gather(self._gathered())
        self.video, self.row, self.seconds = (self._table[n] for n in ("video", "row", "seconds"))

    def _stored(self, afresh: bool) -> Result | None:
        """The cached table, made if need be. None if it cannot be saved, as in a read-only run."""
        cache = self._cache
        with suppress(OSError):
            if afresh or not cache.find(self._key):
                for outdated in disk.matching(cache.folder, "*.h5"):
                    packs.delete(outdated)
                cache.refresh()
                cache.compute(self._key, self._gathered, compressed=())
                cache.pack([self._key])
            return cache.read(self._key)
        return None

    def _gathered(self) -> Iterator[Arrays]:
        for number, video in enumerate(self.videos):
            results = {name: self._run.result(name, video) for name in self._names}
            # All backbones have the same windows.
            seconds = results[self._names[0]]["seconds"]
            count = len(seconds)
            yield {"video": np.full(count, number), "row": np.arange(count), "seconds": seconds}
            for name, result in results.items():
                for start in range(0, count, ROWS_AT_ONCE):
                    rows = result.rows("pooled", start, start + ROWS_AT_ONCE)
                    lengths = np.linalg.norm(rows, axis=1, keepdims=True).clip(1e-12)
                    yield {name: (rows / lengths).astype(np.float16)}
