"""Each video's bag of words and sketched Fisher vector, under a fold's dictionary."""

from collections.abc import Iterator
from itertools import chain
from typing import Any

import numpy as np

from hotpool.datasets.catalog import Video
from hotpool.settings import Settings
from hotpool.steps import idt
from hotpool.steps.base import Compute, Cost, Inputs, Machine, Step, VideoStep, Workload
from hotpool.store.result import Arrays, Result
from hotpool.trajectories.layout import REDUCED_SIZE
from hotpool.trajectories.mirroring import mirrored

READ_ROWS = 1024
# With `encode.mirror`, the Fisher vector without the mirror images, which still tells directions.
UNMIRRORED = "unmirrored"


class Encode(VideoStep):
    name = stage = section = "encode"
    public = "encoded.h5"

    def inputs(self) -> tuple[str, ...]:
        return ("idt", "dictionary")

    def identity(self) -> dict[str, Any]:
        return super().identity() | {"seed": self.settings.seed}

    def cost(self, video: Workload, device: str) -> Cost:
        dictionary = self.settings.dictionary
        trajectories = idt.Idt(self.settings).trajectories(video)
        seconds = trajectories * (4e-6 + 8e-9 * (dictionary.words + 2 * dictionary.components))
        passes, vectors = (3, 2) if self.settings.encode.mirror else (1, 1)
        values = dictionary.words + vectors * stored_fisher_size(self.settings)
        return Cost(passes * seconds, 4 * values)

    def load(self, fits: Inputs, machine: Machine) -> Compute:
        from hotpool.pooling.buckets import sketch_table
        from hotpool.trajectories.dictionary import Dictionary
        from hotpool.trajectories.encoding import encode

        dictionary = Dictionary(*(fits["dictionary"][name] for name in Dictionary._fields))
        asked, size = self.settings.dictionary, self.settings.encode.size
        if size:
            buckets, signs = sketch_table(self._fisher_size(), size, self.settings.seed)

        def encoded(pieces: Iterator[np.ndarray]) -> dict[str, np.ndarray]:
            words, fisher = encode(pieces, dictionary, asked.words, asked.components)
            if size:
                fisher = np.bincount(buckets, signs * fisher, size).astype(np.float32)
            return {"words": words, "fisher": fisher}

        def compute(video: Video, inputs: Inputs) -> Arrays:
            stored = inputs["idt"]
            arrays = encoded(_pieces(stored))
            if self.settings.encode.mirror:
                both = chain.from_iterable((piece, mirrored(piece)) for piece in _pieces(stored))
                arrays = encoded(both) | {UNMIRRORED: arrays["fisher"]}
            return arrays | {"count": stored["count"]}

        return compute

    def _fisher_size(self) -> int:
        return 2 * self.settings.dictionary.components * REDUCED_SIZE


def _pieces(stored: Result) -> Iterator[np.ndarray]:
    for start in range(0, stored.shape("descriptors")[0], READ_ROWS):
        yield stored.rows("descriptors", start, start + READ_ROWS)


def encodings(settings: Settings) -> list[str]:
    """The names of the vectors that each video gets."""
    return ["fisher", "words"] + [UNMIRRORED] * settings.encode.mirror


def stored_fisher_size(settings: Settings) -> int:
    return settings.encode.size or 2 * settings.dictionary.components * REDUCED_SIZE


def steps(settings: Settings) -> list[Step]:
    return [Encode(settings)] if idt.steps(settings) else []
