"""The numbers in the report's tables and files, from results that are made up."""

import csv

import numpy as np
import pytest

from hotpool.report import comparison
from hotpool.report.combination import combinations
from hotpool.runs.run import Run
from tests.report.synthetic import synthetic_run


def table(metric, **spreads):
    spreads = {part: {"mean": mean, "std": std} for part, (mean, std) in spreads.items()}
    row = {"name": "max", "settings": {}, "chosen_for": ["split2"], "paper": {"split2": 0.75}}
    row |= {"validation": spreads.pop("validation"), "test": spreads.pop("test"), "folds": spreads}
    return {"grid": "quick", "seeds": 5, "metric": metric, "rows": [row]}


def test_a_comparison_of_several_folds_has_a_column_for_each_with_the_papers_figure():
    folds = {"split1": (0.5, 0.02), "split2": (0.7, 0.03)}
    compared = table("accuracy", validation=(0.9, 0), test=(0.6, 0.01), **folds)
    header, [line] = comparison.printable(compared)
    assert header[1:5] == ["validation", "split1", "split2", "test"]
    assert line[1:5] == ["90.0 ± 0.0", "50.0 ± 2.0", "70.0 ± 3.0 (paper: 75.0)", "60.0 ± 1.0"]


def test_a_comparisons_csv_keeps_the_digits_of_a_small_error(tmp_path):
    comparison.write(tmp_path, table("mae", validation=(2.5, 0), test=(1.25e-7, 0)))
    [row] = csv.DictReader((tmp_path / "compare/quick.csv").read_text().splitlines())
    figures = [float(row[name]) for name in ("validation_mean", "test_mean", "paper_split2")]
    assert figures == [2.5, 1.25e-7, 0.75]


@pytest.mark.parametrize(
    ("figure", "without", "adds"),
    [("accuracy", [0.625, 0.25], [0.25, -0.125]), ("loss", [0.5, 0.75], [0.25, 0])],
)
def test_a_part_adds_what_the_others_lose_without_it(tmp_path, monkeypatch, figure, without, adds):
    run = synthetic_run(tmp_path, list("aabb"), list("aabb"))
    fit = {"parts": ["idt", "rgb"], "poolings": ["mean", "max"], "weights": [0.2, 0.8]}
    fit |= {"figures": [figure], "together": [0.5], "alone": [[0.1], [0.4]]}
    fit |= {"without": np.c_[without], "held_out_videos": [0, 1, 2]}
    monkeypatch.setattr(Run, "fit", lambda *_: {name: np.array(v) for name, v in fit.items()})
    rows = combinations(run)["split1"].rows
    assert rows == [("rgb", "max", 0.8, 0.4, adds[0]), ("idt", "mean", 0.2, 0.1, adds[1])]
    assert f"{rows[1].adds:.1f}" != "-0.0"


def test_a_part_adds_nothing_that_a_part_which_was_left_out_knows_too(tmp_path, monkeypatch):
    run = synthetic_run(tmp_path, list("aabb"), list("aabb"))
    fit = {"figures": ["accuracy"], "together": [1.0], "held_out_videos": [0, 1, 2]}
    rows = {"parts": ["idt", "rgb"], "poolings": ["mean", "max"], "weights": [1.0, 0]}
    rows |= {"alone": [[1.0], [0.75]], "without": [[0.0], [1.0]]}
    for count, adds in (2, [0.25, 0]), (1, [None]):
        arrays = {name: np.array(v) for name, v in fit.items()}
        arrays |= {name: np.array(v[:count]) for name, v in rows.items()}
        monkeypatch.setattr(Run, "fit", lambda *_, arrays=arrays: arrays)
        assert [row.adds for row in combinations(run)["split1"].rows] == adds
