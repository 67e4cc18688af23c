"""Warnings for the settings that a user typed, but that do nothing in this run."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import reduce
from pathlib import Path
from typing import Any

from hotpool import disk
from hotpool.plugins import EPOCH_SOLVERS, PARTS_SOLVER
from hotpool.settings import Settings, loading
from hotpool.settings.loading import TypedSettings


@dataclass(frozen=True)
class Circumstances:
    """What, beside the other settings, decides whether a setting matters."""

    input: Path
    labelled: bool = True
    # Whether the input brings its own folds.
    own_folds: bool = False
    on_cluster: bool = False
    # The stages that `--until` named.
    until: Collection[str] = ()
    # The settings of the last run in this folder.
    earlier: Settings | None = None


# A rule says whether it holds, which keys or sections then have no effect (split by spaces), and
# why, with the remedy.
Rule = tuple[bool, str, str]

# The place of the demo's own settings, and of those in the file that every run leaves.
_DEMO = "the demo"
_RUNS_CONFIG = re.compile(r"(.*/)?config\.yaml(, line \d+)?")
_OF_TRAJECTORIES = "dictionary encode head.fisher_weight head.words_weight"
_OF_TENSORS = "pooling.operator pooling.strength pooling.normalize pooling.center"
_OF_FITS = "dictionary encode adapt pooling head timeline split seed"


def unused_settings(
    typed: TypedSettings, settings: Settings, preset: str, circumstances: Circumstances
) -> list[str]:
    """One sentence for each cause. `settings` are the resolved ones, with their `source`.

    Only what the user chose counts: not a value that the preset has anyway, one that turns off
    what is off, the demo's own, or one that the run's `config.yaml` merely repeats.
    """
    usual = loading.validate(loading.from_preset(preset))
    earlier = circumstances.earlier
    rules = list(_rules(settings, circumstances))
    by_cause = defaultdict(list)
    for key, (as_typed, place) in typed.items():
        if key in loading.RUN_KEYS or place == _DEMO:
            continue
        value = _value(settings, key)
        # `parts` still reads a part whose weight is 0.
        is_off = not value and not (_has_parts(settings) and re.fullmatch(r"head\..*_weight", key))
        # A typed `auto` has been resolved, and only equals the preset's as it was typed.
        if _value(usual, key) in (value, as_typed) or is_off:
            continue
        if earlier and _RUNS_CONFIG.fullmatch(place) and _value(earlier, key) == value:
            continue
        if cause := _cause(key, rules):
            by_cause[cause].append(f"{key} ({place})")
    return [
        f"{', '.join(keys)} {'has' if len(keys) == 1 else 'have'} no effect: {cause}."
        for cause, keys in by_cause.items()
    ] + [*_partly_unused(typed, settings), *_switches_for_numbers(typed, settings)]


def _switches_for_numbers(typed: TypedSettings, settings: Settings) -> Iterator[str]:
    """YAML reads `on` and `yes` as True, which counts as 1. `off` for 0 is what users mean."""
    for key, (as_typed, place) in typed.items():
        if as_typed is True and key not in loading.RUN_KEYS and _value(settings, key) is not True:
            yield f"{key} ({place}) takes a number, so on, yes or true is read as 1."


def _has_parts(settings: Settings) -> bool:
    return settings.head.solver == PARTS_SOLVER and settings.task != "timeline"


def _has_trajectories(settings: Settings) -> bool:
    return settings.idt.enabled and settings.task != "timeline" and settings.source != "features"


def _partly_unused(typed: TypedSettings, settings: Settings) -> Iterator[str]:
    for key in ("windows.lengths", "windows.rates") if settings.task == "timeline" else ():
        if key in typed and len(set(_value(settings, key))) > 1:
            yield (
                f"{key} ({typed[key].place}) has several values, and a timeline reads only the "
                "lowest. The others only cost time."
            )
    if isinstance(settings.video.region, tuple) and _has_trajectories(settings):
        yield (
            "video.region has no effect on the trajectories, which come from the whole picture. "
            "To leave out all else, such as the next cage, set idt.enabled=false."
        )


def _cause(key: str, rules: Iterable[Rule]) -> str | None:
    names = {key, key.partition(".")[0]}
    return next((why for holds, idled, why in rules if holds and names & set(idled.split())), None)


def _value(settings: Settings, key: str) -> Any:
    return reduce(getattr, key.split("."), settings)


def _rules(settings: Settings, circumstances: Circumstances) -> Iterator[Rule]:
    """The wider causes come first, since a setting gets only the first that applies."""
    yield from _input_rules(settings, circumstances)
    yield from _timeline_rules(settings)
    # The next two are not in `_timeline_rules`, since `compare` refuses a row that one of those
    # rules applies to.
    is_mean = settings.timeline.pooling == "mean"
    yield is_mean, "timeline.second_order_weight", "timeline.pooling is mean. Set it to order2"
    yield (
        not settings.timeline.spans,
        "timeline.pooling timeline.second_order_weight",
        "there is no context to pool. Set timeline.spans",
    )
    yield from _extraction_rules(settings, circumstances)
    if settings.task != "timeline":
        yield from _learning_rules(settings)
        yield from () if _has_parts(settings) else _weight_rules(settings)
    yield not circumstances.on_cluster, "cluster", "the run is on this machine. Add --profile slurm"


def _input_rules(settings: Settings, circumstances: Circumstances) -> Iterator[Rule]:
    path, features = circumstances.input, settings.source == "features"
    is_workbook = path.suffix.lower() in (".xlsx", ".xlsm")
    is_text = not (
        is_workbook or disk.is_dir(path) or path.suffix.lower() in (".h5", ".hdf5", ".hdf")
    )
    yield not is_text, "reading.encoding", f"{path} is not a CSV file"
    yield not (is_text or is_workbook), "reading.columns", f"{path} is not a manifest"
    yield not is_workbook, "reading.sheet", f"{path} is not a workbook"
    yield not features, "reading.feature_layout", f"{path} holds videos, not your own features"
    yield (
        features,
        f"video windows boxes flow i3d hub idt {_OF_TRAJECTORIES} adapt.finetune"
        " head.whole_clip_weight plugins.backbones",
        f"{path} holds your own features, so no video is read. Give the videos as the input",
    )
    yield not settings.i3d.streams, "adapt.finetune", "it trains I3D, and i3d.streams is empty"
    yield (
        settings.task == "timeline" or not (settings.adapt.enabled and settings.classify),
        "adapt.finetune",
        "the adapt stage does not run, though I3D still stores large maps for it. Leave it out",
    )
    yield not settings.classify, _OF_FITS, "nothing is fitted. Set classify=true"
    yield (
        not circumstances.labelled,
        f"{_OF_FITS} classify",
        f"{path} has no labels, so nothing is fitted. Add labels, or folders of classes",
    )
    yield (
        circumstances.own_folds,
        "split.folds split.test_fraction",
        f"{path} brings its own folds. To draw others, give a manifest without split columns",
    )
    yield (
        settings.split.folds > 1,
        "split.test_fraction",
        "with several folds, each video is tested once. Set split.folds=1",
    )


def cause_under_task(key: str, settings: Settings) -> str | None:
    """Why the task never reads this setting, if it does not."""
    return _cause(key, _timeline_rules(settings))


def effective_values(settings: Settings) -> tuple[object, ...]:
    """Each setting's value, or None where it does nothing. Equal ones give one model."""
    rules = list(_rules(settings, Circumstances(Path())))
    # A run does not warn of `dictionary.words`: fewer words also save time and suit a small sample.
    has_words = settings.head.words_weight or _has_parts(settings)
    rules.append((not has_words, "dictionary.words", "head.words_weight is 0"))
    # Where `pooling.features` has no effect, `pooled` is used, so it counts as that and not as
    # None.
    idle = {"pooling.features": "pooled"}
    return tuple(
        idle.get(key) if _cause(key, rules) else _value(settings, key) for key in loading.fields()
    )


