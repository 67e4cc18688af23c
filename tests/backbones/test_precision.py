import pytest
import torch

from hotpool.backbones.precision import auto_hub_precision, auto_precision


@pytest.mark.parametrize(
    ("features", "for_i3d", "for_hub"),
    [
        ({"avx512_bf16": True, "amx_bf16": False, "avx512_vnni": True}, "bfloat16", "bfloat16"),
        ({"avx512_bf16": False, "amx_bf16": False, "avx512_vnni": True}, "float32", "int8"),
        ({"neon": True}, "float32", "float32"),
    ],
)
def test_a_cpu_gets_only_what_it_has_instructions_for(monkeypatch, features, for_i3d, for_hub):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: features)
    assert (auto_precision("cpu"), auto_hub_precision("cpu")) == (for_i3d, for_hub)


def test_a_gpu_gets_half_precision_even_from_a_node_that_has_none():
    assert auto_precision("cuda") == "float16"
