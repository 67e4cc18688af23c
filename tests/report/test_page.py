import json
from base64 import b64decode
from xml.etree import ElementTree

import numpy as np
import pytest

from hotpool.demo import clips as drawing
from hotpool.execution.cached import run_step
from hotpool.report import comparison, descriptor_map, outputs
from hotpool.runs.run import Run
from hotpool.steps.base import Machine
from hotpool.tasks import confusion
from tests.report.browser import visit
from tests.report.synthetic import synthetic_run
from tests.running import hotpool

MARKUP = '</script><img src=x onerror="alert(1)">'
ODD_LABELS = [MARKUP, r"$\frac{$ 走る", "_\x01 & <b>"]


def written(run):
    run_step(run, "report", None, [], Machine())
    return run.folder / "report.html"


def plotted_text(page, selector):
    address = page.get_attribute(selector, "src")
    return {text.strip() for text in ElementTree.XML(b64decode(address.split(",")[1])).itertext()}


def script_data(path):
    return json.loads(path.read_text().split('id="confusion-data">')[1].split("</script>")[0])


def test_a_run_ends_with_a_report_whose_cells_open_their_clips(finished_run):
    metrics = json.loads((finished_run / "metrics.json").read_text())
    with visit(finished_run / "report.html") as page:
        assert page.inner_text(".tile strong") == f"{metrics['accuracy']:.1%}"
        assert page.locator("#training img").count() == 2
        assert page.locator("#map img").count() == 1
        assert "idt" in page.inner_text("#stages")
        assert "max_trajectories\t200" in page.inner_text("#settings")
        clips = []
        for button in page.locator("#matrix button").all():
            button.click()
            assert page.locator("#clips img").count() == int(button.inner_text())
            clips += page.locator("#clips span").all_inner_texts()
    roles = Run.load(finished_run).folds["split"]
    assert sorted(clips) == sorted(name for name, role in roles.items() if role == "test")


def test_labels_with_markup_stay_text_in_tables_cells_and_plots(tmp_path):
    labels = [label for label in ODD_LABELS for _ in range(6)]
    run = synthetic_run(tmp_path, labels, [ODD_LABELS[1], *labels[1:]], folds=3, failed=[17])
    with visit(written(run)) as page:
        page.get_by_title(f"{MARKUP}, recognised").click()
        assert page.locator("#clips span").count() == 5
        page.get_by_title(f"{MARKUP}, taken for").click()
        assert page.inner_text("#cell h3") == f"{MARKUP}, taken for {ODD_LABELS[1]}"
        assert page.locator("#clips span").all_inner_texts() == ["clip-0"]
        assert page.inner_text("#classes td") == MARKUP
        assert {MARKUP[:31] + "…", ODD_LABELS[1], "_  & <b>"} <= plotted_text(page, "#map img")
        assert page.locator("img[onerror], #classes b").count() == 0
        assert "clip-17\tdecode\tno <such> file" in page.inner_text("#failures")
        assert "83.3% in split3" in page.inner_text("#scores")
        assert "94.4%" in page.inner_text("#scores .total")


@pytest.mark.slow
def test_hundreds_of_classes_give_a_small_matrix_that_reaches_every_cell(tmp_path, monkeypatch):
    monkeypatch.setattr(descriptor_map, "MOST_VIDEOS", 50)
    monkeypatch.setattr(descriptor_map, "COLOURED_VIDEOS", 40)
    labels = [f"c{n // 3:03}" for n in range(1200)]
    guesses = list(labels)
    guesses[30], guesses[900] = "c390", "c020"
    with visit(written(synthetic_run(tmp_path, labels, guesses))) as page:
        assert page.locator("#matrix td").count() < 300
        assert page.locator("#classes td:first-child").count() == 400
        assert "a sample of 50 among 1,200" in page.inner_text("#map")
        page.click("canvas", position={"x": 22, "y": 298})
        assert page.inner_text("#cell h3") == "c300, taken for c020"
        assert page.inner_text("#clips span") == "clip-900"
        page.select_option("#overview select", label="c010")
        assert page.inner_text("#cell h3") == "c010, taken for c390"


def test_a_cell_counts_all_its_clips_but_names_few(tmp_path, monkeypatch):
    monkeypatch.setattr(confusion, "FURTHER_CLIPS", 4)
    labels = ["a"] * 27 + ["b"] * 27
    data = script_data(written(synthetic_run(tmp_path, labels, ["b", *labels[1:]], folds=3)))
    cells = [(row, column, count, len(clips)) for row, column, count, clips in data["cells"]]
    assert cells == [(0, 1, 1, 1), (1, 1, 27, 3), (0, 0, 26, 3)]


def test_a_run_without_labels_has_a_map_and_no_scores(tmp_path):
    run = synthetic_run(tmp_path, [None] * 5, [])
    text = written(run).read_text()
    assert "no labels" in text and "Map of mean features" in text
    assert 'id="confusion"' not in text
    assert outputs.are_current(run)


def test_the_report_does_without_videos_that_are_gone(run_copy):
    state = (run_copy / "run.json").read_text()
    videos = json.loads(state)["input"]
    (run_copy / "run.json").write_text(state.replace(videos, str(run_copy / "gone")))
    data = script_data(written(Run.load(run_copy)))
    assert data["cells"] and not data["thumbnails"]


def test_videos_with_no_trajectories_are_counted_and_named(run_copy, monkeypatch):
    root = run_copy.parent
    monkeypatch.setattr(drawing, "MOTIONS", {"sway": lambda phase: drawing.Pose()})
    drawing.write_clips(root / "still", per_class=1, frames=28)
    (root / "still/sway/sway_00.mp4").rename(root / "clips/sway/still.mp4")
    hotpool("run", root / "clips", "--out", run_copy, "--config", root / "tiny.yaml")
    text = (run_copy / "report.html").read_text()
    assert "<strong>1</strong> with no trajectories" in text
    assert '<li class="name">sway/still.mp4</li>' in text


def test_a_comparison_makes_the_report_stale_and_then_appears_in_it(tmp_path):
    run = synthetic_run(tmp_path, list("aaabbb"), list("aaabbb"))
    page = written(run)
    assert outputs.are_current(run)
    spread = {"mean": 0.625, "std": 0.015}
    row = {"name": "<i>max", "settings": {}, "chosen_for": ["split1"], "paper": None}
    row |= {"validation": spread, "test": spread, "folds": {"split1": spread}}
    table = {"grid": "quick", "run_digest": run.fingerprint(), "seeds": 5, "metric": "accuracy"}
    comparison.write(run.folder, table | {"rows": [row]})
    assert not outputs.are_current(run)
    section = written(run).read_text().split('id="compare"')[1].split("</section>")[0]
    for part in ("&lt;i&gt;max", "62.5 ± 1.5", 'class="chosen"', 'class="chart"'):
        assert part in section
    assert outputs.are_current(run)
    page.unlink()
    assert not outputs.are_current(run)


def test_the_map_keeps_clusters_apart_by_either_method():
    random = np.random.default_rng(0)
    for each, method in ((4, "PCA"), (25, "t-SNE")):
        cluster = np.repeat(np.arange(3), each)
        vectors = random.normal(size=(3, 40))[cluster] + 0.2 * random.normal(size=(3 * each, 40))
        points, used = descriptor_map.embed(vectors)
        distances = np.linalg.norm(points[:, None] - points, axis=2) + 1e9 * np.eye(len(points))
        assert used == method
        assert (cluster[distances.argmin(axis=1)] == cluster).all()
