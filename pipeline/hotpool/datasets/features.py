"""A user's own features: one array for each video, in `.npy` files or in HDF5."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from hotpool.datasets.catalog import MAX_VIDEOS, Video, first_few
from hotpool.datasets.exports import exported_features, is_hotpools
from hotpool.datasets.folder import VIDEO_SUFFIXES
from hotpool.errors import InputError, VideoError

HDF5_SUFFIXES = (".h5", ".hdf5", ".hdf")
_OTHER_SUFFIXES = (*HDF5_SUFFIXES, *VIDEO_SUFFIXES, ".npz", ".pt", ".pkl")
MAX_VALUES = 250_000_000
# A last axis up to this long looks like a point's coordinates.
COORDINATES = 4
# A network's d is nearly always a multiple of this.
D_MULTIPLE = 128
USUAL_LAYOUT = "windows_first"
# By the setting `reading.feature_layout`, the axes that an array may have.
_LAYOUTS = {
    USUAL_LAYOUT: (("windows", "d"), ("windows", "crops", "d")),
    "windows_last": (("d", "windows"),),
    "crops_first": (("crops", "windows", "d"),),
}
# For each length that an axis has, the id and shape of an array that has it.
_Examples = dict[str, dict[int, tuple[str, tuple[int, ...]]]]


def list_members(path: Path) -> list[Video]:
    """Unlabelled videos: each array of an HDF5 file, and each group that has a `pooled` array."""
    try:
        with h5py.File(path, locking=False) as file:
            members = list(islice(_members(file, "", ()), MAX_VIDEOS + 1))
    except (OSError, RuntimeError) as error:
        raise InputError(f"{path}: cannot be read as HDF5 ({error})") from error
    if len(members) > MAX_VIDEOS:
        raise InputError(f"{path}: holds more than the limit of {MAX_VIDEOS:,} videos")
    absolute = str(path.resolve())
    return [Video(member, absolute, member=member) for member in sorted(members)]


def read_features(video: Video, layout: str = USUAL_LAYOUT) -> np.ndarray:
    """The video's (windows, d) array, as float32. Crops are averaged."""
    with _opened(video) as arrays, np.errstate(over="ignore", invalid="ignore"):
        parts = [_by_window(stored, _axes(stored, layout)) for stored in arrays]
        features = np.ascontiguousarray(np.concatenate(parts, axis=1))
    if not (finite := np.isfinite(features).all(axis=1)).all():
        raise VideoError(f"row {finite.argmin()} holds NaN, infinity or a value beyond float32")
    return features


def stray_arrays(videos: Sequence[Video]) -> dict[str, str]:
    """The cause, by id, for a few arrays such as thumbnails among (windows, d) arrays of one d."""
    shapes = {}
    for video in videos:
        with suppress(VideoError), _opened(video) as arrays:
            shapes[video.id] = arrays[0].shape
    widths = [shape[1] for shape in shapes.values() if len(shape) == 2]
    if len(set(widths)) != 1 or 2 * len(widths) <= len(shapes):
        return {}
    return {
        name: f"its shape is {shape}, and the others are (windows, {widths[0]})"
        for name, shape in shapes.items()
        if len(shape) == 3 and shape[2] != widths[0]
    }


def check_widths(videos: Sequence[Video], origin: Path, layout: str = USUAL_LAYOUT) -> list[str]:
    """Refuse arrays that differ in d or in their crops, which is how another layout shows.

    Warns if their shape suggests that an axis is taken for another, or if they are only linked.
    """
    examples: _Examples = defaultdict(dict)
    linked: list[Video] = []
    for video in videos:
        # The run names an unreadable array, and goes on.
        with suppress(VideoError), _opened(video) as arrays:
            linked += [video] * bool(video.member and _lies_elsewhere(arrays[0], video.path))
            sizes = [dict(zip(_axes(a, layout), a.shape, strict=True)) for a in arrays]
            example = video.id, arrays[0].shape
            examples["d"].setdefault(sum(size["d"] for size in sizes), example)
            examples["windows"].setdefault(sizes[0]["windows"], example)
            if "crops" in sizes[0]:
                examples["crops"].setdefault(sizes[0]["crops"], example)
    for axis, rule, other in (
        ("d", "with one d", "windows_last"),
        ("crops", "with one number of crops", "crops_first"),
    ):
        if len(examples[axis]) > 1:
            (first, shape), (second, unlike), *_ = examples[axis].values()
            hint = f". If they are {_shapes(other)}, add --set reading.feature_layout={other}"
            raise InputError(
                f"{origin}: features are {_shapes(layout)} {rule}, but {first!r} is {shape} and "
                f"{second!r} is {unlike}{hint * (layout != other and shape[0] == unlike[0])}"
            )
    doubts = list(_misread_axes(examples, layout, len(videos)))
    # Hotpool's own files link to packs, which never change.
    ours = {path for path in {video.path for video in linked} if is_hotpools(Path(path))}
    if names := [video.id for video in linked if video.path not in ours]:
        doubts.append(
            f"the values of {first_few(names)} are only linked to, and a change in their own files "
            "goes unnoticed. After one, repeat `hotpool run` with --force i3d"
        )
    return [f"{origin}: {doubt}." for doubt in doubts]


