"""A job that uses Triton's kernels, and prints what they did.

`python -m tests.gpu.compiled_job {card,interpreted,built [CAPABILITY]}`. Without a card, Triton
can interpret them on the CPU, or build them and not run them. It chooses once in a process.
"""

import json
import os
import sys
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np
import torch

from hotpool import compiling
from hotpool.backbones.i3d import gpu_layers, gpu_moves
from hotpool.doctor.seeded import seeded_state
from hotpool.video.flow import kernels, tensor_solver
from tests.video.flow.scenes import endpoint_error, panning

SHIFTS = [(2, 1), (0, 0), (-3, 0.5), (0.25, 0)]
# Pairs and frame size. Triton would specialise on a size of one, or a multiple of 16.
VIDEOS = [(4, (147, 94)), (3, (32, 32)), (1, (17, 300)), (2, (9, 1))]
# Views, height, width and channels of I3D's frames.
FRAMES = [(2, 71, 64, 3), (1, 32, 32, 2)]


def clips(videos, device):
    return [torch.tensor(np.stack(panning(SHIFTS[:n], size))).to(device) for n, size in videos]


def flow(frames, form):
    return tensor_solver.solve(frames[:-1], frames[1:], form).permute(0, 2, 3, 1).cpu().numpy()


def i3d(shape, form, device, dtype, first=1):
    """Each layer's output for a few steps, from random frames whose `first` value is given."""
    seeded = torch.Generator().manual_seed(0)
    x = torch.rand(3, *shape, generator=seeded)
    x[0, 0, 0, 0, 0] = first
    x, outputs = x.to(device, dtype), []
    with patch.object(gpu_layers, "moves_for", lambda *_: form):
        layers = gpu_layers.gpu_layers(seeded_state({2: "flow", 3: "rgb"}[shape[3]]), dtype, device)
    for layer in layers:
        taps = ((torch.arange(2)[:, None] + torch.arange(layer.kernel)) % 3).to(device)
        x = layer.read(torch.cat([torch.zeros_like(x[:1]), x]))(taps).unflatten(0, (2, -1))
        outputs.append(x.flatten())
    return torch.cat(outputs).cpu(), x.cpu()


def compared(videos, frames, device, dtype):
    steps, moves = kernels.compile_kernels(device), gpu_moves.moves_for(device, dtype)
    videos = clips(videos, device)
    fields = [flow(video, steps) for video in videos]
    with torch.inference_mode():
        alone = flow(videos[0][:2], steps)
    both = moves, gpu_moves.UNCOMPILED
    return {
        "compiled": [steps.compiled, moves.compiled],
        "px_from_uncompiled": [
            float(endpoint_error(field, flow(video, kernels.UNCOMPILED)))
            for video, field in zip(videos, fields, strict=True)
        ],
        "px_between_batches": float(np.abs(alone - fields[0][:1]).max()),
        "i3d_from_uncompiled": [
            float(torch.sub(*(i3d(shape, form, device, dtype)[0] for form in both)).abs().max())
            for shape in frames
        ],
        "i3d_keeps_nan": bool(i3d(frames[-1], moves, device, dtype, torch.nan)[1].isnan().any()),
    }


def card():
    return compared(VIDEOS, FRAMES, "cuda", torch.float16)


def interpreted():
    os.environ["TRITON_INTERPRET"] = "1"
    tensor_solver.WARPS = 2
    return compared([(3, (19, 17)), (1, (9, 1))], [(2, 9, 12, 3)], "cpu", torch.float32)


def built(capability=90):

    import triton
    from triton.backends.compiler import GPUTarget

    def only_build(kernel, *arguments, warmup, run=triton.JITFunction.run, **options):
        return run(kernel, *arguments, warmup=True, **options)

    driver = SimpleNamespace(
        get_current_device=lambda: 0,
        get_current_stream=lambda device: 0,
        get_current_target=lambda: GPUTarget("cuda", int(capability), 32),
    )
    triton.runtime.driver.set_active(driver)
    # Kernels that do not run leave any values, so the trials can only be made to pass.
    with (
        patch.object(triton.JITFunction, "run", only_build),
        patch.object(compiling, "zip", lambda *_, strict: (), create=True),
    ):
        steps, moves = kernels.compile_kernels("cpu"), gpu_moves.moves_for("cpu", torch.float16)
        for video in clips(VIDEOS, "cpu"):
            flow(video, steps)
        for shape in FRAMES:
            i3d(shape, moves, "cpu", torch.float16)
    return {"compiled": [steps.compiled, moves.compiled]}


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](*sys.argv[2:])))
