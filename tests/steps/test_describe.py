import numpy as np
import pytest
from pydantic import ValidationError
from sklearn.preprocessing import normalize

import hotpool
from hotpool.errors import InputError
from hotpool.pooling.operators import spectral_function
from hotpool.settings.learning import PoolingSettings
from hotpool.steps import describe
from tests.learning.fitting import examples, run, settings_with


@pytest.mark.parametrize("order", [2, 3])
def test_the_descriptor_pools_unit_features_and_scores_under_attention(order):
    videos = examples(frames=(200, 201))
    run(settings_with(pooling__order=order, pooling__size=40, adapt__weight=0.5), videos)
    inputs = videos[0].inputs

    parts = normalize(inputs["i3d_rgb"]["logits"]), normalize(inputs["adapt"]["scores_i3d_rgb"]) / 2
    expected = hotpool.pool(
        normalize(np.hstack(parts)),
        order=order,
        weights=inputs["adapt"]["attention"],
        normalize="kappa",
    )
    described = inputs["describe"]
    np.testing.assert_allclose(described["descriptor"], normalize([expected])[0], atol=1e-3)
    np.testing.assert_allclose(
        described["normalized_spectrum"], np.tanh(20 * described["spectrum"]), atol=1e-6
    )


@pytest.mark.parametrize("method", ["mean", "max"])
def test_plain_pooling_is_the_mean_or_the_maximum_of_the_unit_vectors(method):
    videos = examples(frames=(200, 201))
    run(settings_with(pooling__method=method, pooling__size=40, adapt__enabled=False), videos)
    expected = getattr(normalize(videos[0].inputs["i3d_rgb"]["logits"]), method)(axis=0)
    descriptor = videos[0].inputs["describe"]["descriptor"]
    np.testing.assert_allclose(descriptor, normalize([expected])[0], atol=1e-3)


def test_the_joined_vectors_share_the_size():
    videos = examples()
    run(settings_with(i3d__streams=["rgb", "flow"], pooling__size=8), videos)
    assert videos[0].inputs["describe"].shape("descriptor") == (8 * 9 // 2,)


@pytest.mark.parametrize("operator", ["gamma", "maxexp", "asinhe", "sigme", "hdp", "grassmann"])
@pytest.mark.parametrize("strength", [0.5, 1, 1.5, 20])
def test_settings_accept_the_strengths_that_pooling_does(operator, strength):
    try:
        spectral_function(operator, strength)
    except ValueError:
        with pytest.raises(ValidationError, match=f"strength of {operator}"):
            PoolingSettings(operator=operator, strength=strength)
    else:
        assert PoolingSettings(operator=operator, strength=strength).strength == strength


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"order": 3, "size": 520}, "pooling.size=80"),
        ({"order": 3, "operator": "grassmann"}, "needs order 2"),
    ],
)
def test_settings_refuse_a_tensor_that_cannot_be_computed(values, message):
    with pytest.raises(ValidationError, match=message):
        PoolingSettings(**values)


def test_no_backbone_is_refused_while_planning():
    with pytest.raises(InputError, match=r"i3d\.streams"):
        describe.steps(settings_with(i3d__streams=[]))


def test_with_pca_the_frozen_vectors_are_pooled_along_the_fitted_axes():
    videos = examples(frames=(200, 201))
    settings = settings_with(adapt__pca=True)
    axes = run(settings, videos)["adapter"]["axes_i3d_rgb"]
    rows, _ = describe.rows_reader(settings, {"axes_i3d_rgb": axes})(videos[0].inputs)
    assert axes.shape == (20, 8)
    expected = normalize(videos[0].inputs["i3d_rgb"]["logits"]) @ axes
    np.testing.assert_allclose(rows.frozen[0], expected, atol=1e-6)


@pytest.mark.parametrize(("descriptor", "warned"), [([0, 0], True), ([0, 1], False)])
def test_a_descriptor_that_centring_made_zero_is_warned_of(descriptor, warned):
    [step] = describe.steps(settings_with(pooling__center=True))
    assert bool(step.warnings(None, {"descriptor": np.array(descriptor)})) == warned
