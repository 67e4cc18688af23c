"""The confusion matrix of all folds together: only its occupied cells, each with a few clips."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from hotpool.datasets.catalog import Video
from hotpool.tasks.base import Predictions

# A cell names at most `CLIPS_IN_A_CELL` clips. Each names at least one, and all cells share
# `FURTHER_CLIPS` more. predictions.csv has the rest.
CLIPS_IN_A_CELL = 60
FURTHER_CLIPS = 10_000


class Guess(NamedTuple):
    video: Video
    fold: str
    probability: float


@dataclass(frozen=True)
class Confusion:
    """`cells` is by true and predicted class: mistakes first, then by size.

    A cell's guesses are in order of confidence.
    """

    classes: list[str]
    cells: dict[tuple[str, str], list[Guess]]

    @classmethod
    def of(cls, predicted: Mapping[str, Predictions]) -> "Confusion":
        cells = defaultdict(list)
        for fold, of_fold in predicted.items():
            probabilities = np.array(of_fold.outputs)
            names = of_fold.fit["classes"][probabilities.argmax(axis=1)].tolist()
            chances = probabilities.max(axis=1).tolist()
            for video, name, chance in zip(of_fold.videos, names, chances, strict=True):
                if video.label is not None:
                    cells[video.label, name].append(Guess(video, fold, chance))
        for guesses in cells.values():
            guesses.sort(key=lambda guess: -guess.probability)
        order = sorted(cells, key=lambda cell: (cell[0] == cell[1], -len(cells[cell]), cell))
        return cls(sorted({name for cell in cells for name in cell}), {c: cells[c] for c in order})

    def listed(self) -> list[tuple[tuple[str, str], Guess]]:
        """The clips that the page names. Cells take turns, the largest first."""
        by_size = sorted(self.cells.items(), key=lambda item: -len(item[1]))
        turns = [
            (cell, guesses[turn])
            for turn in range(CLIPS_IN_A_CELL)
            for cell, guesses in by_size
            if turn < len(guesses)
        ]
        return turns[: len(self.cells) + FURTHER_CLIPS]

    def commonest_mistakes(self) -> dict[str, tuple[str, int]]:
        """For each true class, what it is most often taken for, and how often."""
        backwards = reversed(self.cells.items())
        return {truth: (name, len(clips)) for (truth, name), clips in backwards if truth != name}

    def for_script(self, thumbnails: Mapping[str, str]) -> dict[str, Any]:
        """What `confusion.js` reads: cells are [row, column, count, clips]."""
        clips = defaultdict(list)
        for cell, (video, fold, probability) in self.listed():
            clips[cell].append((video.id, fold, round(100 * probability)))
        number = {name: index for index, name in enumerate(self.classes)}
        cells = [
            (number[truth], number[name], len(guesses), clips[truth, name])
            for (truth, name), guesses in self.cells.items()
        ]
        return {"classes": self.classes, "cells": cells, "thumbnails": list(thumbnails.items())}
