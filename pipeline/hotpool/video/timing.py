"""From the timestamps in a file to the seconds that a player shows."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from hotpool.video.record import BROADCASTS, Record

# The guess for a video that states no rate.
DEFAULT_FPS = 25
# In a broadcast, FFmpeg takes a longer step for a new clock, and not for a pause.
JUMP_SECONDS = 10
# How far from its frame the stamp of an MPEG program stream may land.
MISPLACED_FRAMES = 3.5
# Codecs store a frame at most this many places from where it is shown.
MAX_REORDERING = 16
# Encoders put the picture this far behind the sound, or less, without anyone meaning a delay.
ENCODER_DELAY_SECONDS = 0.15
END_FRAMES = 3
# Rates that differ by less than this share may be one camera's.
RATE_TOLERANCE = 0.01


def typical_gap(seconds: np.ndarray) -> float:
    """The usual time from one frame to the next, or NaN if time never advances."""
    gaps = np.diff(seconds)
    return float(np.median(gaps[gaps > 0])) if np.any(gaps > 0) else np.nan


def duration(seconds: np.ndarray, fps: float) -> float:
    """When the last frame ends. `fps` serves if there is only one."""
    gap, at_the_end = typical_gap(seconds), typical_gap(seconds[-2 * END_FRAMES :])
    # A time-lapse may end in a burst.
    gap = at_the_end if at_the_end < gap / 2 else gap
    return float(seconds[-1] + (gap if gap > 0 else 1 / fps))


def played_seconds(
    stamps: np.ndarray, places: np.ndarray, fps: float, container: str
) -> tuple[np.ndarray, np.ndarray] | None:
    """When each frame appears, from the first, and the times at which the clock was joined up.

    `stamps` are in seconds, NaN where missing, and in the order in which the frames are shown.
    `places` count the frames, lost ones included. None means that the stamps add nothing to `fps`.
    """
    known = np.isfinite(stamps)
    even = (places - places[0]) / fps
    if known.all():
        seconds, breaks = _join(stamps, even, container)
        # Screen recorders give a few frames the same stamp, which says nothing against the others.
        is_usable = len(seconds) > 1 and np.mean(np.diff(seconds) > 0) > 0.75
        return (seconds - seconds[0], breaks - seconds[0]) if is_usable else None
    # MPEG files need to stamp only a frame or two in each second.
    if known.sum() < 2 or np.ptp(stamps[known] - even[known]) < MAX_REORDERING / fps:
        return None
    stamped, breaks = _join(stamps[known], even[known], container)
    seconds = np.maximum.accumulate(even + np.interp(even, even[known], stamped - even[known]))
    return seconds - seconds[0], breaks - seconds[0]


def _join(stamps: np.ndarray, even: np.ndarray, container: str) -> tuple[np.ndarray, np.ndarray]:
    """Rising times, in which each stretch with a clock of its own follows the one before it.

    `even` has the times that the same frames would have at the stated rate.
    """
    gap = typical_gap(stamps)
    if np.isnan(gap) or _is_shuffled(stamps):
        return np.sort(stamps), np.empty(0)
    stamps = _with_strays_sorted(stamps, gap)
    steps = np.diff(stamps)
    # FFmpeg may give a stamp in an MPEG program stream to a neighbour of its frame.
    error = MISPLACED_FRAMES * np.diff(even).min() if container == "mpeg" else 0
    if container in BROADCASTS:
        is_break = (steps < -max(0.75 * gap, error)) | (steps > max(JUMP_SECONDS, 10 * gap))
    else:
        # Other containers hold a frame through any pause, and their short steps back are jitter.
        is_break = steps < -MAX_REORDERING * gap
    starts = np.flatnonzero(is_break) + 1
    stretches = []
    for stretch, steady in zip(np.split(stamps, starts), np.split(even, starts), strict=True):
        is_steady = np.ptp(stretch - steady) < error
        stretches.append(steady - steady[0] + stretch[0] if is_steady else np.sort(stretch))
    for start, (before, after) in zip(starts, pairwise(stretches), strict=True):
        # Joined recordings may differ in rate.
        pace = typical_gap(before) / typical_gap(even[start - len(before) : start])
        after += (
            before[-1] + (even[start] - even[start - 1]) * np.nan_to_num(pace, nan=1) - after[0]
        )
    seconds = np.concatenate(stretches)
    return seconds, seconds[starts]


def _with_strays_sorted(stamps: np.ndarray, gap: float) -> np.ndarray:
    """The stamps, with any that the decoder gave too late sorted into place.

    Where frames are lost, the decoder may give those just before the hole after later frames.
    Unlike a new clock, such a step back lands in the hole, and the old clock soon goes on.
    """
    stamps = stamps.copy()
    for back in np.flatnonzero(np.diff(stamps) < -2 * gap):
        near = stamps[max(back - MAX_REORDERING, 0) : back + MAX_REORDERING]
        is_passing = near[0] < stamps[back + 1] < stamps[back] < near[-1]
        if is_passing and np.diff(np.sort(near)).min() >= 0.75 * gap:
            near.sort()
    return stamps


def _is_shuffled(stamps: np.ndarray) -> bool:
    """Whether frames were stamped in the order in which they are stored, and not shown.

    Sorting such stamps moves none far, and does not crowd them as it does those of two clocks.
    """
    rising = np.sort(stamps)
    gap = typical_gap(rising)
    moves = np.abs(rising - stamps).max()
    is_crowded = np.diff(rising).min() < 0.75 * gap
    # The first frame that is stored is also the first that is shown, or nearly.
    return bool(
        0 < moves <= MAX_REORDERING * gap and not is_crowded and stamps[0] <= rising[:3].max()
    )


def frame_places(marks: np.ndarray) -> np.ndarray:
    """Count frames from 0 by their rising numbers or times, leaving room for those that are lost.

    Marks that keep no steady beat do not tell a lost frame from a late one, so none is lost.
    """
    steps = np.diff(marks).astype(float)
    if not np.any(steps > 0):
        return np.arange(len(marks))
    beat = np.quantile(steps[steps > 0], 0.25, method="lower")
    # Rounding makes 30 frames a second step by 33 or 34 ms, and a long gap needs their mean.
    beats = steps / steps[np.abs(steps / beat - 1) < 0.25].mean()
    if np.mean(np.abs(beats - beats.round()) < 0.25) < 0.9:
        return np.arange(len(marks))
    # A late frame leaves a long gap and then a short one, which together have room for none.
    lost = np.append(0, (beats.round() - 1).cumsum())
    return np.arange(len(marks)) + np.minimum.accumulate(lost[::-1])[::-1].clip(0)


def frames_left_out(seconds: np.ndarray) -> np.ndarray:
    """How many frames a steady rate lacks in each gap. A variable rate lacks none."""
    beats = np.diff(seconds) / typical_gap(seconds)
    is_steady = len(beats) and beats.min() > 0.75 and np.mean(beats < 1.25) > 0.9
    left_out = (beats - 0.75).astype(int) if is_steady else np.zeros(len(beats), int)
    # Encoders, and cuts among reordered frames, leave gaps at the very ends.
    left_out[:END_FRAMES] = left_out[-END_FRAMES:] = 0
    return left_out


def at_rate(record: Record, fps: float) -> Record:
    """The record of the same frames, had the file stated this rate."""
    if record.clock in ("guessed", "order"):
        places = (record.seconds * DEFAULT_FPS).round()
        count = round(record.duration_seconds * DEFAULT_FPS)
    else:
        places = frame_places(record.seconds)
        if _gaps_are_rounding(record, fps, places[-1] + 1):
            return record
        if record.seconds[0]:
            frame_seconds = (record.duration_seconds - record.seconds[0]) / (places[-1] + 1)
            places = places + round(record.seconds[0] / frame_seconds)
        count = places[-1] + 1
    seconds, breaks = places / fps, record.clock_breaks
    if breaks is not None:
        breaks = np.interp(breaks, record.seconds, seconds)
    return replace(
        record, seconds=seconds, duration_seconds=float(count) / fps, clock_breaks=breaks
    )


def _gaps_are_rounding(record: Record, fps: float, count: int) -> bool:
    """Whether the video's frames fill its length at `fps`, and `count`, with lost ones, would not.

    That happens if a camera's frames were stamped by a coarse clock, or on another rate's beat.
    """
    room = (record.duration_seconds - record.seconds[0]) * fps
    return bool(abs(len(record) - room) < RATE_TOLERANCE * room < abs(count - room))


def is_even(seconds: np.ndarray) -> bool:
    """Whether each frame is within a quarter of a gap of where one steady rate would have it."""
    steady = np.linspace(seconds[0], seconds[-1], len(seconds))
    return len(seconds) < 3 or bool(np.ptp(seconds - steady) < (steady[1] - steady[0]) / 2)


def numbered_seconds(record: Record) -> np.ndarray:
    """Each frame's time, by its number. Images keep their numbers when others are lost."""
    count = len(record) + record.missing_frames + record.damaged_frames
    if record.clock == "order":
        return np.arange(count) * (record.duration_seconds / count)
    if record.unreadable_images is None:
        return record.seconds
    # The record has no time for an unreadable image, so it gets one between its neighbours'.
    readable = record.image_places(np.arange(len(record)))
    known = {0: 0.0, **dict(zip(readable, record.seconds, strict=True))}
    return np.interp(np.arange(count), [*known, count], [*known.values(), record.duration_seconds])


