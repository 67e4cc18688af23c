"""What a tool's reader gives: the marks that somebody made in one video."""

from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from hotpool.csv_text import read_text
from hotpool.datasets.catalog import Role, Video
from hotpool.datasets.lists import Finder, ListOptions
from hotpool.errors import InputError

# What a file says of a mark beside its times, by the tool's own names. `label`, `subject`,
# `observer` and `group` are the ones that count, and `--column` puts others in their place.
Fields = dict[str, str]


@dataclass(frozen=True)
class Mark:
    """A bout, or an instant if it ends where it starts.

    Times are seconds in the video, or frames from 0 if `in_frames`, with `end` the frame after.
    A `fault` refuses the file only if the mark is used, so it can be filtered or chosen away.
    """

    start: float
    end: float
    fields: Fields
    in_frames: bool = False
    line: int | None = None
    fault: str | None = None
    # CVAT and Label Studio have no instants, and this is their shortest mark.
    is_one_frame: bool = False
    # The fields by which the filters do not judge this mark, as `corrections.py` explains.
    exempt: frozenset[str] = frozenset()
    # For a model's mark, the fields that `--column` joined into its label.
    implied: Fields = field(default_factory=dict)

    def is_in(self, start: float, end: float) -> bool:
        """Whether the mark overlaps this stretch. Touching an end counts only for an instant."""
        if self.start == self.end:
            return start <= self.start <= end
        return self.start < end and self.end > start


@dataclass
class Scoring:
    """One pass through one video, such as an observation in BORIS or a task in CVAT."""

    origin: Path
    # What the tool calls it, such as ("observation", "day 1"). Empty if a file has only one.
    kind: str
    name: str
    # The ways in which the file names the video, the best first.
    media: Sequence[str]
    marks: list[Mark]
    # The fields that hold for all the marks.
    fields: Fields = field(default_factory=dict)
    # The stretches that were scored, if not all was. An `end` may be infinite.
    watched: list[Mark] = field(default_factory=list)
    # What else shows which subjects were watched: a table's rows that say that nothing happens,
    # or an observation's marks in all its files. The stretches may name a `subject` too.
    signs: list[Mark] = field(default_factory=list)
    # Whether having no marks says that nothing happens. Otherwise nobody has scored it yet.
    is_finished: bool = False
    # By fold.
    roles: dict[str, Role] = field(default_factory=dict)
    # The video's length, as the tool saw it.
    seconds: float | None = None
    # A table's `fps` and `boxes`, as a manifest has them.
    fps: float | None = None
    boxes: str | None = None
    # Whether it began as hotpool's own predictions, and whether those have had no correction.
    # The second is None if the file cannot tell that for each video.
    was_predicted: bool = False
    is_as_predicted: bool | None = False
    # The behaviours that its observer could choose from, if the file says.
    ethogram: Collection[str] = ()

    @property
    def place(self) -> str:
        """The scoring's file and name, for the start of a message."""
        return f"{self.origin}, {self.kind} {self.name!r}" if self.name else str(self.origin)


@dataclass
class Reading:
    """One annotation file, and what its reader may need."""

    path: Path
    finder: Finder
    options: ListOptions
    warnings: list[str]

    def warn(self, doubt: str) -> None:
        self.warnings.append(f"{self.path}: {doubt}.")

    def keep_within(self, scoring: Scoring, start: float, end: float, what: str) -> None:
        """Make this stretch, which `what` names, all that was watched."""
        kept = [mark for mark in scoring.marks if mark.is_in(start, end)]
        if outside := len(scoring.marks) - len(kept):
            self.warn(f"left out {outside:,} bout(s) outside {what}")
        scoring.watched, scoring.marks = [Mark(start, end, {})], kept

    def find(self, media: Sequence[str]) -> Video | None:
        """Raises `ValueError` if the best name that matches anything matches two videos."""
        found = (self.finder.find_moved(name, self.path.parent) for name in media)
        return next(filter(None, found), None)

    def find_if_clear(self, media: Sequence[str]) -> Video | None:
        """None for a name that matches two videos, which is refused if its scoring is used."""
        with suppress(ValueError):
            return self.find(media)
        return None

    def json(self, shape: Any, expected: str, text: str | None = None) -> Any:
        """The file as an instance of `shape`, a type that pydantic can check."""
        from pydantic import TypeAdapter, ValidationError

        text = read_text(self.path, self.options.encoding) if text is None else text
        try:
            return TypeAdapter(shape).validate_json(text)
        except ValidationError as error:
            first = error.errors()[0]
            cause = ": ".join(filter(None, [" > ".join(map(str, first["loc"])), first["msg"]]))
            raise InputError(f"{self.path}: is not {expected} ({cause})") from error


Reader = Callable[[Reading], Iterable[Scoring]]


def first_lines(lines: Iterable[str], shown: int = 10) -> str:
    """For a message: the first different lines, and a count of the rest."""
    different = list(dict.fromkeys(lines))
    rest = [f"and {len(different) - shown:,} more"] if len(different) > shown else []
    return "\n".join(different[:shown] + rest)
