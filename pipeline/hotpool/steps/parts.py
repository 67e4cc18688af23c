"""The head `parts`: each backbone and the trajectories, pooled and weighed by cross-validation."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import groupby
from typing import TYPE_CHECKING, Any

import numpy as np

from hotpool.errors import InputError, VideoError
from hotpool.plugins import PARTS_SOLVER
from hotpool.settings import Settings
from hotpool.steps import encode, i3d
from hotpool.steps.base import Example, Inputs, Training
from hotpool.steps.describe import backbone_names
from hotpool.steps.head_input import held_out_groups, labelled_samples
from hotpool.store.result import Arrays
from hotpool.tasks import pooled_task

if TYPE_CHECKING:
    from torch import Tensor

    from hotpool.learning.mixing import Choice, Mix, Mixer

TRAJECTORIES = "trajectories"
ORDER_2 = "order2"
# The mean of the features as they are stored. Every other pooling sees only their direction.
RAW_MEAN = "raw_mean"
# Principal axes that order 2 pools along, which give 32,896 numbers.
AXES = 256
# Evenly spaced rows of each video that the axes are fitted on.
ROWS_FOR_AXES = 64
# The ridge's epochs and batch size, for a training set that is larger than `head.sample`.
EPOCHS, BATCH_SIZE = 12, 256
FEW_OF_A_CLASS = 5
# The settings of the section `pooling` that this head follows.
ROW_OPTIONS = {"features", "feature_power"}
TENSOR_OPTIONS = {"operator", "strength", "normalize", "center"}


def chooses_parts(settings: Settings) -> bool:
    return settings.head.solver == PARTS_SOLVER


def candidates(settings: Settings) -> dict[str, list[str]]:
    """Each part's poolings to choose from."""
    found: dict[str, list[str]] = {
        name: list(dict.fromkeys(settings.head.poolings)) for name in backbone_names(settings)
    }
    for step in i3d.steps(settings) if settings.i3d.whole_clip else []:
        found[step.name].append("whole_clip")
    return found | ({TRAJECTORIES: encode.encodings(settings)} if encode.steps(settings) else {})


def parts_inputs(settings: Settings) -> tuple[str, ...]:
    return tuple("encode" if part == TRAJECTORIES else part for part in candidates(settings))


def parts_identity(settings: Settings) -> dict[str, Any]:
    options = ROW_OPTIONS | (TENSOR_OPTIONS if ORDER_2 in settings.head.poolings else set())
    return {
        "solver": PARTS_SOLVER,
        "candidates": candidates(settings),
        "pooling": settings.pooling.model_dump(include=options),
        **settings.head.model_dump(include={"sample", "balanced"}),
        "seed": settings.seed,
    }


def parts_memory_mb(settings: Settings) -> int:
    """The memory for this head's kernels in single precision, and for a few more in double."""
    kernels = sum(map(len, candidates(settings).values()))
    return round(settings.head.sample**2 * (4 * kernels + 32) / 1e6)


def parts_reader(settings: Settings, fit: Arrays) -> Callable[[Inputs], "Tensor"]:
    """Reads one video's descriptor: the parts that `fit` chose, centred, scaled and joined."""
    import torch

    chosen = [
        (partial(_pooler(settings, part, fit), pooling), torch.tensor(fit[f"centre.{part}"]), scale)
        for part, pooling, scale in zip(
            *(fit[name].tolist() for name in ("parts", "poolings", "scales")), strict=True
        )
        if f"centre.{part}" in fit
    ]

    def read(inputs: Inputs) -> "Tensor":
        pieces = []
        for pooled, centre, scale in chosen:
            vector = pooled(inputs)
            _check_width(len(vector), len(centre))
            pieces.append(scale * (vector - centre))
        return torch.cat(pieces)

    return read


