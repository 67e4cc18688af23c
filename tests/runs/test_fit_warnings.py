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


def test_descriptors_that_heat_diffusion_erases_are_warned_of(tmp_path):
    command = "run", write_input(tmp_path, "multilabel", 20), "--out", tmp_path / "r"
    flags = "--set=task=multilabel", "--set=pooling.operator=hdp"
    assert "heat diffusion erases" not in hotpool(*command, *flags)
    assert "heat diffusion erases" in hotpool(*command, *flags, "--set=pooling.strength=100")


def test_a_row_whose_descriptors_are_erased_is_named(tmp_path):
    flags = "--set=task=multilabel", "--set=pooling.operator=hdp"
    hotpool("run", write_input(tmp_path, "multilabel", 20), "--out", tmp_path / "r", *flags)
    said = hotpool("compare", tmp_path / "r", "--vary=pooling.strength=0.1,100", "--seeds=1")
    assert "In 'pooling.strength=100', for some video, its descriptor is zero" in said
