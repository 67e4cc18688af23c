"""The videos of a run and the folds over them."""

from dataclasses import dataclass, field
from typing import Literal

Role = Literal["train", "val", "test"]


@dataclass(frozen=True, slots=True)
class Video:
    """A file, a folder of numbered frames, or a segment of either. Paths are absolute."""

    id: str
    path: str
    label: str | None = None
    start_seconds: float | None = None
    end_seconds: float | None = None
    boxes: str | None = None
    group: str | None = None
    line: int | None = None


@dataclass
class Catalog:
    """`folds` maps a fold's name to the role of each video id that takes part in it."""

    videos: list[Video]
    folds: dict[str, dict[str, Role]] = field(default_factory=dict)
