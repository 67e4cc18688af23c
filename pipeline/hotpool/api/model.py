"""What a run has learned: enough to repeat its steps on another video, on any machine."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Self

from hotpool.datasets.catalog import Video, first_few
from hotpool.devices import choose_device
from hotpool.errors import DamagedFile, InputError
from hotpool.execution.chain import Chain
from hotpool.plugins import check_packages
from hotpool.report.metrics import score_warnings
from hotpool.runs.run import Run
from hotpool.settings import Settings, loading
from hotpool.settings.hub import short_name
from hotpool.steps.base import Step, checksums_among
from hotpool.steps.graph import CLASSIFY, HEAD, all_steps, with_inputs
from hotpool.steps.hub import Hub
from hotpool.store.hashing import checksum
from hotpool.store.result import Result
from hotpool.tasks import task_of
from hotpool.video.timing import RATE_TOLERANCE, typical_gap

# About this many files at most have their own rate compared with the one that they were given.
RATES_COMPARED = 500
UNREAD_BOXES = "--boxes has no effect: only trajectories and a crop around people read them"


@dataclass(frozen=True)
class Model:
    settings: Settings
    fits: dict[str, Result]
    # Checksums of each step's pretrained files, which are not part of the model.
    weights: dict[str, list[str]]
    # The d of a user's own features.
    feature_size: int | None
    # Whether the run's videos came with files of person boxes.
    had_boxes: bool
    # The step whose result it gives.
    last: str = CLASSIFY
    # The stamp of each plug-in that its steps run, by id.
    plugins: dict[str, str] = field(default_factory=dict)
    # The run's warnings about the model, for whoever predicts with it.
    warnings: list[str] = field(default_factory=list)
    # Whether some of the run's videos were given rates that their files do not state.
    had_fps: bool = False
    # Whether its videos were read by the rules of format version 1.
    is_version_1: bool = False

    @classmethod
    def of_run(
        cls, run: Run, fold: str | None, last: str = CLASSIFY, tested_in: Run | None = None
    ) -> Self:
        """The model that a run has fitted in one fold, up to the step `last`.

        For a fold that has no test videos, the warnings about scores come from the run `tested_in`.
        """
        steps = steps_for(run.settings, last)
        plugins = [plugin for step in steps for plugin in step.plugins()]
        check_packages(plugins, run.plugins, run.folder)
        fits = {s.name: run.fit(s.name, fold) for s in steps if not s.per_video}
        warnings, feature_size = [], _feature_size(run)
        if last == CLASSIFY:
            warnings = run.fit_warnings(fold) + score_warnings(tested_in or run)
            warnings += [*_lost_training(run, fold), *_unlearned(run, fits[HEAD])]
        warnings += _left_precision(run, steps)
        # The `adapt` stage checks the width by itself.
        if run.settings.source == "features" and not (feature_size or run.settings.adapt.enabled):
            warnings.append(
                "the run's features were out of reach, so a file of another width may be "
                "predicted with no error"
            )
        return cls(
            run.settings,
            fits,
            {s.name: run.models[s.name] for s in steps if s.name in run.models},
            feature_size,
            any(video.boxes for video in run.videos) and any(s.name == "boxes" for s in steps),
            last,
            {plugin.id: plugin.stamp() for plugin in plugins},
            warnings,
            _had_fps(run),
            # A folder of format version 1 has neither field until a later run reads its videos.
            is_version_1=not (run.identifier or run.listed_at),
        )

    @property
    def classes(self) -> list[str]:
        """Empty for a task that has none."""
        head = self.fits[HEAD]
        return head["classes"].tolist() if "classes" in head else []

    def lacks_boxes(self, video: Video) -> bool:
        return self.had_boxes and not (video.boxes or self.settings.boxes.enabled)

    def doubts_about(self, video: Video, has_true_rate: bool = False) -> Iterator[str]:
        """What the run's videos were given and this one is not, without its name."""
        if self.lacks_boxes(video):
            yield "has no --boxes, unlike the training videos"
        if self.had_fps and not (video.fps or has_true_rate) and video.label is None:
            yield (
                "is read at its own rate, though some of the run's videos needed another. If that "
                "is wrong here too, add --fps"
            )

    def load(self) -> Chain:
        """Its steps, ready to run here."""
        settings = _for_this_machine(self.settings)
        steps = steps_for(settings, self.last)
        for step in steps:
            check_weights(step, self.weights.get(step.name, []))
        return Chain(steps, self.fits, settings.device, self.feature_size)


def steps_for(settings: Settings, last: str) -> list[Step]:
    steps = all_steps(settings)
    return [steps[name] for name in with_inputs(steps, {last})]


