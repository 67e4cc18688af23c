import pytest
import torch
from torch import nn

from hotpool.backbones import hub_rounding
from hotpool.backbones.hub_layers import Int8Linear
from hotpool.backbones.hub_rounding import Rounded, Stem

IMAGES = torch.randn(6, 1, 20, 32, generator=torch.Generator().manual_seed(0))


class Network(nn.Module):
    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.layers = nn.Sequential(nn.Linear(32, 64), nn.GELU(), nn.Linear(64, 32))

    def forward(self, images):
        return {"pooled": self.layers(images[:, 0])[:, 0]}


class Cancelling(nn.Module):
    """What is left of small numbers beside a large one. bfloat16 leaves little."""

    def forward(self, images):
        return {"pooled": (images.flatten(1) + 1000) - 1000}


@pytest.fixture(autouse=True)
def a_cpu_with_bfloat16(monkeypatch):
    monkeypatch.setattr(hub_rounding, "auto_precision", lambda device: "bfloat16")
    monkeypatch.setattr(hub_rounding, "has_int8", lambda: True)
    with torch.no_grad():
        yield


@pytest.mark.parametrize("precision", ["bfloat16", "int8"])
def test_a_rounded_network_is_close_and_no_image_depends_on_its_batch(precision):
    exact = Network()
    rounded = Rounded(exact, precision, "net")
    found, expected = rounded(IMAGES)["pooled"].float(), exact(IMAGES)["pooled"]
    assert rounded.precision == precision
    assert torch.cosine_similarity(found, expected).min() > 0.999
    assert (found - expected).abs().max() > 1e-4
    beside_others = rounded(torch.cat([IMAGES[:1], 100 * IMAGES[1:]]))["pooled"].float()
    torch.testing.assert_close(beside_others[0], found[0])


def test_a_large_channel_that_all_tokens_share_does_not_coarsen_int8():
    layer, tokens = nn.Linear(32, 32), IMAGES[:, 0].clone()
    tokens[..., 0] = 1000
    error = (Int8Linear(layer)(tokens) - layer(tokens)).abs().max()
    assert 0 < error < 0.05


def test_a_large_value_in_each_token_does_not_coarsen_its_other_channels():
    torch.manual_seed(0)
    layer, tokens = nn.Linear(64, 8), torch.randn(1, 200, 64)
    tokens[0, :, 0] *= 100
    layer.weight[:, 0] = 0
    steps = tokens.abs().amax(-1, keepdim=True) / 127
    plainly = layer((tokens / steps).round() * steps) - layer(tokens)
    assert (Int8Linear(layer)(tokens) - layer(tokens)).norm() < 0.6 * plainly.norm()


def test_int8_is_not_taken_on_a_cpu_without_the_instructions(monkeypatch, capsys):
    monkeypatch.setattr(hub_rounding, "has_int8", lambda: False)
    assert Rounded(Network(), "int8", "net").precision == "bfloat16"
    assert "would be slow in int8" in capsys.readouterr().err


def test_a_network_that_rounding_spoils_runs_in_float32_with_a_warning(capsys):
    rounded = Rounded(Cancelling(), "int8", "net")
    torch.testing.assert_close(rounded(IMAGES), Cancelling()(IMAGES))
    first, second = capsys.readouterr().err.splitlines()
    assert first.endswith("in int8, so it runs in bfloat16")
    assert second.endswith("in bfloat16, so it runs in float32")


class CancellingFirst(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.rest = Cancelling(), nn.Linear(640, 8)

    def forward(self, images):
        return {"pooled": self.rest(self.first(images)["pooled"])}


@pytest.mark.parametrize(("stem", "kept"), [(None, False), (Stem(["first"], "rest"), True)])
def test_a_stem_stays_in_float32_so_that_the_rest_need_not(stem, kept):
    rounded = Rounded(CancellingFirst(), "bfloat16", "net", stem)
    assert (rounded(IMAGES)["pooled"].dtype == torch.bfloat16) == kept


def test_later_batches_are_checked_too():
    rounded = Rounded(Cancelling(), "bfloat16", "net")
    for _ in range(hub_rounding.CHECK_EVERY):
        rounded(1000 * IMAGES)
    assert rounded.precision == "bfloat16"
    rounded(IMAGES)
    assert rounded.precision == "float32"
