import csv
import json
import shutil

import numpy as np
import pytest

from hotpool.cli.printing import print_rows
from tests.report.browser import visit
from tests.review.made_up import clusters
from tests.running import cached, hotpool, invoke

MARKUP = "=<b>dig"


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Video 4 has a wrong label, test video 40 repeats video 0, and 48 to 51 have no label."""
    root = tmp_path_factory.mktemp("review")
    labels, features = clusters(52, width=32)
    labels[4], features[40] = "eat", 1.01 * features[0]
    lines = ["id,video,label,split"]
    for n, (label, vector) in enumerate(zip(labels, features, strict=True)):
        np.save(root / f"{n}.npy", 5 + np.array([vector, vector * 0.9], np.float32))
        cells = f"{label.replace('dig', MARKUP)},{'train' if n < 36 else 'test'}" if n < 48 else ","
        lines.append(f"v{n},{n}.npy,{cells}")
    (root / "clips.csv").write_text("\n".join(lines))
    hotpool("run", root / "clips.csv", "--out", root / "run", "--set=adapt.enabled=false")
    return root / "run"


def test_json_and_csv_give_the_same_whole_lists_and_nothing_is_computed(run):
    before = cached(run)
    rows = json.loads(invoke("review", run, "--json").stdout)
    assert [row["kind"] for row in rows] == ["label"] * 48 + ["duplicate"] + ["unlabelled"] * 4
    assert (rows[0]["id"], rows[0]["label"], rows[0]["suggestion"]) == ("v4", "eat", MARKUP)
    assert (rows[48]["id"], rows[48]["other"], rows[48]["fold"]) == ("v40", "v0", "split")
    cells = list(csv.DictReader(invoke("review", run, "--csv").stdout.splitlines()))
    assert [row["id"] for row in cells] == [row["id"] for row in rows]
    assert cells[0]["suggestion"] == f"'{MARKUP}"
    assert cached(run) == before


def test_a_run_that_trains_nothing_is_reviewed_by_the_manifests_split(run, tmp_path):
    hotpool("run", run.parent / "clips.csv", "--out", tmp_path, "--set=classify=false")
    rows = json.loads(invoke("review", tmp_path, "--json").stdout)
    assert [(r["id"], r["other"]) for r in rows if r["kind"] == "duplicate"] == [("v40", "v0")]


def test_the_tables_leave_out_labels_that_the_model_agrees_with(run):
    printed = hotpool("review", run, "--top", 2)
    labels, duplicates, unlabelled, _ = (part.splitlines() for part in printed.split("\n\n"))
    assert labels[0] == "Likely wrong labels: 1" and labels[3].split()[:3] == ["v4", "eat", MARKUP]
    assert duplicates[0] == "Near-duplicates across a split: 1"
    assert unlabelled[0] == "Worth labelling next: 4 (the first 2)" and len(unlabelled) == 5


def test_the_report_has_the_same_lists_as_text(run):
    with visit(run / "report.html") as page:
        assert page.inner_text("#review-label figcaption") == f"eat → {MARKUP}\nv4"
        assert page.locator("#review-duplicate span").all_inner_texts() == ["v40", "v0"]
        assert page.locator("#review-unlabelled .card").count() == 4
        assert page.locator("#review button").count() == 0


def test_a_run_without_its_features_is_refused(run, tmp_path):
    (tmp_path / "run.json").write_bytes((run / "run.json").read_bytes())
    assert "finish the run first" in hotpool("review", tmp_path, status=2)


@pytest.mark.parametrize("command", ["similar", "inspect"])
def test_labels_that_were_corrected_after_the_run_are_not_shown_unwarned(run, tmp_path, command):
    project = shutil.copytree(run.parent, tmp_path / "project")
    assert "Repeat `hotpool run`" not in hotpool(command, project / "run", "v4")
    (project / "clips.csv").write_text((project / "clips.csv").read_text().replace("eat", "feed"))
    assert "Repeat `hotpool run`" in hotpool(command, project / "run", "v4")


def test_scores_are_rounded_and_numbers_in_the_users_unit_are_not(capsys):
    header, row = ("label", "value", "other", "score"), (2e-09, 3e-09, None, 0.12345678)
    print_rows("csv", header, [row])
    assert capsys.readouterr().out.split()[-1] == "2e-09,3e-09,,0.123457"
    print_rows("table", header, [row])
    assert capsys.readouterr().out.split()[-3:] == ["2e-09", "3e-09", "0.123"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("predict", "Name a VIDEO"),
        ("predict v0 --fps 30", "--fps is for videos"),
        ("compare --grid default --vary seed=1,2", "not both"),
        ("export --out e --layout mstcn --model", "goes with neither"),
        ("inspect --fold split", "need a VIDEO"),
    ],
)
def test_a_flag_that_would_do_nothing_is_refused(run, tmp_path, line, message):
    command, *flags = line.split()
    assert message in hotpool(command, run, *flags, status=2, cwd=tmp_path)
