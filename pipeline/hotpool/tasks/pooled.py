"""Tasks whose head reads one pooled vector for each sample."""

from abc import abstractmethod
from collections.abc import Sequence
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from hotpool.datasets.catalog import Folds, Role, Video
from hotpool.errors import InputError
from hotpool.plugins import PARTS_SOLVER
from hotpool.store.result import Arrays
from hotpool.tasks.base import Predictions, Scores, Task
from hotpool.tasks.verdicts import OutOfFold, Verdict
from hotpool.tasks.weak_folds import weak_folds

if TYPE_CHECKING:
    from torch import Tensor

    from hotpool.learning.losses import Loss

# A class's number, or one number for each of the head's outputs.
Encoded = int | list[float]


class Coding(NamedTuple):
    """What a head's `outputs` stand for. The `arrays` that say so are stored with its fit."""

    outputs: int
    arrays: Arrays


class PooledTask(Task):
    # The values of `head.solver` that can do this task, or None if all can.
    solvers: tuple[str, ...] | None = None

    def check_solver(self) -> None:
        solver = self.settings.head.solver
        if self.solvers and solver not in self.solvers:
            raise InputError(
                f"head.solver is {solver}, which cannot do the task {self.name}. Set it to "
                + " or ".join(self.solvers)
            )

    def fold_warnings(self, videos: Sequence[Video], folds: Folds) -> list[str]:
        # The other solvers only choose their best epoch by the `val` videos.
        learns_val = self.settings.head.solver == PARTS_SOLVER
        taught: list[Role] = ["train", "val"] if learns_val else ["train"]
        return weak_folds(videos, folds, cache(lambda label: self.classes([label])), taught)

    def scores_together(self, folds: Sequence[Predictions]) -> Scores:
        """For outputs that are probabilities. A class that a fold did not learn gets 0 there."""
        classes = np.unique(np.concatenate([fold.fit["classes"] for fold in folds]))
        outputs: list[np.ndarray] = []
        for fold in folds:
            rows = np.zeros((len(fold.outputs), len(classes)), np.float32)
            rows[:, classes.searchsorted(fold.fit["classes"])] = fold.outputs
            outputs.extend(rows)
        videos = [video for fold in folds for video in fold.videos]
        return self.scores(Predictions({"classes": classes}, videos, outputs))

    @abstractmethod
    def loss(self) -> "Loss": ...

    @abstractmethod
    def coding(self, labels: Sequence[str]) -> Coding:
        """From the training samples' labels. It raises `InputError` if they can teach nothing."""

    @abstractmethod
    def encode(self, labels: Sequence[str], coding: Coding) -> Sequence[Encoded | None]:
        """The labels as the loss reads them. None leaves a validation sample out."""

    @abstractmethod
    def result(self, logits: "Tensor", fit: Arrays) -> Arrays:
        """What is stored of the head's outputs for one sample."""

    @abstractmethod
    def verdicts(self, labels: Sequence[str | None], model: OutOfFold) -> list[Verdict]:
        """For `hotpool review`: one for each sample. At least two of the labels differ."""
