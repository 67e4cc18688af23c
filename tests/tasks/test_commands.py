import csv
import json
import shutil

import numpy as np
import pytest
from sklearn.metrics import f1_score, mean_absolute_error

from hotpool.api import reader
from hotpool.compare import grids
from hotpool.runs.resolving import unresolved_settings
from hotpool.settings import Settings, loading
from hotpool.steps.graph import all_steps
from tests.report.browser import visit
from tests.running import cached, hotpool, invoke, metrics
from tests.tasks.made_up import CLASSES, write_input

TASKS = ["multilabel", "regress"]


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """By task, the run folder and what the command printed. Only `task` is set."""
    made = {}
    for task in TASKS:
        root = tmp_path_factory.mktemp(task)
        manifest = write_input(root, task, 60)
        made[task] = (
            root / "run",
            hotpool("run", manifest, "--out", root / "run", f"--set=task={task}"),
        )
    return made


def predictions(folder):
    with (folder / "folds/split/predictions.csv").open() as file:
        return {row["id"]: row for row in csv.DictReader(file)}


def predict(*arguments):
    return json.loads(invoke("predict", *arguments, "--json").stdout)


def test_a_multilabel_run_scores_the_predictions_that_it_writes(runs):
    folder, output = runs["multilabel"]
    rows = [row for row in predictions(folder).values() if row["label"]]
    truth, said = (
        [[name in row[column].split(";") for name in CLASSES] for row in rows]
        for column in ("label", "prediction")
    )
    scores = metrics(folder)
    assert scores["micro_f1"] == pytest.approx(f1_score(truth, said, average="micro"))
    assert scores["micro_f1"] > 0.85 and any(row["label"] == ";" for row in rows)
    assert f"mAP {scores['mean_ap']:.1%}, micro F1" in output and "Warning" not in output


def test_a_regression_run_scores_the_predictions_that_it_writes(runs):
    folder, output = runs["regress"]
    rows = [row for row in predictions(folder).values() if row["label"]]
    pairs = np.array([(row["label"], row["prediction"]) for row in rows], float)
    assert metrics(folder)["mae"] == pytest.approx(mean_absolute_error(*pairs.T))
    assert metrics(folder)["r2"] > 0.8 and pairs.min() < 0
    assert "MAE " in output and "Warning" not in output


@pytest.mark.parametrize("task", TASKS)
def test_a_model_file_and_inspect_give_the_runs_prediction(runs, task, tmp_path):
    folder, model = runs[task][0], tmp_path / "model.safetensors"
    hotpool("export", folder, "--model", "--out", model)
    rows, stored = predict(model, folder.parent / "new.npy"), predictions(folder)["new.npy"]
    inspected = json.loads(invoke("inspect", folder, "new.npy", "--json").stdout)["prediction"]
    if task == "regress":
        assert rows[0]["value"] == inspected[0]["value"] == float(stored["prediction"])
        assert "--top counts classes" in hotpool("predict", folder, "new.npy", "--top=2", status=2)
    else:
        present = sorted(row["label"] for row in rows if row["present"])
        assert (";".join(present) or ";") == stored["prediction"]
        assert [row["label"] for row in rows] == [chance["name"] for chance in inspected]


def test_numbers_stay_numbers_in_what_review_and_similar_print(runs):
    folder = runs["regress"][0]
    truth = {id_: row["label"] for id_, row in predictions(folder).items() if row["label"]}
    for command in (("review", folder), ("similar", folder, "new.npy", "--top=60")):
        rows = [row for row in json.loads(invoke(*command, "--json").stdout) if row["id"] in truth]
        assert [row["label"] for row in rows] == [float(truth[row["id"]]) for row in rows]
        assert min(row["label"] for row in rows) < 0
        assert "'-" not in invoke(*command, "--csv").stdout


def test_open_gives_targets_and_batches_for_the_task(runs):
    several, numbers = (reader.open(runs[task][0]) for task in TASKS)
    assert (several.classes, numbers.classes) == (CLASSES, [])
    for run, width in ((several, (3,)), (numbers, ())):
        assert np.isnan(run.subset().targets[0]).all()
        dataset = run.subset("test").dataset("pooled")
        targets = dataset.pad([dataset[0], dataset[1]])[2]
        assert targets.shape == (2, *width)
        np.testing.assert_allclose(targets, run.subset("test").targets[:2], rtol=1e-6)
    test = several.subset("test")
    assert [";".join(np.array(CLASSES)[row > 0]) or ";" for row in test.targets] == test.labels
    assert numbers.subset().targets[1] == float(numbers.labels["0.npy"])


