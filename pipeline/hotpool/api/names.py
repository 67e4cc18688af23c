"""From what a user calls a video, a fold or a kind of feature to the thing itself."""

import warnings
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path

from hotpool import disk
from hotpool.datasets.catalog import Video, id_hint
from hotpool.errors import InputError, VideoError
from hotpool.runs.run import Run
from hotpool.steps.base import Step
from hotpool.tasks import task_of
from hotpool.video.boxes import read_boxes


def public_steps(steps: Mapping[str, Step]) -> dict[str, str]:
    """Step names, by the name of their public file without `.h5`."""
    return {step.public.removesuffix(".h5"): name for name, step in steps.items() if step.public}


def feature_steps(steps: Mapping[str, Step]) -> dict[str, str]:
    """Those of `public_steps` that are a backbone or the trajectories."""
    named = public_steps(steps).items()
    return {title: name for title, name in named if steps[name].stage in ("i3d", "idt")}


def choose_fold(run: Run, fold: str | None) -> str:
    """The named fold, which must exist, or else the run's first."""
    if not run.folds:
        raise InputError(f"{run.folder}: has no folds (it has no labels, or classify is false)")
    if fold is not None and fold not in run.folds:
        raise InputError(f"{run.folder}: no fold {fold!r} (there are {', '.join(run.folds)})")
    return fold or next(iter(run.folds))


def video_by_id(run: Run, name: str) -> Video:
    if name not in run.by_id:
        raise InputError(f"{run.folder}: no video has the id {name!r}{id_hint(name, run.by_id)}")
    return run.by_id[name]


def video_at(path: str) -> Video:
    """A video outside any run. Its id is the path as it was typed."""
    if not (path and (disk.is_file(path) or disk.is_dir(path))):
        raise VideoError(f"no file at {Path(path).absolute()}")
    return Video(path, str(Path(path).resolve()))


def with_boxes(video: Video, boxes: Path | None) -> Video:
    """The video with this box file. A file that cannot be used is refused here, before any work."""
    if boxes is None:
        return video
    read_boxes(boxes)
    return replace(video, boxes=str(boxes.resolve()))


def videos_of_file(run: Run, path: str) -> list[Video]:
    real = Path(path).resolve()
    # Either path may lead through a link. Resolving every one of the run's would be slow.
    names = (Path(path).name, real.name)
    return [v for v in run.videos if v.path.endswith(names) and Path(v.path).resolve() == real]


def find_video(run: Run, text: str, warn: Callable[[str], None] = warnings.warn) -> Video:
    """The file at this path, or else the run's video with this id.

    A file that the run has whole is given as the run has it, with its id and its boxes. One that
    it has parts of keeps what they all say of the file.
    """
    if not disk.exists(text):
        if text not in run.by_id:
            raise VideoError(f"is neither a file nor an id in the run{id_hint(text, run.by_id)}")
        return run.by_id[text]
    # An export's features keep the ids of their videos, which may still lie here.
    if (
        not text.lower().endswith(".npy")
        and run.settings.source == "features"
        and text in run.by_id
    ):
        return run.by_id[text]
    video, own = video_at(text), videos_of_file(run, text)
    namesake = run.by_id.get(text)
    if namesake and str(Path(namesake.path).resolve()) != video.path:
        warn(
            f"{text}: is taken for the file {video.path}, and not for the run's video with this "
            f"id, which is {namesake.path}"
        )
    if whole := [v for v in own if not is_part(v)]:
        chosen = next((v for v in whole if v.id == text), whole[0])
        if chosen.id != text and len({(v.boxes, v.fps) for v in whole}) > 1:
            warn(f"{text}: is in several rows, and {chosen.id!r} is used. Name another by its id")
        return chosen
    if len({v.fps for v in own}) == 1:
        video = replace(video, fps=own[0].fps)
    # In other tasks, boxes may follow the one person whom a segment is about.
    if any(v.boxes for v in own) and task_of(run.settings).rows_are_bouts:
        video = replace(video, boxes=own[0].boxes)
    return video


def files_with_true_rates(run: Run) -> set[str]:
    """The files that the run lists only without an `fps`, and that are thus known to need none."""
    return {video.path for video in run.videos} - {video.path for video in run.videos if video.fps}


def is_unchanged(run: Run, video: Video) -> bool:
    """Whether the run knows the video's file and its boxes, and they still hold what it read."""
    paths = [path for path in (video.path, video.boxes) if path]
    if not all(path in run.checksums for path in paths):
        return False
    return all(run.hashes.current(path) == run.checksums[path] for path in paths)


def is_part(video: Video) -> bool:
    return video.is_segment or bool(video.member)
