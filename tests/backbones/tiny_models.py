"""Small Hugging Face models with seeded weights, saved as the real ones are."""

import json

import torch
import transformers
from tokenizers import Tokenizer
from tokenizers.models import WordLevel
from tokenizers.pre_tokenizers import Whitespace
from tokenizers.processors import TemplateProcessing

_TRANSFORMER = {
    "image_size": 32,
    "patch_size": 16,
    "hidden_size": 12,
    "intermediate_size": 16,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
}
WORDS = ["[end]", "[unknown]", "this", "is", "a", "photo", "of", ".", "red", "blue", "kick", "ball"]
_TEXT = {
    "vocab_size": len(WORDS),
    "hidden_size": 12,
    "intermediate_size": 16,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
    "max_position_embeddings": 16,
    **dict.fromkeys(("bos_token_id", "eos_token_id", "pad_token_id"), 0),
}
_TWO_TOWERS = {"vision_config": _TRANSFORMER, "text_config": _TEXT}
_ACROSS_FRAMES = {
    "num_frames": 4,
    "mit_hidden_size": 12,
    "mit_intermediate_size": 16,
    "mit_num_attention_heads": 2,
}
_CONFIGS = {
    "ResNet": {"embedding_size": 4, "hidden_sizes": [4, 12], "depths": [1, 1]},
    "ConvNext": {"num_stages": 2, "hidden_sizes": [4, 12], "depths": [1, 1]},
    "CLIP": _TWO_TOWERS | {"projection_dim": 10},
    "CLIPVision": _TRANSFORMER | {"projection_dim": 10},
    "Siglip": _TWO_TOWERS,
    "Siglip2": _TWO_TOWERS | {"vision_config": _TRANSFORMER | {"num_patches": 4}},
    "XCLIP": {
        "vision_config": _TRANSFORMER | _ACROSS_FRAMES,
        "text_config": _TEXT,
        "projection_dim": 12,
        "prompt_num_attention_heads": 2,
        "prompt_alpha": 1.0,
    },
    "VideoMAE": _TRANSFORMER | {"num_frames": 4, "decoder_num_hidden_layers": 1},
    "Timesformer": _TRANSFORMER | {"num_frames": 4},
    "Vivit": _TRANSFORMER | {"num_frames": 4, "tubelet_size": [2, 16, 16]},
    "VJEPA2": _TRANSFORMER | {"frames_per_clip": 4, "crop_size": 32, "pred_num_hidden_layers": 1},
    "Bert": _TEXT,
}


def save_model(folder, family, head="Model", changes=None, **arguments):
    """It has 12 features, or 10 after CLIP's projection, and if it classifies, 5 classes."""
    torch.manual_seed(0)
    config = getattr(transformers, f"{family}Config")(
        **_CONFIGS.get(family, _TRANSFORMER) | (changes or {}), num_labels=5
    )
    model = getattr(transformers, family + head)(config, **arguments).eval()
    if hasattr(getattr(model, "pooler", None), "dense"):
        # As after training.
        model.pooler.dense.bias.data += 0.1
    model.save_pretrained(folder)
    scaling = {"do_normalize": True, "image_mean": 0.5, "image_std": 0.5}
    if family == "Vivit":
        scaling |= {"offset": False, "rescale_factor": 1 / 255}
    (folder / "preprocessor_config.json").write_text(json.dumps({"size": 32} | scaling))
    if hasattr(model, "text_model"):
        _tokenizer().save_pretrained(folder)
    return model


def _tokenizer():
    """One token for each of `WORDS`, and one at the end."""
    words = Tokenizer(WordLevel({word: n for n, word in enumerate(WORDS)}, "[unknown]"))
    words.pre_tokenizer = Whitespace()
    words.post_processor = TemplateProcessing("$A [end]", special_tokens=[("[end]", 0)])
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=words, pad_token="[end]", model_input_names=["input_ids", "attention_mask"]
    )
