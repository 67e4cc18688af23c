"""How much work and space a Hugging Face model takes, from its files and without loading it."""

import math
from pathlib import Path
from typing import NamedTuple, Self

from hotpool.backbones.hub_files import frames_per_input, read_config
from hotpool.backbones.hub_weights import shapes
from hotpool.settings.hub import LightInput

# Parts of a checkpoint that no frame goes through.
_UNUSED = ("text_model.", "predictor.", "vjepa2.predictor.", "decoder.", "prompts_generator.")
# A convolutional network uses each weight about as often as a transformer with this many patches.
_USUAL_PATCHES = 196


class ModelSize(NamedTuple):
    weights: int
    operations_per_frame: float
    # None for a model of single images.
    frames: int | None
    bytes_per_window: int

    @classmethod
    def of(cls, folder: Path, light: LightInput | None = None) -> Self:
        config = read_config(folder / "config.json")
        vision = config.get("vision_config") or config
        used = (shape for name, shape in shapes(folder).items() if not name.startswith(_UNUSED))
        weights = sum(map(math.prod, used))
        patches: float = _USUAL_PATCHES
        if isinstance(patch := vision.get("patch_size"), int) and "depths" not in vision:
            # DINOv2's `image_size` is the largest that it takes, and its processor gives 224.
            side = 224 if config.get("model_type") == "dinov2" else vision.get("image_size")
            side = light.side if light else side
            patches = ((side if isinstance(side, int) else 224) / patch) ** 2
        # A tubelet is a patch that spans several frames.
        tubelet = vision.get("tubelet_size", 1)
        patches /= tubelet if isinstance(tubelet, int) else tubelet[0]
        width = vision.get("hidden_size") or vision.get("hidden_sizes", [768])[-1]
        stored = 4 * (width + len(config.get("id2label", ())))
        if config.get("model_type") == "xclip":
            stored += round(2 * patches * config.get("projection_dim", 512))
        frames = light.frames if light else frames_per_input(folder)
        operations = 2 * weights * patches
        if frames and "tubelet_size" in vision:
            # Each token attends to those of all frames, which can outweigh all the rest.
            layers = vision.get("num_hidden_layers", 12)
            operations += 4 * layers * width * patches * (patches * frames)
        return cls(weights, operations, frames, stored)


VIT_BASE = ModelSize(86_000_000, 3.4e10, None, 4 * 768)
