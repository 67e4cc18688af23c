"""The steps that a configuration gives the stages, and which of them read which."""

from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress

from hotpool.errors import InputError
from hotpool.plugins import Plugin
from hotpool.settings import Settings
from hotpool.steps import checks
from hotpool.steps.base import Step
from hotpool.steps.plugin_steps import plugin_steps
from hotpool.steps.stages import REPORT, STAGES, Scope
from hotpool.tasks import task_of

# Under every task, the last fit, and the step that predicts with it.
HEAD, CLASSIFY = "head", "classify"


def backbone_steps(settings: Settings) -> list[Step]:
    """The steps that give a video's windows their features."""
    return _steps_of(["i3d"], settings)


def all_steps(settings: Settings, fitted: bool = True) -> dict[str, Step]:
    """Every enabled step by name, each after its inputs. `fitted` adds those that need labels."""
    skipped = task_of(settings).skipped_stages
    stages = [n for n, stage in STAGES.items() if stage.scope == "video" and n not in skipped]
    if settings.source == "features":
        stages = ["i3d"]
    fold_stages = [n for n, stage in STAGES.items() if stage.scope == "fold" and n not in skipped]
    steps = {step.name: step for step in _steps_of(stages + fold_stages * fitted, settings)}
    for step in steps.values():
        if step.stage == "i3d" and step.plugins():
            checks.check_names(step, {n: other for n, other in steps.items() if other is not step})
    if settings.plugins.steps:
        left_out = [] if fitted else _possible_steps(fold_stages, settings)
        steps = _with_plugin_steps(steps, left_out, settings, fitted)
    [report] = _steps_of([REPORT], settings)
    # Flow is large, so it runs only when it is named or another step reads it.
    report.reads = tuple(name for name, step in steps.items() if step.stage != "flow")
    return steps | {REPORT: report}


def stage_scopes(steps: Mapping[str, Step]) -> dict[str, Scope]:
    """Every stage in running order. One that is not registered takes the scope of its steps."""
    scopes = {name: stage.scope for name, stage in STAGES.items() if name != REPORT}
    for step in steps.values():
        if step.stage not in STAGES and scopes.get(step.stage) != "fold":
            read = {scopes[steps[name].stage] for name in step.inputs()}
            scopes[step.stage] = "video" if step.per_video and "fold" not in read else "fold"
    return scopes | {REPORT: "run"}


def with_inputs(steps: Mapping[str, Step], names: set[str]) -> list[str]:
    """The named steps and all that they read, directly or not, in running order."""
    needed = set(names)
    for name in reversed(list(steps)):
        if name in needed:
            needed.update(steps[name].inputs())
    return [name for name in steps if name in needed]


def steps_until(steps: Mapping[str, Step], stages: Collection[str] = ()) -> list[str]:
    """The steps of these stages, by default the report, and those that they read."""
    return with_inputs(
        steps, {n for n, step in steps.items() if step.stage in (stages or [REPORT])}
    )


def _steps_of(stages: Iterable[str], settings: Settings) -> list[Step]:
    modules = [module for stage in stages for module in STAGES[stage].modules]
    own = [Plugin("steps", module, f"hotpool.{module}:steps") for module in modules]
    return [step for plugin in own for step in plugin.load()(settings)]


def _possible_steps(stages: Iterable[str], settings: Settings) -> list[Step]:
    """The steps that the stages would have with labels. Settings that allow no fit are no error."""
    steps = []
    for stage in stages:
        with suppress(InputError):
            steps += _steps_of([stage], settings)
    return steps


def _with_plugin_steps(
    own: Mapping[str, Step], left_out: Iterable[Step], settings: Settings, fitted: bool
) -> dict[str, Step]:
    """Our own steps, with those that the plug-ins add.

    A plug-in's step is checked even where it is left out for want of labels.
    """
    steps, known = dict(own), {**own, **{step.name: step for step in left_out}}
    added = []
    for name in settings.plugins.steps:
        for step in plugin_steps(Plugin("steps", name), settings):
            checks.check_names(step, known)
            checks.check_inputs(step, known)
            known[step.name] = step
            added.append(step)
    scopes = stage_scopes(known)
    for step in added:
        checks.check_order(step, known, scopes)
        is_unfitted = step.per_video and set(step.derives_from()).union(step.inputs()) <= set(steps)
        if fitted or (is_unfitted and (scopes[step.stage] == "video" or step.stage not in STAGES)):
            steps[step.name] = step
    return steps
