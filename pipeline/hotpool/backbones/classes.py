"""I3D and Hugging Face models with the interface of a backbone plug-in, to use or build on.

The `i3d` and `hub` settings run the same networks more quickly, since overlapping windows then
share their work.
"""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from hotpool.backbones import hub_files, weights
from hotpool.backbones.hub import HubBackbone
from hotpool.backbones.i3d.extraction import Extractor
from hotpool.backbones.i3d.hardware import choose_kernels
from hotpool.errors import InputError

# The crop size that `I3D` assumes. It only decides how many time steps a GPU is first given at
# once.
USUAL_CROP = 224


class I3D:
    """The RGB stream's 1024 `pooled` features, in float32."""

    version = 1
    frames = 64

    @classmethod
    def files(cls, download: bool) -> list[Path]:
        return [weights.locate("rgb", download)]

    def __init__(self, device: str) -> None:
        state = weights.load(weights.locate("rgb", download=False), "rgb")
        self._extractor = Extractor(state, choose_kernels("float32", device), USUAL_CROP)

    def __call__(self, windows: Tensor) -> Tensor:
        # The extractor takes the batch as the views of one window.
        frames, whole = windows.transpose(0, 1).cpu().numpy(), np.array([[0, windows.shape[1], 1]])
        [found] = self._extractor.features(frames, len(frames), whole, "exact")
        features = found["view_pooled"][0] if len(windows) > 1 else found["pooled"]
        return torch.from_numpy(features).to(windows.device)


class Hub:
    """A subclass names the `model`. An image model's features are averaged over the frames."""

    model: str
    version = 1
    frames = 8

    @classmethod
    def files(cls, download: bool) -> list[Path]:
        return hub_files.model_files(hub_files.locate(cls.model, download))

    def __init__(self, device: str) -> None:
        folder = hub_files.locate(self.model, download=False)
        self._taken = hub_files.frames_per_input(folder)
        if self._taken not in (None, self.frames):
            raise InputError(f"{self.model} takes {self._taken} frames: set `frames` to that")
        self._backbone = HubBackbone(folder, device)

    def __call__(self, windows: Tensor) -> Tensor:
        if self._taken:
            return self._backbone.forward(windows)["pooled"]
        by_frame = self._backbone.forward(windows.flatten(0, 1))["pooled"]
        return by_frame.unflatten(0, windows.shape[:2]).mean(1)
