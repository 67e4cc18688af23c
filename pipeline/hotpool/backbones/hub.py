"""A Hugging Face image or video model as a frozen backbone."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from hotpool.backbones.hub_files import PROMPT_CONTEXT, frames_per_input
from hotpool.backbones.hub_layers import OneDnnLinear, replace_linears
from hotpool.backbones.hub_network import HubNetwork
from hotpool.backbones.hub_pixels import Preprocessor
from hotpool.backbones.hub_rounding import Rounded
from hotpool.backbones.windowed import WindowBackbone
from hotpool.backbones.windowed import gather_windows as gather_windows
from hotpool.errors import InputError

if TYPE_CHECKING:
    from hotpool.settings.hub import LightInput

# How torch says that shapes do not fit. Its other errors, as of memory, are not the model's fault.
_MISFITS = ("must match the size", "is invalid for input of size", "shapes cannot be multiplied")


class HubBackbone(WindowBackbone):
    """Gives each window what `HubNetwork` gives."""

    half_outputs = (PROMPT_CONTEXT,)

    def __init__(
        self,
        folder: Path,
        device: str = "cpu",
        precision: str = "float32",
        bilinear: bool = False,
        light: "LightInput | None" = None,
    ) -> None:
        checked = precision in ("bfloat16", "int8")
        loaded_as = "float32" if checked else precision
        frames = light.frames if light else frames_per_input(folder)
        super().__init__(str(folder), frames, device, loaded_as)
        network = HubNetwork(folder, self._dtype, light).to(self.device)
        if not self._on_gpu:
            replace_linears(network, OneDnnLinear)
        config = getattr(network.model.config, "vision_config", network.model.config)
        self._pixels = Preprocessor(folder, getattr(config, "image_size", None), device, bilinear)
        if light:
            self._pixels.size = (light.side, light.side)
        self.network: Callable[[Tensor], dict[str, Tensor]] = (
            Rounded(network, precision, self._name, network.stem) if checked else network
        )

    def has_fallen_back(self) -> bool:
        return isinstance(self.network, Rounded) and self.network.has_fallen_back

    def forward(self, frames: Tensor) -> dict[str, Tensor]:
        pixels = self._pixels(frames).to(self._dtype)
        try:
            with torch.no_grad():
                return self.network(pixels)
        except (AttributeError, RuntimeError, TypeError, ValueError) as error:
            if isinstance(error, RuntimeError) and not any(s in str(error) for s in _MISFITS):
                raise
            raise InputError(
                f"{self._name}: cannot take features from this model with pixels of the shape"
                f" {tuple(pixels.shape)} ({error})"
            ) from error
