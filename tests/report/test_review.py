import csv
import os
from base64 import b64decode

import cv2
import numpy as np
import pytest

from hotpool.report import review
from hotpool.runs.run import Run
from tests.report.browser import visit
from tests.report.synthetic import synthetic_run
from tests.review.made_up import arena_frames, write_clip
from tests.running import hotpool, write_tiny_config

SHOWN_FRAME = """(image, share) => {
    const [flip] = image.getAnimations();
    flip.pause();
    flip.currentTime = share * flip.effect.getTiming().duration;
    return parseFloat(getComputedStyle(image).objectPosition);
}"""


@pytest.fixture(scope="module")
def folder(built_once, seeded_weights):
    """The test clip copy.mp4 is 0.avi, and a segment of new.mp4 has no label."""

    def fill(root):
        rows = [("id", "video", "label", "split", "start", "end")]
        for n in range(8):
            write_clip(root / f"{n}.avi", arena_frames(n + 1, 20))
            rows.append((f"{n}.avi", f"{n}.avi", "ab"[n % 2], "train" if n < 6 else "test", "", ""))
        write_clip(root / "copy.mp4", arena_frames(1, 20), (96, 72), "libx264")
        write_clip(root / "new.mp4", arena_frames(99, 100), codec="libx264")
        rows += [("copy", "copy.mp4", "a", "test", "", ""), ("new", "new.mp4", "", "", 2, 2.8)]
        with (root / "clips.csv").open("w", newline="") as file:
            csv.writer(file).writerows(rows)
        off = {"enabled": False}
        config = write_tiny_config(root / "tiny.yaml", idt=off, adapt=off)
        environment = os.environ | {"HOTPOOL_WEIGHTS": str(seeded_weights)}
        hotpool(
            "run", root / "clips.csv", "--out", root / "run", "--config", config, env=environment
        )

    return built_once("reviewed", fill)


@pytest.mark.slow
def test_a_copy_moves_beside_its_original_and_a_click_plays_the_file_or_says_why_not(folder):
    with visit(folder / "run/report.html", [folder / "new.mp4", folder / "0.avi"]) as page:
        assert page.locator("#review-duplicate span").all_inner_texts() == ["copy", "0.avi"]
        image = page.locator("#review-duplicate img").first
        jpeg = np.frombuffer(b64decode(image.get_attribute("src").split(",")[1]), np.uint8)
        assert cv2.imdecode(jpeg, cv2.IMREAD_COLOR).shape == (120, 12 * 160, 3)
        places = [image.evaluate(SHOWN_FRAME, share) for share in (0.01, 0.55, 0.99)]
        assert places == pytest.approx([0, 100 * 6 / 11, 100], abs=0.01)

        page.click("#review-unlabelled button")
        page.wait_for_function("() => player.secondOf('new') >= 2.8")
        video = page.locator("#player video")
        assert video.evaluate("video => video.played.start(0)") == pytest.approx(2, abs=0.1)
        page.wait_for_function("video => video.paused", arg=video.element_handle())
        assert not video.evaluate("video => video.ended")

        page.click("#player button")
        page.get_by_label("Play 0.avi").last.click()
        page.locator("#player-problem").wait_for()
        assert "(mpeg4 in avi)" in page.inner_text("#player-problem")


@pytest.mark.slow
def test_a_slow_disk_costs_the_pictures_and_not_the_lists(folder, monkeypatch):
    monkeypatch.setattr(review, "MOST_SECONDS", 0)
    section = review.review_section(Run.load(folder / "run"))
    [(video, preview)] = section.lists["unlabelled"].cards[0].clips
    assert (video.id, preview.image, preview.start_seconds) == ("new", None, 2)
    assert "time ran out" in section.notes[0]


def test_a_huge_run_is_left_to_the_command(tmp_path, monkeypatch):
    monkeypatch.setattr(review, "MOST_VIDEOS", 4)
    section = review.review_section(synthetic_run(tmp_path, [None] * 5, []))
    assert section == ({}, ["The report reviews runs of up to 4 videos."])
