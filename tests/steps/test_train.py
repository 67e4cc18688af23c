import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.preprocessing import normalize

from hotpool.errors import InputError
from hotpool.settings import loading
from hotpool.steps import train
from hotpool.steps.base import Example
from hotpool.steps.head_input import held_out_groups, part_reader, part_weights
from tests.learning.fitting import (
    MemoryCheckpoint,
    accuracy,
    examples,
    probabilities,
    run,
    settings_with,
)

SOLVERS = ["adam", "ridge", "logistic"]


def head_only(**changes):
    return settings_with(adapt__enabled=False, **changes)


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"pooling__order": 3},
        {"pooling__order": 4, "pooling__size": 8},
        {"pooling__method": "mean"},
        {"pooling__method": "max"},
        # Wide enough that a video's many noisy steps do not fill every direction.
        {"pooling__features": "steps", "pooling__size": 48},
        {"pooling__operator": "grassmann", "pooling__strength": 1},
        {"adapt__enabled": False},
        {"adapt__attention": False},
        {"head__layers": 1},
        {"head__solver": "logistic"},
        {"head__solver": "ridge", "adapt__pca": True, "pooling__feature_power": 0.5},
        {"i3d__streams": ["rgb", "flow"]},
        {"hub__models": ["tiny"], "pooling__features": "steps"},
        {"source": "features"},
    ],
    ids=str,
)
def test_the_descriptor_alone_learns_from_a_dozen_videos(changes):
    tests = examples(seed=1)
    run(settings_with(idt__enabled=False, **changes), examples(), tests)
    assert accuracy(tests) > 0.9
    np.testing.assert_allclose(probabilities(tests).sum(1), 1, rtol=1e-5)


@pytest.mark.parametrize("order", [2, 3])
def test_videos_of_one_window_are_enough(order):
    training, tests = (examples(seed=seed, frames=(9, 10), rates=(1,)) for seed in (0, 1))
    run(settings_with(pooling__order=order, idt__enabled=False), training, tests)
    assert tests[0].inputs["adapt"].shape("attention") == (1,)
    assert accuracy(tests) > 0.9


@pytest.mark.parametrize("part", ["fisher", "words", "mean", "whole_clip"])
def test_each_auxiliary_descriptor_reaches_the_head_unless_its_weight_is_zero(part):
    def score(weight):
        informative = {"pooled" if part == "mean" else part}
        training, tests = (examples((10, 10, 10), seed, informative) for seed in (0, 1))
        changes = {"i3d__whole_clip": True, f"head__{part}_weight": weight}
        run(head_only(head__solver="logistic", **changes), training, tests)
        return accuracy(tests)

    assert score(2) > 0.9
    assert score(0) < 0.6


@pytest.mark.parametrize("counts", [(5, 5), (4, 4, 4)])
def test_the_baseline_is_logistic_regression_on_unit_means(counts):
    training, tests = examples(counts, noise=2), examples(counts, seed=1, noise=2)
    changes = {
        "head__solver": "logistic",
        "head__c": 30,
        "head__descriptor_weight": 0,
        "head__mean_weight": 1,
    }
    run(head_only(idt__enabled=False, **changes), training, tests)

    def means(videos):
        return normalize([video.inputs["i3d_rgb"]["pooled"].mean(0) for video in videos])

    expected = LogisticRegression(C=30).fit(means(training), [video.label for video in training])
    np.testing.assert_allclose(
        probabilities(tests), expected.predict_proba(means(tests)), atol=1e-3
    )


@pytest.mark.parametrize("solver", SOLVERS)
def test_class_weights_cancel_the_rarity_of_a_class(solver):
    def share_of_rare(balanced):
        blank = examples((27, 3), informative=(), noise=0)
        changes = {"head__solver": solver, "head__learning_rate": 0.1, "head__layers": 1}
        run(head_only(head__balanced=balanced, **changes), blank)
        return probabilities(blank)[0, 1]

    assert share_of_rare(True) == pytest.approx(0.5, abs=0.05)
    assert share_of_rare(False) < 0.2


