"""A user's own features: one (windows, d) array for each video, in `.npy` files or in HDF5."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from hotpool.datasets.catalog import MAX_VIDEOS, Video
from hotpool.errors import InputError, VideoError

HDF5_SUFFIXES = (".h5", ".hdf5", ".hdf")
MAX_VALUES = 250_000_000


def list_members(path: Path) -> list[Video]:
    """Unlabelled videos: each array of an HDF5 file, and each group that has a `pooled` array."""
    try:
        with h5py.File(path, locking=False) as file:
            members = list(islice(_members(file, "", ()), MAX_VIDEOS + 1))
    except OSError as error:
        raise InputError(f"{path}: cannot be read as HDF5 ({error})") from error
    if len(members) > MAX_VIDEOS:
        raise InputError(f"{path}: holds more than the limit of {MAX_VIDEOS:,} videos")
    absolute = str(path.resolve())
    return [Video(member, absolute, member=member) for member in sorted(members)]


def read_features(video: Video) -> np.ndarray:
    """The video's (windows, d) array, as float32."""
    with _opened(video) as stored, np.errstate(over="ignore"):
        features = np.array(stored[()], dtype=np.float32, order="C")
    if not (finite := np.isfinite(features).all(axis=1)).all():
        raise VideoError(f"row {finite.argmin()} holds NaN, infinity or a value beyond float32")
    return features


def check_widths(videos: Sequence[Video], origin: Path) -> None:
    """Refuse arrays that differ in d."""
    shapes: dict[int, str] = {}
    for video in videos:
        # The run names an unreadable array, and goes on.
        with suppress(VideoError), _opened(video) as stored:
            shapes.setdefault(stored.shape[1], f"{video.id!r} is {stored.shape}")
    if len(shapes) > 1:
        first, second, *_ = shapes.values()
        raise InputError(
            f"{origin}: features are (windows, d) with one d, but {first} and {second}"
        )


@contextmanager
def _opened(video: Video) -> Iterator[Any]:
    """The array, not yet read."""
    try:
        if video.member is None:
            yield _checked(np.lib.format.open_memmap(video.path, mode="r"))
            return
        with h5py.File(video.path, locking=False) as file:
            node = file.get(video.member)
            if isinstance(node, h5py.Group):
                node = node.get("pooled")
            if not isinstance(node, h5py.Dataset):
                raise VideoError(f"the HDF5 file has no array at {video.member!r}")
            yield _checked(node)
    except (OSError, ValueError) as error:
        kind = "a .npy array of numbers" if video.member is None else "HDF5"
        raise VideoError(
            f"cannot be read as {kind} ({error})", isinstance(error, OSError)
        ) from error


def _members(group: h5py.Group, prefix: str, above: tuple[h5py.Group, ...]) -> Iterator[str]:
    # h5py's own walk skips links, and hotpool's feature files are made of them.
    for name in group:
        if isinstance(name, bytes):
            raise InputError(f"{group.file.filename}: the name {name!r} is not UTF-8. Rename it")
        node = group.get(name)
        if isinstance(node, h5py.Group) and "pooled" not in node:
            if node != group and node not in above:
                yield from _members(node, f"{prefix}{name}/", (*above, group))
        elif prefix + name != "_ids":
            yield prefix + name


def _checked(stored: Any) -> Any:
    if stored.ndim != 2 or not stored.size:
        raise VideoError(f"has shape {stored.shape}, and features must be (windows, d), not empty")
    if stored.dtype.kind not in "biuf":
        raise VideoError(f"holds {stored.dtype} values, and features must be real numbers")
    if stored.size > MAX_VALUES:
        raise VideoError(f"has shape {stored.shape}, more than the limit of {MAX_VALUES:,} values")
    return stored
