"""What a step declares, and what the executor hands it.

Planning imports every step on a login node, so a step's module imports torch, numba, OpenCV,
scikit-learn and the decoders only inside `load` and `fit`.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple, Protocol

from hotpool.datasets.catalog import Folds, Video
from hotpool.plugins import Plugin
from hotpool.settings import Settings
from hotpool.settings.in_keys import section_identity
from hotpool.store.result import Arrays, Output, Result
from hotpool.store.zeros import has_zeroed_stretch

# Results of earlier steps, by step name.
Inputs = Mapping[str, Result]
Compute = Callable[[Video, Inputs], Output]


@dataclass(frozen=True)
class Machine:
    """What a job may use. Nothing here changes a result beyond rounding."""

    device: str = "cpu"
    threads: int = 1


class Workload(NamedTuple):
    """A typical video, at its own frame rate and size.

    Imported features have `frames` rows of `width` numbers. The run has `classes` classes, and
    the step has `videos` videos to work on.
    """

    seconds: float
    frames: float
    width: int
    height: int
    classes: int = 10
    videos: int = 1

    def frames_at(self, fps: float | Literal["native"]) -> int:
        return max(round(self.frames if fps == "native" else self.seconds * fps), 1)


class Cost(NamedTuple):
    """For one video: time on one core or one GPU, and space in the cache."""

    seconds: float
    bytes: float


class Correction(NamedTuple):
    """A fix to how an earlier release read a pretrained model.

    Its `mark` is saved after the checksums of the step's pretrained files, and so is in the key.
    That makes the model's results from before the fix stale, and leaves other models' as they are.
    """

    mark: str
    # Whether what was fitted to the earlier results is of no use with today's.
    needs_new_fits: bool


def checksums_among(marks: Iterable[str]) -> list[str]:
    """A checksum has no spaces, and the mark of a correction has."""
    return [mark for mark in marks if " " not in mark]


@dataclass(frozen=True)
class Example:
    """A labelled video. `inputs` reads from the cache at each use, and keeps nothing."""

    label: str
    group: str | None
    inputs: Inputs


class UnstoredFit(Result):
    """A fit that has the array `MARK`: it is not plain arrays, so whoever needs it fits again."""

    MARK = "unstored"

    def __init__(self, stored: Result, examples: Callable[[], Sequence[Example]]) -> None:
        super().__init__(stored)
        # Gives the training videos, in the order in which the fit saw them.
        self.examples = examples


class Checkpoint(Protocol):
    """Where a fit keeps its state between epochs, to resume after an interruption."""

    def load(self) -> Arrays | None: ...

    def save(self, state: Arrays) -> None: ...


@dataclass(frozen=True)
class Training:
    """All that a fit may see: never a test video. The order depends on contents, not on ids."""

    train: Sequence[Example]
    validation: Sequence[Example]
    fits: Inputs
    checkpoint: Checkpoint


class Keys(Protocol):
    """What a step may ask of a run, to say which results it owes."""

    folds: Folds

    def key(self, name: str, video: Video, fold: str | None = None) -> str: ...

    def fit_key(self, name: str, fold: str | None) -> str: ...

    def is_settled(self, name: str, key: str) -> bool: ...


class Actions(Protocol):
    """The ways in which the executor can run a step."""

    def apply(self, step: "VideoStep", videos: Sequence[Video]) -> None: ...

    def fit(self, step: "FitStep") -> None: ...

    def summarize(self, write: Callable[..., None]) -> None: ...


class Step(ABC):
    name: str
    # The Snakemake rule that runs it.
    stage: str
    # Raise it when the same inputs and settings would give another result.
    version = 1
    # File name under DIR/features, or DIR/folds/<fold> for a stage that runs for each fold.
    public: str | None = None
    # Arrays that are worth compressing.
    compressed: tuple[str, ...] = ()
    # Its own section of the settings. A setting that is added there is in the key at once.
    section: str | None = None
    # What `inputs` gives, unless that depends on the settings.
    reads: tuple[str, ...] = ()
    # Whether each video has a result of its own, or many videos give one.
    per_video = False
    # Whether the segments of one file have results of their own.
    per_segment = False
    # Whether the result depends on the video's `boxes` file.
    reads_boxes = False
    # Whether a fit depends on labels and groups. If not, its examples carry none.
    supervised = True
    # Whether `warnings` can give any.
    warns = False
    # Whether they depend on a setting that is in no key, so that a result which had none when it
    # was stored may have some now.
    warns_anew = False
    # Whether it computes a long video in pieces.
    cuts_videos = False
    # Whether it decodes the video's frames. Estimates then add that to its `cost`.
    reads_frames = False

    def __init__(self, settings: Settings) -> None:
        self.settings = settings

    def inputs(self) -> tuple[str, ...]:
        """Names of the steps whose results this one reads."""
        return self.reads

    def derives_from(self) -> tuple[str, ...]:
        """Its inputs, and any step whose work it does itself instead of reading the result."""
        return self.inputs()

    def identity(self) -> dict[str, Any]:
        """The settings that change the result, as JSON. Those of its inputs count already."""
        if self.section is None:
            raise NotImplementedError(f"the step {self.name} needs an `identity` or a `section`")
        return section_identity(self.settings, self.section)

    def model_files(self, download: bool) -> list[Path]:
        """Pretrained files that it loads, whose bytes are part of its key."""
        return []

    def loads_weights_of(self) -> Collection[str]:
        """The steps whose `model_files` it loads."""
        return (self.name,)

    def corrections(self) -> list[Correction]:
        """How an earlier release misread its pretrained files, which must be at hand."""
        return []

    def model_warnings(self) -> list[str]:
        """Whole sentences about its pretrained files, which must be at hand."""
        return [
            f"{path}: has a long stretch of zeros, as an unfinished copy may. Unless the model was"
            " saved like that, fetch the file again"
            for path in self.model_files(download=False)
            if has_zeroed_stretch(Path(path))
        ]

    def plugins(self) -> list[Plugin]:
        """Other packages' entries that it runs. Their versions are part of its key."""
        return []

    def reads_groups(self) -> bool:
        """Whether a fit's result may follow its examples' groups, as any plug-in's may."""
        return bool(self.plugins())

    def uses_gpu(self) -> bool:
        """Whether it is worth a GPU, where there is one."""
        return False

    def machine(self, device: str, threads: int) -> Machine:
        """What it uses of a machine that has this device."""
        return Machine(device if self.uses_gpu() else "cpu", threads)

    def memory_mb(self) -> int:
        return 2000

    @abstractmethod
    def cost(self, video: Workload, device: str) -> Cost:
        """A rough estimate, which sizes the jobs and fills the dry run's table."""

    def fixed_seconds(self) -> float:
        """The part of its time that does not grow with the number of videos."""
        return 0.0

    def warnings(self, video: Video, result: Result) -> list[str]:
        """Why a stored result may not be what its user expects, without the video's name."""
        return []

    def fit_warnings(self, fit: Result) -> list[str]:
        """Why a stored fit may not be what its user expects, without the fold's name."""
        return []

    # The rest says how a kind of step is run. A step of your own inherits it.

    def piece_count(self, video: Workload) -> int:
        """How many jobs can share the work on one such video."""
        return 1

    def select(self, run: Keys, fold: str | None, videos: list[Video]) -> list[Video]:
        """Those of a fold's videos that it works on."""
        return videos

    @abstractmethod
    def keys(self, run: Keys, fold: str | None, videos: Sequence[Video]) -> list[str]:
        """The keys of the results that the step caches for these videos."""

    def missing(self, run: Keys, fold: str | None, videos: list[Video]) -> list[Video] | None:
        """The videos that it has yet to work on, or None if it has nothing to do."""
        done = all(run.is_settled(self.name, key) for key in self.keys(run, fold, videos))
        return None if done else videos

    @abstractmethod
    def run(self, executor: Actions, videos: Sequence[Video]) -> None: ...


