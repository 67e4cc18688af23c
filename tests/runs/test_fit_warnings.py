"""Settings under which a run finishes, and learns nothing."""

from unittest.mock import MagicMock

import numpy as np
import pytest
import torch
from sklearn.linear_model import Ridge
from sklearn.preprocessing import normalize

from hotpool.api.model import Model
from hotpool.learning.losses import BinaryCrossEntropy
from hotpool.runs.run import Run
from hotpool.steps.base import Example, Machine, Training
from hotpool.steps.train import FitHead
from tests.learning.fitting import MemoryCheckpoint, settings_with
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


@pytest.mark.slow
def test_a_row_whose_descriptors_are_erased_is_named(tmp_path):
    flags = "--set=task=multilabel", "--set=pooling.operator=hdp"
    hotpool("run", write_input(tmp_path, "multilabel", 20), "--out", tmp_path / "r", *flags)
    said = hotpool("compare", tmp_path / "r", "--vary=pooling.strength=0.1,100", "--seeds=1")
    assert "In 'pooling.strength=100', for some video, its descriptor is zero" in said


def write_sizes(folder, labels):
    """Features that differ only in size, which rows of unit length do not show."""
    rows = []
    for number in range(30):
        np.save(folder / f"{number}.npy", np.full((4, 1), 5.0 + 3 * (number % 3) + number / 100))
        rows.append(f"{number}.npy,{labels[number % 3]}")
    (folder / "m.csv").write_text("\n".join(["video,label", *rows]))
    return "run", folder / "m.csv", "--out", folder / "r", "--set=adapt.enabled=false"


def test_a_head_of_parts_that_learns_nothing_warns(tmp_path):
    command = *write_sizes(tmp_path, "abb"), "--set=head.solver=parts"
    assert "training videos of 'a' mostly wrong" in hotpool(*command)
    assert "mostly wrong" not in hotpool(*command, "--set=head.poolings=[mean,raw_mean]")


@pytest.mark.parametrize("solver", ["ridge", "parts"])
def test_a_head_that_gives_every_video_every_class_warns(tmp_path, solver):
    command = *write_sizes(tmp_path, ["p", "q", "p;q"]), "--set=task=multilabel"
    said = hotpool(*command, f"--set=head.solver={solver}")
    assert "'p', 'q' mostly wrong, or those without it" in said


def spoil(path, value):
    features = np.load(path)
    features[0, 0] = value
    np.save(path, features)


def test_a_fill_value_is_named_in_a_run_its_export_and_a_prediction(tmp_path):
    manifest = write_input(tmp_path, "multilabel", 20)
    spoil(tmp_path / "3.npy", -1e7)
    warning = "3.npy: has a value over 1,000 times"
    assert warning in hotpool("run", manifest, "--out", tmp_path / "r", "--set=task=multilabel")
    assert warning in hotpool("predict", tmp_path / "r", tmp_path / "3.npy")
    hotpool("export", tmp_path / "r", "--out", tmp_path / "e.h5")
    flags = "--set=task=multilabel", "--until=i3d"
    assert warning in hotpool("run", tmp_path / "e.h5", "--out", tmp_path / "again", *flags)


@pytest.mark.parametrize(("value", "sample"), [(1e22, 100), (1e22, 20), (1e12, 20)])
def test_a_head_that_a_fill_value_would_make_nan_stops_the_run(tmp_path, value, sample):
    manifest = write_input(tmp_path, "regress", 40)
    for number in range(4):
        spoil(tmp_path / f"{number}.npy", value)
    flags = "--set=task=regress", "--set=head.poolings=[raw_mean]", f"--set=head.sample={sample}"
    said = hotpool("run", manifest, "--out", tmp_path / "r", *flags, status=2)
    assert "the head cannot be fitted" in said and "3.npy: has a value over" in said


def test_features_that_overflow_the_head_give_no_prediction(tmp_path):
    manifest = write_input(tmp_path, "regress", 20)
    for path in tmp_path.glob("*.npy"):
        np.save(path, 1e-6 * np.load(path))
    flags = "--set=task=regress", "--set=head.poolings=[raw_mean]"
    hotpool("run", manifest, "--out", tmp_path / "r", *flags)
    spoil(tmp_path / "new.npy", 3e38)
    said = hotpool("predict", tmp_path / "r", tmp_path / "new.npy", status=3)
    assert "too large for the head" in said


