"""What a head reads and how it is trained, shared by the `adapt` and `train` stages."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from hotpool.errors import InputError
from hotpool.settings import Settings
from hotpool.steps import encode, i3d
from hotpool.steps.base import Example, Inputs, Training
from hotpool.steps.describe import backbone_names
from hotpool.tasks import pooled_task
from hotpool.tasks.pooled import Coding, Encoded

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
    training: Training, read: Callable[[Inputs], "Sample"], settings: Settings
) -> tuple[Coding, "Samples[Sample]", "Samples[Sample]"]:
    """What the outputs stand for, the training videos, and the validation videos that fit them."""
    from hotpool.learning.samples import Samples

    task = pooled_task(settings)
    coding = task.coding([example.label for example in training.train])

    def encoded(examples: Sequence[Example]) -> list[tuple[Inputs, Encoded]]:
        labels = task.encode([example.label for example in examples], coding)
        return [(e.inputs, y) for e, y in zip(examples, labels, strict=True) if y is not None]

    train, validation = encoded(training.train), encoded(training.validation)
    bytes_each = settings.head.memory_mb * 1e6 / (len(train) + len(validation))

    def samples(pairs: list[tuple[Inputs, Encoded]]) -> "Samples[Sample]":
        labels = [label for _, label in pairs]
        return Samples(lambda i: read(pairs[i][0]), labels, bytes_each * len(pairs))

    return coding, samples(train), samples(validation)


def held_out_groups(examples: Sequence[Example], settings: Settings) -> list[str | None]:
    """What is held out together to calibrate a head. None is a video on its own.

    Holding out the only group, or the only one with some class, would leave none to learn from. So
    those videos are held out one by one.
    """
    task = pooled_task(settings)
    classes = [task.classes([example.label]) for example in examples]
    groups = defaultdict(set)
    for example, names in zip(examples, classes, strict=True):
        # None stands for all videos.
        for name in (None, *names):
            groups[name].add(example.group)
    return [
        example.group if all(len(groups[name]) > 1 for name in (None, *names)) else None
        for example, names in zip(examples, classes, strict=True)
    ]


def hidden_units(settings: Settings) -> int | None:
    return settings.head.hidden if settings.head.layers == 2 else None


def adam_identity(settings: Settings) -> dict[str, Any]:
    """What the joint training in `adapt` shares with the head's own."""
    shared = settings.head.model_dump(include={"balanced", "halve_every", "batch_size"})
    return {**shared, "hidden": hidden_units(settings), "seed": settings.seed}
