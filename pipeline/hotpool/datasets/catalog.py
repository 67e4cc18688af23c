"""The videos of a run and the folds over them."""

from dataclasses import dataclass, field
from typing import Literal

Role = Literal["train", "val", "test"]
Source = Literal["videos", "features"]
Folds = dict[str, dict[str, Role]]

# Of a manifest, a folder or an HDF5 file. A catalog is held in memory.
MAX_VIDEOS = 2_000_000


@dataclass(frozen=True, slots=True)
class Video:
    """A file, a folder of numbered frames, or a segment of either. Paths are absolute.

    Where `path` is an HDF5 file of features, `member` is the video's place inside it.
    """

    id: str
    path: str
    label: str | None = None
    start_seconds: float | None = None
    end_seconds: float | None = None
    boxes: str | None = None
    group: str | None = None
    line: int | None = None
    member: str | None = None


@dataclass
class Catalog:
    """`folds` maps a fold's name to the role of each video id that takes part in it."""

    videos: list[Video]
    folds: Folds = field(default_factory=dict)
