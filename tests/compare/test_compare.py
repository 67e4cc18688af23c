import csv
import json
import shutil

import pytest

from hotpool.compare import grids, running
from hotpool.compare.variants import _validation_folds
from hotpool.errors import InputError
from hotpool.report import comparison
from hotpool.runs.run import Run
from hotpool.settings import loading
from tests.running import cached, hotpool, metrics

GRID = """
- name: as run
- name: =mean <b>
  settings: {pooling.method: mean, idt.enabled: false, adapt.enabled: false, head.solver: logistic}
  choose: {head.c: [0.001, 100]}
  paper: {mean: 76.1}
"""


def test_a_grid_gives_one_table_and_a_second_call_fits_nothing(run_copy, tmp_path):
    (tmp_path / "mine.yaml").write_text(GRID)
    before, scores = cached(run_copy), metrics(run_copy)
    arguments = ("compare", run_copy, "--grid", tmp_path / "mine.yaml", "--seeds", 1)
    assert "(paper: 76.1)" in hotpool(*arguments)
    after = cached(run_copy)
    assert not {stage for stage, *_ in after - before} & {"decode", "i3d", "idt"}
    assert metrics(run_copy) == scores

    [table] = comparison.current_tables(Run.load(run_copy))
    assert table["rows"][0]["test"]["mean"] == scores["accuracy"]
    with (run_copy / "compare/mine.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert [row["name"] for row in rows] == ["as run", "'=mean <b>"]
    assert json.loads(rows[1]["settings"])["head.c"] in (0.001, 100)
    assert (run_copy / "compare/mine.svg").stat().st_size > 1000
    assert "=mean &lt;b&gt;" in (run_copy / "report.html").read_text()
    hotpool(*arguments)
    assert cached(run_copy) == after


def test_validation_folds_hold_training_videos_only(finished_run):
    run = Run.load(finished_run)
    training = {name for name, role in run.folds["split"].items() if role == "train"}
    [roles] = _validation_folds(run, seed=3)[0].values()
    assert roles.keys() == training
    assert set(roles.values()) == {"train", "test"}


@pytest.mark.parametrize("name", ["default", "backbones", "paper", "paper-yup", "paper-mpii"])
def test_the_named_grids_hold_valid_settings(name):
    base = loading.validate(loading.from_preset("laptop"))
    rows = grids.read_grid(name)[1]
    made = {loading.changed(base, values, name) for row in rows for values in row.candidates()}
    assert len(made) >= len(rows) > 1


def test_varied_values_are_crossed():
    rows = grids.varied_rows(["pooling.order=2,3", "idt.enabled=true,false"])
    assert [tuple(row.settings.values()) for row in rows] == [
        (2, True),
        (2, False),
        (3, True),
        (3, False),
    ]


def test_a_key_that_is_varied_twice_does_not_lose_its_first_values():
    rows = grids.varied_rows(["head.c=1", "Head.C=10"])
    assert [row.settings for row in rows] == [{"head.c": 1}, {"head.c": 10}]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("- name: a\n- name: b\n  setings: {}", "line 2: setings"),
        ("- {name: a, choose: {head.c: []}}", "line 1: choose: .*head.c lists no value"),
        ("- {name: a, tasks: [regression]}", "no task 'regression'"),
        ("name: a", "expected a list of rows"),
    ],
)
def test_a_bad_row_is_named_with_its_line(tmp_path, text, cause):
    (tmp_path / "mine.yaml").write_text(text)
    with pytest.raises(InputError, match=rf"mine\.yaml.*{cause}"):
        grids.read_grid(str(tmp_path / "mine.yaml"))


@pytest.mark.parametrize(
    ("changes", "first"),
    [({"pooling.operator": "grassmann"}, "order 3"), ({"head.descriptor_weight": 0}, "no traj")],
)
def test_the_default_grid_leaves_out_what_a_runs_settings_rule_out(finished_run, changes, first):
    run, said = Run.load(finished_run), []
    run = run.variant(loading.changed(run.settings, changes, "the test"), run.folds)
    rows = grids.read_grid("default")[1]
    kept = [row for row in rows if running._suits(row, run, said.append)]
    assert said[0].startswith(f"Left out the row '{first}")
    assert len(kept) == len(rows) - len(said) > 10


def test_a_users_grid_that_is_called_default_keeps_its_errors(finished_run, tmp_path):
    (tmp_path / "default.yaml").write_text("- {name: a}\n- {name: b, settings: {head.cc: 1}}")
    run = shutil.copytree(finished_run, tmp_path / "run")
    assert "head.cc" in hotpool("compare", run, "--grid", tmp_path / "default.yaml", status=2)