def check_weights(step: Step, checksums: list[str]) -> None:
    """Raise `InputError` unless the step's pretrained files are those that the run used.

    Other weights would give features that the fits have never seen, and no error.
    """
    files = step.model_files(download=True)
    found = [checksum(path) for path in files]
    corrections = step.corrections()
    unheeded = [c for c in corrections if c.needs_new_fits and c.mark not in checksums]
    checksums = checksums_among(checksums)
    if unheeded and set(checksums) <= set(found):
        raise InputError(
            f"the {step.name} features come from an earlier hotpool, which misread this model."
            " Repeat `hotpool run`, and export any model file again"
        )
    if found != checksums:
        other = [path for path, mark in zip(files, found, strict=True) if mark not in checksums]
        place = other[0] if other else f"{files[0].parent} lacks a file"
        raise InputError(
            f"{place}: not the {step.name} weights that the run used (SHA-256"
            f" {', '.join(checksums)}). Put those back, or repeat `hotpool run`. I3D's are looked"
            " for in the folder that HOTPOOL_WEIGHTS names, and those of a model that is named on"
            " the hub in the revision that refs/main names in the Hugging Face cache"
        )


def _for_this_machine(settings: Settings) -> Settings:
    """The settings with this machine's device.

    The run's precision is kept, unless this machine would have to emulate it.
    """
    from hotpool.backbones.precision import auto_precision

    precision = settings.i3d.precision
    device = "cpu" if precision == "int8" else choose_device("auto")
    if device == "cpu" and "float16" in precision and precision != auto_precision(device):
        precision = "float32"
    hub = settings.hub.precision
    usable = ("int8", auto_precision(device)) if device == "cpu" else ("float16", "bfloat16")
    hub = hub if hub in usable else "float32"
    here = {"device": device, "i3d.precision": precision, "hub.precision": hub}
    return loading.changed(settings, here, "the model")


def _lost_training(run: Run, fold: str | None) -> Iterator[str]:
    """A warning, if some of the fold's training videos were missing or failed.

    It names no video, since a model file may be passed on.
    """
    meant = run.steps[HEAD].select(run, fold, run.videos)
    if lost := sum(run.failure(video, HEAD, fold) is not None for video in meant):
        yield (
            f"it was trained without {lost:,} of its {len(meant):,} training videos, which were "
            "missing or failed. Once they are mended, repeat `hotpool run`."
        )


def _left_precision(run: Run, steps: Sequence[Step]) -> Iterator[str]:
    """A warning for each hub model that fell back to a finer precision for some of the videos."""
    for step in (step for step in steps if isinstance(step, Hub)):
        # The packs' indexes spare most runs a look at each video.
        may_have = any(entry.outcome.warns for entry in run.cache_of(step.name).packed.values())
        with suppress(DamagedFile):
            if may_have and any(run.doubts(step.name)):
                yield (
                    f"{short_name(step.model)} left its precision for some of the run's videos, so "
                    "scores may differ from the run's. Train again with hub.precision=float32"
                )


def _unlearned(run: Run, head: Result) -> Iterator[str]:
    if "classes" not in head:
        return
    labels = {video.label for video in run.videos if video.label is not None}
    known = set(head["classes"].tolist())
    if lacking := [name for name in task_of(run.settings).classes(labels) if name not in known]:
        yield f"it never predicts {first_few(map(repr, lacking))}, having trained on none."


def _had_fps(run: Run) -> bool:
    """Whether some of the run's videos were given a rate that their files do not state.

    Having an `fps` does not show that: a manifest may just repeat a file's rate, as it must to
    count in frames.
    """
    if run.settings.source != "videos":
        return False
    given = list({(video.path, video.fps): video for video in run.videos if video.fps}.values())
    sample = given[:: max(len(given) // RATES_COMPARED, 1)]
    for video in (video for video in sample if run.locate("decode", video)):
        # A trained model can be used without the cache of its videos.
        with suppress(DamagedFile):
            seconds = run.result("decode", video)["seconds"]
            # Times in whole milliseconds put the usual gap out, and lost frames the mean gap.
            gaps = typical_gap(seconds), (seconds[-1] - seconds[0]) / max(len(seconds) - 1, 1)
            if all(abs(gap * (video.fps or 0) - 1) > RATE_TOLERANCE for gap in gaps):
                return True
    return False


def _feature_size(run: Run) -> int | None:
    if run.settings.source != "features":
        return None
    read = (run.result("imported", v) for v in run.videos if run.locate("imported", v))
    return next((result.shape("pooled")[1] for result in read), None)
