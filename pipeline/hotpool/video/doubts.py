"""Warnings about a video that was read: where its times or pictures may not be what was meant."""

from collections.abc import Iterator

import numpy as np

from hotpool.video.limits import FLAT_LEVELS
from hotpool.video.record import RAW_STREAMS, STACK, Record
from hotpool.video.timing import DEFAULT_FPS, RATE_TOLERANCE, at_rate, frames_left_out, typical_gap

GIVE_RATE = "give the true rate in the manifest's `fps` column, or as `predict --fps`"
UNCOUNTED = "; frame numbers, as in a box file, do not count those that are lost"
MOVED_SECONDS = 0.25
# A frame that is held for this long, and for ten times as long as most, is worth a word.
PAUSE_SECONDS = 1
# Names that come this close, or closer, are more likely a misread number than a camera's times.
SHORTEST_GAP_SECONDS = 0.001
# In these containers a frame's place gives its time, so a lost frame leaves no gap.
WITHOUT_TIMES = ("avi", *RAW_STREAMS)


def doubts(record: Record, true_fps: float | None = None) -> list[str]:
    """The warnings about a video, without its name. With `true_fps`, none is of a guessed rate."""
    timed = at_rate(record, true_fps) if true_fps else record
    rate = _about_retiming(record, timed, true_fps) if true_fps else _about_rate(record)
    return [*rate, *_about_clock(timed), *_about_picture(timed)]


def was_misread(record: Record) -> bool:
    """Whether format version 1 gave such a video other times or pictures, by its record today."""
    has_other_times = record.clock == "names" or record.missing_frames > 0
    has_other_pictures = record.bits != 16 or record.shapes is not None or record.track > 0
    return has_other_times or has_other_pictures or record.clock_breaks is not None


def _about_retiming(own: Record, timed: Record, fps: float) -> Iterator[str]:
    """A warning if the given `fps` moves frames that are unevenly apart.

    Such frames were stamped as they came, so their own times may well be right. Frames that only
    change their pace, with few lost, are those of a file with a wrong rate, and bring no warning.
    """
    moved = np.abs(timed.seconds - own.seconds).max()
    if own.clock not in ("stated", "names") or moved <= MOVED_SECONDS:
        return
    length = timed.duration_seconds - timed.seconds[0]
    paced = own.seconds * length / (own.duration_seconds - own.seconds[0])
    lost = length * fps / len(own) - 1
    if np.ptp(timed.seconds - paced) > MOVED_SECONDS or lost > RATE_TOLERANCE:
        yield (
            f"its frames are unevenly apart, and the given `fps` moves them by up to {moved:.2f} "
            "s; leave that out if a player shows the right times"
        )


def _about_rate(record: Record) -> Iterator[str]:
    gap = typical_gap(record.seconds)
    if record.clock == "order":
        yield f"its images state no frame rate, so the setting video.fps is a guess; {GIVE_RATE}"
    elif record.clock == "guessed":
        yield f"it states no frame rate, or several, so {DEFAULT_FPS} fps is a guess; {GIVE_RATE}"
    elif record.clock == "playback":
        yield f"its {1 / gap:g} fps may be only ImageJ's speed of playback; {GIVE_RATE}"
    elif record.container == STACK and gap >= 1:
        yield f"its pages are {gap:g} s apart, and each is held; to speed it up, {GIVE_RATE}"
    elif record.clock == "names" and _is_unlikely(gap, len(record)):
        yield f"its names are read as times, {gap:g} s apart; if they are not, {GIVE_RATE}"
    # The first rules of reading did not note whether a raw stream stated its rate.
    elif record.reading == 1 and record.container in ("h264", "hevc") and np.isclose(gap, 0.04):
        yield f"a raw stream may state no frame rate, so its 25 fps may be a guess; {GIVE_RATE}"


def _is_unlikely(gap: float, frames: int) -> bool:
    """Whether names this far apart may be no times, as the numbers in `cam0.0030` are not."""
    is_brief = frames >= DEFAULT_FPS and frames * gap < 0.5
    return gap >= 1 or round(gap, 6) <= SHORTEST_GAP_SECONDS or is_brief


