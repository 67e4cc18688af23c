"""The report's section on what to look at in the data: the head of each list, with its clips."""

import time
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from hotpool.datasets.catalog import Video
from hotpool.errors import VideoError
from hotpool.report.rendering import jpeg_address
from hotpool.report.source import ReportedRun
from hotpool.report.thumbnails import MOST_SECONDS, small_frames
from hotpool.review.finding import TITLES, Finding, Kind
from hotpool.review.reviewing import review
from hotpool.steps.decode import open_clip

# The time to find duplicates grows with the square of the videos. `hotpool review` has no limit.
MOST_VIDEOS = 20_000
SHOWN: dict[Kind, int] = {"stretch": 12, "label": 24, "duplicate": 9, "unlabelled": 12}
PREVIEW_FRAMES = 12
PREVIEW_SIDE = 160
# A preview takes as long as its clip, within these bounds.
LOOP_SECONDS = (1.0, 4.0)


class Preview(NamedTuple):
    """Browsers cannot play most research formats, so the page flips through a row of frames.

    `image` is None if the file cannot be read. `shape` is a frame's width over its height.
    """

    start_seconds: float
    end_seconds: float
    image: str | None
    frames: int
    shape: float

    @property
    def loop_seconds(self) -> float:
        return float(np.clip(self.end_seconds - self.start_seconds, *LOOP_SECONDS))


class Card(NamedTuple):
    """A finding's video, and for a duplicate its partner. Imported features have no preview."""

    finding: Finding
    clips: list[tuple[Video, Preview | None]]


class Listed(NamedTuple):
    title: str
    total: int
    cards: list[Card]


class Section(NamedTuple):
    lists: dict[Kind, Listed]
    notes: list[str]

    @property
    def played(self) -> list[Video]:
        cards = [card for listed in self.lists.values() for card in listed.cards]
        return [video for card in cards for video, preview in card.clips if preview]


def review_section(run: ReportedRun) -> Section:
    if len(run.videos) > MOST_VIDEOS:
        return Section({}, [f"The report reviews runs of up to {MOST_VIDEOS:,} videos."])
    found = review(run, decoding_seconds=MOST_SECONDS)
    deadline = time.monotonic() + MOST_SECONDS

    def card(finding: Finding) -> Card:
        videos = filter(None, (finding.video, finding.other))
        return Card(finding, [(v, _preview(run, v, finding, deadline)) for v in videos])

    lists = {
        kind: Listed(TITLES[kind], len(findings), list(map(card, findings[: SHOWN[kind]])))
        for kind, findings in found.for_people().items()
    }
    return Section(lists, found.notes)


def _preview(run: ReportedRun, video: Video, finding: Finding, deadline: float) -> Preview | None:
    if "decode" not in run.steps:
        return None
    inputs = {"decode": run.result("decode", video)}
    if finding.start_seconds is not None:
        video = replace(video, start_seconds=finding.start_seconds, end_seconds=finding.end_seconds)
    clip, image, count = open_clip(video, inputs, run.settings), None, 0
    if time.monotonic() < deadline:
        with suppress(VideoError):
            frames = small_frames(clip, PREVIEW_FRAMES, PREVIEW_SIDE)
            image, count = jpeg_address(np.hstack(frames), quality=60), len(frames)
    width, height = clip.size
    return Preview(float(clip.edges[0]), float(clip.edges[-1]), image, count, width / height)
