import numpy as np
import pytest
from pydantic import ValidationError

from hotpool.datasets.catalog import Video
from hotpool.settings import Settings
from hotpool.steps.decode import open_clip
from hotpool.steps.views import clip_views, view_identity, view_inputs
from hotpool.video.probe import probe
from tests.video.writing import numbered_frames, write_video


@pytest.mark.parametrize(
    ("region", "rectangle"),
    [
        ("center", (44, 14, 32, 32)),
        ("full", (0, 0, 120, 60)),
        ((0.5, 0, 1, 0.5), (60, 0, 60, 30)),
        ("person", (0, 12, 36, 36)),
    ],
)
def test_the_region_chooses_the_pixels(tmp_path, region, rectangle):
    settings = Settings(video={"region": region, "short_side": 60, "crop": 32, "flip": True})
    path = write_video(tmp_path / "a.avi", numbered_frames(2, (64, 32)))
    results = {
        "decode": probe(path).to_arrays(),
        "boxes": {"boxes": np.array([[0, 0.25, 0.1, 0.75]]), "spans": np.array([[0, 1]])},
    }
    inputs = {name: results[name] for name in view_inputs(settings)}
    clip = open_clip(Video("a", str(path)), inputs, settings)
    views = clip_views(clip, inputs, settings)
    assert views.rectangles == [rectangle]
    assert views(next(clip.frames(clip.resized(60)))).shape == (2, 32, 32, 3)


def test_identity_follows_only_what_changes_the_pixels():
    plain = view_identity(Settings())
    same = Settings(video={"decoder": "pyav", "timeout_seconds": 5}, windows={"rates": (3, 2, 1)})
    assert view_identity(same) == plain
    changes = {
        "fps": 30,
        "short_side": 240,
        "crop": 160,
        "region": "full",
        "crops": 3,
        "flip": True,
    }
    for name, value in changes.items():
        assert view_identity(Settings(video={name: value})) != plain
    for name, value in {"lengths": [16], "rates": [1], "stride": 4}.items():
        assert view_identity(Settings(windows={name: value})) != plain


@pytest.mark.parametrize(
    ("video", "message"),
    [
        ({"crop": 300}, "cannot exceed short_side"),
        ({"region": "full", "crops": 3}, "need region: center"),
        ({"region": (10, 10, 200, 200)}, "as fractions"),
    ],
)
def test_crops_that_cannot_be_cut_are_refused(video, message):
    with pytest.raises(ValidationError, match=message):
        Settings(video=video)
