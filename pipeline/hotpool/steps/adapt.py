"""The `adapt` stage: train the sub-streams and the attention unit, and apply them to each video."""

from collections.abc import Collection, Iterable, Iterator
from itertools import groupby
from typing import TYPE_CHECKING, Any

import numpy as np

from hotpool.datasets.catalog import Video
from hotpool.errors import InputError, VideoError
from hotpool.plugins import Plugin
from hotpool.settings import Settings
from hotpool.steps import i3d
from hotpool.steps.base import (
    Compute,
    Cost,
    FitStep,
    Inputs,
    Machine,
    Step,
    Training,
    VideoStep,
    Workload,
)
from hotpool.steps.describe import (
    backbone_names,
    make_describer,
    pooling_identity,
    pooling_plugins,
    rows_reader,
)
from hotpool.steps.head_input import (
    adam_identity,
    hidden_units,
    labelled_samples,
    part_inputs,
    part_reader,
    part_weights,
)
from hotpool.steps.learning_costs import LearningCosts
from hotpool.store.result import Arrays, Result
from hotpool.tasks import pooled_task

if TYPE_CHECKING:
    from torch import Tensor

    from hotpool.learning.adapter import Adapter, JointSample

# Training sees this many evenly spaced rows of a long video, which bounds a batch's memory.
MOST_TRAINING_ROWS = 64
# Windows that pass through the last block together.
PIECE_WINDOWS = 16


class FitAdapter(FitStep):
    name = "adapter"
    stage = section = "adapt"

    def inputs(self) -> tuple[str, ...]:
        auxiliary = part_inputs(self.settings, self._auxiliary_weights())
        return tuple(dict.fromkeys(backbone_names(self.settings) + auxiliary))

    def identity(self) -> dict[str, Any]:
        return {
            **super().identity(),
            **adam_identity(self.settings),
            "pooling": pooling_identity(self.settings),
            "weights": part_weights(self.settings),
            **pooled_task(self.settings).identity(),
        }

    def plugins(self) -> list[Plugin]:
        return pooling_plugins(self.settings)

    def loads_weights_of(self) -> Collection[str]:
        return _tuned_streams(self.settings).keys()

    def uses_gpu(self) -> bool:
        return True

    def memory_mb(self) -> int:
        return (6000 if self.settings.adapt.finetune else 2000) + self.settings.head.memory_mb

    def cost(self, video: Workload, device: str) -> Cost:
        seconds, size = LearningCosts(self.settings, video, device).adapter(MOST_TRAINING_ROWS)
        blocks = 4 * self.settings.adapt.epochs * _block_seconds(self.settings, video, device)
        return Cost(seconds + blocks, size)

    def fixed_seconds(self) -> float:
        # torch's optimisers import its compiler.
        return 1.2

    def fit(self, training: Training, machine: Machine) -> Arrays:
        import torch

        from hotpool.learning.adam import Adam
        from hotpool.learning.adapter import JointModel, JointSample, score_width
        from hotpool.learning.epochs import run_epochs
        from hotpool.learning.head import Head
        from hotpool.learning.progress import Progress, as_arrays

        settings, adapt, head = self.settings, self.settings.adapt, self.settings.head
        names, tuned = backbone_names(settings), _tuned_streams(settings)
        sizes = [_pooled_size(training, name) for name in names]
        axes = self._principal_axes(training) if adapt.pca else {}
        read_rows = rows_reader(settings, axes)
        read_auxiliary = part_reader(settings, self._auxiliary_weights())

        def read(inputs: Inputs) -> "JointSample":
            rows, _ = read_rows(inputs)
            rows = rows.at_most(MOST_TRAINING_ROWS)
            windows, renumbered = rows.window.unique(return_inverse=True)
            sources = [list(_pieces(inputs[n], windows.numpy(), n in tuned)) for n in names]
            return JointSample(rows._replace(window=renumbered), sources, read_auxiliary(inputs))

        coding, train, validation = labelled_samples(training, read, settings)
        outputs, loss = coding.outputs, pooled_task(settings).loss()
        describer = make_describer(settings)
        widths = [matrix.shape[1] for matrix in train[0].rows.frozen]
        joined_size, size = describer.sizes(widths, score_width(outputs))
        torch.manual_seed(settings.seed)
        adapter = _make_adapter(settings, sizes, outputs, joined_size)
        classifier = Head(size + len(train[0].auxiliary), outputs, hidden_units(settings))
        model = JointModel(adapter, describer, classifier, head.descriptor_weight)
        class_weights = loss.class_weights(train, outputs, head.balanced).to(machine.device)
        solver = Adam(
            model.to(machine.device),
            model,
            train,
            class_weights,
            adapt.learning_rate,
            head.halve_every,
            head.batch_size,
            loss,
        )
        progress = Progress(training.checkpoint.load(), training.checkpoint.save)
        curves = run_epochs(solver, validation, adapt.epochs, settings.seed, progress)
        # The head is left out: `train` fits its own, on the descriptors as they are stored.
        weights = {**as_arrays(adapter.state_dict()), **axes}
        return {**coding.arrays, "joined_size": np.array(joined_size), **weights, **curves}

    def _principal_axes(self, training: Training) -> Arrays:
        from hotpool.learning.projection import principal_axes

        read_rows, size = rows_reader(self.settings, {}), make_describer(self.settings).share
        axes = {}
        for index, name in enumerate(backbone_names(self.settings)):
            rows = (read_rows(e.inputs)[0].at_most(MOST_TRAINING_ROWS) for e in training.train)
            axes[f"axes_{name}"] = principal_axes((r.frozen[index] for r in rows), size).numpy()
        return axes

    def _auxiliary_weights(self) -> dict[str, float]:
        weights = part_weights(self.settings)
        return {part: weight for part, weight in weights.items() if part != "descriptor"}


