from types import SimpleNamespace

import numpy as np
import pytest

from hotpool.api.exporting import export_hdf5
from hotpool.datasets.catalog import Video
from hotpool.errors import InputError
from hotpool.inspection.drawing import draw_tracks, flow_colours
from hotpool.inspection.strips import strips_of_file, strips_of_run
from hotpool.inspection.video import id_of_file, video_in_run
from hotpool.runs.run import Run
from hotpool.settings import Settings
from hotpool.steps.base import Machine
from hotpool.steps.decode import open_clip
from hotpool.steps.flow import flow_fields
from hotpool.store.hashing import checksum
from hotpool.store.result import Result
from hotpool.video.probe import probe
from tests.inspection.inspecting import inspect, inspect_json, write_file
from tests.report.browser import visit
from tests.report.synthetic import synthetic_run
from tests.running import hotpool
from tests.video.writing import frame_number, numbered_frames, write_video


@pytest.fixture
def named_classes(tmp_path, monkeypatch):
    (tmp_path / "label_map.txt").write_text("\n".join(f"action {n}" for n in range(400)))
    monkeypatch.setenv("HOTPOOL_WEIGHTS", str(tmp_path))


@pytest.fixture
def run(finished_run):
    return Run.load(finished_run)


def test_each_window_has_its_time_its_named_classes_and_its_attention(run, named_classes):
    video = run.videos[5]
    found = inspect_json(run.folder, video.id)
    features, windows = run.result("i3d_rgb", video), found["windows"]
    assert [[w["start_seconds"], w["end_seconds"]] for w in windows] == features["seconds"].tolist()
    best = [f"action {number}" for number in features["logits"].argmax(axis=1)]
    assert [window["kinetics"]["i3d_rgb"][0]["name"] for window in windows] == best
    attention = run.result("adapt", video, "split")["attention"]
    assert [window["attention"] for window in windows] == attention.tolist()
    assert (found["label"], found["role"]) == (video.label, run.folds["split"][video.id])
    assert best[0] in inspect(run.folder, video.id)


def test_a_video_is_found_by_its_path(run, named_classes, tmp_path):
    video = run.videos[5]
    assert inspect_json(run.folder, video.path) == inspect_json(run.folder, video.id)
    (stranger := tmp_path / "stranger.mp4").touch()
    assert "no video has the id" in inspect(run.folder, stranger, status=2)


def test_a_path_stands_for_its_only_segment_and_lists_several(tmp_path):
    (path := tmp_path / "a.mp4").touch()
    parts = [Video(name, str(path), end_seconds=1) for name in ("left", "right")]

    def run_of(videos):
        return Run(tmp_path, "", "laptop", Settings(), videos, {}, {str(path): "1"})

    assert id_of_file(run_of(parts[:1]), str(path)) == "left"
    with pytest.raises(InputError, match="Name one: left, right"):
        id_of_file(run_of(parts), str(path))


def test_an_exported_file_gives_the_same_windows_as_its_run(run, named_classes, tmp_path):
    name, path = run.videos[0].id, tmp_path / "all.h5"
    export_hdf5(run, path, None, ["decode", "i3d_rgb", "idt", "adapted", "descriptors"])
    found = inspect_json(path, name, "--html", tmp_path / "page.html")
    assert found["windows"] == inspect_json(run.folder, name)["windows"]
    assert (tmp_path / "page.html").read_text().count('class="plot"') == 2
    assert not [w for w in found["files"][0]["warnings"] if "missing" in w["message"]]


