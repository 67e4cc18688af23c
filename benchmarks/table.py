"""The scores as a Markdown table, which reads in a terminal and pastes into the docs."""

from collections.abc import Sequence

from benchmarks.score import Score

HEADINGS = (
    "Work",
    "Baseline",
    "Its time",
    "Our time",
    "Ratio",
    "Target",
    "Result",
    "Error",
    "Its peak",
    "Our peak",
)


def table(scores: Sequence[Score]) -> str:
    rows = [HEADINGS, *map(_cells, scores)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, tuple("-" * width for width in widths))
    return "\n".join("| " + " | ".join(map(str.ljust, row, widths)) + " |" for row in rows)


def _cells(line: Score) -> tuple[str, ...]:
    per_second = f"{{:.0f}} {line.rate_unit}/s"
    return (
        line.work,
        line.baseline,
        _duration(line.baseline_seconds),
        _listed(_duration(line.our_seconds), _figure(per_second, line.rate)),
        _figure("{:.3g}x", line.ratio),
        _listed(
            _figure("{:.3g}x", line.target),
            _figure(per_second, line.rate_target),
            _figure("memory {:.3g}x", line.memory_target),
        ),
        f"{line.status}: {_listed(*line.reasons)}" if line.reasons else line.status,
        _error(line),
        _figure("{:.0f} MB", line.baseline_peak_mb),
        _figure("{:.0f} MB", line.our_peak_mb),
    )


def _error(line: Score) -> str:
    if line.error is None:
        return ""
    return _listed(f"{line.error:.2g} {line.error_name}", _figure("limit {:.3g}", line.error_limit))


def _duration(seconds: float | None) -> str:
    if seconds is not None and seconds < 1:
        return f"{1000 * seconds:.3g} ms"
    return _figure("{:.2f} s", seconds)


def _figure(template: str, value: float | None) -> str:
    return "" if value is None else template.format(value)


def _listed(*parts: str) -> str:
    return ", ".join(filter(None, parts))