class Adapt(VideoStep):
    name = stage = "adapt"
    public = "adapted.h5"

    def inputs(self) -> tuple[str, ...]:
        return (*backbone_names(self.settings), "adapter")

    def identity(self) -> dict[str, Any]:
        return {}

    def loads_weights_of(self) -> Collection[str]:
        return _tuned_streams(self.settings).keys()

    def uses_gpu(self) -> bool:
        return bool(_tuned_streams(self.settings))

    def cost(self, video: Workload, device: str) -> Cost:
        seconds, size = LearningCosts(self.settings, video, device).adapt()
        return Cost(seconds + _block_seconds(self.settings, video, device), size)

    def load(self, fits: Inputs, machine: Machine) -> Compute:
        import torch

        from hotpool.learning.progress import restore

        settings, fitted = self.settings, fits["adapter"]
        names, tuned = backbone_names(settings), _tuned_streams(settings)
        sizes = [fitted.shape(f"streams.{index}.output.weight")[1] for index in range(len(names))]
        outputs = fitted.shape("streams.0.output.weight")[0]
        adapter = _make_adapter(settings, sizes, outputs, int(fitted["joined_size"]))
        restore(adapter, fitted).streams.to(machine.device)
        read_rows, describer = rows_reader(settings, fitted), make_describer(settings)

        def compute(video: Video, inputs: Inputs) -> Arrays:
            for name, size in zip(names, sizes, strict=True):
                if (width := inputs[name].shape("pooled")[1]) != size:
                    raise VideoError(f"has {width} features a window, and training had {size}")
            rows, groups = read_rows(inputs)
            scores = {
                f"scores_{name}": stream(
                    _pieces(inputs[name], np.arange(len(groups)), name in tuned)
                ).cpu()
                for name, stream in zip(names, adapter.streams, strict=True)
            }
            joined = describer.join(rows.frozen, [s[rows.window] for s in scores.values()])
            weights = adapter.weigh(joined, rows.group, torch.ones(len(joined), dtype=torch.bool))
            by_group = torch.ones(int(groups.max()) + 1).index_put((rows.group,), weights)
            return {
                **{name: s.numpy() for name, s in scores.items()},
                "attention": by_group[groups].numpy(),
            }

        return compute


def _tuned_streams(settings: Settings) -> dict[str, str]:
    """The I3D stream behind each backbone whose last block is trained."""
    steps = i3d.steps(settings) if settings.adapt.finetune else []
    return {step.name: step.name.removeprefix("i3d_") for step in steps}


def _pooled_size(training: Training, name: str) -> int:
    examples = (*training.train, *training.validation)
    sizes = sorted({example.inputs[name].shape("pooled")[1] for example in examples})
    if len(sizes) > 1:
        raise InputError(f"the {name} features must all have one length, but have {sizes}")
    return sizes[0]


def _make_adapter(
    settings: Settings, sizes: Iterable[int], outputs: int, joined_size: int
) -> "Adapter":
    from hotpool.backbones import weights
    from hotpool.backbones.i3d.last_block import LastBlock
    from hotpool.learning.adapter import Adapter, SubStream

    blocks = {
        name: LastBlock(weights.load(weights.locate(stream, download=False), stream))
        for name, stream in _tuned_streams(settings).items()
    }
    streams = [
        SubStream(size, outputs, settings.adapt.dropout, blocks.get(name))
        for name, size in zip(backbone_names(settings), sizes, strict=True)
    ]
    return Adapter(streams, joined_size if settings.adapt.attention else None)


def _pieces(features: Result, windows: np.ndarray, tuned: bool) -> Iterator["Tensor"]:
    """A sub-stream's input for those windows: `pooled`, or maps in batches of equal length."""
    import torch

    if not tuned:
        yield torch.tensor(features["pooled"][windows], dtype=torch.float32)
        return
    for _, alike in groupby(features["map_rows"][windows], lambda span: span[1] - span[0]):
        spans = list(alike)
        for first in range(0, len(spans), PIECE_WINDOWS):
            maps = [features.rows("maps", *span) for span in spans[first : first + PIECE_WINDOWS]]
            yield torch.from_numpy(np.stack(maps))


def _block_seconds(settings: Settings, video: Workload, device: str) -> float:
    """One pass of a video through the trained blocks, which see each frame in about 8 windows.

    The pace is measured on one core, and assumed for a GPU.
    """
    frames = 8 * video.frames * len(_tuned_streams(settings)) * (settings.video.crop / 224) ** 2
    return frames * (3e-4 if device == "cpu" else 5e-6)


def steps(settings: Settings) -> list[Step]:
    return [FitAdapter(settings), Adapt(settings)] if settings.adapt.enabled else []
