"""What the reader of a comparison must know beside its figures."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import product
from operator import attrgetter

from hotpool.compare.grids import Row
from hotpool.compare.variants import VALIDATION, Variants
from hotpool.datasets.catalog import first_few
from hotpool.report.metrics import averages, fold_scores, predictions, scores_together
from hotpool.runs.run import Run
from hotpool.settings import Settings, loading
from hotpool.settings.unused import effective_values
from hotpool.steps.describe import Describe
from hotpool.steps.graph import CLASSIFY
from hotpool.steps.parts import chooses_parts
from hotpool.tasks import task_of
from hotpool.tasks.base import Metric

# A configuration may have these, but they never reach a row's jobs.
NOT_OF_ROWS = (*loading.RUN_KEYS, "device")


def notes_on(rows: Sequence[Row], variants: Variants) -> list[str]:
    """The notes that are known before any job has run, in whole sentences."""
    seeds = variants[0][0]
    of_folds = [*_splits_in_time(seeds), *_weak_folds(seeds)]
    return [
        *_ignored_keys(rows),
        *of_folds,
        *_lacking_boxes(rows, variants),
        *_equal_models(rows, variants),
    ]


def uneven_failures(rows: Sequence[Row], variants: Variants) -> Iterator[str]:
    """Notes on rows that lost videos which another row kept, as that alone changes a score.

    Call this once the jobs are done.
    """
    failed = [
        {name: failure for run, *_ in candidates for name, failure in run.failures().items()}
        for candidates in variants
    ]
    for row, failures in zip(rows, failed, strict=True):
        if own := [name for name in failures if not all(name in other for other in failed)]:
            yield (
                f"The scores of {row.name!r} cannot be compared with those of all other rows, "
                f"since it lacks {first_few(own)} ({failures[own[0]].cause})."
            )


def doubted_fits(rows: Sequence[Row], variants: Variants) -> Iterator[str]:
    """Notes on rows that erased their features or hardly learned, whose scores show little.

    Call this once the jobs are done.
    """
    by_doubt: dict[str, dict[str, None]] = defaultdict(dict)
    for row, candidates in zip(rows, variants, strict=True):
        for run, *_ in candidates:
            for fold in run.folds:
                for doubt in run.fit_warnings(fold):
                    by_doubt[doubt][repr(row.name)] = None
            for _, doubt in run.doubts(Describe.name) if Describe.name in run.needed() else ():
                by_doubt[f"for some video, {doubt}"][repr(row.name)] = None
    yield from (f"In {first_few(names)}, {doubt}." for doubt, names in by_doubt.items())


def misleading_mean(row: Row, run: Run, metric: Metric) -> Iterator[str]:
    """A note, if the mean over the folds is far from their score together in this row's `run`.

    Call this once the jobs are done.
    """
    if len(folds := [fold for fold in run.folds if not fold.endswith(VALIDATION)]) < 2:
        return
    task, tested = task_of(run.settings), {fold: predictions(run, fold) for fold in folds}
    if together := scores_together(task, tested.values()):
        mean = averages(task, {f: fold_scores(task, own) for f, own in tested.items()})[metric.name]
        if metric.differs(mean, together[metric.name]):
            yield (
                f"The table's {metric.title} is a mean over folds that are small or unlike. For "
                f"one fit of {row.name!r} it is {metric.show(mean)}, but "
                f"{metric.show(together[metric.name])} with all folds together."
            )


def _lacking_boxes(rows: Sequence[Row], variants: Variants) -> Iterator[str]:
    run = variants[0][0][0]
    lacking = [video.id for video in run.videos if not (video.boxes or run.settings.boxes.enabled)]
    names = [
        repr(row.name)
        for row, candidates in zip(rows, variants, strict=True)
        if any(own.settings.video.region == "person" for own, *_ in candidates)
    ]
    if names and lacking and run.settings.source == "videos":
        yield (
            f"In {first_few(names)}, video.region is person, but {first_few(lacking)} has no "
            "boxes, so its centre is taken. Give the run a boxes column or boxes.enabled=true."
        )


def _ignored_keys(rows: Sequence[Row]) -> Iterator[str]:
    keys_of = [
        (row.name, {key for one in row.candidates() for key in loading.from_mapping(one, row.name)})
        for row in rows
    ]
    for key in NOT_OF_ROWS:
        if names := [repr(name) for name, keys in keys_of if key in keys]:
            yield f"A row cannot set {key}, so it is ignored in {first_few(names)}."


def _splits_in_time(seeds: Sequence[Run]) -> Iterator[str]:
    validated = {
        part.id: None
        for run in seeds
        for part in run.parts
        if any(roles.get(part.id) == "test" for roles in run.folds.values())
    }
    if validated:
        yield (
            "No training recording can be spared for validation, so each is split in time, with a "
            f"gap, and validated on {first_few(validated)}. Validation scores may be higher than "
            "on another recording."
        )


def _weak_folds(seeds: Sequence[Run]) -> list[str]:
    """Holding videos out to validate on can take all that there is to learn something from."""
    found: dict[str, str] = {}
    # Test and validation scores are averaged apart, so their folds are judged apart.
    for validates, run in product((False, True), seeds):
        folds = {f: roles for f, roles in run.folds.items() if f.endswith(VALIDATION) == validates}
        for warning in task_of(run.settings).fold_warnings(run.videos, folds):
            found.setdefault(warning, "For validation alone: " * validates + warning)
    return list(found.values())


def _equal_models(rows: Sequence[Row], variants: Variants) -> Iterator[str]:
    """Notes on rows that differ in settings, but come to the same model.

    Their equal scores would seem to show that a setting is harmless, when it was never read.
    """
    by_model: dict[str, list[tuple[str, Settings]]] = defaultdict(list)
    # Some settings are part of a key even where they do nothing.
    first_hashes: dict[str, str] = {}
    for row, candidates in zip(rows, variants, strict=True):
        for run, *_ in candidates:
            values = repr(effective_values(run.settings))
            model = first_hashes.setdefault(values, run.lineage[CLASSIFY].settings_hash)
            by_model[model].append((row.name, run.settings))
    for equal in by_model.values():
        names, settings = zip(*equal, strict=True)
        first, *others = settings
        idle = [
            key
            for key in loading.fields()
            if any(attrgetter(key)(other) != attrgetter(key)(first) for other in others)
        ]
        if idle:
            is_its_work = chooses_parts(first) and not all(key.startswith("idt.") for key in idle)
            hint = " The solver `parts` pools and weighs by itself." * is_its_work
            yield (
                f"One and the same model is scored in {first_few(map(repr, dict.fromkeys(names)))}"
                f", since {first_few(idle)} {'has' if len(idle) == 1 else 'have'} no effect "
                f"there.{hint}"
            )
