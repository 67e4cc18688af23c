"""Copies of a run's results that stand alone: HDF5, `.npy` files, a layout, or the model."""

import io
import json
import warnings
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from hotpool import disk
from hotpool.api.file_names import LISTING, file_names
from hotpool.api.layouts import WRITERS
from hotpool.api.layouts.source import Source
from hotpool.api.model import Model
from hotpool.api.model_file import is_model_file, write_model
from hotpool.api.names import choose_fold, public_steps
from hotpool.api.refitting import refit
from hotpool.csv_text import write_csv
from hotpool.datasets.catalog import Folds, Role, Video
from hotpool.datasets.exports import BACKBONES, is_hotpools
from hotpool.datasets.features import HDF5_SUFFIXES
from hotpool.errors import DamagedFile, InputError
from hotpool.report.outputs import METRICS, PAGE
from hotpool.runs.pending import find_missing
from hotpool.runs.run import Run
from hotpool.runs.state import OWN_FOLDERS, STATE
from hotpool.steps.graph import backbone_steps, with_inputs
from hotpool.store import links, packs
from hotpool.store.edits import free_name
from hotpool.store.files import flush, holds_other_kind, new_folder, refuse_other_kind, replacing
from hotpool.store.result import Result
from hotpool.tasks import task_of
from hotpool.tasks.folds import SPLITS
from hotpool.tasks.grouping import exported_groups

RUNS_OWN = {*OWN_FOLDERS, STATE, METRICS, PAGE, "config.yaml", SPLITS}
# The public files that are too large, or of too little use, to export unasked.
ON_REQUEST = ("decode", "flow", "idt")
# The arrays that are the same for every backbone, and so are exported once.
SHARED_ARRAYS = ("windows", "seconds", "step_windows")

# Why each video was left out of an export, by id.
LeftOut = dict[str, str]


def check_destination(run: Run, path: Path, is_folder: bool = False) -> None:
    target = path.resolve()
    if target == run.folder:
        raise InputError(f"{path}: is the run itself; export to another name")
    for folder in target.parents:
        if disk.is_file(folder / STATE) and target.relative_to(folder).parts[0] in RUNS_OWN:
            raise InputError(f"{path}: belongs to the run {folder}; export to another name")
    if str(target) in run.checksums or target == Path(run.input).resolve():
        raise InputError(f"{path}: is an input of the run; export to another name")
    if is_folder and disk.exists(target) and (not disk.is_dir(target) or any(target.iterdir())):
        raise InputError(f"{path}: exists already; name a new or empty folder")
    if not is_folder and disk.exists(target) and not disk.is_file(target):
        raise InputError(f"{path}: is not a file; name the file to write")


def export_hdf5(
    run: Run,
    path: Path,
    fold: str | None,
    only: Collection[str] = (),
    warn: Callable[[str], None] = warnings.warn,
) -> LeftOut:
    """A group for each video, in which `i3d_rgb.pooled` is the `pooled` of `i3d_rgb.h5`."""
    check_destination(run, path)
    if path.suffix.lower() == ".safetensors":
        raise InputError(f"{path}: is named like a model. Add --model, or name an .h5 file")
    if path.suffix.lower() not in HDF5_SUFFIXES:
        refuse_other_kind(path, "an HDF5 file", h5py.is_hdf5)
    split = _chosen_split(run, fold) if run.splits or fold else None
    fold, roles = split if run.folds else None, run.splits[split] if split else {}
    public, needed = public_steps(run.steps), run.needed()
    _refuse_damage(run, [n for t, n in public.items() if t in only or not only])
    names = _chosen_steps(run, fold, only)
    usual = [t for t, n in public.items() if n in needed]
    if not only and (lacking := [t for t in usual if t not in (*names, *ON_REQUEST)]):
        warn(f"{run.folder}: has not computed {', '.join(lacking)} yet, so {path} lacks that.")
    members = {video.id for video in run.members(fold)}
    shared = {title: n for title, n in names.items() if run.scope(n) == "video"}
    wanted = {video.id: names if video.id in members else shared for video in run.videos}
    left_out = _left_out(run, {video: list(of.values()) for video, of in wanted.items()}, fold)
    videos = [video for video in run.videos if wanted[video.id] and video.id not in left_out]
    groups = exported_groups(videos, run.checksums, task_of(run.settings))
    with replacing(path) as scratch, packs.create(scratch) as file:
        file.attrs["provenance"] = json.dumps(_provenance(run, names.values()))
        file.attrs[BACKBONES] = json.dumps([t for t in _backbones(run) if t in names])
        if split:
            file.attrs["fold"] = split
        file[links.IDS] = np.array([video.id for video in videos], dtype=h5py.string_dtype())
        for video in videos:
            group = file.create_group(video.id)
            role = roles.get(video.id)
            about = {"label": video.label, "role": role, "group": groups.get(video.id)}
            group.attrs.update({name: value for name, value in about.items() if value})
            for title, name in wanted[video.id].items():
                _copy(run, name, video, fold, group, title)
        if holds_other_kind(path, is_hotpools):
            warn(f"{path} was not an export, and is kept as {path.rename(free_name(path))}")
    return left_out


