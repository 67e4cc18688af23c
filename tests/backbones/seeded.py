"""Seeded random I3D weights, for tests that need no download."""

from pathlib import Path

import numpy as np
import torch

from hotpool.backbones.i3d.architecture import CLASSES, FEATURES, MIXED

CHANNELS = {"rgb": 3, "flow": 2}


def tensor_shapes(channels):
    units = {
        "Conv3d_1a_7x7": (64, channels, 7),
        "Conv3d_2b_1x1": (64, 64, 1),
        "Conv3d_2c_3x3": (192, 64, 3),
    }
    width = 192
    for block, (b0, b1a, b1b, b2a, b2b, b3b) in MIXED.items():
        units |= {
            f"{block}.b0": (b0, width, 1),
            f"{block}.b1a": (b1a, width, 1),
            f"{block}.b1b": (b1b, b1a, 3),
            f"{block}.b2a": (b2a, width, 1),
            f"{block}.b2b": (b2b, b2a, 3),
            f"{block}.b3b": (b3b, width, 1),
        }
        width = b0 + b1b + b2b + b3b
    shapes = {
        "logits.conv3d.weight": (CLASSES, FEATURES, 1, 1, 1),
        "logits.conv3d.bias": (CLASSES,),
    }
    for name, (outputs, inputs, side) in units.items():
        shapes[f"{name}.conv3d.weight"] = (outputs, inputs, side, side, side)
        for key in ("weight", "bias", "running_mean", "running_var"):
            shapes[f"{name}.bn.{key}"] = (outputs,)
    return shapes


def seeded_state(stream="rgb"):
    """Scaled so that activations neither vanish nor blow up on the way through the network."""
    random = np.random.RandomState(0)
    state = {}
    for key, shape in sorted(tensor_shapes(CHANNELS[stream]).items()):
        u = random.uniform(-1, 1, shape)
        if key.endswith("conv3d.weight"):
            values = 0.1 * u * np.sqrt(6 / np.prod(shape[1:]))
        elif key.endswith("running_var"):
            values = 0.01 + 0.005 * u
        elif key.endswith("bn.weight"):
            values = 1 + 0.1 * u
        else:
            values = 0.01 * u
        state[key] = torch.from_numpy(values).float()
    return state


def write_seeded_weights(folder: Path) -> Path:
    """Fill `folder` with both streams' files, so that HOTPOOL_WEIGHTS can name it."""
    folder.mkdir(parents=True, exist_ok=True)
    for stream in CHANNELS:
        torch.save(seeded_state(stream), folder / f"{stream}_imagenet.pt")
    return folder
