"""What a table's columns mean, under our names or the others that people give them."""

import difflib
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal

from hotpool.datasets.cells import ROLE_WORDS
from hotpool.datasets.folder import VIDEO_SUFFIXES

# Only these columns and the folds are read where `reading.columns` is basic.
BASIC_COLUMNS = ("video", "id", "label", "start", "end", "boxes", "group")
COLUMNS = (*BASIC_COLUMNS, "fps", "start_frame", "end_frame", "duration")
TIME_COLUMNS = ("start", "end", "duration")
# Only a table of bouts has these: whose behaviour it is, and who marked it.
BOUT_COLUMNS = ("subject", "observer")
OBSERVER = re.compile(r"(observer|annotator|coder|scorer|rater|experimenter|labell?er)(name|id)?")
MAX_FOLDS = 100

_FOLD = re.compile(r"split(\d+|_\w+)?", re.ASCII)
# The other names are matched in lower case, with all but letters and digits taken out.
_VIDEO = re.compile(r"(video|clip|movie|media)?(file)?(name|path)?|videoid|videos")
_LABEL = re.compile(r"(class|category|action|activity|behaviou?r|label)(name|label)?|labels")
_ROLES = re.compile(r"(?:fold|set|subset|partition|role|phase|usage|traintest)(\d*)")
_TIME = re.compile(
    r"(?:clip|segment|bout|event)?(?P<before>t|time|frame)?"
    r"(?P<edge>start|begin|onset|from|end|stop|finish|offset|to|duration)(?:time|timestamp)?(?:in)?"
    r"(?:(?P<seconds>s|secs?|seconds?|h*mmss)|(?P<ms>ms|msecs?|milliseconds?)"
    r"|(?P<minutes>mins?|minutes?)|(?P<frames>frames?(?:number|index|idx)?))?"
)
_OF_TIME = re.compile(r"time.*|ts?|pts|m?s|m?secs?|(milli)?seconds?|mins?|minutes?")
_UNIT_SECONDS = {"seconds": Decimal(1), "ms": Decimal("0.001"), "minutes": Decimal(60)}
_DATE = re.compile(r"\d{4}([-/.])\d\d?\1\d|\d\d?([-/.])\d\d?\2\d{4}")
_STARTS = ("start", "begin", "onset", "from")
# Without a column named by its partner, each of these words need not be about a segment.
_PARTNERS = {"offset": "onset", "to": "from", "from": "to"}
# Words in the name of another column that suggest one of ours.
_HINTS = {"class": "label", "start": "start", "end": "end", "subset": "split"}


@dataclass
class Columns:
    """`places` has the position of each of our columns, folds included."""

    places: dict[str, int] = field(default_factory=dict)
    # For each column of times whose name states a unit, the seconds in one of them.
    units: dict[str, Decimal] = field(default_factory=dict)

    def unit_seconds(self, name: str) -> Decimal:
        return self.units.get(name, Decimal(1))

    @property
    def folds(self) -> list[str]:
        return [name for name in self.places if name not in COLUMNS + BOUT_COLUMNS]


def header_rank(cells: Sequence[str], chosen: Mapping[str, str] | None) -> tuple[int, bool] | None:
    """How much a row looks like the header, higher being likelier. None without a video column."""
    names = {_plain(cell) for cell in cells}
    # A row of data may hold such words as `movie` and `stop`.
    if "video" not in names and any(name.endswith((*VIDEO_SUFFIXES, ".npy")) for name in names):
        return None
    if chosen and "video" in chosen:
        videos = names & {_plain(chosen["video"])}
    else:
        videos = {name for name in names if _meaning(name) == "video"}
    theirs = set(map(_plain, (chosen or {}).values()))
    known = [n for n in names if n and (n in theirs or _is_ours(n) or _meaning(n))]
    return (len(known), "video" in videos) if videos else None


