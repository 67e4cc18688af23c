"""The timeline's panel, on recordings whose frames tell their numbers and bouts made by hand."""

import shutil
from dataclasses import replace

import cv2
import numpy as np
import pytest

from hotpool.datasets.bouts import Bout
from hotpool.datasets.catalog import Video
from hotpool.report import outputs
from hotpool.runs.run import Run
from hotpool.settings import Settings
from hotpool.tasks.timeline import Timeline, label_of
from hotpool.tasks.timeline.task import CHOSEN
from hotpool.video.probe import probe
from tests.report.browser import visit
from tests.report.synthetic import store, store_fit
from tests.video.writing import frame_number, numbered_frames, write_video

pytestmark = pytest.mark.slow

FPS, SECONDS = 10, 100
DIG, PECK = "</script><b>dig", "peck"
TRUE = [Bout(DIG, 10, 30), Bout(DIG, 20, 40), Bout(PECK, 50, 50), Bout(PECK, 70, 70)]
PREDICTED = [Bout(DIG, 25, 40, 0.9), Bout(PECK, 50, 50, 0.8)]
BLUE, ORANGE, NOTHING = [29, 95, 168, 255], [194, 65, 12, 255], [0, 0, 0, 0]
COLOUR_AT = """(canvas, [share, y]) =>
    [...canvas.getContext("2d").getImageData(share * canvas.width, y, 1, 1).data]"""


def write_run(root, fps=None, **writing):
    """It tests `a #1.mp4` and b.mp4, in which nothing happens. Gives the page and those files."""
    names = ["a #1.mp4", "b.mp4", "trained.mp4"]
    paths = [
        write_video(
            root / name, numbered_frames(FPS * SECONDS, first=2000 * n), FPS, "libx264", **writing
        )
        for n, name in enumerate(names)
    ]
    labels = map(label_of, (TRUE, [], TRUE))
    videos = [Video(p.name, str(p), label, fps=fps) for p, label in zip(paths, labels, strict=True)]
    folds = {"split": dict(zip(names, ["test", "test", "train"], strict=True))}
    settings = Settings(source="videos", task="timeline", i3d={"streams": ["rgb"]})
    checksums = {video.path: video.id for video in videos}
    run = Run(root / "run", str(root), "timeline", settings, videos, folds, checksums)
    run.folder.mkdir()

    edges = np.linspace(0, SECONDS * FPS / (fps or FPS), 101)
    quiet = Timeline((DIG, PECK), edges, np.zeros((100, 2)), np.array([0.5, 0.5]), ())
    chances = np.zeros((100, 2))
    chances[10:25, 0], chances[25:40, 0], chances[50, 1] = 0.45, 0.9, 0.8
    busy = replace(quiet, probabilities=chances, bouts=tuple(PREDICTED))
    store(run, "decode", paths, lambda path: probe(path).to_arrays())
    store(run, "i3d_rgb", range(3), lambda n: {"pooled": np.eye(3)[[n]]})
    chosen = dict.fromkeys(CHOSEN.values(), np.zeros(2))
    store_fit(run, "head", {"classes": np.array([DIG, PECK]), **chosen})
    store(run, "classify", [busy, quiet, busy], Timeline.to_arrays)
    outputs.write(run, {})
    return run.folder / "report.html", paths[:2]


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    return write_run(tmp_path_factory.mktemp("timeline"))


def click_axis(page, share):
    canvas = page.locator("#lanes canvas")
    canvas.click(position={"x": share * canvas.bounding_box()["width"], "y": 10})


def first_frame_played(page):
    """Read from the picture, once the last stretch that was played is wound back to its start."""
    video = page.locator("#player video")
    page.wait_for_function("v => !v.seeking && !v.paused", arg=video.element_handle())
    video.evaluate("""async (video) => {
        video.pause();
        video.controls = false;
        video.currentTime = video.dataset.sought;
        await new Promise((done) => video.addEventListener("seeked", done, { once: true }));
    }""")
    picture = cv2.imdecode(np.frombuffer(video.screenshot(), np.uint8), cv2.IMREAD_COLOR)
    return frame_number(picture)


def note_seeks(page):
    page.locator("#player video").evaluate(
        "v => v.addEventListener('seeking', () => (v.dataset.sought = v.currentTime))"
    )


