"""Settings under which a run finishes, and learns nothing."""

import numpy as np

from tests.running import hotpool
from tests.tasks.made_up import write_input


def test_a_head_whose_loss_hardly_falls_warns(tmp_path):
    command = "run", write_input(tmp_path, "multilabel", 40), "--out", tmp_path / "r"
    flags = "--set=task=multilabel", "--set=head.solver=adam", "--set=adapt.enabled=false"
    assert "split: the head's training loss fell by less" in hotpool(*command, *flags)
    assert "may have learned little" in hotpool("status", tmp_path / "r")
    assert "may have learned little" in hotpool("predict", tmp_path / "r", tmp_path / "3.npy")
    assert "Warning" not in hotpool(*command, *flags, "--set=head.learning_rate=0.3")


def test_a_single_window_that_is_centred_warns(tmp_path):
    manifest = write_input(tmp_path, "multilabel", 20)
    np.save(tmp_path / "3.npy", np.load(tmp_path / "3.npy")[:1])
    flags = "--set=task=multilabel", "--set=pooling.center=true"
    output = hotpool("run", manifest, "--out", tmp_path / "r", *flags)
    assert "Warning: 3.npy: its descriptor is zero" in output
