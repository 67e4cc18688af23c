"""Surveys as tables and sentences."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from rich.filesize import decimal

from hotpool.console import console, print_table
from hotpool.inspection.survey import DatasetSurvey, FileSurvey, Problem, RunSurvey
from hotpool.inspection.video import Chance, VideoSurvey, Window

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
        tables = [dataset_table(files), window_table(survey.windows)]
    else:
        lines = [f"{survey.path}: {survey.videos:,} videos", *_version_lines(files)]
        tables = [dataset_table(files), _step_table(files)]
    if isinstance(survey, RunSurvey):
        folds = ", ".join(survey.folds) or "none"
        lines.insert(1, f"Input {survey.input}; preset {survey.preset}; folds: {folds}")
        warnings = [_warning(problem) for problem in survey.warnings] + warnings
    console.print("\n".join(lines))
    for table in tables:
        if table.rows:
            console.print()
            print_table(*table)
    verdict = [f"Warning: {warning}" for warning in warnings] or ["No warnings."]
    console.print("\n".join(["", *verdict, *_sample_lines(files)]))


def dataset_table(files: Sequence[FileSurvey]) -> Table:
    rows = [
        ["" if n else _short_name(file), name, _shape(dataset), dataset.dtype, size]
        for file in files
        for n, (name, dataset) in enumerate(file.datasets.items())
        for size in ["about " * (file.opened < file.videos) + decimal(dataset.bytes)]
    ]
    return Table(["file", "dataset", "shape", "type", "size"], rows)


def window_table(windows: Sequence[Window]) -> Table:
    """Only the columns that have something in them."""
    columns = {
        "seconds": [_cell("{:.2f}-{:.2f}", w.start_seconds, w.end_seconds) for w in windows],
        "first frame": [_cell("{}", w.first_frame) for w in windows],
        "length": [_cell("{}", w.length) for w in windows],
        "rate": [_cell("{}", w.rate) for w in windows],
        "attention": [_cell("{:.3f}", w.attention) for w in windows],
    }
    for step in dict.fromkeys(step for window in windows for step in window.kinetics):
        columns[f"Kinetics classes, {step}"] = [_chances(w.kinetics.get(step, [])) for w in windows]
    filled = {title: cells for title, cells in columns.items() if any(cells)}
    return Table(list(filled), [list(row) for row in zip(*filled.values(), strict=True)])


def file_warnings(files: Sequence[FileSurvey]) -> list[str]:
    return [f"{_short_name(f)}: {_warning(problem)}" for f in files for problem in f.warnings]


def _warning(problem: Problem) -> str:
    if not problem.count:
        return problem.message
    named = ", ".join(problem.videos[:NAMED_VIDEOS])
    more = f" and {problem.count - NAMED_VIDEOS:,} more" * (problem.count > NAMED_VIDEOS)
    return f"{problem.message} ({named}{more})"


def _video_lines(video: VideoSurvey) -> list[str]:
    facts = {
        "File": video.path,
        "Label": video.label,
        "Fold": f"{video.fold} ({video.role})" if video.role else video.fold,
        "Prediction": _chances(video.prediction or []),
    }
    return [f"{title}: {fact}" for title, fact in facts.items() if fact] + video.notes


def _version_lines(files: Sequence[FileSurvey]) -> list[str]:
    versions = sorted({(file.hotpool_version, file.format_version) for file in files})
    return [f"Written by hotpool {ours}, in format version {form}" for ours, form in versions]


def _step_table(files: Sequence[FileSurvey]) -> Table:
    made = [f.provenance for f in files if f.provenance]
    steps = {step["step"]: step for last in made for step in [*last["inputs"], last]}
    rows = [
        [name, str(step["version"]), weights, _assignments(step["settings"])]
        for name, step in steps.items()
        for weights in [" ".join(checksum[:CHECKSUM_DIGITS] for checksum in step["weights"])]
    ]
    return Table(["made by", "version", "weights", "settings"], rows)


def _sample_lines(files: Sequence[FileSurvey]) -> list[str]:
    lines = [
        f"{_short_name(f)} was sampled: of {f.videos:,} videos, {f.opened:,} were opened and"
        f" {f.checked:,} read in full."
        for f in files
        if f.checked < f.videos
    ]
    return [*lines, "--all checks everything."] if lines else []


def _short_name(file: FileSurvey) -> str:
    """With its fold, since each fold has files of the same names."""
    path = Path(file.path)
    return f"{path.parent.name}/{path.name}" if path.match("folds/*/*") else path.name


def _shape(dataset: DatasetSurvey) -> str:
    sides = zip(dataset.min_shape, dataset.max_shape, strict=True)
    return f"({', '.join(str(low) if low == high else f'{low}-{high}' for low, high in sides)})"


def _assignments(settings: Mapping[str, Any]) -> str:
    return " ".join(
        f"{key}={value if isinstance(value, str) else json.dumps(value, separators=(',', ':'))}"
        for key, value in settings.items()
    )


def _chances(chances: Sequence[Chance]) -> str:
    return ", ".join(f"{chance.name} {chance.probability:.0%}" for chance in chances)


def _cell(form: str, *values: object) -> str:
    return "" if None in values else form.format(*values)
