"""The text half of a Hugging Face model, which compares words with stored features."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from hotpool.backbones.hub_files import PROMPT_CONTEXT, has_tokenizer
from hotpool.backbones.hub_network import load_model
from hotpool.errors import InputError, first_line
from hotpool.loaded_weights import SAFELY

# The sentence of transformers' zero-shot pipeline for images. X-CLIP was trained on bare names.
IMAGE_PROMPT = "This is a photo of {}."


class TextTower:
    """`cosines` times `scale` are the model's logits, but for a constant that SigLIP adds."""

    def __init__(self, folder: Path, device: str = "cpu") -> None:
        self._folder, self.device = folder, device
        self._tokenizer = _load_tokenizer(folder)
        model, _ = load_model(folder)
        del model.vision_model
        self.scale = float(model.logit_scale.detach().exp())
        self._model = model.to(device).eval()
        self._family = model.config.model_type
        # X-CLIP adapts a text to each window before it compares the two.
        self.adapts = self._family == "xclip"
        # The arrays of a result that `cosines` reads.
        self.reads = ("pooled", PROMPT_CONTEXT) if self.adapts else ("pooled",)

    @torch.inference_mode()
    def embed(self, texts: Sequence[str]) -> Tensor:
        """(texts, d) on the device, each prompted as the model's authors do."""
        for text in texts:
            if text.encode(errors="replace").decode() != text:
                raise InputError(f"{text!r} is not UTF-8. Set your terminal or script to that")
        prompts = [text if self.adapts else IMAGE_PROMPT.format(text.rstrip(".")) for text in texts]
        longest = self._model.config.text_config.max_position_embeddings
        # SigLIP was trained on lower case, and reads its last position whatever the text's length.
        padding = "max_length" if self._family.startswith("siglip") else "longest"
        tokens = self._tokenizer(
            [prompt.lower() for prompt in prompts],
            padding=padding,
            max_length=longest if padding == "max_length" else None,
        )
        if (length := max(map(len, tokens["input_ids"]))) > longest:
            raise InputError(
                f"{max(texts, key=len)!r} is too long: it makes {length} tokens, and the model in"
                f" {self._folder} reads {longest}"
            )
        inputs = {name: torch.tensor(rows, device=self.device) for name, rows in tokens.items()}
        return self._model.get_text_features(**inputs).pooler_output

    @torch.inference_mode()
    def cosines(self, texts: Tensor, windows: Mapping[str, np.ndarray]) -> np.ndarray:
        """(windows, texts), from what `embed` gave and some rows of the arrays in `reads`."""
        pooled, *context = (
            torch.from_numpy(windows[name]).to(self.device).float() for name in self.reads
        )
        if self.adapts:
            texts = texts.expand(len(pooled), -1, -1)
            texts = texts + self._model.prompts_generator(texts, *context)
        products = normalize(texts, dim=-1) @ normalize(pooled, dim=-1)[:, :, None]
        return products[:, :, 0].cpu().numpy()


def _load_tokenizer(folder: Path) -> Any:
    import transformers

    if not has_tokenizer(folder):
        raise InputError(
            f"{folder}: has no tokenizer, so it cannot read text. Copy the model's tokenizer files"
            " there or, for a model from the hub, repeat this on a machine that is online"
        )
    transformers.logging.set_verbosity_error()
    try:
        return transformers.AutoTokenizer.from_pretrained(folder, **SAFELY)
    # transformers and tokenizers raise many kinds of error for files that they cannot use.
    except Exception as error:
        cause = first_line(error)
        raise InputError(f"{folder}: transformers cannot load its tokenizer ({cause})") from error