def frame_numbers(record: Record) -> np.ndarray:
    """The number that `numbered_seconds` knows each of the record's frames by."""
    if record.clock == "order":
        # A microsecond absorbs the rounding of times that were computed in two ways.
        return numbered_seconds(record).searchsorted(record.seconds - 1e-6)
    return record.image_places(np.arange(len(record)))


def has_long_pauses(record: Record) -> bool:
    """Whether pauses bring the video's mean rate far below the rate at which its frames come."""
    mean_gap = (record.duration_seconds - record.seconds[0]) / len(record)
    return bool(mean_gap > 1.5 * typical_gap(record.seconds))


def frames_within(record: Record, start: float, end: float) -> range:
    """The frames from the first to the last that spend over 3/4 of their length in these times."""
    quarters = np.diff(record.seconds, append=record.duration_seconds) / 4
    is_within = (record.seconds + quarters > start) & (record.seconds + 3 * quarters < end)
    found = np.flatnonzero(is_within & (quarters > 0))
    return range(found[0], found[-1] + 1) if len(found) else range(0)


def keeps_pace(edges: np.ndarray, seconds: float) -> bool:
    """Whether the pace is steady enough to step through the frames by number in place of time.

    That is so if each run of frames that should last `seconds` does, within a factor of two.
    """
    gap = (edges[-1] - edges[0]) / (len(edges) - 1)
    step = max(round(seconds / gap), 1)
    paces = np.diff(edges[::step]) / (step * gap)
    return bool(np.all((paces > 0.5) & (paces < 2)))
