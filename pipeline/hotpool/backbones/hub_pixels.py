"""The pixels that a Hugging Face model expects, as its own transformers processor makes them.

A processor works picture by picture, some only on the host, and would crop a view that is already
a crop. So it is shown a few plain colours, once. Its answers give the size and the scaling, which
are then applied to whole batches on the model's device.
"""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from hotpool.backbones.hub_files import frames_per_input, processor_settings
from hotpool.errors import InputError, first_line
from hotpool.loaded_weights import SAFELY

_IMAGENET = torch.tensor([0.485, 0.456, 0.406]), torch.tensor([0.229, 0.224, 0.225])
# Black and white give the scaling. The third tells the order of the channels, and checks it all.
_COLOURS = ((0, 0, 0), (255, 255, 255), (40, 110, 230))
# torch's filter for each of Pillow's, by number or name. torch has no Lanczos on a GPU, and bicubic
# is the closest to it.
_FILTERS = {0: "nearest-exact", 1: "bicubic", 3: "bicubic", "bicubic": "bicubic"}


class Preprocessor:
    """From uint8 RGB (..., H, W, 3) to the model's float32 (..., 3, height, width)."""

    def __init__(
        self, folder: Path, image_size: Any, device: str = "cpu", bilinear: bool = False
    ) -> None:
        """`image_size` is for a model with no processor.

        `bilinear` resizes as the first release did, with that filter and no rounding.
        """
        self._reversed, self._filter, self._rounds = False, "bilinear", not bilinear
        if stated := processor_settings(folder):
            processor = _load(folder, stated)
            # A processor that does not resize answers in the size that it is shown.
            shown = _height_and_width(stated.get("size") or image_size or 224)
            answers = torch.stack([_answer(processor, c, shown, folder) for c in _COLOURS])
            height, width = answers.shape[-2:]
            black, white, mixed = answers[:, :, height // 2, width // 2]
            scale, shift = (white - black) / 255, black
            colour = torch.tensor(_COLOURS[2])
            self._reversed = torch.allclose(colour.flip(0) * scale + shift, mixed, atol=1e-3)
            if not (self._reversed or torch.allclose(colour * scale + shift, mixed, atol=1e-3)):
                raise InputError(f"{folder}: its processor does more to pixels than scale them")
            self.size = (height, width)
            if stated.get("size") and not stated.get("crop_size"):
                # With no crop stated, the processor's class may crop to a default size, which would
                # put a border round a smaller picture.
                self.size = min(self.size, shown)
            if not bilinear:
                of_timm = getattr(processor, "data_config", {}).get("interpolation")
                self._filter = _FILTERS.get(getattr(processor, "resample", of_timm), "bilinear")
        else:
            mean, std = _IMAGENET
            scale, shift = 1 / (255 * std), -mean / std
            self.size = _height_and_width(image_size or 224)
        self._scale, self._shift = (part.view(3, 1, 1).to(device) for part in (scale, shift))

    def __call__(self, frames: Tensor) -> Tensor:
        pixels = frames.flatten(0, -4).permute(0, 3, 1, 2)
        if pixels.shape[-2:] != self.size:
            pixels = self._resized(pixels)
        if self._reversed:
            pixels = pixels.flip(1)
        scale, shift = self._scale.to(pixels.device), self._shift.to(pixels.device)
        return torch.addcmul(shift, pixels.float(), scale).unflatten(0, frames.shape[:-3])

    def _resized(self, pixels: Tensor) -> Tensor:
        """Resize, and round to whole grey levels as a processor does, unless `bilinear` was set.

        Only a CPU can resize bytes without turning them into floats.
        """
        how: dict[str, Any] = {"mode": self._filter, "antialias": self._filter != "nearest-exact"}
        if not self._rounds:
            return nn.functional.interpolate(pixels.float(), self.size, **how)
        if pixels.device.type == "cpu":
            return nn.functional.interpolate(pixels, self.size, **how)
        return nn.functional.interpolate(pixels.float(), self.size, **how).round_().clamp_(0, 255)


def _load(folder: Path, stated: dict[str, Any]) -> Any:
    import transformers
    from transformers.models.auto.image_processing_auto import AutoImageProcessor

    try:
        if "video_processor_type" not in stated:
            try:
                return AutoImageProcessor.from_pretrained(folder, **SAFELY)
            except ValueError:
                # Some video models have no image processor.
                if frames_per_input(folder) is None:
                    raise
        return transformers.AutoVideoProcessor.from_pretrained(folder, **SAFELY)
    # transformers raises many kinds of error for a folder that it cannot use.
    except Exception as error:
        cause = first_line(error)
        raise InputError(f"{folder}: transformers cannot load its processor ({cause})") from error


def _answer(processor: Any, colour: tuple[int, ...], size: tuple[int, int], folder: Path) -> Tensor:
    """What the processor makes of a picture of one colour, as (3, height, width)."""
    from PIL import Image

    picture = Image.fromarray(np.full((*size, 3), colour, np.uint8))
    try:
        # A list is a batch of one image, or a video of one frame.
        made = processor([picture], return_tensors="pt")
        pixels = made.get("pixel_values", made.get("pixel_values_videos")).float()
        if "spatial_shapes" in made:
            # SigLIP 2's NaFlex form gives patches, each with its channels last.
            height, width = (made["spatial_shapes"][0] * processor.patch_size).tolist()
            return pixels[0, 0, :3, None, None].expand(3, height, width)
        return pixels.reshape(3, *pixels.shape[-2:])
    except Exception as error:
        cause = first_line(error)
        raise InputError(f"{folder}: its processor gives no plain picture ({cause})") from error


def _height_and_width(size: Any) -> tuple[int, int]:
    if isinstance(size, dict):
        edge = size.get("shortest_edge") or size.get("longest_edge")
        size = edge or (size["height"], size["width"])
    return (size, size) if isinstance(size, int) else (size[0], size[1])