def _lies_elsewhere(array: h5py.Dataset, path: str) -> bool:
    sources = array.virtual_sources() if array.is_virtual else []
    is_gathered = any(source.file_name != "." for source in sources)
    return bool(array.file.filename != path or is_gathered or array.external)


def _misread_axes(examples: _Examples, layout: str, count: int) -> Iterator[str]:
    """Doubts about shapes which suggest that one axis is taken for another.

    The arrays agree in d and in their crops, so one example of each stands for all.
    """
    d, windows = min(examples["d"], default=0), list(examples["windows"])
    for crops, (name, shape) in examples["crops"].items():
        averaged = f"{name!r} is {shape}, and is read as {_shapes(layout)}, so its {crops} crops"
        if crops > 1 and (d == 1 or windows == [1]):
            yield f"{averaged} are averaged. If the axis of length 1 is spare, leave it out"
        elif crops > d and d <= COORDINATES:
            yield f"{averaged} are averaged. If they are points, save `array.reshape(windows, -1)`"
    if layout != USUAL_LAYOUT or count < 2 or len(windows) != 1 or examples["crops"]:
        return
    if windows[0] >= 2 * d and (d == 1 or windows[0] % D_MULTIPLE == 0):
        yield (
            f"every array is read as {windows[0]:,} windows of d = {d}. If it is the other way "
            "round, add --set reading.feature_layout=windows_last"
        )


@contextmanager
def _opened(video: Video) -> Iterator[list[Any]]:
    """The video's array, not yet read. In an export it has one for each backbone."""
    if video.member is None and video.path.lower().endswith(_OTHER_SUFFIXES):
        raise VideoError("is no .npy file, and here a video is one array of your own features")
    try:
        if video.member is None:
            yield [np.lib.format.open_memmap(video.path, mode="r")]
            return
        with h5py.File(video.path, locking=False) as file:
            nodes = [_node(file, video.member)]
            if isinstance(group := nodes[0], h5py.Group):
                nodes = [_node(group, "pooled")] if "pooled" in group else exported_features(group)
            if not (nodes and all(isinstance(node, h5py.Dataset) for node in nodes)):
                raise VideoError(f"the HDF5 file has no array at {video.member!r}")
            yield nodes
    except (OSError, RuntimeError, ValueError) as error:
        kind = "a .npy array of numbers" if video.member is None else "HDF5"
        raise VideoError(
            f"cannot be read as {kind} ({error})", not isinstance(error, ValueError)
        ) from error


def _node(group: h5py.Group, name: str) -> Any:
    """The group's member of this name, or None if there is none.

    h5py reports a failed read as a `KeyError` too, with the system's error only in its message.
    """
    try:
        return group[name]
    except KeyError as error:
        if found := re.search(r"read failed.*errno = (\d+)", str(error)):
            raise OSError(number := int(found[1]), os.strerror(number)) from error
        return None


def _members(group: h5py.Group, prefix: str, above: tuple[h5py.Group, ...]) -> Iterator[str]:
    # h5py's own walk skips links, and hotpool's feature files are made of them.
    for name in group:
        if isinstance(name, bytes):
            raise InputError(f"{group.file.filename}: the name {name!r} is not UTF-8. Rename it")
        node = _node(group, name)
        if isinstance(node, h5py.Group) and "pooled" not in node:
            if node != group and node not in above:
                yield from _members(node, f"{prefix}{name}/", (*above, group))
        elif prefix + name != "_ids":
            yield prefix + name


def _shapes(layout: str) -> str:
    return " or ".join(f"({', '.join(axes)})" for axes in _LAYOUTS[layout])


def _axes(stored: Any, layout: str) -> tuple[str, ...]:
    """The names of the axes of an array that can be used."""
    fitting = [axes for axes in _LAYOUTS[layout] if len(axes) == stored.ndim]
    if not (fitting and stored.size):
        hint = ". One vector is one window, so give it that axis too" * (stored.ndim == 1)
        raise VideoError(
            f"has shape {stored.shape}, and features must be {_shapes(layout)}, not empty{hint}"
        )
    if stored.dtype.kind not in "biuf":
        raise VideoError(f"holds {stored.dtype} values, and features must be real numbers")
    if stored.size > MAX_VALUES:
        raise VideoError(f"has shape {stored.shape}, more than the limit of {MAX_VALUES:,} values")
    return fitting[0]


def _by_window(stored: Any, axes: tuple[str, ...]) -> np.ndarray:
    array = np.asarray(stored[()], dtype=np.float32)
    if "crops" in axes:
        return np.asarray(array.mean(axes.index("crops")))
    return array.T if axes[0] == "d" else array