def fit_parts(settings: Settings, training: Training) -> Arrays:
    import torch

    from hotpool.learning.cross_validation import CrossValidation
    from hotpool.learning.mixing import Mixer
    from hotpool.learning.recall import training_recall
    from hotpool.learning.samples import balanced_weights

    task = pooled_task(settings)
    coding, train, _ = labelled_samples(training, lambda inputs: inputs, settings)
    class_weights = task.loss().class_weights(train, coding.outputs, settings.head.balanced)
    _refuse_mixed_widths(settings, training)
    places = _sample(train.labels.tolist(), settings.head.sample)
    sample = [training.train[place] for place in places]
    groups = held_out_groups(sample, settings)
    labels, of_sample = train.labels[places], class_weights
    if settings.head.balanced and labels.ndim == 1:
        # The sample may have more than its share of a rare class.
        of_sample = balanced_weights(labels, coding.outputs)
    validate = CrossValidation(labels, groups, of_sample, task.loss(), settings.seed)
    measured = _Measurements(settings, sample)
    mixer = Mixer(measured.kernels, validate)
    mix = mixer.best()
    kernel = mixer.kernel(mix)
    validated = validate(kernel, mix.penalty)

    fit = {**coding.arrays, **_summary(mixer, mix, measured), "penalty": np.array(mix.penalty)}
    fit |= {"figures": np.array(task.loss().figures), "held_out_videos": np.array(places)}
    results = [task.result(logits, fit) for logits in validated.logits]
    fit |= {f"held_out_{name}": np.stack([r[name] for r in results]) for name in results[0]}
    exact = validate.fit(kernel, mix.penalty)
    duals = validated.factors * exact.duals.float()
    bias = validated.factors * exact.bias.float() + validated.shifts
    if "classes" in fit:
        fitted = kernel @ duals + bias
        fit["training_recall"] = training_recall(fitted.__getitem__, labels, coding.outputs)
    read = parts_reader(settings, fit)
    if len(sample) < len(train):
        return fit | _fit_in_epochs(settings, training, read, class_weights, mix.penalty)

    weight = torch.zeros(coding.outputs, len(read(sample[0].inputs)))
    for of_video, example in zip(duals, sample, strict=True):
        weight.addr_(of_video, read(example.inputs))
    return fit | {"output.weight": weight.numpy(), "output.bias": bias.numpy()}


class _Measurements:
    """Each candidate's kernel, of vectors that are centred and scaled to a mean square of 1."""

    def __init__(self, settings: Settings, sample: Sequence[Example]) -> None:
        self._settings, self._sample = settings, sample
        self.kernels: dict[str, dict[str, Tensor]] = {}
        self._axes: dict[str, np.ndarray] = {}
        self._scalings: dict[tuple[str, str], tuple[Tensor, float]] = {}
        for part, poolings in candidates(settings).items():
            if ORDER_2 in poolings:
                self._axes[f"axes.{part}"] = self._principal_axes(part)
            self.kernels[part] = {pooling: self._kernel(part, pooling) for pooling in poolings}

    def scale(self, choice: "Choice") -> float:
        return choice.weight**0.5 * self._scalings[choice.part, choice.pooling][1]

    def arrays(self, choice: "Choice") -> dict[str, np.ndarray]:
        """The arrays that `parts_reader` needs for this choice."""
        part, pooling, _ = choice
        axes = {f"axes.{part}": self._axes[f"axes.{part}"]} if pooling == ORDER_2 else {}
        return axes | {f"centre.{part}": self._scalings[part, pooling][0].numpy()}

    def _principal_axes(self, part: str) -> np.ndarray:
        from hotpool.learning.projection import principal_axes

        rows = (_rows(self._settings, e.inputs, part, ROWS_FOR_AXES) for e in self._sample)
        return principal_axes(rows, AXES).numpy()

    def _kernel(self, part: str, pooling: str) -> "Tensor":
        from hotpool.learning.kernels import standard_kernel
        from hotpool.learning.samples import Samples

        pooled, count = _pooler(self._settings, part, self._axes), len(self._sample)
        budget = 1e6 * self._settings.head.memory_mb
        vectors = Samples(lambda n: pooled(pooling, self._sample[n].inputs), [0] * count, budget)
        kernel, centre, scale = standard_kernel(vectors)
        self._scalings[part, pooling] = centre, scale
        return kernel


def _pooler(settings: Settings, part: str, fit: Arrays) -> Callable[[str, Inputs], "Tensor"]:
    """Gives the part's vector for a pooling and a video, at unit length unless it is raw."""
    from torch.nn.functional import normalize

    from hotpool.learning.rows import as_floats
    from hotpool.pooling import pool

    axes = as_floats(fit[f"axes.{part}"]) if f"axes.{part}" in fit else None
    options = settings.pooling.model_dump(include=TENSOR_OPTIONS)

    def vector(pooling: str, inputs: Inputs) -> "Tensor":
        if part == TRAJECTORIES or pooling == "whole_clip":
            return as_floats(inputs["encode" if part == TRAJECTORIES else part][pooling])
        rows = _rows(settings, inputs, part)
        if pooling == ORDER_2:
            assert axes is not None
            _check_width(rows.shape[1], len(axes))
            return pool(rows @ axes, **options)
        return rows.mean(0) if pooling == "mean" else rows.amax(0)

    def scaled(pooling: str, inputs: Inputs) -> "Tensor":
        if pooling == RAW_MEAN:
            return as_floats(inputs[part]["pooled"].mean(0, dtype=float))
        return normalize(vector(pooling, inputs), dim=0)

    return scaled