def test_classes_are_numbered_without_their_names_and_nan_has_none(tmp_path, monkeypatch):
    monkeypatch.setenv("HOTPOOL_WEIGHTS", str(tmp_path))
    logits = np.stack([np.log(1 + 398 * np.eye(400)[17]), np.full(400, np.nan)])
    arrays = {"logits": logits, "windows": np.ones((2, 3), int), "attention": [1, np.nan]}
    found = inspect_json(write_file(tmp_path / "f.h5", {"a": arrays}), "a")
    first, second = found["windows"]
    assert first["kinetics"]["i3d_rgb"][0] == {
        "name": "class 17",
        "probability": pytest.approx(0.5),
    }
    assert (second["attention"], second["kinetics"]) == (None, {"i3d_rgb": []})
    assert "hotpool weights" in found["notes"][0]


def test_a_video_is_shown_in_the_fold_that_tests_it_unless_one_is_named(tmp_path):
    synthetic_run(tmp_path, list("aaabbb"), list("ababbb"), folds=3)
    found = inspect_json(tmp_path, "clip-1")
    assert (found["fold"], found["role"], found["prediction"][0]["name"]) == ("split2", "test", "b")
    assert inspect_json(tmp_path, "clip-1", "--fold", "split3")["role"] == "train"
    assert {file["path"].split("/")[-2] for file in found["files"]} == {"features", "split2"}
    assert "split1, split2, split3" in inspect(tmp_path, "clip-1", "--fold", "x", status=2)


def test_the_page_draws_every_part_for_a_run_that_cached_no_flow(run, tmp_path):
    video = max(run.videos, key=lambda video: int(run.result("idt", video)["count"]))
    inspect(run.folder, video.id, "--html", tmp_path / "page.html")
    with visit(tmp_path / "page.html") as page:
        for strip in ("frames", "flow", "trajectories"):
            assert page.locator(f"#{strip} figure img").count() == 8
        assert "computed now" in page.inner_text("#flow")
        assert page.locator("#attention img, #spectrum img").count() == 2


def test_flow_that_is_computed_for_the_page_is_what_the_stage_would_cache(run):
    video = run.videos[0]
    results = video_in_run(run, video.id, None).results
    fields = flow_fields(open_clip(video, results, run.settings), run.settings, Machine())
    with_flow = {**results, "flow": Result({"flow": np.stack(list(fields))})}
    computed, cached = (strips_of_run(run, video, r)["flow"] for r in (results, with_flow))
    assert "As cached" in cached.note and np.min(cached.pictures) < 128
    np.testing.assert_array_equal(computed.pictures, cached.pictures)


def test_frames_and_tracks_of_a_resampled_segment_are_those_of_their_captions(tmp_path):
    path = write_video(tmp_path / "a.avi", numbered_frames(84), fps=50)
    video = Video("a", str(path), start_seconds=1.0)
    settings = Settings(video={"short_side": 48, "crop": 48, "region": "full"})
    run = SimpleNamespace(settings=settings, checksums={video.path: checksum(path)})
    # One track, in the red half, from the segment's frame 10 to its frame 25.
    points = np.linspace((0.1, 0.75), (0.4, 0.75), 16)[None]
    results = {
        "decode": Result(probe(path).to_arrays()),
        "flow": Result({"flow": np.zeros((17, 48, 64, 2), np.int8)}),
        "idt": Result({"points": points, "info": np.array([[25.0]]), "count": np.array(1)}),
    }

    strips = strips_of_run(run, video, results)

    numbers = range(52, 84, 4)
    assert strips["frames"].captions == [f"{number / 50:.2f} s" for number in numbers]
    assert list(map(frame_number, strips["frames"].pictures)) == list(numbers)
    drawn = [picture[180:, :, 1].max() > 100 for picture in strips["trajectories"].pictures]
    assert np.compress(drawn, numbers).tolist() == [64, 68, 72]


@pytest.mark.parametrize(("content", "note"), [(None, "cannot be read"), ("x", "has changed")])
def test_the_page_says_when_the_video_is_gone_and_draws_the_rest(run_copy, content, note):
    run, page = Run.load(run_copy), run_copy / "page.html"
    (path := run_copy.parent / "clips" / run.videos[0].id).unlink()
    if content:
        path.write_text(content)
    inspect(run_copy, run.videos[0].id, "--html", page)
    text = page.read_text()
    assert note in text and "cannot be computed without the video" in text
    assert text.count('class="plot"') == 2


