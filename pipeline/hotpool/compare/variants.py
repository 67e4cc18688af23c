"""The variants of a run that a grid's rows stand for, with the folds that they validate on."""

from collections.abc import Sequence
from operator import attrgetter
from typing import Any

from hotpool import disk
from hotpool.compare.grids import Row
from hotpool.datasets.catalog import Folds, Role, Video
from hotpool.datasets.splits import validation_ids
from hotpool.errors import InputError
from hotpool.runs.run import Run
from hotpool.settings import Settings, loading
from hotpool.settings.hub import short_name
from hotpool.settings.unused import cause_under_task
from hotpool.steps.decode import open_clip
from hotpool.tasks import task_of
from hotpool.tasks.grouping import by_content

# Added to a fold's name, it names the fold that validates on some of its training videos.
VALIDATION = " (validation)"
# By row, candidate and seed.
Variants = list[list[list[Run]]]
# Rows share their seeds, their folds and the detector's weights.
FIXED = ("seed", "split", "boxes", "classify", "source", "task")


def settings_of(row: Row, values: dict[str, Any], run: Run) -> Settings:
    """A row's settings: the run's own, changed by `values`.

    An `auto` among them takes the value that it was settled to in the run.
    """
    place, own = f"row {row.name!r}", run.settings
    settings = loading.changed(own, values, place)
    meant = {
        "i3d.precision": run.auto_precision or own.i3d.precision,
        "hub.precision": own.hub.precision,
        "hub.resample": own.hub.resample,
    }
    settled = {key: value for key, value in meant.items() if attrgetter(key)(settings) == "auto"}
    return loading.changed(settings, settled, place) if settled else settings


def variants_of(run: Run, rows: Sequence[Row], seed_count: int, device: str) -> Variants:
    seeds = range(run.settings.seed, run.settings.seed + seed_count)
    validations = {seed: _validation_folds(run, seed) for seed in seeds}

    def variant(row: Row, values: dict[str, Any], seed: int) -> Run:
        settings = settings_of(row, values, run)
        for fixed in FIXED:
            if getattr(settings, fixed) != getattr(run.settings, fixed):
                raise InputError(f"row {row.name!r}: {fixed} must be the same in every row")
        for key in loading.from_mapping(values, f"row {row.name!r}"):
            if cause := cause_under_task(key, settings):
                raise InputError(f"row {row.name!r}: {key} has no effect: {cause}")
        _refuse_namesakes(row, settings, run)
        settings = settings.model_copy(update={"seed": seed, "device": device})
        folds, parts = validations[seed]
        varied = run.variant(settings, run.folds | folds, parts)
        for name in varied.needed():
            if name not in run.models and varied.steps[name].model_files(download=False):
                raise InputError(
                    f"row {row.name!r} needs {name}, which {run.folder} did not run. Add that "
                    "pretrained model to `hotpool run`, and let the rows choose among the run's"
                )
        return varied

    return [
        [[variant(row, values, seed) for seed in seeds] for values in row.candidates()]
        for row in rows
    ]


def _refuse_namesakes(row: Row, settings: Settings, run: Run) -> None:
    """A hub model goes by the end of its name, so `b/final` would get the results of `a/final`."""
    own = {short_name(model): model for model in run.settings.hub.models}
    for model in settings.hub.models:
        ran = own.get(short_name(model), model)
        place, ran_place = (disk.expanded(name).resolve() for name in (model, ran))
        # A name on the hub may stand for the run's local copy, as on a cluster with no network.
        if place != ran_place and (disk.is_dir(place) or not disk.is_dir(ran_place)):
            raise InputError(
                f"row {row.name!r} needs {model}, but {run.folder} ran {ran}. To compare them, "
                "give their folders different names, and add both to `hotpool run`"
            )


def _validation_folds(run: Run, seed: int) -> tuple[Folds, list[Video]]:
    """Validation folds, and the parts of any videos that were split in time to make them.

    Each is one of the run's folds without its test videos, and tests on validation videos instead.
    Where no whole video can be spared for that, the task may split videos in time.
    """
    task = task_of(run.settings)
    folds: Folds = {}
    parts: dict[str, Video] = {}
    for fold, roles in run.folds.items():
        held = {name for name, role in roles.items() if role == "val"}
        training = [run.by_id[name] for name, role in roles.items() if role == "train"]
        strata = task.strata(by_content(training, run.checksums, task.splits_copies))
        held = held or validation_ids(strata, run.settings.split.validation_fraction, seed)
        if not held:
            divided = [_divided(run, video) for video in training]
            training = [own[0] for own in divided]
            held = {video.id for own in divided for video in own[1:]}
            parts |= {v.id: v for own in divided for v in own if v.id not in run.by_id}
        if not held:
            raise InputError(f"{run.input}: fold {fold} has too few training videos to validate on")
        inner: dict[str, Role] = {video.id: "train" for video in training}
        folds[fold + VALIDATION] = inner | dict.fromkeys(held, "test")
    return folds, list(parts.values())


def _divided(run: Run, video: Video) -> tuple[Video, ...]:
    """The part to train on, and then any to validate on."""
    if "decode" not in run.steps or not run.locate("decode", video):
        return (video,)
    edges = open_clip(video, {"decode": run.result("decode", video)}, run.settings).edges
    return task_of(run.settings).divided(video, float(edges[0]), float(edges[-1])) or (video,)
