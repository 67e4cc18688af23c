from dataclasses import replace

import numpy as np
import pytest
import torch

from hotpool.video.clip import Clip
from hotpool.video.probe import probe
from hotpool.video.view_blocks import decoded_views, frames_for
from hotpool.video.views import Rectangle, Views, fixed_crops
from tests.video.writing import write_video

SIZE = 340, 256


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    frames = np.random.default_rng(0).integers(0, 256, (16, 48, 64, 3), np.uint8)
    path = write_video(tmp_path_factory.mktemp("blocks") / "a.avi", frames)
    return Clip.cut(path, probe(path), 30)


@pytest.mark.parametrize(
    "views",
    [
        Views(fixed_crops(SIZE, 224, 1), 224),
        Views(fixed_crops(SIZE, 224, 5), 224, flip=True),
        Views([Rectangle(5, 7, 100, 60)], 32),
    ],
    ids=["several blocks", "a frame larger than a block", "part of a block"],
)
def test_they_are_the_views_of_the_clips_frames(clip, views):
    expected = [views(frame) for frame in clip.frames(SIZE)]
    np.testing.assert_array_equal(list(decoded_views(clip, SIZE, views)), expected, strict=True)


@pytest.mark.parametrize(
    ("size", "changes", "is_left_to_the_card"),
    [
        ((85, 64), {}, True),
        ((53, 40), {}, True),
        ((32, 24), {}, False),
        ((48, 64), {"rotation": 90, "width": 48, "height": 64}, False),
        ((96, 48), {"pixel_aspect": 2.0, "width": 128}, False),
        ((85, 64), {"reading": 1}, True),
        ((85, 64), {"reading": 1, "regular": False}, False),
    ],
    ids=[
        "enlarged",
        "a little smaller",
        "much smaller",
        "turned",
        "wide pixels",
        "old record",
        "old record whose size may change",
    ],
)
def test_a_card_gets_the_views_that_a_cpu_does(clip, size, changes, is_left_to_the_card):
    clip = replace(clip, record=replace(clip.record, **changes), decoder="pyav")
    views = Views(fixed_crops(size, 20, 3), 20, flip=True)
    frames, finish = frames_for("cuda", clip, size, views)
    found = torch.from_numpy(np.stack(list(frames)))
    assert (finish is not None) == is_left_to_the_card
    expected = list(frames_for("cpu", clip, size, views)[0])
    np.testing.assert_array_equal(finish(found) if finish else found, expected)