def find_columns(
    header: Sequence[str],
    rows: Sequence[Sequence[str]],
    chosen: Mapping[str, str] | None = None,
    bouts: bool = False,
    basic: bool = False,
) -> Columns:
    """Our own names come first, and another name stands in only for a column that is absent.

    `chosen` is what `--column OURS=THEIRS` said, where that option exists; an empty THEIRS says
    that the table has no such column. Raises `ValueError`.
    """
    names = [_plain(cell) for cell in header]
    columns = Columns()
    settled = _add_chosen(columns, header, chosen or {}, bouts)
    if bouts:
        _add_bout_columns(columns, names, settled)
    free = {at: name for at, name in enumerate(names) if at not in columns.places.values()}
    basic = basic and "video" in names
    unread = set(COLUMNS) - set(BASIC_COLUMNS) if basic else set()
    others = {at: name for at, name in free.items() if not _is_ours(name) or name in unread}
    for at, name in free.items():
        if at not in others and name not in settled:
            if name in columns.places:
                raise ValueError(f"two columns are named {name}")
            columns.places[name] = at
    settled |= columns.places.keys()
    for ours, places in _stand_ins({} if basic else others, rows, settled).items():
        if len(places) == 1:
            columns.places[ours] = places[0]
            if unit := _unit(names[places[0]]):
                columns.units[ours] = unit
        elif ours == "video":
            first, second, *_ = (header[at] for at in places)
            remedy = "Rename one `video`" if chosen is None else f"Add --column video={first}"
            raise ValueError(f"{first!r} and {second!r} could each name the video. {remedy}")
    # A `duration` without a start is the length of the file, and beside an end says nothing new.
    if "start" not in columns.places or columns.places.keys() & {"end", "end_frame"}:
        columns.places.pop("duration", None)
    for at, name in others.items():
        present = settled | columns.places.keys()
        if at not in columns.places.values() and (meant := _probably_meant(name, present)):
            remedy = f"If not, add an empty {meant!r} column"
            if chosen is not None:
                remedy = f"Add --column '{meant}={header[at]}', or --column {meant}= if not"
            raise ValueError(f"unknown column {header[at]!r}. Did you mean {meant!r}? {remedy}")
    if "video" not in columns.places:
        raise ValueError("no column is left to name the video")
    if len(columns.folds) > MAX_FOLDS:
        raise ValueError(f"has more than the limit of {MAX_FOLDS} folds")
    return columns


def _add_chosen(
    columns: Columns, header: Sequence[str], chosen: Mapping[str, str], bouts: bool
) -> set[str]:
    """Returns our columns that `chosen` has decided."""
    settled = set()
    for typed, theirs in chosen.items():
        is_ours = _is_ours(_plain(typed)) or (bouts and _plain(typed) in BOUT_COLUMNS)
        ours = _plain(typed) if is_ours else _meaning(typed)
        if ours is None:
            raise ValueError(f"--column {typed}: is not one of {', '.join(COLUMNS)} or split")
        settled.add(ours)
        if ours in TIME_COLUMNS and not _unit(typed) and _counts_frames(theirs):
            if ours == "duration":
                raise ValueError(
                    f"--column {typed}={theirs}: a duration in frames is not read. Give the ends "
                    "as end_frame, or seconds as duration_s"
                )
            settled.add(ours := f"{ours}_frame")
        if theirs:
            places = [at for at, cell in enumerate(header) if _plain(cell) == _plain(theirs)]
            if len(places) != 1:
                there = ", ".join(map(repr, header))
                raise ValueError(f"has {len(places)} columns named {theirs!r} (there are {there})")
            columns.places[ours] = places[0]
            if unit := _unit(typed) or _unit(theirs):
                columns.units[ours] = unit
    return settled


def _add_bout_columns(columns: Columns, names: Sequence[str], settled: set[str]) -> None:
    """Our own name comes first. `--column` may use the same column for a group."""
    subjects = [at for at, name in enumerate(names) if name == "subject"]
    observers = [at for at, name in enumerate(names) if OBSERVER.fullmatch(_letters(name))]
    observers.sort(key=lambda at: observer_rank(names[at]))
    for ours, places in (("subject", subjects), ("observer", observers)):
        if places and ours not in settled:
            columns.places[ours] = places[0]