def export_npy(run: Run, folder: Path, only: Collection[str] = ()) -> LeftOut:
    """For each video `NAME.npy`, the backbones' `pooled` side by side, and `NAME.csv`."""
    check_destination(run, folder, is_folder=True)
    backbones = _chosen_backbones(run, only)
    _refuse_damage(run, backbones)
    left_out = _left_out(run, dict.fromkeys(run.by_id, backbones), None)
    videos = [video for video in run.videos if video.id not in left_out]
    names = file_names(list(run.by_id))
    with new_folder(folder) as scratch:
        for video in videos:
            results = [run.result(name, video) for name in backbones]
            features = np.hstack([result["pooled"] for result in results], dtype=np.float32)
            _write_in_time_order(scratch, names[video.id], features, results[0])
        cell = task_of(run.settings).cell
        groups = exported_groups(videos, run.checksums, task_of(run.settings))
        columns = ("video", "id", "label", "group")[: 4 if groups else 3]
        listed = (
            (f"{names[v.id]}.npy", v.id, v.label and cell(v.label), groups.get(v.id))
            for v in videos
        )
        write_csv(scratch / f"{LISTING}.csv", columns, (row[: len(columns)] for row in listed))
    return left_out


def export_layout(
    run: Run,
    folder: Path,
    layout: str,
    fold: str | None = None,
    only: Collection[str] = (),
    warn: Callable[[str], None] = warnings.warn,
) -> LeftOut:
    """The backbones' time steps and the bouts, in the files that the tool `layout` loads."""
    check_destination(run, folder, is_folder=True)
    if run.settings.source != "videos":
        raise InputError(f"{run.folder}: a layout needs videos: your own features have no times")
    backbones, folds = _chosen_backbones(run, only), _layout_folds(run, fold, warn)
    _refuse_damage(run, backbones)
    left_out = _left_out(run, dict.fromkeys(run.by_id, backbones), None)
    videos = [video for video in run.videos if video.id not in left_out]
    task, labels = task_of(run.settings), [video.label for video in videos if video.label]
    if not task.rows_are_bouts and labels and not task.classes(labels):
        warn(
            f"{run.input}: a layout holds behaviours, and under the task {task.name} these labels "
            "name none, so they are left out. `--npy` lists them."
        )
    elif not task.rows_are_bouts and any(v.label and v.is_segment for v in videos):
        warn(
            f"{run.input}: each row is exported as a video of its own. If the rows are bouts in "
            "recordings, run again with --set task=timeline."
        )
    with new_folder(folder) as scratch:
        WRITERS[layout](Source(run, videos, backbones, folds, folder.resolve(), warn), scratch)
    return left_out


def export_model(
    run: Run, path: Path, fold: str | None, again: bool, announce: Callable[[str], None]
) -> Model:
    """A fold's model, or `again` one from all labelled videos, whose steps are announced."""
    check_destination(run, path)
    if path.suffix.lower() in HDF5_SUFFIXES:
        raise InputError(f"{path}: is named like an HDF5 file. Name a .safetensors file")
    refuse_other_kind(path, "a model of hotpool's", is_model_file)
    fold = choose_fold(run, fold)
    model = refit(run.folder, announce) if again else Model.of_run(run, fold)
    write_model(model, path)
    return model


def _refuse_damage(run: Run, names: Collection[str]) -> None:
    """Raise `DamagedFile` if these steps, or those that they read, have lost results to damage.

    What a damaged pack held would otherwise be left out, as if it had not been computed yet.
    """
    for name in with_inputs(run.steps, set(names)):
        cache = run.cache_of(name)
        cache.refuse_damage()
        for path in disk.matching(cache.folder, f"[!.]*{packs.DAMAGED}"):
            if any(find_missing(run, [name])):
                raise DamagedFile(path)


