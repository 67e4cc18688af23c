"""From what `hotpool inspect` was given, a run folder or an HDF5 file, to the right survey."""

import warnings
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from hotpool import disk
from hotpool.errors import InputError
from hotpool.inspection.contents import open_contents
from hotpool.inspection.survey import FileSurvey, RunSurvey, survey_file, survey_run
from hotpool.inspection.video import VideoSurvey, video_in_file, video_in_run
from hotpool.runs.run import Run


def survey(place: Path, everything: bool = False) -> RunSurvey | FileSurvey:
    if disk.is_dir(place):
        return survey_run(Run.load(place), everything)
    with open_contents(place) as contents:
        return survey_file(contents, contents.ids, everything, alone=True)


def survey_video(
    place: Path,
    name: str,
    fold: str | None,
    page: Path | None,
    everything: bool = False,
    warn: Callable[[str], None] = warnings.warn,
) -> VideoSurvey:
    """Survey one video of a run or a file, and draw its `page` if one is named."""
    if page and page.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{page}: the page's name must end in .html, so that it replaces no data")
    with ExitStack() as stack:
        if disk.is_dir(place):
            findings = video_in_run(Run.load(place), name, fold, everything)
        elif fold:
            raise InputError(f"{place}: a file has no folds to choose from; give its run folder")
        else:
            findings = video_in_file(stack.enter_context(open_contents(place)), name, everything)
        if page:
            # Importing matplotlib takes longer than all the rest.
            from hotpool.inspection.page import write_video_page

            write_video_page(page, findings, warn)
        return findings.survey
