"""The videos of a run and the folds over them."""

import heapq
import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from difflib import get_close_matches
from typing import Literal

Role = Literal["train", "val", "test"]
Source = Literal["videos", "features"]
Folds = dict[str, dict[str, Role]]
ROLES: dict[str, Role] = {
    "train": "train",
    "training": "train",
    "val": "val",
    "valid": "val",
    "validation": "val",
    "test": "test",
    "testing": "test",
}

# The limit for a manifest, a folder or an HDF5 file, since a catalog is held in memory.
MAX_VIDEOS = 2_000_000


@dataclass(frozen=True, slots=True)
class Video:
    """A file, a folder of numbered frames, or a segment of either. Paths are absolute.

    Where `path` is an HDF5 file of features, `member` is the video's place inside it.
    `fps` is the rate at which the frames were really taken, whatever the file states.
    A segment is given in seconds or in frames, never both. Frames count from 0, and the segment
    stops before `end_frame`.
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
    fps: float | None = None
    start_frame: int | None = None
    end_frame: int | None = None
    # For a row that is a bout: whose behaviour it is, and who marked it.
    subject: str | None = None
    observer: str | None = None

    @property
    def span(self) -> tuple[float, float]:
        """Start and end, in seconds or in frames as they were given."""
        start = self.start_seconds or self.start_frame or 0
        return start, self.end_seconds or self.end_frame or math.inf

    @property
    def is_in_frames(self) -> bool:
        return self.start_frame is not None or self.end_frame is not None

    @property
    def is_segment(self) -> bool:
        return self.span != (0, math.inf)


@dataclass
class Catalog:
    """`folds` maps a fold's name to the role of each video id that takes part in it.

    `warnings` are whole sentences, each of which names the file that it is about.
    """

    videos: list[Video]
    folds: Folds = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    # Whether a task made the folds from the settings, and the input had none.
    are_folds_made: bool = False
    # The cause, by id, for the videos that are known to fail.
    unusable: dict[str, str] = field(default_factory=dict)


def first_few(names: Iterable[str], separator: str = ", ", shown: int = 5) -> str:
    """For a message: the first names, and a count of the rest."""
    names = list(names)
    more = f" and {len(names) - shown:,} more" if len(names) > shown else ""
    return separator.join(names[:shown]) + more


def id_hint(typed: str, ids: Iterable[str]) -> str:
    """The end of a message about an unknown id."""
    # difflib needs half a minute for 250,000 ids, so it only ranks the likely ones.
    pieces = {typed[start : start + 3] for start in range(len(typed))}
    likely = heapq.nlargest(100, ids, key=lambda other: sum(map(other.__contains__, pieces)))
    segments = [other for other in likely if other.startswith(f"{typed}@")]
    closest = segments[:1] or get_close_matches(typed, likely, 1, 0)
    return "".join(f" (did you mean {name!r}?)" for name in closest)
