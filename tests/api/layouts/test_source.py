from types import SimpleNamespace

import numpy as np

from hotpool.api.layouts import source


def test_a_recording_that_is_written_in_blocks_keeps_its_rows_and_columns(tmp_path, monkeypatch):
    monkeypatch.setattr(source, "BLOCK_ROWS", 2)
    stored = np.array([[0, 5], [1, 6], [2, 7], [3, 8]])
    steps = SimpleNamespace(widths=[1, 1], rows=lambda start, stop: stored[start:stop])
    source.write_features(tmp_path / "rows.npy", steps, np.arange(4))
    assert np.load(tmp_path / "rows.npy").tolist() == stored.tolist()
    source.write_features(tmp_path / "frames.npy", steps, np.array([0, 0, 1, 3, 3]), True)
    assert np.load(tmp_path / "frames.npy").tolist() == [[0, 0, 1, 3, 3], [5, 5, 6, 8, 8]]
