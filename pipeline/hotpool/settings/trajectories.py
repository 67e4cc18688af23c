"""Settings for improved dense trajectories and their encoding."""

from typing import Literal

from pydantic import Field, NonNegativeInt, PositiveInt

from hotpool.settings.section import Section


class IdtSettings(Section):
    enabled: bool = True
    """Compute trajectories, and give their encoding to the classifier."""
    flow: Literal["farneback", "dis"] = "farneback"
    """The optical flow that moves the points."""
    short_side: int = Field(360, ge=32)
    """Larger frames are shrunk to this short side."""
    max_trajectories: PositiveInt | None = None
    """Keep a random sample of this many for each video. All of them by default."""


class DictionarySettings(Section):
    words: PositiveInt = 1024
    """k-means centres of the bag of words, which a `head.words_weight` of 0 leaves out."""
    components: PositiveInt = 256
    """Gaussians of the Fisher vector."""
    sample: PositiveInt = 256_000
    """Trajectories to fit on, drawn evenly from a fold's training videos."""


class EncodeSettings(Section):
    size: NonNegativeInt = 4000
    """Length of the count-sketched Fisher vector. 0 keeps it whole."""
    mirror: bool = False
    """Count each trajectory's mirror image too, so that motion to the left and right is alike."""
