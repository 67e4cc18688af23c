import numpy as np

from hotpool.datasets.catalog import Video
from hotpool.settings import Settings
from hotpool.steps import imported
from hotpool.steps.base import Machine


def test_each_row_of_an_array_becomes_a_window(tmp_path):
    np.save(tmp_path / "a.npy", np.eye(2, 3))
    [step] = imported.steps(Settings(source="features"))
    result = step.load({}, Machine())(Video("a", str(tmp_path / "a.npy")), {})
    np.testing.assert_array_equal(result["pooled"], np.eye(2, 3, dtype=np.float32), strict=True)
    assert result["windows"].tolist() == [[0, 1, 1], [1, 1, 1]]


def test_videos_have_no_imported_step():
    assert imported.steps(Settings(source="videos")) == []