def _timeline_rules(settings: Settings) -> Iterator[Rule]:
    is_timeline, is_baseline = settings.task == "timeline", settings.timeline.head == "logistic"

    def keys(section: str, but: str) -> str:
        return " ".join(k for k in loading.fields() if k.startswith(f"{section}.") and k != but)

    yield not is_timeline, "timeline", f"the task is {settings.task}. Set task=timeline"
    yield (
        is_timeline,
        f"idt dictionary encode adapt pooling {keys('head', but='head.c')}",
        "the task timeline has a head of its own, with settings such as timeline.pooling",
    )
    yield is_timeline and not is_baseline, "head.c", "it is only for timeline.head=logistic"
    yield (
        is_baseline,
        keys("timeline", but="timeline.head"),
        "timeline.head is logistic, which reads each time step alone. Set it to temporal",
    )


def _extraction_rules(settings: Settings, circumstances: Circumstances) -> Iterator[Rule]:
    streams, flow_asked = settings.i3d.streams, "flow" in circumstances.until
    yield (
        not (
            streams or settings.hub.models or settings.plugins.backbones or settings.plugins.steps
        ),
        "windows video.crop video.region video.crops video.flip"
        + " video.short_side" * (not flow_asked),
        "no backbone runs. Set i3d.streams or hub.models",
    )
    yield not streams, "i3d head.whole_clip_weight", "I3D does not run. Set i3d.streams=[rgb]"
    yield (
        "flow" not in streams and not flow_asked,
        "flow",
        "only I3D's flow stream reads that flow. Set i3d.streams=[rgb,flow]",
    )
    yield not settings.hub.models, "hub", "no Hugging Face model runs. Set hub.models"
    yield (
        not any(map(settings.hub.light_input, settings.hub.models)),
        "hub.light hub.light_frames hub.light_side",
        "no model is in both hub.models and hub.light. Name it in both",
    )
    yield not settings.boxes.enabled, "boxes", "no detector runs. Set boxes.enabled=true"
    yield (
        not (_has_trajectories(settings) or settings.plugins.steps)
        and "boxes" not in circumstances.until
        and settings.video.region != "person",
        "boxes",
        "only trajectories and a crop around people read boxes. Set video.region=person",
    )
    yield (
        not settings.idt.enabled,
        f"idt {_OF_TRAJECTORIES}",
        "no trajectories are computed. Set idt.enabled=true",
    )
    yield (
        not settings.i3d.whole_clip,
        "head.whole_clip_weight",
        "the whole clip's features are not computed. Set i3d.whole_clip=true",
    )


