"""Loading a Hugging Face model, and taking from it the vector that its authors use."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor, nn

from hotpool.backbones import hub_families
from hotpool.backbones.hub_files import (
    PROMPT_CONTEXT,
    frames_per_input,
    read_config,
)
from hotpool.backbones.hub_layers import attend_head_by_head
from hotpool.backbones.hub_rounding import Stem
from hotpool.errors import InputError, first_line
from hotpool.loaded_weights import SAFELY, check_loading

if TYPE_CHECKING:
    from hotpool.settings.hub import LightInput


class HubNetwork(nn.Module):
    """From prepared pixels to `pooled` (batch, d) and, if the model classifies, `logits`.

    A classifier's `pooled` is the input of its last layer, and that of a model with a text tower
    is the embedding that is compared with text. Any other model's is its own pooled output or, if
    it has no trained one, the mean of its last layer over positions.
    """

    def __init__(
        self, folder: Path, dtype: torch.dtype = torch.float32, light: "LightInput | None" = None
    ) -> None:
        super().__init__()
        stated = read_config(folder / "config.json")
        self._classifies = hub_families.classifies(stated)
        self._has_no_classes = hub_families.has_no_classes(stated)
        model, self._has_pooler = load_model(folder, dtype, light)
        self._family = model.config.model_type
        self._embeds = hasattr(model, "get_image_features") and hasattr(model, "text_model")
        if self._embeds or self._family == "xclip":
            del model.text_model
        elif self._family == "vjepa2" and self._classifies:
            del model.vjepa2.predictor
        elif self._family == "vjepa2":
            model = model.encoder
        elif not self._classifies and not hasattr(model, "visual_projection"):
            model = getattr(model, "vision_model", model)
        sees = self._embeds or self._family in hub_families.KNOWN
        if not (sees or model.main_input_name.startswith("pixel_values")):
            raise InputError(f"{folder}: a {self._family} model takes neither images nor video")
        self.model: Any = model
        self.eval()
        self.stem = self._vjepa_stem() if self._family == "vjepa2" else None

    def forward(self, pixels: Tensor) -> dict[str, Tensor]:
        if self._family == "xclip":
            return self._xclip(pixels)
        inputs = self._patches(pixels) if self._family.startswith("siglip2") else (pixels,)
        if self._has_no_classes:
            return {"pooled": self.model(*inputs).logits}
        if self._classifies:
            seen = []
            head = [layer for layer in self.model.modules() if isinstance(layer, nn.Linear)][-1]
            with head.register_forward_pre_hook(lambda _, given: seen.append(given[0])):
                logits = self.model(*inputs).logits
            return {"pooled": seen[-1], "logits": logits}
        if self._embeds:
            return {"pooled": self.model.get_image_features(*inputs).pooler_output}
        output = self.model(*inputs)
        if output.get("image_embeds") is not None:
            return {"pooled": output.image_embeds}
        if self._has_pooler and output.get("pooler_output") is not None:
            return {"pooled": output.pooler_output.flatten(1)}
        last = output.last_hidden_state
        # Tokens are (batch, positions, d), and convolutional maps (batch, d, height, width).
        return {"pooled": last.mean(1 if last.ndim == 3 else (2, 3), dtype=torch.float32)}

    def _vjepa_stem(self) -> Stem:
        """V-JEPA 2's first layers, which stay in float32 since the model amplifies early errors.

        Rounding only the pixels to bfloat16 can lower the features' cosine by 0.04.
        """
        encoder = "model.vjepa2.encoder" if self._classifies else "model"
        count = self.model.config.num_hidden_layers // 6
        *layers, following = (f"{encoder}.layer.{n}" for n in range(count + 1))
        return Stem([f"{encoder}.embeddings", *layers], following)

    def _xclip(self, pixels: Tensor) -> dict[str, Tensor]:
        model = self.model
        output = model.get_video_features(pixels)
        patches = model.prompts_visual_layernorm(output.last_hidden_state[:, 1:])
        context = patches.unflatten(0, pixels.shape[:2]).mean(1) @ model.prompts_visual_projection
        return {"pooled": output.pooler_output, PROMPT_CONTEXT: context}

    def _patches(self, pixels: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """What SigLIP 2's NaFlex form takes: patches, which of them count, and their grid."""
        side = getattr(self.model.config, "vision_config", self.model.config).patch_size
        grid = pixels.unflatten(3, (-1, side)).unflatten(2, (-1, side)).permute(0, 2, 4, 3, 5, 1)
        patches = grid.flatten(3).flatten(1, 2)
        counted = torch.ones(patches.shape[:2], dtype=torch.int32, device=pixels.device)
        return patches, counted, torch.tensor([grid.shape[1:3]] * len(pixels))


def load_model(
    folder: Path, dtype: torch.dtype = torch.float32, light: "LightInput | None" = None
) -> tuple[Any, bool]:
    """The whole model, and whether any pooler that it has is trained."""
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    stated = read_config(folder / "config.json")
    classifies = hub_families.classifies(stated)
    loader = "CLIPVisionModelWithProjection" if hub_families.projects(stated) else "AutoModel"
    if classifies:
        loader = f"AutoModelFor{'Video' if frames_per_input(folder) else 'Image'}Classification"
    try:
        config = transformers.AutoConfig.from_pretrained(folder, **SAFELY)
        # A masked autoencoder would otherwise hide most patches, at random.
        if hasattr(config, "mask_ratio"):
            config.mask_ratio = 0.0
        if light:
            # V-JEPA 2 tells a token's row and frame from `crop_size`, not from the pixels' shape.
            config.crop_size = light.side
            transformers.AttentionInterface.register("head_by_head", attend_head_by_head)
            config._attn_implementation = "head_by_head"
        model, loading = getattr(transformers, loader).from_pretrained(
            folder,
            config=config,
            use_safetensors=True,
            dtype=dtype,
            output_loading_info=True,
            # `check_loading` refuses tensors of the wrong size below, and names them.
            ignore_mismatched_sizes=True,
            **SAFELY,
        )
    # transformers and safetensors raise many kinds of error for a folder they cannot use.
    except Exception as error:
        cause = first_line(error)
        if isinstance(error, ImportError):
            cause += " `hotpool doctor` checks the libraries"
        if "trust_remote_code" in str(error):
            cause = "it brings its own code, which hotpool never runs"
        raise InputError(f"{folder}: transformers cannot load this model ({cause})") from error
    missing = loading["missing_keys"]
    masks = {key for key in missing if key.endswith("mask_token")}
    needs_pooler = classifies or "text_config" in stated
    pooler = {key for key in missing if "pooler" in key and not needs_pooler}
    check_loading(folder, model, loading, optional=masks | pooler)
    return model, not pooler
