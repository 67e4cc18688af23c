import numpy as np
import pytest
import torch

from hotpool.backbones import weights
from hotpool.backbones.i3d.last_block import LastBlock
from hotpool.errors import InputError, VideoError
from hotpool.steps import adapt, describe, train
from hotpool.store.result import Result
from tests.learning.fitting import CLASSES, examples, run, settings_with


def identities(**changes):
    settings = settings_with(**changes)
    modules = adapt, describe, train
    return {step.name: step.identity() for module in modules for step in module.steps(settings)}


def test_each_sub_stream_scores_the_classes_of_new_videos():
    tests = examples(seed=1)
    run(settings_with(hub__models=["tiny"], adapt__epochs=20), examples(), tests)
    for video in tests:
        for backbone in ("i3d_rgb", "hub_tiny"):
            scores = video.inputs["adapt"][f"scores_{backbone}"]
            assert scores.shape == (len(video.inputs[backbone]["windows"]), 3)
            assert CLASSES[scores.mean(0).argmax()] == video.label


@pytest.mark.parametrize(("features", "columns"), [("logits", [1, 2]), ("steps", [2])])
def test_the_windows_of_a_group_share_one_weight(features, columns):
    videos = examples(frames=(200, 201))
    run(settings_with(pooling__features=features), videos)
    groups = videos[0].inputs["i3d_rgb"]["windows"][:, columns]
    attention = videos[0].inputs["adapt"]["attention"]

    pairs = np.unique(np.column_stack([groups, attention]), axis=0)
    assert len(pairs) == len(np.unique(groups, axis=0)) == len(np.unique(attention))
    assert ((attention > 0) & (attention < 1)).all()


def test_attention_learns_to_ignore_a_rate_that_shows_only_noise():
    videos, rng = examples((10, 10, 10), frames=(200, 300)), np.random.default_rng(0)
    for video in videos:
        arrays = dict(video.inputs["i3d_rgb"])
        noisy = arrays["windows"][:, 2] == 2
        for name in ("logits", "pooled"):
            arrays[name][noisy] = 1 + rng.normal(size=arrays[name].shape[1])
        video.inputs["i3d_rgb"] = Result(arrays)
    changes = {"adapt__epochs": 50, "head__halve_every": 50, "pooling__operator": "none"}
    run(settings_with(idt__enabled=False, **changes), videos)

    rates = np.concatenate([video.inputs["i3d_rgb"]["windows"][:, 2] for video in videos])
    attention = np.concatenate([video.inputs["adapt"]["attention"] for video in videos])
    assert attention[rates == 2].mean() < attention[rates == 1].mean() / 2


def test_without_attention_every_window_weighs_one():
    videos = examples()
    run(settings_with(adapt__attention=False), videos)
    assert all((video.inputs["adapt"]["attention"] == 1).all() for video in videos)


def test_a_long_video_is_thinned_for_training_but_scored_in_full():
    videos = examples((2, 2), frames=(3000, 3001))
    run(settings_with(adapt__epochs=1), videos)
    count = len(videos[0].inputs["i3d_rgb"]["windows"])
    assert count > adapt.MOST_TRAINING_ROWS
    assert videos[0].inputs["adapt"].shape("scores_i3d_rgb") == (count, 2)


def test_finetuning_trains_the_last_block_from_its_cached_input(real_weights):
    videos, rng = examples((2, 2), frames=(64, 65)), np.random.default_rng(0)
    for video in videos:
        arrays = dict(video.inputs["i3d_rgb"])
        video.inputs["i3d_rgb"] = Result(
            arrays
            | {
                "pooled": np.ones((len(arrays["windows"]), 1024), np.float32),
                "maps": rng.random((3, 1, 1, 832)).astype(np.float16),
                "map_rows": np.array([[0, 2], [0, 3], [1, 3]]),
            }
        )
    settings = settings_with(adapt__finetune=True, adapt__epochs=2, adapt__learning_rate=1e-4)
    fitted = run(settings, videos)["adapter"]

    block = LastBlock(weights.load(real_weights / "rgb_imagenet.pt", "rgb"))
    change = fitted["streams.0.block.b0.0.weight"] - block.b0[0].weight.detach().numpy()
    assert 0 < abs(change).max() < 1e-3

    block.load_state_dict(
        {k: torch.tensor(fitted[f"streams.0.block.{k}"]) for k in block.state_dict()}
    )
    pooled = block(torch.tensor(videos[0].inputs["i3d_rgb"]["maps"][None, 1:3]))[0].detach().numpy()
    pooled /= np.sqrt(np.mean(pooled**2))
    expected = fitted["streams.0.output.weight"] @ pooled + fitted["streams.0.output.bias"]
    np.testing.assert_allclose(videos[0].inputs["adapt"]["scores_i3d_rgb"][2], expected, atol=1e-4)


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"head__epochs": 3}, {"head"}),
        ({"head__memory_mb": 1}, set()),
        ({"adapt__epochs": 3}, {"adapter"}),
        ({"pooling__order": 3}, {"adapter", "describe"}),
        ({"head__balanced": True}, {"adapter", "head"}),
    ],
    # A set prints in another order in each worker, and workers must agree on the ids.
    ids=lambda value: str(sorted(value) if isinstance(value, set) else value),
)
def test_a_setting_is_in_the_identity_of_the_steps_that_it_changes(changes, expected):
    before, after = identities(), identities(**changes)
    assert {name for name in before if before[name] != after[name]} == expected


def test_features_of_another_length_are_named():
    odd = examples((1,))[0]
    arrays = dict(odd.inputs["imported"])
    odd.inputs["imported"] = Result(arrays | {"pooled": arrays["pooled"][:, :7]})
    with pytest.raises(InputError, match=r"\[7, 10\]"):
        run(settings_with(source="features"), [*examples(), odd])
    with pytest.raises(VideoError, match="has 7 features"):
        run(settings_with(source="features"), examples(), [odd])


def test_the_seed_alone_decides_the_fit():
    def fitted(seed):
        torch.rand(1)
        return run(settings_with(seed=seed, adapt__epochs=1), examples((2, 2)))["adapter"]

    first, again, other = (fitted(seed)["streams.0.output.weight"] for seed in (0, 0, 1))
    assert np.array_equal(first, again) and not np.allclose(first, other)
