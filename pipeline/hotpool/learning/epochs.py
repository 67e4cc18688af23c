"""The loop over epochs that every solver shares: curves, the best epoch, and resuming."""

from typing import Protocol

import numpy as np
import torch
from torch import Tensor, nn

from hotpool.learning.losses import Loss
from hotpool.learning.progress import Progress, prefixed, section
from hotpool.learning.samples import Sample, Samples

VALIDATION_BATCH = 32


class Solver(Protocol[Sample]):
    model: nn.Module
    train: Samples[Sample]
    class_weights: Tensor
    loss: Loss
    # These first epochs are never taken for the best.
    warm_up_epochs: int

    def learn(self, epoch: int) -> list[float]:
        """Updates `model` in one pass over `train`, and gives the loss's figures on the way."""

    def logits(self, batch: list[Sample]) -> Tensor: ...

    def state(self) -> dict[str, Tensor]:
        """What `resume` needs beside the model's weights."""

    def resume(self, state: dict[str, Tensor]) -> None: ...


def run_epochs(
    solver: Solver[Sample], validation: Samples[Sample], epochs: int, seed: int, progress: Progress
) -> dict[str, np.ndarray]:
    """Trains the solver's model, and gives the loss's figures by epoch, also for `validation`.

    The model is left at its best epoch on `validation`, or else at its last. The best is the most
    accurate, if the loss counts right answers, and then the one of least loss.
    """
    model, history, best = solver.model, [], section("best", progress.resumed)
    if progress.resumed:
        history = progress.resumed["history"].tolist()
        model.load_state_dict(section("model", progress.resumed))
        solver.resume(section("solver", progress.resumed))

    for epoch in range(len(history), epochs):
        # A seed for each epoch, so that resuming needs no generator's state.
        torch.manual_seed(int(np.random.SeedSequence([seed, epoch]).generate_state(1)[0]))
        model.train()
        figures = solver.learn(epoch)
        model.eval()
        if len(validation):
            figures += _evaluate(solver, validation)
            rivals = history[solver.warm_up_epochs :]
            if all(_merit(figures) > _merit(earlier) for earlier in rivals):
                best = {name: tensor.clone() for name, tensor in model.state_dict().items()}
        history.append(figures)
        if len(history) < epochs:
            progress.offer(
                {"history": torch.tensor(history, dtype=torch.float64)}
                | prefixed("model", model.state_dict())
                | prefixed("solver", solver.state())
                | prefixed("best", best)
            )

    if best:
        model.load_state_dict(best)
    names = [prefix + name for prefix in ("", "validation_") for name in solver.loss.figures]
    return dict(zip(names, np.array(history, np.float32).T, strict=False))


@torch.no_grad()
def _evaluate(solver: Solver[Sample], samples: Samples[Sample]) -> list[float]:
    loss, weights = solver.loss, solver.class_weights
    totals = weights.new_zeros(len(loss.figures) + 1)
    for batch, indices in samples.batches(VALIDATION_BATCH):
        labels = samples.labels[indices].to(weights.device)
        totals += loss.tally(solver.logits(batch), labels, weights)
    return (totals[:-1] / totals[-1]).tolist()


def _merit(figures: list[float]) -> tuple[float, ...]:
    """The second half of an epoch's figures are of the validation videos."""
    loss, *accuracy = figures[len(figures) // 2 :]
    return *accuracy, -loss
