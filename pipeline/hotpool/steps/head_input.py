"""What a head reads and how it is trained, shared by the `adapt` and `train` stages."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from hotpool.errors import InputError
from hotpool.settings import Settings
from hotpool.steps import encode, i3d
from hotpool.steps.base import (
    Example,
    Inputs,
    Training,
)
from hotpool.steps.describe import backbone_names

if TYPE_CHECKING:
    from torch import Tensor

    from hotpool.learning.samples import Sample, Samples

# What the head reads, and the step that stores each part that does not come from the backbones.
PARTS = ("descriptor", "fisher", "words", "mean", "whole_clip")
STORED_BY = {"descriptor": "describe", "fisher": "encode", "words": "encode"}


def part_weights(settings: Settings) -> dict[str, float]:
    """The parts of the head's input that are both wanted and computed, with their lengths."""
    weights = {part: getattr(settings.head, f"{part}_weight") for part in PARTS}
    if not encode.steps(settings):
        weights |= {"fisher": 0, "words": 0}
    if not (settings.i3d.whole_clip and i3d.steps(settings)):
        weights["whole_clip"] = 0
    if not any(weights.values()):
        raise InputError("the head has no input: set head.descriptor_weight above 0")
    return {part: weight for part, weight in weights.items() if weight}


def part_inputs(settings: Settings, weights: dict[str, float]) -> tuple[str, ...]:
    """The steps that give those parts."""
    stored = dict.fromkeys(STORED_BY[part] for part in weights if part in STORED_BY)
    return (*stored, *(backbone_names(settings) if weights.keys() - STORED_BY else ()))


def part_reader(settings: Settings, weights: dict[str, float]) -> Callable[[Inputs], "Tensor"]:
    """Reads those parts of one video, as one vector."""
    from hotpool.learning.head import join_parts

    names = backbone_names(settings)

    def vectors(inputs: Inputs, part: str) -> list[np.ndarray]:
        if part in STORED_BY:
            return [inputs[STORED_BY[part]][part]]
        if part == "mean":
            return [inputs[name]["pooled"].mean(0, dtype=np.float32) for name in names]
        return [inputs[name][part] for name in names if part in inputs[name]]

    return lambda inputs: join_parts((weights[part], vectors(inputs, part)) for part in weights)


def labelled_samples(
    training: Training, read: Callable[[Inputs], "Sample"], memory_mb: int
) -> tuple[np.ndarray, "Samples[Sample]", "Samples[Sample]"]:
    """The training videos' classes, those videos, and the validation videos of those classes."""
    from hotpool.learning.samples import Samples

    classes = sorted({example.label for example in training.train})
    if len(classes) < 2:
        raise InputError(f"training needs videos of two classes or more, got only {classes}")
    numbers = {label: number for number, label in enumerate(classes)}
    validation = [example for example in training.validation if example.label in numbers]
    bytes_each = memory_mb * 1e6 / (len(training.train) + len(validation))

    def samples(examples: list[Example]) -> "Samples[Sample]":
        labels = [numbers[example.label] for example in examples]
        return Samples(lambda i: read(examples[i].inputs), labels, bytes_each * len(examples))

    return np.array(classes), samples(list(training.train)), samples(validation)


def hidden_units(settings: Settings) -> int | None:
    return settings.head.hidden if settings.head.layers == 2 else None


def adam_identity(settings: Settings) -> dict[str, Any]:
    """What the joint training in `adapt` shares with the head's own."""
    shared = settings.head.model_dump(include={"balanced", "halve_every", "batch_size"})
    return {**shared, "hidden": hidden_units(settings), "seed": settings.seed}


def head_seconds(settings: Settings, device: str) -> float:
    """For one video and epoch. A GPU is assumed to wait for the batches, which is not measured."""
    size = settings.pooling.descriptor_size
    return size * (2e-9 + (device == "cpu") * 1e-10 * (hidden_units(settings) or 10))
