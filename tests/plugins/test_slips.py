"""Slips that raise no error in a plug-in, and would give wrong results."""

import random
from pathlib import Path
from typing import ClassVar

import numpy as np
import pytest
import torch
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from torch import nn

from hotpool.backbones.plugin import PluginBackbone
from hotpool.errors import InputError
from hotpool.learning.poolings import PluginPooling
from hotpool.plugins import Plugin
from hotpool.settings import loading
from hotpool.steps.graph import all_steps
from tests.plugins.commands import run
from tests.plugins.test_backbones import Colours, like
from tests.plugins.test_heads import LABELS, VECTORS, head
from tests.plugins.test_steps import SETTINGS, Length, Typical, making

DRAWING_POOLING = """
import random, numpy, torch
shift = torch.randn(3) + numpy.random.rand() + random.random()
def entry(vectors, weights):
    return vectors.mean(0) + shift
"""
DRAWING_BACKBONE = """
import torch
from tests.plugins.test_backbones import Colours
{seeding}
class entry(Colours):
    def __init__(self, device):
        self.change = torch.nn.{layer}
"""


def pooled(name="theirs"):
    weights = torch.ones(len(VECTORS))
    return PluginPooling(Plugin("pooling", name))(torch.tensor(VECTORS), weights, weights.bool())


def drawn_weights(name="theirs"):
    return PluginBackbone(Plugin("backbone", name), "cpu", 8)._model.change.weight


@pytest.mark.parametrize("layer", ["Linear(6, 4)", "LazyLinear(4)"])
def test_a_backbones_untrained_layer_is_the_same_each_time_it_is_made(install, layer):
    source = DRAWING_BACKBONE.format(seeding="", layer=layer)
    install(backbone={"theirs": source, "twin": source})
    first = drawn_weights()
    torch.rand(1)
    assert torch.equal(drawn_weights(), first) and torch.equal(drawn_weights("twin"), first)


def test_a_backbone_is_seeded_although_its_module_also_has_steps(install, tmp_path):
    source = DRAWING_BACKBONE.format(seeding="steps = lambda settings: []", layer="Linear(6, 4)")
    install(backbone={"theirs": source, "twin": source})
    with (tmp_path / "site/lab.dist-info/entry_points.txt").open("a") as entries:
        entries.write("\n[hotpool.steps]\ntheirs = lab_module_0:steps")
    named = {"plugins.backbones": ["theirs"], "plugins.steps": ["theirs"]}
    all_steps(loading.changed(SETTINGS, named, "the test"))
    assert torch.equal(drawn_weights(), drawn_weights("twin"))


def test_a_seed_that_a_backbones_module_sets_decides_its_layer(install):
    source = DRAWING_BACKBONE.format(seeding="torch.manual_seed(42)", layer="Linear(6, 4)")
    install(backbone={"theirs": source})
    drawn = drawn_weights()
    torch.manual_seed(42)
    assert torch.equal(drawn, nn.Linear(6, 4).weight)


def test_what_a_module_draws_is_the_same_at_each_import_and_the_callers_draws_go_on(install):
    install(pooling={"theirs": DRAWING_POOLING, "twin": DRAWING_POOLING})
    first = pooled()
    random.seed(7), np.random.seed(7), torch.manual_seed(7)
    assert torch.equal(pooled("twin"), first)
    assert random.random() == random.Random(7).random()
    assert np.random.rand() == np.random.RandomState(7).rand()
    assert torch.rand(1) == torch.rand(1, generator=torch.Generator().manual_seed(7))


def test_a_backbone_with_slight_noise_is_refused(install):
    install(
        backbone={"theirs": like(Colours, change=lambda _, f: f + 0.01 * f * torch.rand_like(f))}
    )
    with pytest.raises(InputError, match="other features for the same window"):
        PluginBackbone(Plugin("backbone", "theirs"), "cpu", 8)


