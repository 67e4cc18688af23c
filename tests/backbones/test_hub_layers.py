import pytest
import torch
from torch import nn

from hotpool.backbones.hub_layers import OneDnnLinear, attend_head_by_head, replace_linears


@torch.no_grad()
def test_replaced_layers_give_the_same_numbers():
    network = nn.Sequential(nn.Linear(6, 9), nn.Sequential(nn.Linear(9, 4, bias=False)))
    tokens = torch.randn(5, 3, 6).transpose(0, 1)
    expected = network(tokens)
    replace_linears(network, OneDnnLinear)
    assert isinstance(network[1][0], OneDnnLinear)
    torch.testing.assert_close(network(tokens), expected)


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 1e-5), (torch.bfloat16, 0.05)])
def test_attention_head_by_head_is_torchs(dtype, tolerance):
    parts = torch.randn(3, 2, 4, 7, 8, generator=torch.Generator().manual_seed(0))
    expected = nn.functional.scaled_dot_product_attention(*parts, scale=0.5).transpose(1, 2)
    found, _ = attend_head_by_head(nn.Identity(), *parts.to(dtype), None, scaling=0.5)
    torch.testing.assert_close(found.float(), expected, atol=tolerance, rtol=0)
