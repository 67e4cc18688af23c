"""The CPU, each GPU, and whether a GPU's results are the CPU's."""

from collections.abc import Callable, Iterator
from functools import partial

import torch
from joblib import cpu_count

from hotpool import devices, memory
from hotpool.backbones.i3d.gpu_moves import Moves, moves_for
from hotpool.backbones.precision import auto_precision
from hotpool.compiling import cache_folder
from hotpool.doctor.agreement import COMPARISONS, Comparison
from hotpool.doctor.findings import Finding, Status, examined
from hotpool.video.flow.kernels import Kernels, kernels_for


def processors() -> Iterator[Finding]:
    size = memory.allowed_bytes() / 1e9
    instructions = torch.backends.cpu.get_cpu_capability()
    detail = f"{cpu_count()} cores, {size:.0f} GB, {instructions}; I3D in {auto_precision('cpu')}"
    yield Finding("devices", "cpu", "ok", detail)
    if not devices.has_driver():
        yield Finding("devices", "cuda", "ok", "none: NVIDIA's driver is not installed")
        return
    for number in range(max(devices.gpu_count(), 1)):
        yield examined("devices", f"cuda:{number}", partial(_card, number))


def _card(number: int) -> tuple[Status, str]:
    if cause := devices.why_unusable(number):
        return "warning" if cause.startswith(devices.NO_GPU) else "broken", cause
    card = torch.cuda.get_device_properties(number)
    return "ok", (
        f"{card.name}, {card.total_memory / 1e9:.0f} GB, compute capability "
        f"{card.major}.{card.minor}, CUDA {torch.version.cuda}"
    )


def agreement(device: str) -> Iterator[Finding]:
    topic = f"{device} against the CPU"
    yield examined(topic, "TV-L1's kernels", partial(_compiled, kernels_for, device))
    in_float16 = partial(moves_for, dtype=torch.float16)
    yield examined(topic, "I3D's kernels", partial(_compiled, in_float16, device))
    for comparison in COMPARISONS:
        yield examined(topic, comparison.name, partial(_agrees, comparison, device))


def _compiled(compile: Callable[[str], Kernels | Moves], device: str) -> tuple[Status, str]:
    if compile(device).compiled:
        return "ok", f"compiled, and kept in {cache_folder(device)}"
    return "warning", "not compiled, so the slower steps of plain torch are used"


def _agrees(comparison: Comparison, device: str) -> tuple[Status, str]:
    if module := comparison.lacking():
        return "warning", f"not compared: {module} is not installed"
    difference = comparison.difference(device)
    detail = f"differs by {difference:.1e} of the result; the limit is {comparison.limit:.0e}"
    return "ok" if difference <= comparison.limit else "broken", detail
