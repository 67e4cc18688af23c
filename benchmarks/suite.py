"""Find the clips and the rows, and measure each row."""

import importlib
import sys
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from benchmarks.row import Bench, Timed
from benchmarks.score import Score, score
from benchmarks.side import Side, measure, measure_in_turns
from hotpool.datasets.folder import VIDEO_SUFFIXES

MODULES = tuple(
    f"benchmarks.{part}"
    for part in (
        "i3d",
        "backbone_ceilings",
        "hub",
        "flow",
        "flow_ceiling",
        "trajectories",
        "pooling",
        "stages",
        "skipping",
        "timelines",
        "fixed_cost",
        "reading",
    )
)
GOLDEN_RATIO = (1 + 5**0.5) / 2


def spread_clips(folder: Path) -> list[Path]:
    """Every clip, in a fixed order whose first few are spread evenly over the sorted paths.

    Rows take the first n, which should not all be of one class.
    """
    clips = sorted(p for p in folder.resolve().rglob("*") if p.suffix.lower() in VIDEO_SUFFIXES)
    # Multiples of the golden ratio fill the unit interval evenly, however many are taken.
    by_position = sorted(range(len(clips)), key=lambda turn: turn * GOLDEN_RATIO % 1)
    return [clip for _, clip in sorted(zip(by_position, clips, strict=True))]


def run_rows(modules: Iterable[str], bench: Bench, *only: str) -> Iterator[Score]:
    """Score the rows that have one of `only` in their work or module's name, in any case."""
    measured: dict[Callable[..., Any], Timed | Exception] = {}

    def outcome(side: Side) -> Timed | Exception:
        if side.set_up not in measured:
            print(f"{side.row.work}: {side.name}", file=sys.stderr, flush=True)
            measured[side.set_up] = measure(side, bench)
        return measured[side.set_up]

    for module in modules:
        part = module.rpartition(".")[2]
        try:
            rows = importlib.import_module(module).ROWS
        except ModuleNotFoundError as missing:
            yield Score(f"every row of {part}", reasons=[f"{missing.name} is not installed"])
            continue
        for index, row in enumerate(rows):
            if only and not any(text.lower() in f"{part} {row.work}".lower() for text in only):
                continue
            if row.in_turns:
                print(f"{row.work}: both sides", file=sys.stderr, flush=True)
                sides = Side(module, index, "ours"), Side(module, index, "baseline")
                ours, baseline = measure_in_turns(*sides, bench)
            else:
                ours = outcome(Side(module, index, "ours"))
                worthwhile = isinstance(ours, Timed)
                baseline = outcome(Side(module, index, "baseline")) if worthwhile else ours
            yield score(row, ours, baseline, bench.device)