def _about_clock(record: Record) -> Iterator[str]:
    if record.clock_breaks is not None:
        more = len(record.clock_breaks) - 1
        yield (
            f"its clock restarts or jumps at {record.clock_breaks[0]:.2f} s"
            f"{f' and {more} more times' if more else ''}; the parts are read one after another"
        )
    if record.appended:
        yield (
            f"another recording is appended at {record.duration_seconds:.2f} s, as by `cat`, and "
            "is not read; give the parts as separate files, or join them with `ffmpeg -f concat`"
        )
    if record.clock_start_seconds:
        yield (
            f"its clock starts at {record.clock_start_seconds:.2f} s; times count from there, "
            "as in FFmpeg and mpv, but other players may count from 0"
        )
    if record.odd_times:
        yield record.odd_times
    if record.first_number:
        yield (
            f"its first image is number {record.first_number:,}; seconds and frames count from "
            "that image, so they come early if images before it are lost"
        )
    if record.jump_to:
        yield (
            f"its numbers jump too far for one recording at {record.jump_to}, so all images are "
            "read one after another; move out any that belong to another"
        )
    gaps, left_out = np.diff(record.seconds), frames_left_out(record.seconds)
    if record.missing_frames:
        yield (
            f"its numbering skips {record.missing_frames:,} frames; the others keep their times, "
            "and at a fixed video.fps the frame before each gap is held"
            + UNCOUNTED
            * (record.clock == "names")
        )
    elif len(gaps) and gaps.max() > max(PAUSE_SECONDS, 10 * typical_gap(record.seconds)):
        start, end = record.seconds[gaps.argmax() :][:2]
        yield (
            f"it has no frame between {start:.2f} s and {end:.2f} s, where a fixed video.fps "
            "holds the last one"
        )
    # An AVI has a gap only where its writer asked for a frame to be shown again.
    elif left_out.sum() > record.damaged_frames and record.container != "avi":
        yield (
            f"its steady rate skips frames ({left_out.sum():,}), first after "
            f"{record.seconds[left_out.nonzero()[0][0]]:.2f} s; the others keep their times, "
            "and at a fixed video.fps the frame before each gap is held"
        )


def _about_picture(record: Record) -> Iterator[str]:
    if record.cut_short:
        yield f"it is cut short; frames that are lost or damaged: {record.damaged_frames:,}"
    elif record.damaged_frames:
        yield (
            f"it has damaged frames ({record.damaged_frames:,}), which are concealed or left out"
            + UNCOUNTED * (record.unreadable_images is None)
        )
    if record.early_end:
        yield (
            f"its frames end at {record.duration_seconds:.2f} s, and later ones may be lost: "
            f"{record.early_end}; if the recording was longer, copy it again"
        )
    # The warning of counted damage covers a flaw, unless frames may have moved.
    may_move = record.container in WITHOUT_TIMES and not record.cut_short
    if record.flaw and (may_move or not record.damaged_frames):
        sound = record.seconds[: record.frames_before_flaw]
        where = f" after {sound[-1]:.2f} s" if len(sound) else ""
        moved = ", and later ones may come early" if may_move else ""
        yield f"it is damaged{where}: {record.flaw}; frames may be spoiled or lost{moved}"
    if record.tracks > 1:
        yield f"it has {record.tracks} video tracks; only track {record.track} (from 0) is read"
    if record.bits < 16:
        yield (
            f"its 16-bit values use only {record.bits} bits, "
            f"so {2**record.bits - 1} is taken for white"
        )
    if record.flat:
        yield (
            f"its 16-bit values come to fewer than {FLAT_LEVELS} of the 256 levels of grey, so "
            "the networks see little; stretch its contrast, and save it with 8 bits"
        )
    if record.odd_pixels:
        yield record.odd_pixels
    if record.shapes is not None:
        yield (
            f"its picture changes shape at {record.seconds[int(record.shapes[1, 0])]:.2f} s, and "
            f"is fitted into the first frame's {record.width}x{record.height} with black bars"
        )
