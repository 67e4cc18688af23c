"""Hold a row's measurements against its targets."""

from dataclasses import dataclass, field
from typing import Literal

from benchmarks.row import Row, Timed
from benchmarks.side import Crashed


@dataclass
class Score:
    """One line of the table, and one object of the JSON. What was not measured is None."""

    work: str
    baseline: str = ""
    status: Literal["met", "missed", "unavailable", "failed"] = "unavailable"
    # By how much each target was missed, or why the row was not measured.
    reasons: list[str] = field(default_factory=list)
    baseline_seconds: float | None = None
    our_seconds: float | None = None
    ratio: float | None = None
    target: float | None = None
    error: float | None = None
    error_name: str = ""
    error_limit: float | None = None
    baseline_peak_mb: float | None = None
    our_peak_mb: float | None = None
    memory_target: float | None = None
    rate: float | None = None
    rate_unit: str = ""
    rate_target: float | None = None


def score(row: Row, ours: Timed | Exception, baseline: Timed | Exception, device: str) -> Score:
    """Score a row from its two sides. Our figures are kept when only the baseline is missing."""
    line = Score(
        row.work,
        row.baseline_name,
        target=row.target if device == "cpu" or row.cuda_target is None else row.cuda_target,
        error_name=row.error_name,
        error_limit=row.error_limit,
        memory_target=row.memory_target,
    )
    if isinstance(ours, Exception):
        return _unmeasured(line, ours)
    line.our_seconds, line.our_peak_mb = ours.seconds, ours.peak_mb
    if row.rate:
        count = row.rate.count
        line.rate = (count(ours.output) if callable(count) else count) / ours.seconds
        line.rate_unit, line.rate_target = row.rate.unit, row.rate.target
    if isinstance(baseline, Exception):
        return _unmeasured(line, baseline)
    line.baseline_seconds, line.baseline_peak_mb = baseline.seconds, baseline.peak_mb
    line.ratio = baseline.seconds / ours.seconds
    if row.error:
        line.error = float(row.error(ours.output, baseline.output))
    line.reasons = _misses(line, ours.peak_mb / baseline.peak_mb)
    line.status = "missed" if line.reasons else "met"
    return line


def _unmeasured(line: Score, cause: Exception) -> Score:
    line.status = "failed" if isinstance(cause, Crashed) else "unavailable"
    line.reasons = [str(cause)]
    return line


def _misses(line: Score, memory_ratio: float) -> list[str]:
    floors = {"speed": (line.ratio, line.target), "rate": (line.rate, line.rate_target)}
    ceilings = {
        "error": (line.error, line.error_limit),
        "memory": (memory_ratio, line.memory_target),
    }
    misses = [
        f"{name} {1 - value / least:.1%} short"
        for name, (value, least) in floors.items()
        if value is not None and least is not None and value < least
    ]
    # Written with `not`, so that an error of NaN is a miss.
    return misses + [
        f"{name} {value:.3g} is over {most:.3g}"
        for name, (value, most) in ceilings.items()
        if value is not None and most is not None and not value <= most
    ]
