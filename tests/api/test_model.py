"""What a stored model becomes on another machine."""

import pytest

from hotpool.api.model import _for_this_machine
from hotpool.settings import Settings, loading

MACHINES = {
    "GPU": ("cuda", {}),
    "plain CPU": ("cpu", {}),
    "CPU with bfloat16": ("cpu", {"avx512_bf16": True}),
}


@pytest.mark.parametrize(
    ("stored", "machine", "expected"),
    [
        ("float32", "GPU", ("cuda", "float32", "float32")),
        ("float16", "GPU", ("cuda", "float16", "float16")),
        ("bfloat16", "GPU", ("cuda", "bfloat16", "bfloat16")),
        ("int8", "GPU", ("cpu", "int8", "int8")),
        ("bfloat16", "plain CPU", ("cpu", "float32", "float32")),
        ("float32", "CPU with bfloat16", ("cpu", "float32", "float32")),
        ("float16", "CPU with bfloat16", ("cpu", "float32", "float32")),
        ("bfloat16", "CPU with bfloat16", ("cpu", "bfloat16", "bfloat16")),
    ],
)
def test_the_precision_is_kept_where_the_hardware_has_it(monkeypatch, stored, machine, expected):
    device, capabilities = MACHINES[machine]
    monkeypatch.setattr("hotpool.api.model.choose_device", lambda wanted: device)
    monkeypatch.setattr("torch.cpu.get_capabilities", lambda: capabilities)
    precisions = {"i3d.precision": stored, "hub.precision": stored}
    here = _for_this_machine(loading.changed(Settings(), precisions, "the test"))
    assert (here.device, here.i3d.precision, here.hub.precision) == expected