@pytest.mark.parametrize(
    ("task", "flags", "metric"),
    [("regress", (), "mae"), ("regress", ("--metric=r2",), "r2"), ("multilabel", (), "mean_ap")],
)
def test_compare_chooses_in_the_direction_of_the_metric(runs, task, flags, metric, tmp_path):
    folder = shutil.copytree(runs[task][0], tmp_path / "run")
    (tmp_path / "grid.yaml").write_text(
        """
        - {name: blind, settings: {head.solver: ridge, adapt.enabled: false, pooling.size: 1}}
        - name: seeing
          settings: {head.solver: ridge, adapt.enabled: false}
          choose: {pooling.size: [1, 32]}
        - {name: other, tasks: [classify]}
        """
    )
    hotpool("compare", folder, "--grid", tmp_path / "grid.yaml", "--seeds=1", *flags)
    table = json.loads((folder / "compare/grid.json").read_text())
    assert (table["metric"], [row["chosen"] for row in table["rows"]]) == (metric, [False, True])
    assert table["rows"][1]["settings"]["pooling.size"] == 32
    assert ("Lower is better" in (folder / "report.html").read_text()) == (metric == "mae")


def test_compare_says_which_rows_are_one_model(runs, tmp_path):
    folder = shutil.copytree(runs["regress"][0], tmp_path / "run")
    flags = "--vary=head.solver=parts,ridge", "--vary=head.c=1,10", "--vary=adapt.enabled=false"
    assert hotpool("compare", folder, *flags, "--seeds=1").count("Warning: One and the same") == 1
    table = json.loads((folder / "compare/varied.json").read_text())
    parts, other_parts, ridge, other_ridge = (row["test"] for row in table["rows"])
    assert parts == other_parts and ridge != other_ridge
    [note] = table["notes"]
    assert "since head.c has no effect" in note and "head.solver=ridge" not in note
    assert "since head.c has no effect" in (folder / "report.html").read_text()


def test_compare_names_the_metrics_of_the_task(runs):
    output = hotpool("compare", runs["regress"][0], "--metric=accuracy", status=2)
    assert "the task regress has mae, rmse, r2" in output


@pytest.mark.parametrize("task", ["classify", *TASKS])
@pytest.mark.parametrize("grid", ["default", "parts"])
def test_a_default_grid_has_one_baseline_that_can_do_the_task(task, grid):
    base = Settings(task=task, source="features")
    rows = [row for row in grids.read_grid(grid)[1] if task in (row.tasks or [task])]
    [baseline] = [row for row in rows if row.name.startswith("baseline")]
    assert "head" in all_steps(loading.changed(base, baseline.settings, ""))


def test_regress_chooses_its_pooling_unless_the_user_names_a_solver():
    def solver(*flags):
        return unresolved_settings(loading.from_flags(flags), None).head.solver

    assert solver("task=Regress") == "parts" != solver("task=multilabel")
    assert solver("task=regress", "head.solver=adam") == "adam"


def test_a_solver_that_cannot_do_the_task_is_refused_before_any_job(runs, tmp_path):
    manifest = runs["regress"][0].parent / "clips.csv"
    flags = ("--set=task=regress", "--set=head.solver=logistic")
    output = hotpool("run", manifest, "--out", tmp_path, *flags, status=2)
    assert "logistic, which cannot do the task regress. Set it to ridge or adam" in output
    assert not cached(tmp_path)


def test_another_task_fits_again_on_the_same_labels(tmp_path):
    write_input(tmp_path, "regress", 8)
    (tmp_path / "m.csv").write_text(
        "video,label\n" + "".join(f"{n}.npy,{n % 2}\n" for n in range(8))
    )
    for task, score in (("classify", "accuracy"), ("regress", "mae")):
        before = cached(tmp_path / "run")
        hotpool("run", tmp_path / "m.csv", "--out", tmp_path / "run", f"--set=task={task}")
        assert metrics(tmp_path / "run")[score] is not None
    assert {stage for stage, *_ in cached(tmp_path / "run") - before} == {
        "adapt",
        "describe",
        "train",
    }


@pytest.mark.slow
def test_the_panels_show_in_a_browser(runs):
    with visit(runs["multilabel"][0] / "report.html") as page:
        assert sorted(page.locator("#classes td:first-child").all_inner_texts()) == CLASSES
        assert page.locator("main b:not(figcaption > b), #confusion").count() == 0
    folder = runs["regress"][0]
    with visit(folder / "report.html") as page:
        rows = [row for row in predictions(folder).values() if row["label"]]
        assert page.locator("#agreement circle").count() == len(rows)
        worst = max(rows, key=lambda row: abs(float(row["label"]) - float(row["prediction"])))
        assert page.inner_text("#errors td") == worst["id"]
