"""What a comparison makes of its rows' scores."""

from types import SimpleNamespace

import pytest

from hotpool.compare import running
from hotpool.compare.grids import Row, read_grid
from hotpool.errors import InputError
from hotpool.settings import Settings
from hotpool.tasks import metric_named

FOLDS = ("a", "b")


def candidate(validation, test):
    """From the scores of each fold and seed."""
    names = [*(fold + running.VALIDATION for fold in FOLDS), *FOLDS]
    return [dict(zip(names, seed, strict=True)) for seed in zip(*validation, *test, strict=True)]


@pytest.fixture
def table(monkeypatch):
    def make(metric, rows, *variants):
        monkeypatch.setattr(running, "predictions", dict.get)
        monkeypatch.setattr(running, "fold_scores", lambda _, n: {"test_videos": 1, metric: n})
        run = SimpleNamespace(settings=Settings(), folds=FOLDS, fingerprint=str, input="m.csv")
        grid = running.Grid("grid", rows, len(variants[0][0]))
        return running._table(run, grid, metric_named(metric), variants)["rows"]

    return make


# In each fold, the one that is ahead on average is behind in most seeds, and on the test videos.
FIRST = candidate(validation=[(1, 1, 10), (3, 3, 3)], test=[(10, 20, 30), (70, 70, 70)])
SECOND = candidate(validation=[(2, 2, 2), (2, 2, 11)], test=[(50, 60, 70), (20, 30, 40)])


@pytest.mark.parametrize(("metric", "expected"), [("r2", [["a"], ["b"]]), ("mae", [["b"], ["a"]])])
def test_each_fold_chooses_the_row_with_the_best_mean_on_validation(table, metric, expected):
    rows = table(metric, [Row(name=name) for name in "xyz"], [FIRST], [SECOND], [FIRST])
    assert [row["chosen_for"] for row in rows] == [*expected, []]
    assert [row["chosen"] for row in rows] == [True, True, False]


@pytest.mark.parametrize(
    ("metric", "values", "validation", "tests"),
    [("r2", [1, 10], 4.5, [20, 30]), ("mae", [10, 1], 2.5, [60, 70])],
)
def test_each_fold_is_tested_with_the_value_that_it_chose(table, metric, values, validation, tests):
    [row] = table(metric, [Row(name="x", choose={"head.c": [1, 10]})], [FIRST, SECOND])
    assert row["settings"] == {"head.c": values}
    assert row["validation"]["mean"] == validation
    assert [row["folds"][fold]["mean"] for fold in FOLDS] == tests


def test_the_deviation_is_between_seeds_and_not_between_folds(table):
    [row] = table("r2", [Row(name="x")], [FIRST])
    assert row["test"] == {"mean": 45, "std": 5}
    assert row["folds"] == {"a": {"mean": 20, "std": 10}, "b": {"mean": 70, "std": 0}}


def test_a_score_that_one_seed_leaves_undefined_is_refused(table):
    undefined = candidate(validation=[(1, 1), (1, None)], test=[(1, 1), (1, 1)])
    with pytest.raises(InputError, match="r2 is undefined in fold b"):
        table("r2", [Row(name="x")], [undefined])


@pytest.mark.parametrize(("metric", "is_shown"), [("mean_ap", True), ("accuracy", False)])
def test_the_papers_figures_stand_only_beside_their_own_score(metric, is_shown):
    rows, notes = [*read_grid("paper-mpii")[1], Row(name="own", paper={"mean": 1})], []
    *papers, own = running._with_comparable_figures(rows, metric_named(metric), notes.append)
    assert ({bool(row.paper) for row in papers}, own.paper) == ({is_shown}, {"mean": 1})
    assert ["--metric mean_ap" in note for note in notes] == [True] * (not is_shown)


def test_the_papers_score_must_be_one_of_ours(tmp_path):
    (tmp_path / "g.yaml").write_text("- {name: a, paper_metric: mAP}")
    with pytest.raises(InputError, match=r"line 1: paper_metric: .*no score 'mAP'"):
        read_grid(str(tmp_path / "g.yaml"))
