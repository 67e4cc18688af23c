"""Training by Adam on the cross-entropy, with a halving learning rate."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from hotpool.errors import InputError
from hotpool.learning.progress import Progress, prefixed, section
from hotpool.learning.samples import Sample, Samples

CURVES = ("loss", "accuracy", "validation_loss", "validation_accuracy")


@dataclass(frozen=True)
class Schedule:
    epochs: int
    learning_rate: float
    halve_every: int
    batch_size: int
    seed: int


def train_adam(
    model: nn.Module,
    forward: Callable[[list[Sample]], list[Tensor]],
    train: Samples[Sample],
    validation: Samples[Sample],
    class_weights: Tensor,
    schedule: Schedule,
    progress: Progress,
) -> dict[str, np.ndarray]:
    """Trains `model` in place, and gives the `CURVES` that it has videos for, by epoch.

    `forward` gives logits (B, C) for a batch: the model's own, and any others that should have
    a loss. The model is left at its most accurate epoch on `validation`, or else at its last.
    """
    optimizer = torch.optim.Adam(model.parameters(), fused=True)
    history, best = _resume(model, optimizer, progress.resumed)

    def run_epoch(samples: Samples[Sample], learn: bool) -> list[float]:
        model.train(learn)
        totals = class_weights.new_zeros(3)
        for batch, indices in samples.batches(schedule.batch_size, shuffle=learn):
            labels = samples.labels[indices].to(class_weights.device)
            with torch.set_grad_enabled(learn):
                logits = forward(batch)
                losses = [cross_entropy(x, labels, class_weights, reduction="sum") for x in logits]
            if learn:
                optimizer.zero_grad()
                (torch.stack(losses).sum() / schedule.batch_size).backward()
                optimizer.step()
            weights = class_weights[labels]
            correct = weights @ (logits[0].argmax(1) == labels).float()
            totals += torch.stack([losses[0].detach(), correct, weights.sum()])
        return (totals[:2] / totals[2]).tolist()

    for epoch in range(len(history), schedule.epochs):
        # A seed for each epoch, so that resuming needs no generator's state.
        torch.manual_seed(int(np.random.SeedSequence([schedule.seed, epoch]).generate_state(1)[0]))
        for group in optimizer.param_groups:
            group["lr"] = schedule.learning_rate / 2 ** (epoch // schedule.halve_every)
        figures = run_epoch(train, learn=True)
        if not np.isfinite(figures[0]):
            raise InputError(f"training diverged in epoch {epoch + 1}: lower the learning_rate")
        if len(validation):
            figures += run_epoch(validation, learn=False)
            if all(_merit(figures) > _merit(earlier) for earlier in history):
                best = {name: tensor.clone() for name, tensor in model.state_dict().items()}
        history.append(figures)
        if len(history) < schedule.epochs:
            progress.offer(_state(model, optimizer, history, best))

    if best:
        model.load_state_dict(best)
    model.eval()
    return dict(zip(CURVES, np.array(history, np.float32).T, strict=False))


def _merit(figures: list[float]) -> tuple[float, float]:
    *_, validation_loss, validation_accuracy = figures
    return validation_accuracy, -validation_loss


def _state(
    model: nn.Module,
    optimizer: torch.optim.Adam,
    history: list[list[float]],
    best: dict[str, Tensor],
) -> dict[str, Tensor]:
    state = {"history": torch.tensor(history, dtype=torch.float64)}
    state |= prefixed("model", model.state_dict()) | prefixed("best", best)
    for index, moments in optimizer.state_dict()["state"].items():
        state |= prefixed(f"adam.{index}", moments)
    return state


def _resume(
    model: nn.Module, optimizer: torch.optim.Adam, state: dict[str, Tensor]
) -> tuple[list[list[float]], dict[str, Tensor]]:
    """Restores what `_state` gave, and returns the history and the best weights so far."""
    if not state:
        return [], {}
    model.load_state_dict(section("model", state))
    fresh = optimizer.state_dict()
    moments = {i: section(f"adam.{i}", state) for i in fresh["param_groups"][0]["params"]}
    optimizer.load_state_dict(fresh | {"state": moments})
    return state["history"].tolist(), section("best", state)
