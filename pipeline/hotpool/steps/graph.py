"""The stages, and the steps that a configuration gives them."""

from collections.abc import Collection
from importlib import import_module

from hotpool.settings import Settings
from hotpool.steps.base import Step

# Each stage's modules in this package, in an order in which they can run.
VIDEO_STAGES = {
    "decode": ("decode",),
    "boxes": ("boxes",),
    "flow": ("flow",),
    "i3d": ("i3d", "hub"),
    "idt": ("idt",),
}
FOLD_STAGES = {
    "dictionary": ("dictionary",),
    "encode": ("encode",),
    "adapt": ("adapt",),
    "describe": ("describe",),
    "train": ("train",),
}
STAGES = (*VIDEO_STAGES, *FOLD_STAGES, "report")
# The last step: its `probabilities` are over the `classes` of the step before it.
HEAD, CLASSIFY = "head", "classify"


def backbone_steps(settings: Settings) -> list[Step]:
    """The steps that give a video's windows their features."""
    return _load(settings, ("imported",) if settings.source == "features" else VIDEO_STAGES["i3d"])


def all_steps(settings: Settings, fitted: bool = True) -> dict[str, Step]:
    """Every enabled step by name, each after its inputs. `fitted` adds those that need labels."""
    if settings.source == "features":
        steps = backbone_steps(settings)
    else:
        steps = [step for modules in VIDEO_STAGES.values() for step in _load(settings, modules)]
    if fitted:
        steps += [step for modules in FOLD_STAGES.values() for step in _load(settings, modules)]
    return {step.name: step for step in steps}


def with_inputs(steps: dict[str, Step], names: set[str]) -> list[str]:
    """The named steps and all that they read, directly or not, in running order."""
    needed = set(names)
    for name in reversed(steps):
        if name in needed:
            needed.update(steps[name].inputs())
    return [name for name in steps if name in needed]


def steps_until(steps: dict[str, Step], stages: Collection[str] = ()) -> list[str]:
    """The steps of these stages and those that they read; by default, all that the report needs.

    Flow is large, so it runs only when it is named or something reads it.
    """
    names = {name for name, step in steps.items() if step.stage in stages}
    if not stages or "report" in stages:
        names.update(name for name, step in steps.items() if step.stage != "flow")
    return with_inputs(steps, names)


def _load(settings: Settings, modules: tuple[str, ...]) -> list[Step]:
    return [step for m in modules for step in import_module(f"hotpool.steps.{m}").steps(settings)]
