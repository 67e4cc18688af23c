"""Settings for the head of the task `timeline`."""

from typing import Annotated, Literal

from pydantic import Field

from hotpool.settings.section import Section

Seconds = Annotated[float, Field(ge=0, le=600)]
Probability = Annotated[float, Field(gt=0, lt=1)]


class TimelineSettings(Section):
    head: Literal["temporal", "logistic"] = "temporal"
    """`logistic` is the baseline: logistic regression on each time step alone, with `head.c`."""
    spans: tuple[Seconds, ...] = Field((1.0, 3.0, 9.0), max_length=6)
    """Seconds of context pooled around each time step. Each half is rounded down to whole steps."""
    pooling: Literal["mean", "order2"] = "order2"
    """`order2` adds second-order pooling to the means, where cross-validation finds it better."""
    second_order_weight: float = Field(1.0, ge=0.01, le=100)
    """The ridge's penalty on second-order pooling is divided by this."""
    likeness: bool = False
    """Also smooth the scores with weights that say how alike two time steps look."""
    borrow: bool = False
    """From scores to probabilities, keep each behaviour's weights near those that suit all."""
    hysteresis: float = Field(1.0, gt=0, le=1)
    """A bout that reaches its threshold lasts while it has this share of the threshold."""
    edge_share: float = Field(0.0, ge=0, lt=1)
    """A bout starts and ends where its probability is at least this share of its highest."""
    folds: int = Field(5, ge=2, le=10)
    """Parts into which cross-validation divides the training recordings."""
    smoothing: tuple[Seconds, ...] = Field((0.0, 0.2, 0.4, 0.8, 1.6, 3.2), min_length=1)
    """Standard deviations in seconds, of which cross-validation takes one for each behaviour."""
    thresholds: tuple[Probability, ...] = Field(
        (0.05, 0.075, 0.1, 0.13, 0.16, 0.2, 0.25, 0.3, 0.35, 0.4, 0.5, 0.6, 0.7), min_length=1
    )
    """Likewise, the probability that a bout must reach."""
    shortest: tuple[Seconds, ...] = Field((0.0, 0.25, 0.5, 0.75, 1.0, 1.5, 2.0, 4.0), min_length=1)
    """Likewise, the seconds below which a bout is dropped."""