def _rows(settings: Settings, inputs: Inputs, part: str, most: int | None = None) -> "Tensor":
    from hotpool.learning.rows import read_rows

    rows, _ = read_rows([inputs[part]], settings.pooling.features, settings.pooling.feature_power)
    return (rows.at_most(most) if most else rows).frozen[0]


def _check_width(width: int, trained: int) -> None:
    if width != trained:
        raise VideoError(f"has {width} features a window, and training had {trained}")


def _refuse_mixed_widths(settings: Settings, training: Training) -> None:
    """Raise `InputError` if the videos' features differ in width, as only a user's own can."""
    for name in backbone_names(settings) if settings.source == "features" else []:
        examples = (*training.train, *training.validation)
        widths = sorted({example.inputs[name].shape("pooled")[1] for example in examples})
        if len(widths) > 1:
            raise InputError(f"the {name} features must all have one length, but have {widths}")


def _sample(labels: list, most: int) -> list[int]:
    """The places of at most so many videos, spread evenly over the labels.

    Each class first gets a few, since an only video of its class is always wrong when held out.
    Those take half of the places at most, so that large classes stay large.
    """
    by_label = sorted(range(len(labels)), key=labels.__getitem__)
    first: list[int] = []
    if isinstance(labels[0], int):
        classes = [list(places) for _, places in groupby(by_label, labels.__getitem__)]
        each = min(FEW_OF_A_CLASS, most // 2 // len(classes))
        first = [place for places in classes for place in _spaced(places, each)]
    taken = set(first)
    return sorted(first + _spaced([p for p in by_label if p not in taken], most - len(first)))


def _spaced(places: list[int], most: int) -> list[int]:
    numbers = np.linspace(0, len(places) - 1, min(most, len(places))).round().astype(int)
    return [places[n] for n in numbers]


def _summary(mixer: "Mixer", mix: "Mix", measured: _Measurements) -> dict[str, np.ndarray]:
    """A row for each part. One that was left out has weight 0, and its best pooling alone."""
    chosen = {choice.part: choice for choice in mix.shares()}
    alone = {part: mixer.alone(part) for part in measured.kernels}
    rows = [
        chosen.get(part) or only.shares()[0]._replace(weight=0.0) for part, only in alone.items()
    ]
    without = [mixer.with_best_penalty(mix.without(part)) for part in alone]
    return {
        "parts": np.array([row.part for row in rows]),
        "poolings": np.array([row.pooling for row in rows]),
        "weights": np.array([row.weight for row in rows]),
        "scales": np.array([measured.scale(row) for row in rows]),
        "together": np.array(mixer.figures(mix)),
        "alone": np.array([mixer.figures(only) for only in alone.values()]),
        "without": np.array([mixer.figures(rest) for rest in without]),
        **{name: a for choice in chosen.values() for name, a in measured.arrays(choice).items()},
    }


def _fit_in_epochs(
    settings: Settings,
    training: Training,
    read: Callable[[Inputs], "Tensor"],
    class_weights: "Tensor",
    penalty: float,
) -> dict[str, np.ndarray]:
    """The same regression on every training video, in memory that does not grow with them."""
    from hotpool.learning.epochs import run_epochs
    from hotpool.learning.progress import Progress, as_arrays
    from hotpool.learning.ridge import Ridge

    _, train, validation = labelled_samples(training, read, settings)
    groups, loss = held_out_groups(training.train, settings), pooled_task(settings).loss()
    solver = Ridge(train, groups, class_weights, penalty, BATCH_SIZE, loss)
    progress = Progress(training.checkpoint.load(), training.checkpoint.save)
    curves = run_epochs(solver, validation, EPOCHS, settings.seed, progress)
    unsolved = np.array(solver.unsolved_share())
    return as_arrays(solver.model.state_dict()) | curves | {"unsolved_share": unsolved}
