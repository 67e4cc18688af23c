"""What a file or a whole run holds. Large files are judged by a seeded sample of their videos."""

import math
import random
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self

import h5py

from hotpool import disk
from hotpool.datasets.exports import listed_backbones
from hotpool.errors import DamagedFile
from hotpool.inspection.checks import Checker
from hotpool.inspection.contents import Contents, Unreadable, open_contents
from hotpool.runs.pending import find_missing
from hotpool.runs.publishing import public_files
from hotpool.runs.run import Run
from hotpool.steps.graph import CLASSIFY
from hotpool.steps.windowed import FELL_BACK
from hotpool.store.links import published_digest
from hotpool.store.result import Result
from hotpool.video.doubts import doubts
from hotpool.video.record import OPTIONAL, Record

# How many videos are sampled in each file, and how many bytes are searched there for bad values.
SAMPLE_VIDEOS = 500
SAMPLE_BYTES = 200_000_000
NAMED_VIDEOS = 20
# Arrays that only some videos have, since they hold a warning.
NOTES = ("doubts", FELL_BACK, "wild")


@dataclass(frozen=True)
class Problem:
    """`videos` names the first few of the `count` that were seen to have it."""

    message: str
    count: int
    videos: list[str]

    @classmethod
    def each_of(cls, videos_by_message: Mapping[str, list[str]]) -> list[Self]:
        return [cls(m, len(v), sorted(v)[:NAMED_VIDEOS]) for m, v in videos_by_message.items()]


@dataclass
class DatasetSurvey:
    """The least and the greatest length along each axis, and the bytes that all videos store."""

    dtype: str
    min_shape: tuple[int, ...]
    max_shape: tuple[int, ...]
    bytes: int = 0

    def add(self, dataset: h5py.Dataset) -> None:
        self.min_shape = tuple(map(min, self.min_shape, dataset.shape))
        self.max_shape = tuple(map(max, self.max_shape, dataset.shape))
        self.bytes += dataset.id.get_storage_size()


@dataclass(frozen=True)
class FileSurvey:
    """Of the `opened` videos, the values of `checked` were read in full."""

    path: str
    format_version: int
    hotpool_version: str
    videos: int
    opened: int
    checked: int
    datasets: dict[str, DatasetSurvey]
    provenance: dict[str, Any]
    warnings: list[Problem]


@dataclass(frozen=True)
class RunSurvey:
    path: str
    input: str
    preset: str
    videos: int
    folds: list[str]
    settings: dict[str, Any]
    files: list[FileSurvey]
    warnings: list[Problem]


def survey_run(run: Run, everything: bool = False) -> RunSurvey:
    failures = run.failures()
    found = defaultdict(list)
    for video, failure in failures.items():
        found[f"failed in {failure.stage}; `hotpool status` says why"].append(video)
    for video, causes in run.video_warnings().items():
        for cause in causes:
            found[cause].append(video)
    files, unread = [], [*run.changes(), *run.input_warnings]
    for path, (step, fold) in public_files(run).items():
        name = path.relative_to(run.folder)
        if not disk.exists(path):
            if step in run.needed():
                unread.append(f"{name} is not there yet; finish the run")
        elif published_digest(path) is None:
            unread.append(f"{name} is damaged; the next run writes it again")
        else:
            with open_contents(path) as contents:
                files.append(survey_file(contents, contents.ids, everything))
                present = {*contents.ids, *failures}
            if absent := [video.id for video in run.members(fold) if video.id not in present]:
                found[f"missing from {name}; finish the run"] = absent
    # The last stage has no public file to miss, and a timeline has no other that is fitted.
    if CLASSIFY in run.steps and any(find_missing(run, [CLASSIFY])):
        unread.append("not every video has its prediction yet; finish the run")
    return RunSurvey(
        str(run.folder),
        run.input,
        run.preset,
        len(run.videos),
        list(run.folds),
        run.settings.model_dump(mode="json"),
        files,
        Problem.each_of(found) + [Problem(message, 0, []) for message in unread],
    )


def survey_file(
    contents: Contents, videos: Sequence[str], everything: bool, alone: bool = False
) -> FileSurvey:
    """Survey these videos in the file. Sizes are scaled up from the sample, if there is one.

    A `decode` file that is `alone`, with no run to ask, gives the warnings about its videos.
    """
    size = len(videos) if everything else min(len(videos), SAMPLE_VIDEOS)
    sample = random.Random(0).sample(videos, size)
    checker = Checker(math.inf if everything else SAMPLE_BYTES)
    surveys: dict[str, DatasetSurvey] = {}
    found = defaultdict(list)
    holdings, outside, checked = {}, set(), 0
    for video in sample:
        try:
            datasets = datasets_of(group := contents.group(video))
        except Unreadable as cause:
            datasets = {}
            found[str(cause)].append(video)
        else:
            holdings[video] = set(datasets)
            has_no_role = "label" in group.attrs and "role" not in group.attrs
            if has_no_role and "fold" in contents.file.attrs:
                outside.add(video)
            if alone and contents.provenance.get("step") == "decode":
                arrays = {name.removeprefix("decode."): array for name, array in datasets.items()}
                # The checker names arrays that cannot be read.
                with suppress(OSError, DamagedFile):
                    for doubt in doubts(Record.from_arrays(Result(arrays))):
                        found[doubt].append(video)
        for name, dataset in datasets.items():
            if name not in surveys:
                dtype = "str" if dataset.dtype.kind == "O" else dataset.dtype.name
                surveys[name] = DatasetSurvey(dtype, dataset.shape, dataset.shape)
            surveys[name].add(dataset)
        for problem in checker.problems(datasets):
            found[problem].append(video)
        checked += not checker.skipped
    # For the labelled videos outside its fold, an export has nothing of the steps that need a fit.
    unfitted = {_step_of(name) for video in outside for name in holdings[video]}
    unfitted.update(listed_backbones(contents.file))
    for name, survey in surveys.items():
        survey.bytes = survey.bytes * len(videos) // len(sample)
        lacking = [video for video, names in holdings.items() if name not in names]
        if _step_of(name) not in unfitted:
            lacking = [video for video in lacking if video not in outside]
        is_optional = name.removeprefix("decode.") in OPTIONAL or name.rpartition(".")[2] in NOTES
        if lacking and not is_optional:
            found[f"{name} is missing"] = lacking
    return FileSurvey(
        str(contents.path),
        int(contents.file.attrs["format_version"]),
        str(contents.file.attrs["hotpool_version"]),
        len(videos),
        len(sample),
        checked,
        surveys,
        contents.provenance,
        Problem.each_of(found),
    )


def _step_of(dataset: str) -> str:
    """In an export, the `i3d_rgb` of `i3d_rgb.pooled`."""
    return dataset.rpartition(".")[0]


def datasets_of(group: h5py.Group) -> dict[str, h5py.Dataset]:
    datasets = dict(group.items())
    # h5py gives None for a member that it cannot open.
    if not all(isinstance(dataset, h5py.Dataset) for dataset in datasets.values()):
        raise Unreadable("damaged: not all of its arrays can be opened")
    return datasets