def test_a_pooling_with_dropout_is_refused(install):
    install(pooling={"theirs": lambda vectors, _: nn.functional.dropout(vectors).mean(0)})
    with pytest.raises(InputError, match="another descriptor for the same vectors"):
        pooled()


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("os.chdir('..')", "the working folder"),
        ("torch.set_default_dtype(torch.double)", "torch's"),
    ],
)
def test_a_change_to_the_process_is_named_and_undone(install, line, cause):
    install(pooling={"theirs": f"import os, torch\n{line}\n{DRAWING_POOLING}"})
    folder = Path.cwd()
    with pytest.raises(InputError, match=f"plug-in theirs .* changed {cause}"):
        pooled()
    assert (Path.cwd(), torch.get_default_dtype()) == (folder, torch.float32)


def test_gradients_that_a_module_turns_off_are_on_for_the_other_steps(install):
    install(pooling={"theirs": f"{DRAWING_POOLING}\ntorch.set_grad_enabled(False)"})
    pooled()
    assert torch.is_grad_enabled()


class Remembering(LogisticRegression):
    memory: ClassVar = []

    def fit(self, vectors, labels):
        self.memory.append(vectors)
        return super().fit(vectors, labels)


class Unsorted(LogisticRegression):
    def fit(self, vectors, labels):
        super().fit(vectors, 2 - labels).classes_ = np.array([2, 1, 0])
        return self


class Centring(LogisticRegression):
    def predict_proba(self, vectors):
        return super().predict_proba(vectors - vectors.mean(0))


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (Remembering, "adds to Remembering.memory"),
        (lambda: make_pipeline(Remembering()), "adds to Remembering.memory"),
        (Unsorted, r"in the order of `np.unique\(y\)`, and has \[2, 1, 0\]"),
        (Centring, "came again, one at a time"),
    ],
)
def test_a_head_whose_scores_would_mislead_is_refused(install, make, cause):
    install(head={"theirs": make})
    with pytest.raises(InputError, match=cause):
        head().fit(VECTORS, LABELS)


def test_a_head_that_is_always_the_same_object_forgets_the_fold_before(install):
    forest = RandomForestClassifier(5, warm_start=True)
    install(head={"theirs": lambda: forest})
    head().fit(VECTORS, LABELS)
    (second := head()).fit(VECTORS, 2 - LABELS)
    assert (second.probabilities(VECTORS).argmax(1) == 2 - LABELS).mean() > 0.9


def test_a_head_that_changes_its_input_is_still_plain_arrays(install):
    class Shifting(LogisticRegression):
        def predict_proba(self, vectors):
            vectors -= [2, 0, 0]
            return super().predict_proba(vectors)

    install(head={"theirs": Shifting})
    assert head().fit(VECTORS, LABELS)[1]


def test_a_head_that_learned_nothing_is_warned_of(install, features, tmp_path):
    install(head={"theirs": DummyClassifier})
    said = " ".join(run(features, tmp_path / "run", "head.solver=theirs", until=None).split())
    assert "gets even its training videos" in said and "head.c" not in said


def test_each_fold_is_fitted_by_a_new_object(install):
    def fit(step, training, machine):
        step.folds = getattr(step, "folds", 0) + 1
        return {"folds": step.folds}

    install(steps=making(Length, like(Typical, fit=fit)))
    step = all_steps(SETTINGS)["typical"]
    assert [piece["folds"] for _ in range(2) for piece in step.fit(None, None)] == [1, 1]


def test_a_head_may_hold_a_module_and_make_its_part_as_it_is_fitted(install):
    class Wrapping(DummyClassifier):
        def __init__(self, base=None):
            self.base, self.library = base, np

        def fit(self, vectors, labels):
            self.base = LogisticRegression().fit(vectors, labels)

        def predict_proba(self, vectors):
            return self.base.predict_proba(vectors)

    install(head={"theirs": Wrapping})
    (fitted := head()).fit(VECTORS, LABELS)
    assert (fitted.probabilities(VECTORS).argmax(1) == LABELS).all()
