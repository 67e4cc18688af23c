"""Which of a run's models read text, and loading their text halves."""

import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from hotpool.api.model import check_weights
from hotpool.backbones import hub_families, hub_files
from hotpool.devices import choose_device
from hotpool.errors import InputError
from hotpool.settings import Settings
from hotpool.settings.hub import short_name
from hotpool.steps.hub import Hub

if TYPE_CHECKING:
    from hotpool.backbones.hub_text import TextTower

SUGGESTED = "microsoft/xclip-base-patch32"


def text_steps(source: Path, settings: Settings, chosen: str | None = None) -> list[Hub]:
    """The steps of all models that read text, or of the one `chosen`.

    `source` is the run or the model file, for messages.
    """
    if settings.source != "videos":
        raise InputError(f"{source}: words cannot be compared with your own features, only videos")
    # Only the models that are used need be on this machine, which may not be the run's.
    models = settings.hub.models
    wanted = [model for model in models if not chosen or short_name(model) == short_name(chosen)]
    if found := _reading_text(wanted):
        return [Hub(settings, model) for model in found]
    if chosen and (others := _reading_text(models)):
        known = ", ".join(map(short_name, others))
        raise InputError(f"{source}: has no model {chosen!r} that reads text (it has {known})")
    setting = shlex.quote(f"hub.models=[{', '.join([*models, SUGGESTED])}]")
    raise InputError(
        f"{source}: has no model that reads text. Repeat `hotpool run` with --set {setting},"
        " or with another CLIP, SigLIP or X-CLIP in hub.models"
    )


def _reading_text(models: Sequence[str]) -> list[str]:
    return [model for model in models if hub_families.reads_text(hub_files.locate_config(model))]


def load_towers(steps: Sequence[Hub], weights: Mapping[str, list[str]]) -> dict[str, "TextTower"]:
    """Each step's text half. `weights` has the checksums of the files that made the features."""
    from hotpool.backbones.hub_text import TextTower

    for step in steps:
        check_weights(step, weights.get(step.name, []))
    device = choose_device("auto")
    return {s.name: TextTower(hub_files.locate(s.model, download=False), device) for s in steps}


def as_words(text: str) -> str:
    """`kick_ball`, as a class's folder is named, is read as `kick ball`."""
    return " ".join(text.replace("_", " ").split())