def _learning_rules(settings: Settings) -> Iterator[Rule]:
    pooling, head, adapting = settings.pooling, settings.head, settings.adapt.enabled
    features, parts = settings.source == "features", _has_parts(settings)
    has_i3d = not features and bool(settings.i3d.streams)
    yield (
        pooling.features != "pooled" and features,
        "pooling.features",
        "your own features are pooled as they are",
    )
    yield (
        pooling.features == "steps" and not (has_i3d and settings.i3d.time_steps),
        "pooling.features",
        "`pooled` is used, since only I3D with i3d.time_steps=true has steps",
    )
    yield (
        parts and "order2" not in head.poolings,
        _OF_TENSORS,
        "head.poolings lacks order2, so at most descriptors.h5 changes. Add it",
    )
    yield (
        pooling.method != "tensor" and not parts,
        # Without `pooling.size`, the order still has an effect: it chooses the default size.
        _OF_TENSORS + " pooling.order" * bool(pooling.size),
        f"{pooling.method} pooling makes no tensor. Set pooling.method=tensor",
    )
    yield (
        not parts,
        "head.poolings head.sample",
        f"head.solver is {head.solver}. Set head.solver=parts",
    )
    yield (
        parts,
        "adapt pooling.method pooling.order pooling.size head.descriptor_weight head.fisher_weight"
        " head.words_weight head.mean_weight head.whole_clip_weight head.halve_every"
        " head.batch_size head.layers head.hidden",
        "head.solver is parts, which pools and weighs by itself, so at most descriptors.h5 changes."
        " Set head.poolings, idt.enabled=false, or head.solver=ridge",
    )
    yield (
        not (parts or head.descriptor_weight),
        "pooling adapt",
        "head.descriptor_weight is 0, so at most descriptors.h5 changes. Raise it",
    )
    yield (
        # Centred vectors can be so small that the scale decides whether anything is left.
        pooling.operator in ("none", "gamma", "grassmann") and not pooling.center,
        "pooling.normalize",
        f"under {pooling.operator} it only scales the descriptor, which then gets unit length."
        " Choose another pooling.operator",
    )
    yield pooling.operator == "none", "pooling.strength", "pooling.operator is none. Choose another"
    yield settings.task == "regress", "head.balanced", "the task regress has no classes to balance"
    yield not adapting, "adapt", "the adapt stage is off. Set adapt.enabled=true"
    # The adapt stage trains a head of its own with Adam, whatever the solver.
    yield (
        head.solver != "adam",
        "head.learning_rate" + " head.layers head.hidden head.halve_every" * (not adapting),
        f"head.solver is {head.solver}. Set head.solver=adam",
    )
    yield (
        head.solver not in EPOCH_SOLVERS,
        "head.epochs" + " head.batch_size" * (not adapting),
        f"head.solver is {head.solver}. Set it to adam or ridge",
    )
    yield (
        head.solver not in ("ridge", "logistic"),
        "head.c",
        f"head.solver is {head.solver}. Set it to ridge or logistic",
    )
    yield head.layers == 1, "head.hidden", "the head has one layer. Set head.layers=2"


def _weight_rules(settings: Settings) -> Iterator[Rule]:
    """Rules for the settings that feed only a part of the head's input whose weight is 0."""
    head, only_stored = settings.head, "so only the stored features change"
    yield (
        not (head.fisher_weight or head.words_weight),
        "idt dictionary encode",
        f"head.fisher_weight and head.words_weight are 0, {only_stored}. Raise one",
    )
    yield (
        not head.fisher_weight,
        "dictionary.components encode.size",
        f"head.fisher_weight is 0, {only_stored}. Raise it",
    )
    pools_steps = settings.pooling.features == "steps" and settings.i3d.time_steps
    has_others = settings.hub.models or settings.plugins.backbones or settings.plugins.steps
    yield (
        pools_steps and not (settings.adapt.enabled or head.mean_weight or has_others),
        "i3d.mode windows.stride",
        f"the head reads only I3D's time steps, {only_stored}. Set pooling.features=pooled",
    )
