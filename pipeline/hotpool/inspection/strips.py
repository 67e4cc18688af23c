"""Rows of pictures at the same few moments of a video: frames, flow and trajectories."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from hotpool.datasets.catalog import Video
from hotpool.errors import VideoError
from hotpool.inspection.drawing import draw_tracks, flow_colours
from hotpool.inspection.video import holding
from hotpool.runs.run import Run
from hotpool.steps.base import Machine
from hotpool.steps.decode import open_clip
from hotpool.steps.flow import flow_fields
from hotpool.steps.idt import NONE_FOUND
from hotpool.steps.views import clip_views, view_inputs
from hotpool.store.hashing import checksum
from hotpool.store.result import Result
from hotpool.trajectories.layout import STEPS
from hotpool.video.flow.quantize import LEVELS, LIMIT_PIXELS

MOMENTS = 8
TRACKS_SHORT_SIDE = 270
MOST_TRACKS = 300
PIECE_ROWS = 100_000
NO_TRAJECTORIES = "There are no trajectories here: the idt stage was off, or has not run."


@dataclass(frozen=True)
class Strip:
    """One row of pictures, with a note. If there are no pictures, the note says why."""

    note: str
    pictures: list[np.ndarray] = field(default_factory=list)
    captions: list[str] = field(default_factory=list)


def strips_of_file(results: Mapping[str, Result]) -> dict[str, Strip]:
    absent = Strip("A file alone does not hold this. Inspect its run folder.")
    strips = dict.fromkeys(("frames", "flow", "trajectories"), absent)
    if flow := holding(results, "flow"):
        moments = evenly(flow.shape("flow")[0], MOMENTS)
        fields = [flow.rows("flow", n, n + 1)[0] for n in moments]
        strips["flow"] = _flow_strip(fields, [f"frame {n}" for n in moments], "As cached.")
    if idt := holding(results, "points"):
        info = idt["info"]
        moments = evenly(int(info[:, 0].max(initial=0)) + 1, MOMENTS)
        # A mean position is there both in pixels and as fractions, which gives the frame's size.
        size = info[0, 1:3] / info[0, 7:9] if len(info) else np.ones(2)
        width, height = np.rint(size * TRACKS_SHORT_SIDE / size.min()).astype(int)
        blank = np.zeros((height, width, 3), np.uint8)
        captions = [f"frame {n}" for n in moments]
        strips["trajectories"] = _track_strip(idt, moments, [blank] * len(moments), captions)
    return strips


def strips_of_run(run: Run, video: Video, results: Mapping[str, Result]) -> dict[str, Strip]:
    settings = run.settings
    if not all(step in results for step in view_inputs(settings)):
        own = settings.source == "features"
        why = "This run began from features, not videos." if own else "The video was not decoded."
        return dict.fromkeys(("frames", "flow", "trajectories"), Strip(why))
    try:
        clip = open_clip(video, results, settings)
    except VideoError as error:
        return dict.fromkeys(("frames", "flow", "trajectories"), Strip(f"No frames: {error}."))
    # The last frame has no flow of its own.
    moments = evenly(max(len(clip) - 1, 1), MOMENTS)
    captions = [f"{clip.edges[n]:.2f} s" for n in moments]
    views = clip_views(clip, results, settings)
    width, height = clip.resized(TRACKS_SHORT_SIDE)

    def frames(size: tuple[int, int]) -> list[np.ndarray]:
        # One at a time, so that the decoder seeks through a long video.
        return [frame for n in moments for frame in clip.take(np.array([n])).frames(size)]

    if gone := _why_gone(run, video):
        seen = Strip(gone)
        backdrops = [np.zeros((height, width, 3), np.uint8)] * len(moments)
    else:
        crops = [views(frame)[0] for frame in frames(clip.resized(settings.video.short_side))]
        which = f", the first of {len(views)} views" if len(views) > 1 else ""
        seen = Strip(f"{views.side} × {views.side} pixels{which}.", crops, captions)
        backdrops = frames((width, height))

    if "flow" in results:
        fields = [views.flow(results["flow"].rows("flow", n, n + 1)[0])[0] for n in moments]
        flow = _flow_strip(fields, captions, "As cached.")
    elif gone:
        flow = Strip("The run cached no flow, and it cannot be computed without the video.")
    else:
        pairs = [clip.take(np.arange(n, min(n + 2, len(clip)))) for n in moments]
        fields = [views.flow(next(flow_fields(p, settings, Machine())))[0] for p in pairs]
        origin = (
            f"The run cached no flow, so this was computed now, by {settings.flow.method.upper()}."
        )
        flow = _flow_strip(fields, captions, origin)

    tracks = Strip(NO_TRAJECTORIES)
    if "idt" in results:
        # Trajectories count the frames of the video's own rate.
        native = open_clip(video, results, settings, native=True)
        numbers = native.source_frames.searchsorted(clip.source_frames[moments])
        tracks = _track_strip(results["idt"], numbers, backdrops, captions)
    return {"frames": seen, "flow": flow, "trajectories": tracks}


def evenly(count: int, most: int) -> np.ndarray:
    """The middles of up to `most` equal parts of `range(count)`."""
    parts = min(count, most)
    return (2 * np.arange(parts) + 1) * count // max(2 * parts, 1)


def _why_gone(run: Run, video: Video) -> str | None:
    """Why the video's file is not shown, or None. A file that has changed would mislead."""
    try:
        same = checksum(Path(video.path)) == run.checksums[video.path]
    except OSError as error:
        return f"The video cannot be read at {video.path} ({error.strerror})."
    return None if same else f"The video at {video.path} has changed since the run."


def _flow_strip(fields: list[np.ndarray], captions: list[str], origin: str) -> Strip:
    pixels = np.stack(fields) * (LIMIT_PIXELS / LEVELS)
    # One scale for all, which neither one wild frame nor the noise of a still scene can set.
    top_speeds = np.percentile(np.linalg.norm(pixels, axis=-1), 99, axis=(1, 2))
    full_speed = max(1.0, float(np.median(top_speeds)))
    key = f"Hue is direction, white is still, and full colour is {full_speed:.1f} pixels a frame."
    return Strip(f"{key} {origin}", [flow_colours(f, full_speed) for f in pixels], captions)


def _track_strip(
    idt: Result, frames: np.ndarray, backdrops: Sequence[np.ndarray], captions: list[str]
) -> Strip:
    kept, count = idt.shape("points")[0], int(idt["count"])
    if not kept:
        return Strip(f"This video {NONE_FOUND}")
    pictures = list(map(draw_tracks, backdrops, _tracks_until(idt, frames)))
    note = (
        f"{count:,} were found and {kept:,} kept. Each picture has up to {MOST_TRACKS} of those"
        " that pass through its frame, from their start to a dot."
    )
    return Strip(note, pictures, captions)


def _tracks_until(idt: Result, frames: np.ndarray) -> list[list[np.ndarray]]:
    """For each frame, the points so far of the trajectories that are under way."""
    found: list[list[np.ndarray]] = [[] for _ in frames]
    for start in range(0, idt.shape("points")[0], PIECE_ROWS):
        last_frames = idt.rows("info", start, start + PIECE_ROWS)[:, 0].astype(int)
        points = idt.rows("points", start, start + PIECE_ROWS)
        for tracks, frame in zip(found, frames, strict=True):
            steps = STEPS - (last_frames - frame)
            under_way = np.flatnonzero((steps > 0) & (steps <= STEPS))
            tracks += [points[row, : steps[row] + 1].copy() for row in under_way]
    return [[tracks[i] for i in evenly(len(tracks), MOST_TRACKS)] for tracks in found]
