"""What a head's outputs are trained towards. Every solver works with each of these."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy, one_hot

from hotpool.learning.platt import platt_scaling
from hotpool.learning.samples import Samples

# The factors on a least-squares fit's class scores to choose from.
SHARPNESS = torch.logspace(0, 2.5, 64)
# The least and the greatest factor on a least-squares fit's values.
STRETCH = (0.1, 30.0)

# Batches of scores (B, C) from models that were fitted without those videos, with their labels.
HeldOut = Sequence[tuple[Tensor, Tensor]]


class Loss(ABC):
    """`class_weights` are (C,), one for each output, and lie on the device that computes."""

    # What `tally` adds up. The loss comes first, and a higher second figure is better.
    figures: tuple[str, ...] = ("loss",)

    def class_weights(self, train: Samples, outputs: int, balanced: bool) -> Tensor:
        return torch.ones(outputs)

    @abstractmethod
    def tally(self, logits: Tensor, labels: Tensor, class_weights: Tensor) -> Tensor:
        """A batch's weighted sums of each of `figures` and, last, of the videos."""

    # The rest is for a solver that fits least squares, whatever the loss.

    def columns(self, labels: Tensor, outputs: int) -> Tensor:
        """The numbers (B, C) to fit."""
        return labels

    def video_weights(self, labels: Tensor, class_weights: Tensor) -> Tensor:
        """A weight (B,) for each video. Their mean over the training videos is 1."""
        return class_weights.new_ones(len(labels))

    def mean_columns(self, labels: Tensor, class_weights: Tensor) -> Tensor:
        return labels.mean(0)

    @abstractmethod
    def calibrate(
        self, held_out: HeldOut, class_weights: Tensor, shrinkage: Tensor
    ) -> tuple[Tensor, Tensor]:
        """The factors and the shifts (C,) that turn the fit's scores into logits.

        Models that saw fewer videos give smaller scores: `shrinkage` (C,) times the fit's.
        """


class CrossEntropy(Loss):
    """One class for each video. Labels are class numbers (B,)."""

    figures = ("loss", "accuracy")

    def class_weights(self, train: Samples, outputs: int, balanced: bool) -> Tensor:
        return train.class_weights(outputs, balanced)

    def tally(self, logits: Tensor, labels: Tensor, class_weights: Tensor) -> Tensor:
        weights = class_weights[labels]
        losses = cross_entropy(logits, labels, class_weights, reduction="none")
        return torch.stack([losses, weights * (logits.argmax(-1) == labels), weights], -1).sum(-2)

    def columns(self, labels: Tensor, outputs: int) -> Tensor:
        return one_hot(labels, outputs)

    def video_weights(self, labels: Tensor, class_weights: Tensor) -> Tensor:
        return class_weights[labels]

    def mean_columns(self, labels: Tensor, class_weights: Tensor) -> Tensor:
        shares = class_weights[labels] / len(labels)
        return torch.zeros_like(class_weights).index_add(0, labels, shares)

    def calibrate(
        self, held_out: HeldOut, class_weights: Tensor, shrinkage: Tensor
    ) -> tuple[Tensor, Tensor]:
        """One factor for all classes, which changes no prediction."""
        classes, sharpness = len(class_weights), SHARPNESS.to(class_weights.device)
        # The targets assume one more error than was seen. Otherwise a few videos that were all
        # predicted correctly would ask for certainty.
        doubt = 1 / (sum(len(labels) for _, labels in held_out) + 2)
        losses = torch.zeros_like(sharpness)
        for scores, labels in held_out:
            targets = (1 - doubt) * one_hot(labels, classes) + doubt / classes
            logits = sharpness[:, None, None] * scores
            losses += -(targets * logits.log_softmax(-1)).sum(-1) @ class_weights[labels]
        return sharpness[losses.argmin()].expand(classes), torch.zeros_like(class_weights)


class BinaryCrossEntropy(Loss):
    """Each class is present or not. Labels are (B, C) of 0 and 1; a weight is that of a 1."""

    def class_weights(self, train: Samples, outputs: int, balanced: bool) -> Tensor:
        if not balanced:
            return torch.ones(outputs)
        positives = train.labels.sum(0)
        # A class that every video has leaves nothing to balance.
        return torch.where(positives < len(train), (len(train) - positives) / positives, 1)

    def tally(self, logits: Tensor, labels: Tensor, class_weights: Tensor) -> Tensor:
        losses = binary_cross_entropy_with_logits(
            logits, labels, pos_weight=class_weights, reduction="none"
        )
        return _sum_and_count(losses.mean(1))

    def calibrate(
        self, held_out: HeldOut, class_weights: Tensor, shrinkage: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Each class gets its own factor and shift, as a rare class's scores seldom reach ½."""
        scores, labels = (part.cpu().double() for part in _joined(held_out))
        shares = labels.mean(0)
        fitted = platt_scaling(scores - shares, labels, class_weights.cpu().double())
        slopes, intercepts, shares = (x.float().to(shrinkage.device) for x in (*fitted, shares))
        factors = slopes * shrinkage
        return factors, intercepts - factors * shares


class SquaredError(Loss):
    """Labels are standard scores (B, 1)."""

    def tally(self, logits: Tensor, labels: Tensor, class_weights: Tensor) -> Tensor:
        return _sum_and_count((logits - labels).square().mean(1))

    def calibrate(
        self, held_out: HeldOut, class_weights: Tensor, shrinkage: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Scale the values back out, where the penalty pulled them too far towards the mean."""
        scores, labels = _joined(held_out)
        # As if two more videos had asked for a slope of 1, which steadies it where there are few.
        steadying = 2 * scores.square().mean(0) + 1e-12
        slopes = ((scores * labels).sum(0) + steadying) / (scores.square().sum(0) + steadying)
        return (slopes * shrinkage).clamp(*STRETCH), torch.zeros_like(slopes)


def _sum_and_count(losses: Tensor) -> Tensor:
    return torch.stack([losses, torch.ones_like(losses)], -1).sum(0)


def _joined(held_out: HeldOut) -> tuple[Tensor, Tensor]:
    scores, labels = zip(*held_out, strict=True)
    return torch.cat(scores), torch.cat(labels)


CROSS_ENTROPY = CrossEntropy()
