import h5py
import numpy as np
import pytest

from hotpool.datasets.catalog import Video
from hotpool.settings import Settings
from hotpool.steps import imported
from hotpool.steps.base import Machine
from hotpool.store.result import Result


def test_each_row_of_an_array_becomes_a_window(tmp_path):
    np.save(tmp_path / "a.npy", np.eye(2, 3))
    [step] = imported.steps(Settings(source="features"))
    result = step.load({}, Machine())(Video("a", str(tmp_path / "a.npy")), {})
    np.testing.assert_array_equal(result["pooled"], np.eye(2, 3, dtype=np.float32), strict=True)
    assert result["windows"].tolist() == [[0, 1, 1], [1, 1, 1]]


def test_videos_have_no_imported_step():
    assert imported.steps(Settings(source="videos")) == []


def test_the_layout_is_applied_and_enters_the_key_only_when_it_is_set(tmp_path):
    np.save(tmp_path / "a.npy", np.eye(2, 3))
    [usual] = imported.steps(Settings(source="features"))
    [step] = imported.steps(Settings(source="features", reading={"feature_layout": "windows_last"}))
    assert usual.identity() == {} != step.identity()
    result = step.load({}, Machine())(Video("a", str(tmp_path / "a.npy")), {})
    np.testing.assert_array_equal(result["pooled"], np.eye(3, 2))


def test_exported_windows_keep_their_times(tmp_path):
    windows, seconds = [[0, 16, 1], [0, 16, 2]], [[0, 0.64], [0, 1.28]]
    with h5py.File(tmp_path / "e.h5", "w") as file:
        file.update({"a/i3d_rgb.pooled": np.eye(2), "a/windows": windows, "a/seconds": seconds})
    [step] = imported.steps(Settings(source="features"))
    result = step.load({}, Machine())(Video("a", str(tmp_path / "e.h5"), member="a"), {})
    assert (result["windows"].tolist(), result["seconds"].tolist()) == (windows, seconds)


@pytest.mark.parametrize(
    ("rows", "warned"),
    [
        ([[1, 0], [0, 1]], False),
        ([[1, 0], [0, 1], [0, 0]], True),
        ([[0, 0], [0, 1], [0, 0]], False),
        ([[0, 0], [0, 0]], True),
    ],
)
def test_rows_of_zeros_are_taken_for_padding_only_where_all_are_at_the_end(rows, warned):
    [step] = imported.steps(Settings(source="features"))
    assert bool(step.warnings(None, Result({"pooled": np.array(rows)}))) == warned
