"""The `describe` stage: one tensor descriptor for each video."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from hotpool.datasets.catalog import Video
from hotpool.errors import InputError
from hotpool.plugins import Plugin, external
from hotpool.settings import Settings
from hotpool.steps.base import Compute, Cost, Inputs, Machine, Step, VideoStep, Workload
from hotpool.steps.graph import backbone_steps
from hotpool.steps.learning_costs import LearningCosts
from hotpool.store.result import Arrays, Result

if TYPE_CHECKING:
    from torch import Tensor

    from hotpool.learning.describer import Describer
    from hotpool.learning.rows import Rows

# The spectrum is stored for plots, which need only its largest entries.
SPECTRUM_ENTRIES = 256


class Describe(VideoStep):
    name = stage = "describe"
    public = "descriptors.h5"

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self._erasers = _erasers(settings)
        self.warns = bool(self._erasers)

    def warnings(self, video: Video, result: Result) -> list[str]:
        """Warn of a descriptor that has all but vanished. Any other has unit length."""
        if not self.warns or np.linalg.norm(result["descriptor"].astype(np.float32)) > 0.99:
            return []
        return [f"its descriptor is zero or nearly so, since {', or '.join(self._erasers)}"]

    def inputs(self) -> tuple[str, ...]:
        adapted = ("adapter", "adapt") if self.settings.adapt.enabled else ()
        return backbone_names(self.settings) + adapted

    def identity(self) -> dict[str, Any]:
        return pooling_identity(self.settings)

    def plugins(self) -> list[Plugin]:
        return pooling_plugins(self.settings)

    def cost(self, video: Workload, device: str) -> Cost:
        return LearningCosts(self.settings, video, device).describe(SPECTRUM_ENTRIES)

    def load(self, fits: Inputs, machine: Machine) -> Compute:
        import torch
        from torch.nn.functional import normalize

        from hotpool.learning.rows import as_floats

        settings, names = self.settings, backbone_names(self.settings)
        read_rows = rows_reader(settings, fits.get("adapter", {}))
        describer = make_describer(settings)

        def compute(video: Video, inputs: Inputs) -> Arrays:
            rows, _ = read_rows(inputs)
            scores, weights = [], torch.ones(len(rows.window))
            if settings.adapt.enabled:
                adapted = inputs["adapt"]
                scores = [as_floats(adapted[f"scores_{name}"])[rows.window] for name in names]
                weights = as_floats(adapted["attention"])[rows.window]
            joined = describer.join(rows.frozen, scores)
            descriptor = describer.pool(joined, weights, torch.ones_like(weights, dtype=torch.bool))
            # At unit length, half precision keeps dot products to four digits.
            result = {"descriptor": normalize(descriptor, dim=0).numpy().astype(np.float16)}
            if settings.pooling.method == "tensor":
                before, after = describer.spectra(joined, weights)
                result["spectrum"] = before[:SPECTRUM_ENTRIES].numpy()
                result["normalized_spectrum"] = after[:SPECTRUM_ENTRIES].numpy()
            return result

        return compute


def _erasers(settings: Settings) -> list[str]:
    """How these settings can leave nothing of a video's features."""
    pooling, causes = settings.pooling, []
    if pooling.center:
        few = "one or two windows" if pooling.order % 2 else "one window"
        causes.append(f"pooling.center leaves nothing of {few}, or of windows that are all alike")
    if (pooling.method, pooling.operator) == ("tensor", "hdp"):
        causes.append("heat diffusion erases a spectrum far below pooling.strength; lower that")
    if pooling_plugins(settings):
        causes.append(f"the pooling {pooling.method} gave almost nothing")
    return causes


def backbone_names(settings: Settings) -> tuple[str, ...]:
    return tuple(step.name for step in backbone_steps(settings))


def rows_reader(settings: Settings, adapter: Arrays) -> Callable[[Inputs], tuple["Rows", "Tensor"]]:
    """`read_rows` for one video's results, along the principal axes that `adapter` has, if any."""
    from hotpool.learning.rows import as_floats, read_rows

    names, pooling = backbone_names(settings), settings.pooling
    axes = [as_floats(adapter[f"axes_{name}"]) for name in names if f"axes_{name}" in adapter]

    def read(inputs: Inputs) -> tuple["Rows", "Tensor"]:
        backbones = [inputs[name] for name in names]
        rows, groups = read_rows(backbones, pooling.features, pooling.feature_power)
        if axes:
            rows = rows._replace(frozen=[x @ a for x, a in zip(rows.frozen, axes, strict=True)])
        return rows, groups

    return read


def make_describer(settings: Settings) -> "Describer":
    from hotpool.learning.describer import Describer

    return Describer(**_describer_arguments(settings))


def pooling_plugins(settings: Settings) -> list[Plugin]:
    return external("pooling", settings.pooling.method)


def pooling_identity(settings: Settings) -> dict[str, Any]:
    rows = settings.pooling.model_dump(include={"features", "feature_power"})
    return rows | _describer_arguments(settings)


def _describer_arguments(settings: Settings) -> dict[str, Any]:
    pooling = settings.pooling
    vectors = len(backbone_names(settings)) * (2 if settings.adapt.enabled else 1)
    options = pooling.model_dump(include={"order", "operator", "strength", "normalize", "center"})
    return {
        "method": pooling.method,
        "options": options if pooling.method == "tensor" else {},
        "share": max(1, pooling.joined_size // vectors),
        "score_weight": settings.adapt.weight if settings.adapt.enabled else 0.0,
        "seed": settings.seed,
    }


def steps(settings: Settings) -> list[Step]:
    if not backbone_steps(settings):
        raise InputError(
            "there are no features to pool: set i3d.streams or hub.models, or plugins.backbones"
        )
    return [Describe(settings)]