class VideoStep(Step):
    """Gives one result for each video. It raises `VideoError` for a video that it cannot use."""

    per_video = True
    per_segment = True

    def videos_at_once(self, machine: Machine) -> int:
        """Threads that call `compute` together. They share the job's cores between them."""
        return 1

    @abstractmethod
    def load(self, fits: Inputs, machine: Machine) -> Compute:
        """Load the model once. `fits` has the fits among `inputs()`; `compute` gets the rest."""

    def keys(self, run: Keys, fold: str | None, videos: Sequence[Video]) -> list[str]:
        return [run.key(self.name, video, fold) for video in videos]

    def missing(self, run: Keys, fold: str | None, videos: list[Video]) -> list[Video] | None:
        keyed = zip(self.keys(run, fold, videos), videos, strict=True)
        return [video for key, video in keyed if not run.is_settled(self.name, key)] or None

    def run(self, executor: Actions, videos: Sequence[Video]) -> None:
        executor.apply(self, videos)


class FitStep(Step):
    """Gives one result for each fold. Its `cost` is for each training video."""

    @abstractmethod
    def fit(self, training: Training, machine: Machine) -> Arrays: ...

    def select(self, run: Keys, fold: str | None, videos: list[Video]) -> list[Video]:
        assert fold is not None
        return [video for video in videos if run.folds[fold].get(video.id) in ("train", "val")]

    def keys(self, run: Keys, fold: str | None, videos: Sequence[Video]) -> list[str]:
        return [run.fit_key(self.name, fold)]

    def run(self, executor: Actions, videos: Sequence[Video]) -> None:
        executor.fit(self)
