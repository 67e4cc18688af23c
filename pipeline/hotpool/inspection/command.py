"""From what `hotpool inspect` was given to the right survey."""

from pathlib import Path

from hotpool.errors import InputError
from hotpool.inspection.contents import open_contents
from hotpool.inspection.page import write_video_page
from hotpool.inspection.strips import strips_of_file, strips_of_run
from hotpool.inspection.survey import FileSurvey, RunSurvey, survey_file, survey_run
from hotpool.inspection.video import VideoSurvey, video_in_file, video_in_run
from hotpool.workflow.run import Run


def survey(place: Path, everything: bool = False) -> RunSurvey | FileSurvey:
    """`place` is a run folder or an HDF5 file."""
    if place.is_dir():
        return survey_run(Run.load(place), everything)
    with open_contents(place) as contents:
        return survey_file(contents, contents.ids, everything)


def survey_video(
    place: Path, name: str, fold: str | None, page: Path | None, everything: bool = False
) -> VideoSurvey:
    """Also draws the video's `page`, if one is named."""
    if place.is_dir():
        run = Run.load(place)
        findings = video_in_run(run, name, fold, everything)
        if page:
            write_video_page(page, findings, strips_of_run(run, run.by_id[name], findings.results))
        return findings.survey
    if fold:
        raise InputError(f"{place}: a file has no folds to choose from; give its run folder")
    with open_contents(place) as contents:
        findings = video_in_file(contents, name, everything)
        if page:
            write_video_page(page, findings, strips_of_file(findings.results))
        return findings.survey