def test_classes_come_from_training_labels_only():
    fits = run(settings_with(), examples((4, 4)), validation=examples((1, 1, 1), seed=1))
    assert fits["head"]["classes"].tolist() == fits["adapter"]["classes"].tolist() == ["007", "NA"]


def test_the_best_epoch_on_validation_videos_is_kept():
    # With every label wrong, training only makes the validation videos worse.
    swapped = {"007": "NA", "NA": "007"}
    validation = [Example(swapped[e.label], None, e.inputs) for e in examples((4, 4), seed=1)]
    head = run(head_only(), examples((4, 4)), validation=validation)["head"]
    first = run(head_only(head__epochs=1), examples((4, 4)))["head"]

    assert head.shape("loss") == head.shape("validation_accuracy") == (12,)
    assert head["validation_loss"].argmin() == 0
    np.testing.assert_array_equal(head["output.weight"], first["output.weight"])


@pytest.mark.parametrize(
    ("name", "solver"), [("adapter", "adam"), ("head", "adam"), ("head", "ridge")]
)
def test_a_resumed_fit_equals_an_undisturbed_one(name, solver):
    settings = settings_with(head__solver=solver, head__batch_size=5, head__halve_every=2)

    def fit(checkpoint):
        validation = examples(seed=1, noise=3)
        return run(settings, examples(), validation=validation, checkpoints={name: checkpoint})

    whole = MemoryCheckpoint()
    expected = fit(whole)[name]
    resumed = MemoryCheckpoint(whole.saved[-1])
    fitted = fit(resumed)[name]

    assert all(len(s["history"]) > len(resumed.state["history"]) for s in resumed.saved)
    for array in expected:
        np.testing.assert_array_equal(fitted[array], expected[array])


@pytest.mark.parametrize("solver", SOLVERS)
def test_reading_from_disk_changes_nothing(solver):
    held, read = (
        run(settings_with(head__solver=solver, head__memory_mb=size), examples())["head"]
        for size in (100, 0)
    )
    np.testing.assert_array_equal(held["output.weight"], read["output.weight"])


@pytest.mark.parametrize("solver", SOLVERS)
def test_cuda_fits_as_well_as_the_cpu(cuda, solver):
    tests = examples(seed=1)
    run(settings_with(head__solver=solver), examples(), tests, examples(seed=2), device=cuda)
    assert accuracy(tests) > 0.9


def test_one_class_is_refused():
    with pytest.raises(InputError, match=r"two classes or more.*007"):
        run(settings_with(), examples((4,)))


def test_a_head_with_no_input_is_refused_while_planning():
    head, _ = train.steps(settings_with(idt__enabled=False, head__descriptor_weight=0))
    with pytest.raises(InputError, match=r"descriptor_weight"):
        head.inputs()


def test_divergence_names_the_remedy():
    with pytest.raises(InputError, match="learning_rate"):
        run(head_only(head__learning_rate=1e30), examples())


@pytest.mark.parametrize("informative", [("fisher",), ("steps", "pooled")], ids=str)
def test_the_laptop_preset_learns_from_whichever_features_tell_the_classes(informative):
    settings = loading.validate(
        loading.from_preset("laptop") | loading.from_flags(["source=videos"])
    )
    tests = examples(seed=1, informative=informative)
    run(settings, examples((8, 8, 8), informative=informative), tests)
    assert accuracy(tests) > 0.9


def test_the_mean_is_of_every_backbone_and_the_whole_clip_of_those_that_have_one():
    [video] = examples((1,), frames=(200, 201))
    read = part_reader(settings_with(hub__models=["tiny"]), {"mean": 2**0.5, "whole_clip": 3})
    means = [video.inputs[name]["pooled"].mean(0) for name in ("i3d_rgb", "hub_tiny")]
    *units, whole = (x / np.linalg.norm(x) for x in (*means, video.inputs["i3d_rgb"]["whole_clip"]))
    np.testing.assert_allclose(read(video.inputs), np.hstack([*units, 3 * whole]), atol=1e-6)


