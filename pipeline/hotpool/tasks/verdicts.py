"""What out-of-fold predictions say of each sample's label, for each kind of target.

It needs no torch, because every report asks for it.
"""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

SHARPNESS = np.logspace(0, 2, 24)
# At most this many samples choose among the factors in `SHARPNESS`: enough for one number.
CALIBRATING_SAMPLES = 2000
# A value this many deviations from its prediction is doubted. Chance does that to 0.3% of them.
DOUBTED_DEVIATIONS = 3
ROUNDS = 2
# The deviation of a normal distribution, over the median of its absolute values.
DEVIATION_PER_MEDIAN = 1.4826


class OutOfFold(NamedTuple):
    """A model that scores each sample without having seen its label."""

    # Whether each sample's label may be learned from, or calibrated on.
    teaches: np.ndarray
    # From the numbers to fit, (samples that teach, C), to the scores of all, (samples, C).
    predict: Callable[[np.ndarray], np.ndarray]


class Verdict(NamedTuple):
    """`prediction` is written as a label. `disagrees` is whether it contradicts the sample's label.

    For a labelled sample `doubt` is doubt in its label, and for any other in the prediction.
    """

    prediction: str
    doubt: float
    disagrees: bool


def on_classes(targets: np.ndarray, names: Sequence[str], model: OutOfFold) -> list[Verdict]:
    """`targets` are places in `names`, or -1. Doubt lies in [0, 1]."""
    labelled = targets >= 0
    truth = np.eye(len(names), dtype=np.float32)[targets[model.teaches]]
    scores = model.predict(truth)
    every = -(-len(truth) // CALIBRATING_SAMPLES)
    some, their_truth = scores[model.teaches][::every], truth[::every]
    # Squared error, because the wrong labels that are sought would dominate a logarithm.
    factor = min(SHARPNESS, key=lambda s: np.square(softmax(s * some, 1) - their_truth).sum())
    chances = softmax(factor * scores.astype(float), 1)
    best, samples = chances.argmax(1), np.arange(len(targets))
    own = np.where(labelled, targets, best)
    own_chance = chances[samples, own]
    chances[samples, own] = 0
    # The strongest rival's chance against the label, or against the prediction where there is none.
    rival = chances.max(1) / (chances.max(1) + own_chance)
    doubts = np.where(labelled, rival, 2 * rival)
    return _verdicts([names[n] for n in best], doubts, best != own)


def on_sets(
    targets: np.ndarray, label_of: Callable[[np.ndarray], str], model: OutOfFold
) -> list[Verdict]:
    """`targets` are rows of 0 and 1, or of NaN. Doubt is that of the worst class, in [0, 1]."""
    labelled = ~np.isnan(targets[:, 0])
    truth = targets[model.teaches]
    scores = model.predict(truth)
    chances = _by_discriminant(scores, scores[model.teaches], truth)
    present = chances >= 0.5
    errors = np.abs(chances - np.where(labelled[:, None], targets, present)).max(1)
    doubts = np.where(labelled, errors, 2 * errors)
    return _verdicts(list(map(label_of, present)), doubts, errors > 0.5)


def on_numbers(targets: np.ndarray, model: OutOfFold) -> list[Verdict]:
    """`targets` are numbers, or NaN. Doubt is the error in typical errors, or 1 with no label."""
    labelled = ~np.isnan(targets)
    known = targets[model.teaches]
    # One slipped decimal point must not drag the other predictions along.
    low, high = np.quantile(known, [0.1, 0.9])
    fitted = known.clip(2 * low - high, 2 * high - low) if high > low else known
    mean, spread = fitted.mean(), fitted.std()
    for _ in range(ROUNDS):
        scores = model.predict((fitted[:, None] - mean) / spread)
        values = mean + spread * scores[:, 0].astype(float)
        errors = np.abs(values - targets)
        typical = max(DEVIATION_PER_MEDIAN * np.median(errors[model.teaches]), 1e-3 * spread)
        # Next time, a value pulls its neighbours no harder than a believable one would.
        reach = DOUBTED_DEVIATIONS * typical
        fitted = known.clip(values[model.teaches] - reach, values[model.teaches] + reach)
    doubts = np.where(labelled, errors / typical, 1)
    # The labels' spread says how many places matter, whatever their offset.
    places = 3 - math.floor(math.log10(spread))
    shown = [f"{round(value, places) + 0.0:.15g}" for value in values.tolist()]
    return _verdicts(shown, doubts, doubts > DOUBTED_DEVIATIONS)


def _verdicts(predictions: list[str], doubts: np.ndarray, disagree: np.ndarray) -> list[Verdict]:
    return list(map(Verdict, predictions, doubts.tolist(), disagree.tolist()))


def _by_discriminant(scores: np.ndarray, held_out: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """Probabilities, if a class's scores are normal with one variance where it is and is not."""
    positives, negatives = truth.sum(0), (1 - truth).sum(0)
    with_it = (held_out * truth).sum(0) / positives.clip(1)
    without = (held_out * (1 - truth)).sum(0) / negatives.clip(1)
    variance = np.square(held_out - np.where(truth > 0, with_it, without)).mean(0)
    slope = (with_it - without).clip(0) / (variance + 1e-6)
    logits = slope * (scores - (with_it + without) / 2) + np.log((positives + 1) / (negatives + 1))
    return (1 + np.tanh(logits / 2)) / 2
