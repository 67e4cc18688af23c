import shutil

import cv2
import numpy as np
import pytest

from hotpool.datasets.catalog import Video
from hotpool.settings import Settings
from hotpool.steps import boxes, decode, dictionary, encode, idt
from hotpool.steps.base import Machine
from hotpool.store.result import Result
from tests.trajectories.scenes import extract, scene
from tests.video.writing import write_video


def write(path, grey, fps=25):
    return write_video(path, np.repeat(grey[..., None], 3, axis=-1), fps)


def run(path, box_file=None, **options):
    settings = Settings(idt={"flow": "dis", **options})
    video, inputs = Video(path.name, str(path), boxes=box_file), {}
    for module in decode, boxes, idt:
        (step,) = module.steps(settings)
        inputs[step.name] = Result.gather(step.load({}, Machine())(video, inputs))
    return inputs["idt"]


@pytest.fixture(scope="module")
def moving(tmp_path_factory):
    return write(tmp_path_factory.mktemp("idt") / "a.avi", scene(20, patch=(2, 1)), fps=50)


def test_trajectories_are_found_at_the_native_rate(moving):
    result = run(moving)

    count = result["count"].item()
    assert count > 100 and not idt.Idt(Settings()).warnings(None, result)
    assert result["info"][:, 0].max() == 19
    assert {name: (array.shape, array.dtype) for name, array in result.items()} == {
        "info": ((count, 10), np.float32),
        "points": ((count, 16, 2), np.float16),
        "descriptors": ((count, 426), np.float16),
        "count": ((), np.int64),
    }


def test_a_cap_keeps_the_true_count_and_the_same_sample_under_another_name(moving, tmp_path):
    copy = shutil.copy(moving, tmp_path / "b.avi")

    whole, capped = run(moving), run(moving, max_trajectories=30)

    assert capped["count"] == whole["count"]
    kept = {row.tobytes() for row in capped["descriptors"]}
    assert len(kept) == 30
    assert kept < {row.tobytes() for row in whole["descriptors"]}
    assert (run(copy, max_trajectories=30)["descriptors"] == capped["descriptors"]).all()


def test_frames_are_shrunk_but_never_enlarged(moving):
    for short_side, height in (90, 90), (360, 120):
        info = run(moving, short_side=short_side)["info"]
        np.testing.assert_allclose(info[:, 2] / info[:, 8], height, rtol=1e-5)


@pytest.mark.parametrize("cap", [None, 10])
def test_a_short_video_gives_empty_arrays(tmp_path, cap):
    result = run(write(tmp_path / "a.avi", scene(2)), max_trajectories=cap)

    assert (result["count"], result.shape("descriptors")) == (0, (0, 426))
    assert idt.Idt(Settings()).warnings(None, result) == [idt.NONE_FOUND]


@pytest.mark.parametrize("options", [{"idt": {"enabled": False}}, {"source": "features"}])
def test_no_step_runs_when_switched_off_or_without_videos(options):
    assert not any(module.steps(Settings(**options)) for module in (idt, dictionary, encode))


def test_the_chosen_flow_and_each_frames_own_boxes_reach_the_tracker(tmp_path):
    grey = scene(16, size=(96, 64), pan=2)
    # From the ninth frame on a person hides the background, so the pan is no longer taken out.
    (file := tmp_path / "a.bb").write_text("".join(f"{n + 1} 0 0 96 64 1\n" for n in range(8, 16)))
    people = [np.array([[0, 0, 1, 1]])[: n >= 8] for n in range(16)]
    (folder := tmp_path / "lossless").mkdir()
    for number, frame in enumerate(grey):
        cv2.imwrite(folder / f"{number}.png", frame)

    found = run(folder, str(file))["descriptors"]

    assert len(found) > 50
    np.testing.assert_array_equal(found, extract(grey, "dis", people).descriptors)