def test_the_whole_clip_is_no_part_without_i3d():
    settings = settings_with(i3d__whole_clip=True, i3d__streams=[], hub__models=["tiny"])
    assert "whole_clip" not in part_weights(settings)


@pytest.mark.parametrize(
    ("task", "labels", "groups", "held_out"),
    [
        ("classify", "aabb", "xyxy", "xyxy"),
        ("classify", "aabb", "xyzz", "xy--"),
        ("regress", "1234", "xxyy", "xxyy"),
        ("regress", "1234", "xxxx", "----"),
    ],
)
def test_a_group_is_held_out_whole_unless_nothing_else_teaches_its_class(
    task, labels, groups, held_out
):
    videos = [Example(label, group, {}) for label, group in zip(labels, groups, strict=True)]
    found = held_out_groups(videos, settings_with(task=task))
    assert "".join(group or "-" for group in found) == held_out


@pytest.mark.parametrize("c", [0.2, 5])
def test_ridge_is_scikit_learns_with_a_penalty_of_one_over_c(c):
    videos = examples((5, 5), noise=2)
    changes = {"head__solver": "ridge", "head__c": c, "head__descriptor_weight": 0}
    fitted = run(head_only(head__words_weight=0, head__epochs=40, **changes), videos)["head"]
    fishers = normalize([video.inputs["encode"]["fisher"] for video in videos])
    expected = Ridge(alpha=1 / c).fit(fishers, [1] * 5 + [0] * 5).coef_
    # Calibration scales the weights.
    np.testing.assert_allclose(*normalize([fitted["output.weight"][0], expected]), atol=1e-3)


@pytest.mark.parametrize(("loss", "warned"), [([2, 1.85], True), ([2, 1.75], False), ([2], False)])
def test_a_loss_that_fell_by_under_a_tenth_is_warned_of(loss, warned):
    head, _ = train.steps(settings_with())
    assert bool(head.fit_warnings({"loss": np.array(loss)})) == warned


@pytest.mark.parametrize(
    ("changes", "setting"),
    [
        ({"head__solver": "adam"}, {"head__learning_rate": 0.5}),
        ({"head__solver": "adam"}, {"head__hidden": 3}),
        ({"head__solver": "ridge"}, {"head__c": 2}),
        ({"head__solver": "logistic"}, {"head__c": 2}),
        ({"head__solver": "theirs"}, {"seed": 2}),
        ({"head__solver": "parts"}, {"pooling__operator": "gamma"}),
        ({"task": "timeline", "timeline__head": "logistic"}, {"head__c": 2}),
    ],
    ids=str,
)
def test_each_kind_of_head_has_its_own_settings_in_its_key(changes, setting):
    before, after = (train.steps(settings_with(**changes, **more))[0] for more in ({}, setting))
    assert before.identity() != after.identity()


@pytest.mark.parametrize("solver", ["ridge", "logistic"])
@pytest.mark.parametrize(("c", "warned"), [(1e-3, True), (100, False)])
def test_a_head_that_predicts_the_largest_class_alone_is_warned_of(solver, c, warned):
    settings, videos = head_only(head__solver=solver, head__c=c), examples((12, 4))
    said = "".join(train.steps(settings)[0].fit_warnings(run(settings, videos)["head"]))
    causes = {
        "ridge": "favours the larger classes so much that it loses 4 of 16",
        "logistic": f"its training videos of {videos[-1].label!r} mostly wrong",
    }
    assert causes[solver] in said if warned else not said


@pytest.mark.parametrize(("c", "warned"), [(1e-3, True), (100, False)])
def test_classes_among_several_that_are_always_or_never_predicted_are_warned_of(c, warned):
    settings = head_only(task="multilabel", head__solver="logistic", head__c=c)
    videos = examples((12, 4))
    said = "".join(train.steps(settings)[0].fit_warnings(run(settings, videos)["head"]))
    names = f"{videos[0].label!r}, {videos[-1].label!r}"
    assert f"videos of {names} mostly wrong" in said if warned else not said
