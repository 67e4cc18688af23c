"""One video's page."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from hotpool.inspection import text
from hotpool.inspection.drawing import flow_key
from hotpool.inspection.strips import evenly, strips_of_file, strips_of_run
from hotpool.inspection.video import Findings, Window, holding
from hotpool.report import plots, rendering
from hotpool.store.edits import free_name
from hotpool.store.files import holds_other_kind
from hotpool.tasks import task_of

LISTED_WINDOWS = 200
PLOTTED_WINDOWS = 1000


def write_video_page(path: Path, findings: Findings, warn: Callable[[str], None]) -> None:
    survey, results, run = findings
    windows = survey.windows
    strips = strips_of_run(run, run.by_id[survey.id], results) if run else strips_of_file(results)
    spectra = None
    if described := holding(results, "spectrum"):
        spectra = plots.spectra(described["spectrum"], described["normalized_spectrum"])
    predicted = None
    if run and survey.prediction:
        predicted = task_of(run.settings).tile(survey.prediction, survey.label)
    if holds_other_kind(path, _is_video_page):
        warn(f"{path} was not a video's page, and is kept as {path.rename(free_name(path))}")
    rendering.write_page(
        path,
        "video.html",
        video=survey,
        label=survey.shown_label,
        predicted=predicted,
        strips=strips,
        jpeg=rendering.jpeg_address,
        flow_key=flow_key(),
        attention=_attention([windows[i] for i in evenly(len(windows), PLOTTED_WINDOWS)]),
        spectra=spectra,
        windows=text.window_table([windows[i] for i in evenly(len(windows), LISTED_WINDOWS)]),
        datasets=text.dataset_table(survey.files),
        warnings=text.file_warnings(survey.files),
    )


def _is_video_page(path: Path) -> bool:
    content = path.read_bytes()
    return b'"generator" content="hotpool ' in content and b'<section id="frames">' in content


def _attention(windows: list[Window]) -> str | None:
    """A plot of the windows' attention, or None if they have none.

    A user's own features have no times, so their windows stand side by side.
    """
    weighed = [w for w in windows if w.attention is not None and w.first_frame is not None]
    if not weighed:
        return None
    if weighed[0].start_seconds is None:
        spans, unit = np.array([w.first_frame for w in weighed])[:, None] + [0, 1], "window"
    else:
        spans, unit = np.array([(w.start_seconds, w.end_seconds) for w in weighed]), "seconds"
    weights = np.array([w.attention for w in weighed])
    return plots.attention_timeline(
        spans, weights, np.array([(w.length, w.rate) for w in weighed]), unit
    )
