"""What a Hugging Face model's files say about its kind. Planning asks, so nothing is loaded."""

from pathlib import Path
from typing import Any

from hotpool import disk
from hotpool.backbones.hub_files import SHARD_INDEX, processor_settings, read_config
from hotpool.backbones.hub_weights import has_untrained_pooler

# By `model_type`. Each is tested against transformers' own processor and forward pass.
WITH_TEXT = ("clip", "siglip", "siglip2", "xclip")
KNOWN = (
    *WITH_TEXT,
    *("clip_vision_model", "convnext", "dinov2", "resnet", "vit", "vit_mae"),
    *("timesformer", "videomae", "vivit", "vjepa2"),
)
# The entries of a processor's file that decide the value of a pixel.
_SCALING = (
    *("do_rescale", "rescale_factor", "offset", "rescale_offset", "include_top"),
    *("do_normalize", "image_mean", "image_std", "do_flip_channel_order", "size", "crop_size"),
)


def classifies(config: dict[str, Any]) -> bool:
    tasks = ("ForImageClassification", "ForVideoClassification")
    return any(task in name for name in config.get("architectures") or () for task in tasks)


def has_no_classes(config: dict[str, Any]) -> bool:
    """A classifier that was saved with `num_labels=0`, whose logits are its features."""
    return classifies(config) and config.get("id2label") == {}


def projects(config: dict[str, Any]) -> bool:
    """Whether the model is the image half of a CLIP, saved with its projection."""
    return "CLIPVisionModelWithProjection" in (config.get("architectures") or ())


def reads_text(folder: Path) -> bool:
    """Whether the model's features can be compared with words."""
    config = read_config(folder / "config.json")
    return config.get("model_type") in WITH_TEXT and not classifies(config)


def takes_any_size(folder: Path) -> bool:
    """Whether the model has no learned table of positions, which would fix its frames and size."""
    return read_config(folder / "config.json").get("model_type") == "vjepa2"


def doubts(folder: Path) -> list[str]:
    """Why the model's features may not be its authors'. Each text is to follow the model's name."""
    config, found = read_config(folder / "config.json"), []
    if (family := config.get("model_type", "timm")) not in KNOWN:
        found.append(
            f"is of the family {family}, which hotpool has not been tested with, so its features"
            f" may not be those that its authors use. The tested ones are {', '.join(KNOWN)}"
        )
    if not processor_settings(folder):
        found.append(
            "has no preprocessor_config.json, so its pixels are scaled as for ImageNet, and resized"
            " to the image_size in its config.json"
        )
    found += unused_shards(folder)
    if has_untrained_pooler(folder):
        found.append(
            "has a pooler that was never trained, so its features pass through a random layer."
            " Save it with add_pooling_layer=False, or give the checkpoint that it came from"
        )
    return found


def unused_shards(folder: Path) -> list[str]:
    """A warning, if the folder has shards of weights that are not loaded. Detectors get it too."""
    in_shards = disk.is_file(folder / SHARD_INDEX) and any(
        disk.matching(folder, "model-*.safetensors")
    )
    doubt = (
        "has both model.safetensors and shards, and the shards are not used. If they are the"
        " newer save, delete model.safetensors"
    )
    return [doubt] if in_shards and disk.is_file(folder / "model.safetensors") else []


def was_misread(folder: Path) -> bool:
    """Whether the first release took another vector from the model, or scaled pixels otherwise.

    That release read the first *preprocessor_config.json itself, and had defaults of its own for
    what the file left out.
    """
    config = read_config(folder / "config.json")
    family = config.get("model_type")
    # SigLIP has no projection, so its vector was the right one.
    two_towers = "text_config" in config and family != "siglip" and not classifies(config)
    if two_towers or projects(config) or has_no_classes(config):
        return True
    used = processor_settings(folder)
    files = sorted(
        f for f in disk.matching(folder, "*preprocessor_config.json") if f.name[0] != "."
    )
    read = read_config(files[0]) if files else {}
    if not used or not read:
        return bool(used)
    needed = {
        "mobilevit": {"do_flip_channel_order"},
        "mobilevitv2": {"do_flip_channel_order"},
        "vivit": {"do_normalize", "offset", "rescale_factor"},
        "efficientnet": {"do_normalize", "include_top"},
    }.get(str(family), {"do_normalize"})
    if read.get("do_normalize"):
        needed |= {"image_mean", "image_std"}
    return not needed <= read.keys() or any(used.get(key) != read.get(key) for key in _SCALING)
