"""Surveys as tables and sentences."""

import json
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from textwrap import wrap
from typing import Any, NamedTuple

from rich.filesize import decimal

from hotpool.console import console, print_table
from hotpool.inspection.survey import DatasetSurvey, FileSurvey, Problem, RunSurvey
from hotpool.inspection.video import VideoSurvey, Window
from hotpool.steps.base import checksums_among

NAMED_VIDEOS = 3
CHECKSUM_DIGITS = 12


class Table(NamedTuple):
    header: list[str]
    rows: list[list[str]]


def print_survey(survey: RunSurvey | FileSurvey | VideoSurvey) -> None:
    files = [survey] if isinstance(survey, FileSurvey) else survey.files
    warnings = file_warnings(files)
    if isinstance(survey, VideoSurvey):
        lines = [survey.id, *_video_lines(survey)]
        warnings = survey.notes + warnings
    else:
        lines = [f"{survey.path}: {survey.videos:,} videos", *_version_lines(files)]
    if isinstance(survey, RunSurvey):
        folds = ", ".join(survey.folds) or "none"
        lines.insert(1, f"Input {survey.input}; preset {survey.preset}; folds: {folds}")
        warnings = [_warning(problem) for problem in survey.warnings] + warnings
    _print(lines)
    _print(dataset_table(files))
    _print(window_table(survey.windows) if isinstance(survey, VideoSurvey) else _step_lines(files))
    verdict = [f"Warning: {warning}" for warning in warnings] or ["No warnings."]
    console.print("\n".join(verdict + _sample_lines(files)))


def dataset_table(files: Sequence[FileSurvey]) -> Table:
    rows = [
        ["" if n else _short_name(file), name, _shape(dataset), dataset.dtype, size]
        for file in files
        for n, (name, dataset) in enumerate(file.datasets.items())
        for size in ["about " * (file.opened < file.videos) + decimal(dataset.bytes)]
    ]
    return Table(["file", "dataset", "shape", "type", "size"], rows)


def window_table(windows: Sequence[Window]) -> Table:
    """A row for each window, with only the columns that have something in them."""
    columns = {
        "seconds": [_cell("{:.2f}-{:.2f}", w.start_seconds, w.end_seconds) for w in windows],
        "first frame": [_cell("{}", w.first_frame) for w in windows],
        "length": [_cell("{}", w.length) for w in windows],
        "rate": [_cell("{}", w.rate) for w in windows],
        "attention": [_cell("{:.3f}", w.attention) for w in windows],
    }
    for step in dict.fromkeys(step for window in windows for step in window.kinetics):
        columns[f"Kinetics classes, {step}"] = [_listed(w.kinetics.get(step, [])) for w in windows]
    filled = {title: cells for title, cells in columns.items() if any(cells)}
    return Table(list(filled), [list(row) for row in zip(*filled.values(), strict=True)])


def file_warnings(files: Sequence[FileSurvey]) -> list[str]:
    return [f"{_short_name(f)}: {_warning(problem)}" for f in files for problem in f.warnings]


def _print(block: Table | list[str]) -> None:
    """Print the block and a blank line, unless the block is empty."""
    if isinstance(block, list) and block:
        console.print("\n".join(block), end="\n\n")
    elif isinstance(block, Table) and block.rows:
        print_table(*block)
        console.print()


def _warning(problem: Problem) -> str:
    if not problem.count:
        return problem.message
    named = ", ".join(problem.videos[:NAMED_VIDEOS])
    more = f" and {problem.count - NAMED_VIDEOS:,} more" * (problem.count > NAMED_VIDEOS)
    return f"{problem.message} ({named}{more})"


def _video_lines(video: VideoSurvey) -> list[str]:
    facts = {
        "File": video.path,
        "Label": video.shown_label,
        "Fold": f"{video.fold} ({video.role})" if video.role else video.fold,
        "Prediction": _listed(video.prediction or []),
    }
    return [f"{title}: {fact}" for title, fact in facts.items() if fact]


def _version_lines(files: Sequence[FileSurvey]) -> list[str]:
    versions = sorted({(file.hotpool_version, file.format_version) for file in files})
    return [f"Written by hotpool {ours}, in format version {form}" for ours, form in versions]


def _step_lines(files: Sequence[FileSurvey]) -> list[str]:
    made = [file.provenance for file in files if file.provenance]
    steps = {step["step"]: step for last in made for step in [*last["inputs"], last]}
    lines = ["Made by:"] if steps else []
    for name, step in steps.items():
        checksums = checksums_among(step["weights"])
        weights = "".join(f", weights {digits[:CHECKSUM_DIGITS]}" for digits in checksums)
        lines.append(f"  {name}, version {step['version']}{weights}")
        settings = " ".join(_assignments(step["settings"]))
        lines += wrap(settings, 96, initial_indent=" " * 4, subsequent_indent=" " * 4)
    return lines


def _sample_lines(files: Sequence[FileSurvey]) -> list[str]:
    lines = [
        f"  {_short_name(f)}: {f.opened:,} of {f.videos:,} opened, {f.checked:,} read in full"
        for f in files
        if f.checked < f.videos
    ]
    return ["Only a sample was checked (--all checks everything):", *lines] if lines else []


def _short_name(file: FileSurvey) -> str:
    """The file's name, with its fold if it has one, since each fold has files of the same names."""
    path = Path(file.path)
    return f"{path.parent.name}/{path.name}" if path.match("folds/*/*") else path.name


def _shape(dataset: DatasetSurvey) -> str:
    sides = zip(dataset.min_shape, dataset.max_shape, strict=True)
    return " x ".join(str(low) if low == high else f"{low}-{high}" for low, high in sides) or "1"


def _assignments(settings: Mapping[str, Any], prefix: str = "") -> Iterator[str]:
    for key, value in settings.items():
        if isinstance(value, dict):
            yield from _assignments(value, f"{prefix}{key}.")
        else:
            text = value if isinstance(value, str) else json.dumps(value, separators=(",", ":"))
            yield f"{prefix}{key}={text}"


def _listed(answers: Sequence[object]) -> str:
    return ", ".join(map(str, answers))


def _cell(form: str, *values: object) -> str:
    return "" if None in values else form.format(*values)
