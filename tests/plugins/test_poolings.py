import numpy as np
import pytest
import torch

from hotpool.errors import InputError
from hotpool.learning.poolings import PluginPooling
from hotpool.plugins import Plugin
from hotpool.runs.run import Run
from tests.learning.fitting import accuracy, examples, run, settings_with
from tests.plugins import commands
from tests.running import cached


def mean(vectors, weights):
    return (vectors * weights[:, None]).mean(0)


def through_numpy(vectors, weights):
    return torch.from_numpy(np.median(vectors.numpy(), axis=0).astype(np.float64))


def in_place(vectors, weights):
    return vectors.sigmoid_().sub_(0.5).mean(0)


def with_spread(vectors, weights):
    """Its gradient is NaN for a video of one window."""
    return torch.cat([vectors.mean(0), vectors.var(0, correction=0).sqrt()])


def descriptors(videos):
    return np.stack([video.inputs["describe"]["descriptor"] for video in videos])


@pytest.mark.parametrize("adapting", [True, False])
def test_a_plugin_that_takes_the_mean_equals_our_mean(install, adapting):
    """With `adapt`, that needs the same gradients, and padding kept from the function."""
    install(pooling={"theirs": mean})
    ours, theirs = examples(), examples()
    run(settings_with(pooling__method="mean", adapt__enabled=adapting), ours)
    run(settings_with(pooling__method="theirs", adapt__enabled=adapting), theirs)
    np.testing.assert_allclose(descriptors(theirs), descriptors(ours), atol=2e-3)


@pytest.mark.parametrize(
    "function", [through_numpy, in_place, with_spread, lambda v, w: v.detach().amax(0)]
)
def test_adapt_trains_with_a_pooling_that_has_no_usable_gradient(install, function):
    install(pooling={"theirs": function})
    tests = examples(seed=1)
    settings = settings_with(pooling__method="theirs", head__solver="ridge")
    run(settings, examples(frames=(9, 100), rates=(1,)), tests)
    assert accuracy(tests) == 1


def test_a_pooling_may_write_every_descriptor_into_one_buffer(install):
    buffer = torch.empty(3)
    install(pooling={"theirs": lambda v, w: torch.amax(v.detach(), 0, out=buffer)})
    vectors, weights = torch.arange(12.0).reshape(2, 2, 3), torch.ones(2, 2)
    pooled = PluginPooling(Plugin("pooling", "theirs"))(vectors, weights, weights > 0)
    assert pooled.tolist() == [[3, 4, 5], [9, 10, 11]]


def test_a_pooling_gets_cpu_tensors_while_adapt_trains_on_a_gpu(install, pretend_cuda):
    install(pooling={"theirs": lambda v, w: mean(v, w) * torch.ones(v.shape[1])})
    settings = settings_with(pooling__method="theirs", adapt__epochs=1, head__epochs=1)
    on_cpu, on_gpu = examples(), examples()
    run(settings, on_cpu)
    run(settings, on_gpu, device="cuda")
    assert pretend_cuda.operations["upload"]
    np.testing.assert_allclose(descriptors(on_gpu), descriptors(on_cpu), atol=2e-3)


@pytest.mark.parametrize("adapting", [True, False])
@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (lambda v, w: 1 / 0, "failed on vectors of shape .* ZeroDivisionError"),
        (lambda v, w: v, r"must give shape \(D,\), and gave \(5, "),
        (lambda v, w: [1.0], "must give a tensor, and gave list"),
        (lambda v, w: v.flatten(), "must have one length"),
        (lambda v, w: torch.cat([w[:1], v.mean(0) / (len(v) > 1)]), "NaN or infinity"),
    ],
)
def test_a_faulty_pooling_is_named(install, function, cause, adapting):
    install(pooling={"theirs": function})
    settings = settings_with(pooling__method="theirs", adapt__enabled=adapting)
    with pytest.raises(InputError, match=rf"pooling plug-in theirs \(lab 1.0\) .*{cause}"):
        run(settings, examples(frames=(9, 100), rates=(1,)))


def test_what_was_computed_with_a_plugins_damaged_fit_is_computed_again(
    install, features, tmp_path
):
    install(pooling={"theirs": mean})
    settings = ("pooling.method=theirs", "adapt.enabled=true", "adapt.epochs=1", "head.epochs=1")
    commands.run(features, tmp_path, *settings)
    before = cached(tmp_path)
    next(Run.load(tmp_path).cache_of("adapter").folder.glob("*.h5")).write_bytes(b"cut")
    commands.run(features, tmp_path, *settings)
    assert {stage for stage, *_ in before} >= {"i3d", "describe", "train"}
    assert {stage for stage, *_ in cached(tmp_path) & before} == {"i3d"}
