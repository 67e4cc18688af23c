"""The number format that the hardware is quickest in."""

import torch


def auto_precision(device: str) -> str:
    """Half precision where there are instructions for it; emulated, it is slower than float32.

    int8 is not chosen, because it changes I3D's features by more than rounding.
    """
    if torch.device(device).type != "cpu":
        return "float16"
    features = torch.cpu.get_capabilities()
    return "bfloat16" if features.get("avx512_bf16") or features.get("amx_bf16") else "float32"


def auto_hub_precision(device: str) -> str:
    """Hugging Face models take int8 in place of float32, since a job checks it as it goes."""
    precision = auto_precision(device)
    return "int8" if precision == "float32" and has_int8() else precision


def has_int8() -> bool:
    """Whether the CPU has AVX-512 VNNI. Without it, torch multiplies int8 in a plain loop."""
    return bool(torch.cpu.get_capabilities().get("avx512_vnni"))
