import numpy as np
import pytest

import hotpool
from hotpool.errors import InputError, VideoError
from tests.api.commands import invoke
from tests.running import TINY

SMALL = {"video.short_side": 32, "video.crop": 32, "i3d.precision": "float32"}


def test_extracted_features_equal_the_cached_ones(run):
    video = run.videos[2]
    cached = hotpool.open(run.folder).features(video.id)
    for found in (
        hotpool.extract(video.path, TINY),
        hotpool.extract(video.path, **TINY),
        hotpool.extract(video.path, settings=run.settings),
    ):
        assert found.keys() == cached.keys()
        for name, arrays in found.items():
            assert arrays.keys() == cached[name].keys()
            for array in arrays:
                np.testing.assert_allclose(arrays[array], cached[name][array], 1e-4, 1e-4)


def test_a_true_rate_sets_the_seconds(run):
    path, settings = run.videos[0].path, SMALL | {"video.fps": "native", "idt.enabled": False}
    slow, quick = (hotpool.extract(path, settings, fps=fps)["i3d_rgb"] for fps in (10, 20))
    np.testing.assert_allclose(slow["seconds"], 2 * quick["seconds"])


@pytest.mark.slow
def test_the_features_preset_gives_dense_rgb_and_flow_and_nothing_else(run, make_run, tmp_path):
    manifest = tmp_path / "videos.csv"
    manifest.write_text(f"video,label\n{run.videos[0].path},a\n{run.videos[-1].path},b\n")
    dense = make_run(manifest, tmp_path / "run", {"preset": "features", **SMALL})
    assert not dense.folds
    assert dense.needed() == ["decode", "boxes", "i3d_rgb", "i3d_flow"]
    invoke("export", dense.folder, "--npy", "--out", tmp_path / "npy")
    found = hotpool.extract(run.videos[0].path, SMALL, preset="features")
    assert found["i3d_flow"]["windows"].tolist() == [[first, 16, 1] for first in (0, 4, 8, 12)]
    both = np.hstack([found["i3d_rgb"]["pooled"], found["i3d_flow"]["pooled"]])
    np.testing.assert_allclose(np.load(tmp_path / "npy" / "bounce_00.npy"), both, 1e-4, 1e-4)


def test_bad_input_raises_the_public_errors(seeded, tmp_path):
    (empty := tmp_path / "empty.mp4").touch()
    with pytest.raises(InputError, match=r"did you mean windows\.stride"):
        hotpool.extract(empty, windows={"strid": 4})
    with pytest.raises(VideoError, match="no file at"):
        hotpool.extract(tmp_path / "absent.mp4", TINY)
    with pytest.raises(VideoError, match=r"empty\.mp4: the file is empty"):
        hotpool.extract(empty, TINY)
    with pytest.raises(InputError, match="preset=NAME"):
        hotpool.extract(empty, "laptop")