def test_true_and_predicted_bouts_share_an_axis_and_a_click_plays_that_frame(report):
    with visit(*report) as page:
        note_seeks(page)
        canvas = page.locator("#lanes canvas")
        assert page.locator("#lane-names span").all_inner_texts() == [DIG, PECK]
        colours = [
            [canvas.evaluate(COLOUR_AT, [second / SECONDS, y]) for second in (9, 11, 26, 41)]
            for y in (10, 25)
        ]
        assert colours == [[NOTHING, BLUE, BLUE, NOTHING], [NOTHING, NOTHING, ORANGE, NOTHING]]

        click_axis(page, 0.35)
        assert first_frame_played(page) == pytest.approx(350, abs=2)
        assert "true from 0:20.0 to 0:40.0; predicted from 0:25.0" in page.inner_text("#pointed")
        assert page.is_visible("#playhead")

        box = canvas.bounding_box()
        page.mouse.move(box["x"] + 0.2 * box["width"], box["y"] + 10)
        page.mouse.down()
        page.mouse.move(box["x"] + 0.3 * box["width"], box["y"] + 10)
        page.mouse.up()
        click_axis(page, 0.4)
        assert first_frame_played(page) == pytest.approx(240, abs=2)

        page.select_option("#bouts select", label="b.mp4")
        assert page.is_hidden("#playhead")
        click_axis(page, 0.1)
        assert first_frame_played(page) == pytest.approx(2100, abs=2)


def test_a_click_plays_its_frame_where_a_given_rate_evens_out_the_files(tmp_path):
    gaps = np.repeat([85, 115], FPS * SECONDS // 2)
    with visit(*write_run(tmp_path, FPS, milliseconds=(gaps.cumsum() - 85).tolist())) as page:
        note_seeks(page)
        click_axis(page, 0.35)
        assert first_frame_played(page) == pytest.approx(350, abs=2)


def test_totals_count_overlaps_once_and_instants_as_events(report):
    with visit(*report) as page:
        assert sorted(page.locator("#totals circle title").all_text_contents()) == [
            "a #1.mp4: 2 events, predicted 1",
            "a #1.mp4: 30 seconds, predicted 15",
            "b.mp4: 0 events, predicted 0",
            "b.mp4: 0 seconds, predicted 0",
        ]
        dot = page.locator("#totals circle", has_text="30 seconds")
        assert [float(dot.get_attribute(axis)) for axis in ("cx", "cy")] == [180, 90]
        page.locator("#totals circle", has_text="b.mp4").first.click()
        assert page.inner_text("#bouts option:checked") == "b.mp4"
        assert page.locator("main b", has_text="dig").all_inner_texts() == [DIG]


def test_the_least_certain_stretch_is_shown_and_plays(report):
    with visit(*report) as page:
        note_seeks(page)
        assert page.inner_text("#review-stretch figcaption") == f"{DIG}\n0:10.0 to 0:25.0\na #1.mp4"
        page.click("#review-stretch button")
        assert first_frame_played(page) == pytest.approx(100, abs=1)


def test_a_corrected_frame_rate_and_a_moved_folder_still_give_the_right_frame(tmp_path):
    _, paths = write_run(tmp_path / "old", fps=2 * FPS)
    moved = (tmp_path / "old").rename(tmp_path / "new")
    # The next study takes its place, with another recording under the same name.
    paths[0].parent.mkdir()
    shutil.copy(moved / "b.mp4", paths[0])
    with visit(moved / "run/report.html", [*paths, *moved.glob("*.mp4")]) as page:
        note_seeks(page)
        click_axis(page, 0.6)
        assert first_frame_played(page) == pytest.approx(600, abs=2)
        assert "from 0:30.0" in page.inner_text("#player-title")

        (moved / "b.mp4").rename(tmp_path / "elsewhere.mp4")
        page.select_option("#bouts select", label="b.mp4")
        click_axis(page, 0.1)
        page.locator("#player-problem").wait_for()
        assert "not where the run found it" in page.inner_text("#player-problem")
        page.set_input_files("#player input", tmp_path / "elsewhere.mp4")
        assert first_frame_played(page) == pytest.approx(2100, abs=2)