def test_features_that_are_near_zero_between_bursts_are_no_fill_values(tmp_path):
    manifest = write_input(tmp_path, "multilabel", 20)
    np.save(tmp_path / "3.npy", 1e-6 * np.load(tmp_path / "3.npy"))
    spoil(tmp_path / "3.npy", 12)
    flags = "--set=task=multilabel", "--until=i3d"
    assert "fill value" not in hotpool("run", manifest, "--out", tmp_path / "r", *flags)


def test_labels_whose_points_may_mark_thousands_are_named(tmp_path):
    labels = ["700", "1.363", "2.050", "1.200"]
    for number in range(4):
        np.save(tmp_path / f"{number}.npy", np.full((9, 8), 1.0 + number))
    rows = (f"{number}.npy;{label}" for number, label in enumerate(labels))
    (tmp_path / "m.csv").write_text("\n".join(["video;label", *rows]))
    flags = "--out", tmp_path / "r", "--set=task=regress", "--dry-run"
    assert "If it marks thousands" in hotpool("run", tmp_path / "m.csv", *flags)


def test_ridge_with_one_epoch_warns_of_its_probabilities(tmp_path):
    command = "run", write_input(tmp_path, "multilabel", 20), "--out", tmp_path / "r"
    flags = "--set=task=multilabel", "--set=head.solver=ridge", "--set=adapt.enabled=false"
    assert "Raise head.epochs" in hotpool(*command, *flags, "--set=head.epochs=1")


@pytest.mark.parametrize("task", ["classify", "regress"])
def test_a_ridge_head_that_is_far_from_the_exact_one_warns(task):
    random = np.random.default_rng(0)
    labels = np.arange(150) % 3
    vectors = normalize(random.normal(size=(150, 48)) + 2 * np.eye(48)[labels])
    training = [
        Example(str(label), None, {"describe": {"descriptor": vector}})
        for label, vector in zip(labels, vectors, strict=True)
    ]
    targets = np.eye(3)[labels] if task == "classify" else labels[:, None]

    def likeness_and_warnings(c, epochs):
        changes = {"head__solver": "ridge", "head__c": c, "head__epochs": epochs}
        step = FitHead(settings_with(task=task, source="features", **changes))
        fit = step.fit(Training(training, [], {}, MemoryCheckpoint()), Machine())
        exact = Ridge(1 / c).fit(vectors, targets).coef_.reshape(-1, 48)[0]
        return np.corrcoef(fit["output.weight"][0], exact)[0, 1], step.fit_warnings(fit)

    likeness, [warning] = likeness_and_warnings(100, 12)
    assert likeness < 0.9 and "had not converged" in warning
    for c, epochs in (2, 12), (100, 120):
        likeness, warnings = likeness_and_warnings(c, epochs)
        assert likeness > 0.98 and not warnings


@pytest.mark.parametrize(
    ("signal", "small", "warns"), [(5, 9, True), (0, 9, False), (5, 90, False)]
)
def test_a_small_class_that_ridge_can_tell_but_never_predicts_is_named(signal, small, warns):
    labels = np.repeat([0, 1], [180, small])
    vectors = np.random.default_rng(0).normal(size=(len(labels), 400)) + 1.5
    vectors[:, 0] += 2 * signal * labels
    training = [
        Example("ab"[label], None, {"describe": {"descriptor": vector}})
        for label, vector in zip(labels, vectors, strict=True)
    ]
    step = FitHead(
        settings_with(source="features", head__solver="ridge", head__c=5, head__epochs=4)
    )
    fit = step.fit(Training(training, [], {}, MemoryCheckpoint()), Machine())
    assert ("can tell 'b' from the rest" in "".join(step.fit_warnings(fit))) == warns


def test_a_warning_about_the_dictionary_reaches_the_run_and_its_model(run_copy, monkeypatch):
    monkeypatch.setattr("hotpool.steps.dictionary.LEAST_EACH", 10**6)
    assert "split: 4 Gaussians were fitted to only" in hotpool("status", run_copy)
    assert "4 Gaussians" in "".join(Model.of_run(Run.load(run_copy), "split").warnings)


def test_a_class_that_every_video_has_is_not_weighed_down_to_balance_it():
    train = MagicMock(labels=torch.tensor([[1.0, 1], [1, 0], [1, 0], [1, 0]]), __len__=lambda _: 4)
    assert BinaryCrossEntropy().class_weights(train, 2, balanced=True).tolist() == [1, 3]
