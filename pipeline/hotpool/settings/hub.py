"""Settings for Hugging Face backbones."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, NamedTuple

from pydantic import Field, PositiveInt, field_validator

from hotpool import disk
from hotpool.settings.section import Section

# The other files in DIR/features.
_TAKEN = ("boxes", "decode", "flow", "i3d_flow", "i3d_rgb", "idt", "imported")
# What runs did before these settings existed.
FORMER_VALUES = {"precision": "float32", "resample": "bilinear"}


def short_name(model: str) -> str:
    """What a model's step and file are called: `dinov2-small` for `facebook/dinov2-small`."""
    return re.sub(r"[^A-Za-z0-9_.-]", "_", Path(model).name).lstrip(".")


class LightInput(NamedTuple):
    frames: int
    side: int


class HubSettings(Section):
    models: tuple[str, ...] = ()
    """Hugging Face image or video models, by name or folder. Needs the `hub` extra."""
    frame_step: PositiveInt = 8
    """An image model sees one frame in this many."""
    precision: Literal["auto", "float32", "bfloat16", "float16", "int8"] = "auto"
    """`auto` is float16 on a GPU, or a CPU's bfloat16 or int8. A run folder keeps its own."""
    resample: Literal["auto", "model", "bilinear"] = "auto"
    """The filter that resizes a view. `auto` is the model's own. A run folder keeps its own.
    `bilinear` is for the first release's results, and has no effect on a model that it misread.
    """
    light: tuple[str, ...] = ()
    """V-JEPA 2 models that see only the shortest windows, in fewer frames and pixels, for a CPU."""
    light_frames: int = Field(12, gt=0, multiple_of=2)
    """Frames that a `light` model takes from a window."""
    light_side: int = Field(160, gt=0, multiple_of=16)
    """Side of the square that a `light` model sees."""

    def light_input(self, model: str) -> LightInput | None:
        """A light model's frames and side, or None for a model that runs as its files say."""
        is_light = short_name(model) in map(short_name, self.light)
        return LightInput(self.light_frames, self.light_side) if is_light else None

    def resolved_precision(self, device: str, earlier: Mapping[str, Any] | None = None) -> str:
        """What `precision` comes to, which is still `auto` if the CPU's instructions decide it.

        `earlier` is this section as the run folder last saved it. `auto` keeps its precision, so
        that the folder's results stay valid.
        """
        if self.precision != "auto":
            return self.precision
        if earlier and earlier.get("models"):
            return earlier.get("precision", FORMER_VALUES["precision"])
        if not self.models:
            return "float32"
        return "auto" if device == "cpu" else "float16"

    def resolved_resample(self, earlier: Mapping[str, Any] | None = None) -> str:
        if self.resample != "auto" or not self.models:
            return self.resample
        if earlier and earlier.get("models"):
            return "model" if earlier.get("resample") == "model" else FORMER_VALUES["resample"]
        return "model"

    @field_validator("models", "light")
    @classmethod
    def _with_full_paths(cls, models: tuple[str, ...]) -> tuple[str, ...]:
        # Jobs and later commands run in other folders.
        return tuple(str(Path(m).resolve()) if m and disk.is_dir(m) else m for m in models)

    @field_validator("models")
    @classmethod
    def _each_has_its_own_file(cls, models: tuple[str, ...]) -> tuple[str, ...]:
        taken = set(_TAKEN)
        for model in models:
            if not (name := short_name(model)):
                raise ValueError(f"{model!r} is neither a model's name nor its folder")
            if name in taken:
                raise ValueError(
                    f"{model} would write features/{name}.h5, which is taken. "
                    "List it once, or copy it to a folder with another name"
                )
            taken.add(name)
        return models
