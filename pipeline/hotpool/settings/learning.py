"""Settings for the sub-streams, the descriptor and the classifier. Defaults are the paper's."""

from math import comb
from typing import Literal, Self

from pydantic import (
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from hotpool.settings.plugins import PluginName
from hotpool.settings.section import Section

DEFAULT_SIZES = {2: 400, 3: 80, 4: 24}
LARGEST_SIZES = {2: 2048, 3: 256, 4: 64}

# Checked here as well as in `pooling`, so that a run stops before it extracts anything.
STRENGTHS = {
    "gamma": ("above 0 and at most 1", lambda strength: strength <= 1),
    "maxexp": ("at least 1", lambda strength: strength >= 1),
    "sigme": ("at least 1", lambda strength: strength >= 1),
    "grassmann": ("a whole number", lambda strength: strength % 1 == 0),
}


class AdaptSettings(Section):
    enabled: bool = True
    """Fit sub-streams, attention and axes. If not, the frozen features are pooled alone."""
    attention: bool = True
    """Learn a weight for each group of windows of one length and rate. `.npy` files have one."""
    finetune: bool = False
    """Also train each sub-stream's last inception block, from a large cache of its input."""
    pca: bool = False
    """Shorten the frozen vectors to the training videos' principal axes, instead of sketching."""
    weight: NonNegativeFloat = 1.0
    """Length of a sub-stream's scores beside a frozen vector of length 1, before pooling."""
    dropout: float = Field(0.5, ge=0, lt=1)
    """Share of a sub-stream's inputs that training hides, so that it does not learn by heart."""
    epochs: PositiveInt = 50
    """Passes over the training videos."""
    learning_rate: PositiveFloat = 1e-4
    """Adam's first learning rate. The batches and the halving are the head's."""


class PoolingSettings(Section):
    features: Literal["logits", "pooled", "steps"] = "logits"
    """The frozen vectors to pool. A backbone that lacks them gives its `pooled` features."""
    feature_power: float = Field(1.0, gt=0, le=1)
    """Each entry of a frozen vector is raised to this power first, keeping its sign."""
    method: PluginName = "tensor"
    """`tensor`, `mean`, `max` or a plug-in. Only `tensor` has an order and an operator."""
    order: Literal[2, 3, 4] = 2
    """Order of the tensor."""
    size: PositiveInt | None = None
    """Length d, shared equally by frozen vectors and scores. By order: 400, 80 or 24."""
    operator: Literal["none", "gamma", "maxexp", "asinhe", "sigme", "hdp", "grassmann"] = "sigme"
    """Function applied to the spectrum."""
    strength: PositiveFloat | None = None
    """The operator's parameter. By default, that of `hotpool.pool`."""
    normalize: Literal["sum", "kappa", "none"] = "kappa"
    """What the spectrum is divided by before the operator."""
    center: bool = False
    """Subtract each video's mean vector first."""

    @property
    def joined_size(self) -> int:
        return self.size or DEFAULT_SIZES[self.order]

    @property
    def descriptor_size(self) -> int:
        """An upper bound: a vector that is shorter than its share keeps its own length."""
        order = self.order if self.method == "tensor" else 1
        return comb(self.joined_size + order - 1, order)

    @model_validator(mode="after")
    def _check_tensor(self) -> Self:
        if self.method != "tensor":
            return self
        if self.joined_size > LARGEST_SIZES[self.order]:
            raise ValueError(
                f"order {self.order} takes a size of at most {LARGEST_SIZES[self.order]}, got "
                f"{self.size}; set pooling.size={DEFAULT_SIZES[self.order]}, say"
            )
        if self.operator == "grassmann" and self.order != 2:
            raise ValueError(f"the grassmann operator needs order 2, got order {self.order}")
        self.check_strength()
        return self

    def check_strength(self) -> None:
        if self.strength is not None and self.operator in STRENGTHS:
            requirement, accepts = STRENGTHS[self.operator]
            if not accepts(self.strength):
                raise ValueError(
                    f"the strength of {self.operator} must be {requirement}, got {self.strength:g}"
                )


class HeadSettings(Section):
    solver: PluginName = "adam"
    """`adam`, `ridge`, `parts` (cross-validated), `logistic` (all in memory) or a plug-in."""
    poolings: tuple[Literal["mean", "max", "order2", "raw_mean"], ...] = Field(
        ("mean", "max", "order2"), min_length=1
    )
    """What `parts` chooses between for each backbone. The default for `regress` adds `raw_mean`."""
    sample: int = Field(1500, ge=20, le=10_000)
    """`parts` chooses on at most this many training videos, and then learns from all."""
    descriptor_weight: NonNegativeFloat = 1.0
    """Length of the tensor descriptor in the head's input. 0 leaves a part out."""
    fisher_weight: NonNegativeFloat = 1.0
    """Length of the trajectories' Fisher vector, with `idt.enabled`."""
    words_weight: NonNegativeFloat = 1.0
    """Length of the trajectories' bag of words, with `idt.enabled`."""
    mean_weight: NonNegativeFloat = 0.0
    """Length of the mean of the `pooled` features."""
    whole_clip_weight: NonNegativeFloat = 1.0
    """Length of the whole clip's features, with `i3d.whole_clip`."""
    balanced: bool = False
    """Weigh each class equally, however few its training videos. It works best with `parts`."""
    c: float = Field(10.0, gt=0, le=1e5)
    """Inverse of the L2 penalty of `ridge` and `logistic`."""
    layers: Literal[1, 2] = 2
    """Linear layers that Adam trains, with a ReLU between two."""
    hidden: PositiveInt = 256
    """Units between two layers."""
    epochs: PositiveInt = 50
    """Passes over the training videos. Validation videos pick the best, but never ridge's first."""
    learning_rate: PositiveFloat = 1e-4
    """Adam's first learning rate."""
    halve_every: PositiveInt = 10
    """Epochs after which the learning rate is halved."""
    batch_size: PositiveInt = 32
    """Videos in one step."""
    memory_mb: NonNegativeInt = 1500
    """Training videos are held in memory up to this size; the rest are read again each epoch."""
