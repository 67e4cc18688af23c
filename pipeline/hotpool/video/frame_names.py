"""Which images in a folder are its frames, and what their names say of their order and times."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from datetime import datetime, timedelta
from fractions import Fraction
from itertools import pairwise
from pathlib import Path
from statistics import median_low
from typing import NamedTuple

import numpy as np

from hotpool.errors import VideoError

IMAGE_SUFFIXES = {".bmp", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp"}
# Seconds since 1970, from 2008 to 2039.
EPOCH_SECONDS = range(1_200_000_000, 2_200_000_000)
PER_SECOND = {"s": 1, "sec": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
SECONDS_IN = {"min": 60, "minute": 60, "h": 3600, "hr": 3600, "hour": 3600}

# What denseflow, and so MMAction2, writes beside the frames.
_FLOW = re.compile(r"(?:.*[_-])?(?:flow)?([xy])_?\d+")
_FRACTION = r"(?:(?P<point>[._,-]?)(?P<fraction>\d{1,9}))?(?!\d)"
_DATE = re.compile(
    r"(?<!\d)((?:19|20)\d\d)\D?(\d\d)\D?(\d\d)\D{0,4}(\d\d)\D?(\d\d)\D?(\d\d)" + _FRACTION
)
_TIME_OF_DAY = re.compile(r"(?<!\d)(\d\d?)[-_:.h](\d\d)[-_:.m](\d\d)(?!\d)s?" + _FRACTION)
_WITH_UNIT = re.compile(r"(\d+(?:\.\d+)?)_?(s|sec|ms|us|ns)(?![a-z])")
_LONG_UNIT = re.compile(rf"_?({'|'.join(SECONDS_IN)})s?(?![a-z\d])")
_DECIMAL = re.compile(r"(?<!\d)(\d+(?=\.)|\d{10})[._-](\d+)(?!\d|\.\d)")
_SINCE_1970 = re.compile(r"(?<!\d)\d{10}(?:\d{3}){0,3}(?!\d)")
_WHOLE_SECONDS = re.compile(r"(?<!\d)((19|20)\d\d(\D?\d\d){2}\D{0,4}\d\d(\D?\d\d){2}|\d{10})(?!\d)")
_DIGIT = re.compile(r"\d")

Matches = Sequence[re.Match[str]]


class Frames(NamedTuple):
    """The files in order. `marks` count from 0, in seconds if `timed` and else in frame numbers."""

    files: list[Path]
    marks: np.ndarray
    timed: bool
    # What the first name gives, from which the marks count.
    origin: Fraction


def list_frames(folder: Path) -> Frames:
    """The images of one series, by time or else by number: `9.jpg` comes before `10.jpg`."""
    files = _without_flow([file for file in sorted(folder.iterdir()) if _is_frame(file)])
    if not files:
        raise VideoError("the folder has no numbered images")
    names = [file.stem for file in files]
    times = _times(names)
    marked = sorted(zip(times or _beside_seconds(names) or _numbers(names), files, strict=True))
    for (mark, twin), (next_mark, file) in pairwise(marked):
        if mark == next_mark:
            what = "time" if times else "frame number"
            raise VideoError(f"{twin.name} and {file.name} have the same {what}")
    marks = np.array([float(mark - marked[0][0]) for mark, _ in marked])
    return Frames([file for _, file in marked], marks, bool(times), marked[0][0])


def _is_frame(file: Path) -> bool:
    is_image = file.suffix.lower() in IMAGE_SUFFIXES and not file.name.startswith(".")
    return is_image and bool(_DIGIT.search(file.stem))


def _without_flow(files: list[Path]) -> list[Path]:
    axes = {file: flow[1] for file in files if (flow := _FLOW.fullmatch(file.stem))}
    others = [file for file in files if file not in axes]
    return others if others and len(set(axes.values())) == 2 else files


def _beside_seconds(names: list[str]) -> list[Fraction] | None:
    """Frame numbers that stand beside a time in whole seconds, which many frames share."""
    times = [match[0] for name in names if (match := _WHOLE_SECONDS.search(name))]
    if len(times) < len(names) or len(set(times)) == 1:
        return None
    rests = [name.replace(time, "T", 1) for name, time in zip(names, times, strict=True)]
    if len(set(rests)) < len(names) or not all(map(_DIGIT.search, rests)):
        return None
    numbers = _numbers(rests)
    in_order = [time for _, time in sorted(zip(numbers, times, strict=True))]
    return numbers if in_order == sorted(times) else None


def _numbers(names: list[str]) -> list[Fraction]:
    """The one number that varies from name to name."""
    parts = [re.split(r"(\d+)", name) for name in names]
    fields = range(1, min(map(len, parts)), 2)
    varying = [at for at in fields if len({int(part[at]) for part in parts}) > 1]
    at = (varying or fields)[-1]
    series = defaultdict(list)
    for part in parts:
        series["".join([*part[:at], "N", *part[at + 1 :]])].append(Fraction(int(part[at])))
    if len(series) > 1:
        first, second, *_ = series
        raise VideoError(f"the folder mixes series of images, such as {first} and {second}")
    [numbers] = series.values()
    return numbers


def _times(names: list[str]) -> list[Fraction] | None:
    """The seconds that the names give, if they all give them in one way, and are one series."""
    ways: list[tuple[re.Pattern[str], Callable[[Matches], list[Fraction] | None]]] = [
        (_DATE, _dates),
        (_TIME_OF_DAY, _times_of_day),
        (_WITH_UNIT, _amounts),
        (_DECIMAL, _decimals),
        (_SINCE_1970, _since_1970),
    ]
    for pattern, read in ways:
        if not pattern.search(names[0]):
            continue
        matches = [match for name in names if (match := pattern.search(name))]
        times = read(matches) if len(matches) == len(names) else None
        if not times or len(set(times)) == 1:
            continue
        rests = [match.string[: match.start()] + match.string[match.end() :] for match in matches]
        if len(set(rests)) == 1:
            return times
        # A frame number may stand beside the time, but not the number of a camera.
        is_counted = len(set(rests)) == len(rests) == len(set(times))
        if is_counted and len({re.sub(r"\d+", "", rest) for rest in rests}) == 1:
            # A bare amount that goes against that number is something else, such as a score.
            is_bare = pattern in (_WITH_UNIT, _DECIMAL) and max(times) < EPOCH_SECONDS.start
            if not is_bare or _numbers_rise_with(times, rests):
                return times
    return None


def _numbers_rise_with(times: list[Fraction], texts: list[str]) -> bool:
    in_order = [text for _, text in sorted(zip(times, texts, strict=True))]
    numbers = [list(map(int, re.findall(r"\d+", text))) for text in in_order]
    return numbers == sorted(numbers)


def _dates(matches: Matches) -> list[Fraction] | None:
    """Seconds from dates with times, as in `2024-03-01_12-00-05.040` and `20240301_120005`."""
    # `20240301_000001` is a day and a frame number.
    if re.search(r"00000[01]$", matches[0][0]) and not matches[0]["fraction"]:
        return None
    try:
        dates = [datetime(*map(int, match.groups()[:6])) for match in matches]  # type: ignore[arg-type]
    except ValueError:
        return None
    return _with_fractions([(date - dates[0]) // timedelta(seconds=1) for date in dates], matches)


def _times_of_day(matches: Matches) -> list[Fraction] | None:
    """Seconds from times of day, as in `12-00-05.040`.

    Without a fraction, `01_02_03` may be any three numbers.
    """
    clocks = [tuple(map(int, match.groups()[:3])) for match in matches]
    if any(hours > 23 or max(minutes, seconds) > 59 for hours, minutes, seconds in clocks):
        return None
    if not matches[0]["fraction"] and len({clock[:2] for clock in clocks}) == 1:
        return None
    whole = [3600 * hours + 60 * minutes + seconds for hours, minutes, seconds in clocks]
    # A recording that goes on past midnight leaves most of the day empty in between.
    idle, last = max(((b - a, a) for a, b in pairwise(sorted(whole))), default=(0, 0))
    if idle > 12 * 3600:
        whole = [second + 24 * 3600 * (second <= last) for second in whole]
    return _with_fractions(whole, matches)


def _with_fractions(whole: list[int], matches: Matches) -> list[Fraction] | None:
    digits = [match["fraction"] or "0" for match in matches]
    has_point = any(match["point"] in (".", ",") for match in matches)
    if not has_point and len(set(digits)) > 1:
        # After any sign but a point or a comma, the digits may not be a fraction. They may number
        # the frames of a recording that began at this time.
        is_fraction = {len(part) for part in digits} in ({3}, {6}, {9}) and len(set(whole)) > 1
        if not is_fraction:
            return None
    if _is_counter(whole, digits):
        return None
    return _with_decimals(whole, digits)


def _amounts(matches: Matches) -> list[Fraction]:
    """Seconds from numbers with a unit, as in `t_40ms`."""
    return [Fraction(match[1]) / PER_SECOND[match[2]] for match in matches]


def _decimals(matches: Matches) -> list[Fraction] | None:
    """Seconds from decimals, as in `12.04`, `1.5min` and `1700000000.200`, but not `take2.0001`."""
    whole, digits = [int(match[1]) for match in matches], [match[2] for match in matches]
    is_label = len(set(whole)) == 1 and whole[0] != 0 and whole[0] not in EPOCH_SECONDS
    if is_label or _is_counter(whole, digits):
        return None
    unit = _LONG_UNIT.match(matches[0].string.lower(), matches[0].end())
    return [time * (SECONDS_IN[unit[1]] if unit else 1) for time in _with_decimals(whole, digits)]


def _since_1970(matches: Matches) -> list[Fraction] | None:
    """Seconds from whole counts of seconds, milliseconds, microseconds or nanoseconds."""
    counts = [int(match[0]) for match in matches]
    per_second = 10 ** (len(matches[0][0]) - 10)
    if any(count // per_second not in EPOCH_SECONDS for count in counts):
        return None
    if per_second > 1 and median_low(np.diff(sorted(counts)).tolist() or [0]) == 1:
        return None
    return [Fraction(count, per_second) for count in counts]


def _with_decimals(whole: list[int], digits: list[str]) -> list[Fraction]:
    """Times from whole seconds and the digits after the point, which may lack leading zeros.

    `5.33` is 33 ms past the second, if that spaces the frames more evenly than 330 ms does.
    """
    width = max(map(len, digits))
    readings = [digits]
    if min(map(len, digits)) < width and not any(part[0] == "0" != part for part in digits):
        readings.append([part.zfill(width) for part in digits])
    times = [
        [second + Fraction(f"0.{part}") for second, part in zip(whole, parts, strict=True)]
        for parts in readings
    ]
    return min(times, key=_unevenness)


def _unevenness(times: list[Fraction]) -> float:
    """The spread of the gaps, as a share of their mean."""
    first = times[0]
    gaps = np.diff(sorted(float(time - first) for time in times))
    return float(gaps.std() / gaps.mean()) if gaps.any() else 0.0


def _is_counter(whole: list[int], digits: list[str]) -> bool:
    """Whether the digits after a point count frames. Fractions would carry into the seconds."""
    carries = len(set(whole)) > 1 and "9" * max(map(len, digits)) in digits
    counts = sorted((second, int(part)) for second, part in zip(whole, digits, strict=True))
    steps = [b - a for (second, a), (same, b) in pairwise(counts) if second == same]
    return bool(steps) and median_low(steps) == 1 and not carries
