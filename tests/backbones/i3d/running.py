"""Small inputs for I3D, and short ways to run it and its plain port."""

from functools import cache

import numpy as np
import torch

from benchmarks.plain_i3d import PlainI3D
from hotpool.backbones.i3d.extraction import Extractor
from hotpool.backbones.i3d.hardware import choose_kernels
from hotpool.store.result import Result
from hotpool.video.windows import window_frames
from tests.backbones.seeded import seeded_state

state = cache(seeded_state)


def fresh_extractor(precision="float32", device="cpu"):
    return Extractor(state("rgb"), choose_kernels(precision, device), 32)


extractor = cache(fresh_extractor)


def noise(count, side=32, views=1, seed=0):
    """Frames whose contrast varies, so that no two stretches of them have the same features."""
    random = np.random.default_rng(seed)
    contrast = random.uniform(0.1, 1, (count, views, 1, 1, 1))
    return (128 + contrast * random.uniform(-127, 127, (count, views, side, side, 3))).astype("u1")


def features(frames, windows, mode="exact", using=None, **extras):
    using = using or extractor()
    pieces = using.features(iter(frames), len(frames), np.array(windows), mode, **extras)
    return Result.gather(pieces)


def window_by_window(frames, windows):
    """Pooled features and logits of the first view, from the plain port."""
    port = PlainI3D(state("rgb"))
    pixels = torch.from_numpy(frames[:, 0]).permute(3, 0, 1, 2) / 127.5 - 1
    outputs = [port(pixels[:, window_frames(window, len(frames))]) for window in windows]
    return [np.stack(part) for part in zip(*outputs, strict=True)]


def least_cosine(a, b):
    return float(torch.cosine_similarity(torch.tensor(a), torch.tensor(b)).min())
