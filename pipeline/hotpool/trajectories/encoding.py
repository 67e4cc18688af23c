"""One video's trajectories as a bag of words and a Fisher vector."""

from collections.abc import Iterable

import numpy as np

from hotpool.trajectories.dictionary import Dictionary, reduce
from hotpool.trajectories.fisher import FisherSums, root_normalise
from hotpool.trajectories.layout import REDUCED_SIZE


def encode(
    pieces: Iterable[np.ndarray], dictionary: Dictionary, words: int, components: int
) -> tuple[np.ndarray, np.ndarray]:
    """Encode descriptors that come in pieces of (N, 426).

    Gives (words,) and (2 × components × 213,), each of unit length, or zero for no trajectories.
    Entries that a small dictionary lacks are zero, so the lengths depend on the settings alone.
    """
    counts = np.zeros(words)
    fisher = np.zeros((2, components, REDUCED_SIZE), np.float32)
    if len(dictionary.centres):
        sums = FisherSums(dictionary.weights, dictionary.means, dictionary.variances)
        half_norms = (dictionary.centres**2).sum(axis=1) / 2
        for piece in pieces:
            reduced = reduce(piece, dictionary.offset, dictionary.projection)
            closeness = reduced @ dictionary.centres.T
            closeness -= half_norms
            counts += np.bincount(closeness.argmax(axis=1), minlength=words)
            sums.add(reduced)
        fisher[:, : len(dictionary.weights)] = sums.vector()
    return root_normalise(counts), fisher.ravel()