def _backbones(run: Run) -> dict[str, str]:
    return public_steps({step.name: step for step in backbone_steps(run.settings)})


def _chosen_backbones(run: Run, only: Collection[str]) -> list[str]:
    """The backbones that `only` names, or all of them, always in the run's order."""
    if not (backbones := _backbones(run)):
        raise InputError(f"{run.folder}: has no backbone, and so no features of windows")
    if unknown := [title for title in only if title not in backbones]:
        known = ", ".join(backbones)
        raise InputError(f"{run.folder}: has no backbone {unknown[0]!r} (there are {known})")
    return [name for title, name in backbones.items() if title in only or not only]


def _chosen_split(run: Run, fold: str | None) -> str:
    """The named fold or the first. A run that trains nothing still has those of its input."""
    return choose_fold(run.variant(run.settings, run.splits), fold)


def _layout_folds(run: Run, fold: str | None, warn: Callable[[str], None]) -> Folds:
    """The named fold, or all. If there are none, one that trains on every labelled video."""
    folds = run.splits
    if fold:
        return {fold: folds[_chosen_split(run, fold)]}
    if folds:
        return folds
    trained: dict[str, Role] = {v.id: "train" for v in run.videos if v.label is not None}
    if trained:
        warn(f"{run.input}: has no `split` column, so every labelled video is one for training.")
    else:
        warn(f"{run.input}: has no labels, so the features are exported with no annotations.")
    return {"split": trained}


def _chosen_steps(run: Run, fold: str | None, only: Collection[str]) -> dict[str, str]:
    """Step names by public file: those in `only`, or the usual ones that have some result."""
    public = public_steps(run.steps)
    if unknown := [title for title in only if title not in public]:
        raise InputError(f"{run.folder}: has no {unknown[0]!r} (there are {', '.join(public)})")
    usual = [
        title
        for title, name in public.items()
        if title not in ON_REQUEST and any(run.locate(name, v, fold) for v in run.members(fold))
    ]
    if not (only or usual):
        raise InputError(f"{run.folder}: has no features yet; finish the run first")
    return {title: name for title, name in public.items() if title in (only or usual)}


def _provenance(run: Run, names: Collection[str]) -> dict[str, Any]:
    """These steps' provenance as a public file has it: the last, with all others as its inputs."""
    steps: dict[str, dict[str, Any]] = {}
    for made in map(run.provenance, names):
        steps |= {step["step"]: step for step in (*made.pop("inputs"), made)}
    *inputs, last = steps.values()
    return {**last, "inputs": inputs}


def _left_out(run: Run, wanted: dict[str, list[str]], fold: str | None) -> LeftOut:
    """The videos that lack a result of the steps that are wanted for them."""
    causes = {}
    for video in run.videos:
        if missing := [name for name in wanted[video.id] if not run.locate(name, video, fold)]:
            failure = run.failure(video, missing[0], fold)
            causes[video.id] = failure.cause if failure else f"{missing[0]} is not computed yet"
    if len(causes) == len(run.videos):
        name, cause = next(iter(causes.items()))
        raise InputError(f"{run.folder}: no video is ready to export ({name}: {cause})")
    return causes


def _copy(
    run: Run, name: str, video: Video, fold: str | None, group: h5py.Group, title: str
) -> None:
    place = run.locate(name, video, fold)
    assert place is not None
    result = packs.PackedResult(*place)
    for array in result:
        is_shared = run.steps[name].stage == "i3d" and array in SHARED_ARRAYS
        if (target := array if is_shared else f"{title}.{array}") not in group:
            result.copy(array, group, target)


def _write_in_time_order(folder: Path, name: str, features: np.ndarray, times: Result) -> None:
    first, length, rate = times["windows"].T
    order = np.lexsort((length * rate, first))
    # Given a file, `np.save` does not notice that its last block found no room.
    np.save(saved := io.BytesIO(), features[order])
    (folder / f"{name}.npy").write_bytes(saved.getbuffer())
    flush(folder / f"{name}.npy")
    columns = {"first_frame": first, "length": length, "rate": rate}
    if "seconds" in times:
        start, end = times["seconds"].round(6).T
        columns = {"start": start, "end": end, **columns}
    rows = zip(*(column[order].tolist() for column in columns.values()), strict=True)
    write_csv(folder / f"{name}.csv", list(columns), rows)
