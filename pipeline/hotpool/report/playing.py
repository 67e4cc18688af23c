"""What the page's player needs to know of each video. The files themselves stay where they are."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np

from hotpool.datasets.catalog import Video
from hotpool.report.source import ReportedRun
from hotpool.video.record import FOLDER, STACK, Record
from hotpool.video.timing import at_rate

# FFmpeg has one name for this family of containers.
CONTAINER_NAMES = {"mov": "MP4 or MOV", "matroska": "MKV or WebM"}
SAME_CLOCKS = [[0, 0], [1, 1]]
CLOCK_SLACK_SECONDS = 0.02


def sources(run: ReportedRun, videos: Iterable[Video]) -> list[dict[str, Any]]:
    """What `player.js` reads.

    `clocks` pairs some of the run's seconds with the file's, which count from `clock_start`.
    Between two pairs, both clocks run evenly.
    """
    return [_source(run, video) for video in dict.fromkeys(videos)]


def _source(run: ReportedRun, video: Video) -> dict[str, Any]:
    source: dict[str, Any] = {"id": video.id, "path": video.path, "addresses": []}
    source |= {"clock_start": 0, "clocks": SAME_CLOCKS}
    if "decode" not in run.steps:
        return source | {"problem": "This run read features, so it has no video to play."}
    record = Record.from_arrays(run.result("decode", video))
    if record.container in (FOLDER, STACK):
        problem = f"{video.path} is a series of images, which a browser cannot play."
        return source | {"problem": problem}
    # The player tries the relative address first: once a study has moved, its old place may hold
    # the next study's videos.
    relative = quote(os.fsencode(os.path.relpath(video.path, run.folder)))
    return source | {
        "addresses": [f"./{relative}", Path(video.path).as_uri()],
        "format": f"{record.codec} in {CONTAINER_NAMES.get(record.container, record.container)}",
        "seconds": record.duration_seconds,
        "clock_start": record.clock_start_seconds,
        "clocks": _clocks(at_rate(record, video.fps), record) if video.fps else SAME_CLOCKS,
    }


def _clocks(in_run: Record, in_file: Record) -> list[list[float]]:
    """Pairs of the run's seconds and the file's, for a video whose `fps` was given.

    The two differ because the `fps` column spaces the frames evenly, however the file does.
    """
    import cv2

    edges = [np.append(own.seconds, own.duration_seconds) for own in (in_run, in_file)]
    # At one scale, the slack is in the file's seconds whatever the given rate.
    scale = np.array([in_file.duration_seconds / in_run.duration_seconds, 1])
    curve = (np.column_stack(edges) * scale).astype(np.float32)
    corners = cv2.approxPolyDP(curve, CLOCK_SLACK_SECONDS, closed=False)
    return (corners[:, 0] / scale).round(6).tolist()
