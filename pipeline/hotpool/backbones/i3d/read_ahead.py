"""Decoding while the network runs."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice

import numpy as np


def read_ahead(frames: Iterator[np.ndarray], count: int) -> Iterator[np.ndarray]:
    """The same frames, of which a thread reads the next `count` while these are used."""

    def read() -> list[np.ndarray]:
        return list(islice(frames, count))

    with ThreadPoolExecutor(1) as reader:
        upcoming = reader.submit(read)
        while ready := upcoming.result():
            upcoming = reader.submit(read)
            yield from ready