def observer_rank(name: str) -> tuple[bool, bool, bool]:
    """Sorts the names that may be the observer's: `observer` first, and `experimenter` last."""
    letters = _letters(name)
    return (
        letters.startswith("experimenter"),
        not letters.startswith("observer"),
        letters != "observer",
    )


def _stand_ins(
    others: Mapping[int, str], rows: Sequence[Sequence[str]], settled: set[str]
) -> dict[str, list[int]]:
    """For each of our columns that is absent, the positions of those that could be it."""
    edges = {at: time["edge"] for at, name in others.items() if (time := _time(name))}
    has_folds = any(map(_FOLD.fullmatch, settled))
    found = defaultdict(list)
    for at, name in others.items():
        ours = _meaning(name)
        if ours is None or ours in settled:
            continue
        if edges.get(at) in _PARTNERS and _PARTNERS[edges[at]] not in edges.values():
            continue
        if at in edges and _holds_words(rows, at):
            continue
        # A `fold` of numbers, or a `phase` of the experiment, is the user's own.
        if _FOLD.fullmatch(ours) and (has_folds or not holds_roles(rows, at)):
            continue
        found[ours].append(at)
    return found


def _holds_words(rows: Sequence[Sequence[str]], at: int) -> bool:
    """An `onset` of early and late, a `stop` of yes and no, or a `begin` of dates is no time."""
    filled = [row[at] for row in rows if row[at:] and row[at]]
    has_time = any(re.search(r"\d", text) and not _DATE.match(text) for text in filled)
    return bool(filled) and not has_time


def holds_roles(rows: Sequence[Sequence[str]], at: int) -> bool:
    """Whether a column holds only roles: train, with val or test or both.

    An experiment's phases, such as `habituation`, `training` and `test`, are thus not a split.
    """
    return {ROLE_WORDS.get(row[at].lower(), "") for row in rows if row[at:] and row[at]} in (
        {"train", "test"},
        {"train", "val"},
        {"train", "val", "test"},
    )


def _plain(name: str) -> str:
    return re.sub(r"[\s-]+", "_", name.strip().lower())


def _letters(name: str) -> str:
    return "".join(filter(str.isalnum, name.lower()))


def _is_ours(name: str) -> bool:
    return name in COLUMNS or bool(_FOLD.fullmatch(name))


def _time(name: str) -> re.Match[str] | None:
    return _TIME.fullmatch(_letters(name))


def _meaning(name: str) -> str | None:
    """The column of ours that this name may stand for."""
    letters = _letters(name)
    if letters not in ("", "name") and _VIDEO.fullmatch(letters):
        return "video"
    if _LABEL.fullmatch(letters):
        return "label"
    if roles := _ROLES.fullmatch(letters):
        return f"split{roles[1]}"
    if not (time := _time(name)):
        return None
    in_frames = time["frames"] or time["before"] == "frame"
    if time["edge"] == "duration":
        return None if in_frames else "duration"
    return ("start" if time["edge"] in _STARTS else "end") + ("_frame" if in_frames else "")


def _counts_frames(name: str) -> bool:
    """As `onsetFrame` and `first frame` do, and `frame_time` does not."""
    words = {word.lower() for word in re.findall("[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)}
    has_word = words & {"frame", "frames"} and not any(map(_OF_TIME.fullmatch, words))
    return bool(has_word) or _meaning(name) in ("start_frame", "end_frame")


def _unit(name: str) -> Decimal | None:
    time = _time(name)
    return next((size for unit, size in _UNIT_SECONDS.items() if time and time[unit]), None)


def _probably_meant(name: str, present: set[str]) -> str | None:
    """The absent column of ours that this unknown name is probably meant to be, if any.

    Ignoring `lable` or `start_pos` would give a run without labels or segments.
    """
    absent = [
        ours
        for ours in ("label", "start", "end", "boxes", "group")
        if not present & {ours, f"{ours}_frame"}
    ]
    if not any(map(_FOLD.fullmatch, present)):
        absent.append("split")
    hinted = [_HINTS[word] for word in name.split("_") if _HINTS.get(word) in absent]
    return next(iter(hinted or difflib.get_close_matches(name, absent, cutoff=0.8)), None)
