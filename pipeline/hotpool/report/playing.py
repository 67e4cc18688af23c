"""What the page's player needs to know of each video. The files themselves stay where they are."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any
from urllib.parse import quote

from hotpool.datasets.catalog import Video
from hotpool.report.source import ReportedRun
from hotpool.video.record import FOLDER, STACK, Record
from hotpool.video.timing import at_rate

# FFmpeg has one name for this family of containers.
CONTAINER_NAMES = {"mov": "MP4 or MOV", "matroska": "MKV or WebM"}


def sources(run: ReportedRun, videos: Iterable[Video]) -> list[dict[str, Any]]:
    """What `player.js` reads. A second s of the run is `clock_start` + s × `pace` in the file."""
    return [_source(run, video) for video in dict.fromkeys(videos)]


def _source(run: ReportedRun, video: Video) -> dict[str, Any]:
    source = {"id": video.id, "path": video.path, "addresses": [], "clock_start": 0, "pace": 1}
    if "decode" not in run.steps:
        return source | {"problem": "This run read features, so it has no video to play."}
    record = Record.from_arrays(run.result("decode", video))
    if record.container in (FOLDER, STACK):
        problem = f"{video.path} is a series of images, which a browser cannot play."
        return source | {"problem": problem}
    # The `fps` column makes the run's seconds longer or shorter than the file's.
    in_run = at_rate(record, video.fps) if video.fps else record
    # This is tried first: once a study has moved, its old place may hold the next study's videos.
    relative = quote(os.fsencode(os.path.relpath(video.path, run.folder)))
    return source | {
        "addresses": [f"./{relative}", Path(video.path).as_uri()],
        "format": f"{record.codec} in {CONTAINER_NAMES.get(record.container, record.container)}",
        "seconds": record.duration_seconds,
        "clock_start": record.clock_start_seconds,
        "pace": record.duration_seconds / in_run.duration_seconds,
    }
