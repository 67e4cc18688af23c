"""Settings for which frames and pixels the networks see."""

from typing import Annotated, Any, Literal, Self

from pydantic import (
    Field,
    PositiveFloat,
    PositiveInt,
    ValidationInfo,
    field_validator,
    model_validator,
)

from hotpool.settings.section import Section

# A clip that is shorter than its window is looped to fill it, so a length is work for every video.
# A rate or a stride costs nothing, and only has to stay clear of overflow.
MOST_FRAMES = {"lengths": 100_000, "rates": 10_000_000, "stride": 10_000_000}


class VideoSettings(Section):
    decoder: Literal["auto", "decord", "pyav"] = "auto"
    """`auto` takes decord for short, plain files on a CPU. PyAV always reads what it gets wrong."""
    fps: Annotated[float, Field(gt=0, le=1000)] | Literal["native"] = 25.0
    """Frame rate that videos are resampled to, and the guess for images that state none."""
    short_side: int = Field(256, ge=32, le=2160)
    """Frames are resized so that their short side has this many pixels."""
    crop: int = Field(224, ge=32, le=2160)
    """Side of the square that the networks see."""
    region: Literal["center", "full", "person"] | tuple[float, float, float, float] = "center"
    """A crop, the whole frame, the people, or `[left, top, right, bottom]` as fractions."""
    crops: Literal[1, 3, 5] = 1
    """With `center`: the centre alone, with both ends, or with the four corners."""
    flip: bool = False
    """Also see each crop mirrored."""
    timeout_seconds: PositiveFloat = 60.0
    """A decoder that gives no frame for this long has hung."""

    @field_validator("region", mode="before")
    @classmethod
    def _has_four_sides(cls, region: Any) -> Any:
        sides = region.split(",") if isinstance(region, str) and "," in region else region
        if isinstance(sides, list | tuple) and len(sides) != 4:
            raise ValueError("region must be [left, top, right, bottom], as fractions of 1")
        return region

    @model_validator(mode="after")
    def _crops_fit(self) -> Self:
        if self.region == "center" and self.crop > self.short_side:
            raise ValueError(f"crop ({self.crop}) cannot exceed short_side ({self.short_side})")
        if self.region != "center" and self.crops > 1:
            raise ValueError("several crops need region: center")
        if isinstance(self.region, tuple):
            left, top, right, bottom = self.region
            if not (0 <= left < right <= 1 and 0 <= top < bottom <= 1):
                raise ValueError("region must be [left, top, right, bottom], as fractions of 1")
        return self


class WindowSettings(Section):
    lengths: tuple[PositiveInt, ...] = Field((48, 64, 80, 96), min_length=1)
    """Frames in a window."""
    rates: tuple[PositiveInt, ...] = Field((1, 2, 3), min_length=1)
    """A window at rate r takes every r-th frame."""
    stride: PositiveInt | None = None
    """Frames from one window to the next, at its rate. Half its length by default."""

    @field_validator("lengths", "rates", "stride")
    @classmethod
    def _within_reason(cls, value: Any, info: ValidationInfo) -> Any:
        most = MOST_FRAMES[str(info.field_name)]
        largest = max(value) if isinstance(value, tuple) else value or 0
        if largest > most:
            raise ValueError(f"{largest:,} frames is too many: the most is {most:,}")
        return value

    def stride_of(self, length: int) -> int:
        """For windows of this length, in frames at their own rate."""
        return self.stride or max(length // 2, 1)

    @property
    def step_frames(self) -> int:
        """Frames from one time step to the next: the shortest windows' at the lowest rate."""
        return self.stride_of(min(self.lengths)) * min(self.rates)


class BoxSettings(Section):
    enabled: bool = False
    """Detect people in the videos that have no `boxes` file. Needs the `hub` extra."""
    detector: str = "facebook/detr-resnet-50"
    """Hugging Face object detector, by name or folder. A relative folder stays relative."""
    threshold: float = Field(0.7, ge=0, le=1)
    """Least confidence of a detected person."""
    every_seconds: PositiveFloat = 0.5
    """Time between the frames that the detector sees."""
