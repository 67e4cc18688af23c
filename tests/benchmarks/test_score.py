from dataclasses import replace

import pytest

from benchmarks.row import Rate, Row, Timed, Unavailable
from benchmarks.score import score
from benchmarks.table import table

ROW = Row("flow", "OpenCV", None, None, target=4, error=lambda a, b: a - b, error_name="px")
OURS, BASELINE = Timed(1.5, seconds=0.5, peak_mb=150), Timed(1.0, seconds=2, peak_mb=100)


@pytest.mark.parametrize(
    ("targets", "reasons"),
    [
        ({"error_limit": 0.5, "memory_target": 1.5, "cuda_target": 100}, []),
        ({"target": 5}, ["speed 20.0% short"]),
        ({"error_limit": 0.1}, ["error 0.5 is over 0.1"]),
        ({"error_limit": 1, "error": lambda a, b: float("nan")}, ["error nan is over 1"]),
        ({"memory_target": 1.25}, ["memory 1.5 is over 1.25"]),
        ({"rate": Rate(10, "pairs", target=80)}, ["rate 75.0% short"]),
    ],
)
def test_each_missed_target_says_by_how_much(targets, reasons):
    line = score(replace(ROW, **targets), OURS, BASELINE, "cpu")
    assert (line.status, line.reasons) == ("missed" if reasons else "met", reasons)


def test_a_gpu_is_held_to_its_own_target():
    assert score(replace(ROW, cuda_target=8), OURS, BASELINE, "cuda").status == "missed"


def test_our_rate_is_reported_even_without_a_baseline():
    line = score(replace(ROW, rate=Rate(10, "pairs")), OURS, Unavailable("no contrib"), "cpu")
    assert (line.status, line.rate, line.ratio) == ("unavailable", 20, None)


def test_the_table_has_both_sides_and_the_verdict():
    last = table([score(replace(ROW, target=5), OURS, BASELINE, "cpu")]).splitlines()[-1]
    assert " ".join(last.split()) == (
        "| flow | OpenCV | 2.00 s | 500 ms | 4x | 5x | missed: speed 20.0% short "
        "| 0.5 px | 100 MB | 150 MB |"
    )