def test_the_page_of_a_failed_video_gives_the_cause_as_text(tmp_path):
    synthetic_run(tmp_path, ["<b>"] * 3 + ["c"] * 3, ["c"] * 6, failed=[0])
    inspect(tmp_path, "clip-0", "--html", tmp_path / "page.html")
    text = (tmp_path / "page.html").read_text()
    assert "It failed in decode: no &lt;such&gt; file" in text and "began from features" in text
    assert "<strong>&lt;b&gt;</strong>" in text


def test_a_page_needs_a_video_and_never_replaces_data(tmp_path):
    path = write_file(tmp_path / "f.h5", {"a": {"pooled": np.eye(2)}})
    assert "need a VIDEO" in inspect(path, "--html", tmp_path / "page.html", status=2)
    assert "must end in .html" in inspect(path, "a", "--html", path, status=2)


def test_a_page_replaces_a_videos_page_and_keeps_any_other_file(tmp_path):
    path = write_file(tmp_path / "f.h5", {key: {"pooled": np.eye(2)} for key in "ab"})
    (page := tmp_path / "notes.html").write_text("<p>My notes")
    assert f"kept as {page}.bak1" in hotpool("inspect", path, "a", "--html", page)
    assert "kept" not in hotpool("inspect", path, "b", "--html", page)
    assert [kept.read_text() for kept in tmp_path.glob("*.bak*")] == ["<p>My notes"]
    assert "<h1>b</h1>" in page.read_text()


def test_flow_is_white_when_still_red_to_the_right_and_cyan_to_the_left():
    field = np.array([[[0, 0], [2, 0], [-9, 0], [1, 0]]])
    expected = [[255, 255, 255], [255, 0, 0], [0, 255, 255], [255, 128, 128]]
    assert flow_colours(field, 2)[0].tolist() == expected


def test_flow_is_shown_at_the_middles_of_eight_parts_and_scaled_in_pixels():
    flow = np.zeros((16, 4, 4, 2), np.int8)
    flow[1::2, ..., 0] = 127
    strip = strips_of_file({"flow": Result({"flow": flow})})["flow"]
    assert strip.captions == [f"frame {n}" for n in range(1, 16, 2)]
    assert "full colour is 20.0 pixels" in strip.note
    assert (np.array(strip.pictures) == [255, 0, 0]).all()


def test_a_track_is_drawn_where_it_lies_in_the_frame():
    picture = draw_tracks(np.zeros((40, 80, 3), np.uint8), [np.array([[0.1, 0.75], [0.5, 0.75]])])
    assert picture[30, 20].argmax() == 1 and picture[30, 40].argmax() == 0
    assert not picture[:26].any() and not picture[:, 45:].any()


@pytest.mark.parametrize(("size", "shape"), [((320, 240), (270, 360)), ((90, 180), (540, 270))])
def test_a_trajectory_shows_in_its_frames_shape_and_only_up_to_that_frame(size, shape):
    points = np.stack([np.linspace(0.1, 0.85, 16), np.full(16, 0.5)], axis=1)[None]
    mean = points[0].mean(axis=0)
    info = np.array([[31, *mean * size, 0, 0, 0, 1, *mean, 0]])
    idt = Result({"points": points, "info": info, "count": np.array(1)})
    strip = strips_of_file({"idt": idt})["trajectories"]
    pictures = dict(zip(strip.captions, strip.pictures, strict=True))
    assert pictures["frame 14"].shape[:2] == shape and not pictures["frame 14"].any()
    # It starts at frame 16, and moves by a twentieth of the width in each.
    drawn = np.flatnonzero(pictures["frame 22"].any(axis=(0, 2)))
    assert drawn.max() == pytest.approx(0.4 * shape[1], abs=3.5)
