"""Hugging Face models on disk: configuration and safetensors only, never code or pickles."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from hotpool import disk
from hotpool.errors import InputError

# X-CLIP's patches, averaged over a window's frames, from which it adapts a text to that window.
PROMPT_CONTEXT = "prompt_context"

_PATTERNS = ["config.json", "*preprocessor_config.json", "model*.safetensors*"]
_TOKENIZER = ["tokenizer*", "special_tokens_map.json", "vocab.json", "merges.txt", "spiece.model"]
_DOWNLOADED = [*_PATTERNS, "processor_config.json", *_TOKENIZER]
# transformers lays such a LoRA adapter over the model beside it, but only if peft is installed.
_ADAPTER = ["adapter_config.json", "adapter_model.*"]
SHARD_INDEX = "model.safetensors.index.json"
_ANSWER_SECONDS = 10
# How many frames a video model takes if its config.json leaves that to its class's default.
_USUAL_FRAMES = {"timesformer": 8, "videomae": 16, "vivit": 32, "vjepa2": 64, "xclip": 8}


def locate(name: str, download: bool) -> Path:
    """The local folder of a model, given as a folder or by its name on the hub.

    A model that is in the Hugging Face cache is used as it is, with no look for a newer revision.
    """
    _require_extra(name)
    folder = disk.expanded(name).absolute()
    if not disk.is_dir(folder):
        folder = _snapshot(name, download)
    lacking = _lacking(folder)
    if disk.is_file(folder / _ADAPTER[0]) and (lacking or find_spec("peft") is None):
        raise InputError(
            f"{folder}: holds a LoRA adapter, which hotpool cannot apply here. Save the model's "
            "merge_and_unload() to a new folder, with its processor"
        )
    if lacking:
        raise InputError(f"the model {name} has no {lacking} (in {folder})")
    return folder


def locate_config(name: str) -> Path:
    """A folder with the model's config.json. Its weights are neither needed nor downloaded."""
    _require_extra(name)
    from huggingface_hub import try_to_load_from_cache

    if disk.is_dir(disk.expanded(name)):
        return locate(name, download=False)
    with _as_hub_name(name):
        cached = try_to_load_from_cache(name, "config.json")
    return Path(cached).parent if isinstance(cached, str) else _download(name, ["config.json"])


def model_files(folder: Path) -> list[Path]:
    """The files that decide a video's features. The tokenizer is not among them."""
    files = {path for pattern in (*_PATTERNS, *_ADAPTER) for path in disk.matching(folder, pattern)}
    if {"image_processor", "video_processor"} & _optional(folder / "processor_config.json").keys():
        files.add(folder / "processor_config.json")
    return sorted(files)


def has_tokenizer(folder: Path) -> bool:
    names = ("tokenizer.json", "tokenizer.model", "vocab.json", "spiece.model")
    return any(disk.is_file(folder / name) for name in names)


def processor_settings(folder: Path) -> dict[str, Any]:
    """What transformers makes the model's processor from. Empty if the model has none."""
    joint = _optional(folder / "processor_config.json")
    video = joint.get("video_processor") or _optional(folder / "video_preprocessor_config.json")
    image = joint.get("image_processor") or _optional(folder / "preprocessor_config.json")
    if video and (frames_per_input(folder) or not image):
        return {"video_processor_type": None} | video
    return image or read_config(folder / "config.json").get("pretrained_cfg", {})


def frames_per_input(folder: Path) -> int | None:
    """How many frames a video model takes at once. None for an image model."""
    config = read_config(folder / "config.json")
    family = config.get("model_type", "")
    if family == "xclip":
        config = config.get("vision_config_dict") or config.get("vision_config") or {}
    return config.get("num_frames") or config.get("frames_per_clip") or _USUAL_FRAMES.get(family)


def read_config(path: Path) -> dict[str, Any]:
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise InputError(f"{path}: is not JSON ({error})") from error


def _require_extra(name: str) -> None:
    if find_spec("transformers") is None:
        raise InputError(f"the model {name} needs the hub extra: pip install 'hotpool[hub]'")


def _optional(path: Path) -> dict[str, Any]:
    return read_config(path) if disk.is_file(path) else {}


def _lacking(folder: Path) -> str | None:
    if not disk.is_file(folder / "config.json"):
        return "config.json"
    if not any(disk.matching(folder, "model*.safetensors")):
        return "model.safetensors; other formats are not loaded, because they can run code"
    if disk.is_file(folder / "model.safetensors"):
        return None
    shards = sorted(set(_optional(folder / SHARD_INDEX).get("weight_map", {}).values()))
    return next((shard for shard in shards if not disk.is_file(folder / shard)), None)


def _complete(name: str, cached: Path) -> None:
    """Fetch the tokenizer and processor_config.json, which the first release left out."""
    from huggingface_hub import snapshot_download

    reads_text = "text_config" in read_config(cached / "config.json")
    if not processor_settings(cached) or (reads_text and not has_tokenizer(cached)):
        # Offline, the run goes on. Whatever needs one of these files says that it is missing.
        with suppress(Exception):
            snapshot_download(
                name, revision=cached.name, allow_patterns=_DOWNLOADED, etag_timeout=_ANSWER_SECONDS
            )


@contextmanager
def _as_hub_name(name: str) -> Iterator[None]:
    from huggingface_hub.errors import HFValidationError

    try:
        yield
    except HFValidationError as error:
        raise InputError(
            f"the model {name} is neither a folder nor a name on the hub. If it has moved, repeat "
            "`hotpool run` with its new path"
        ) from error


def _snapshot(name: str, download: bool) -> Path:
    from huggingface_hub import snapshot_download

    # An OSError means that the model is not in the cache.
    with _as_hub_name(name), suppress(OSError):
        cached = Path(snapshot_download(name, allow_patterns=_PATTERNS, local_files_only=True))
        if not _lacking(cached):
            if download:
                _complete(name, cached)
            return cached
    if not download:
        raise InputError(
            f"the model {name} is neither a folder nor in the Hugging Face cache. "
            "Run `hotpool weights` with the same settings on a machine that is online"
        )
    return _download(name, _DOWNLOADED)


def _download(name: str, patterns: list[str]) -> Path:
    from huggingface_hub import snapshot_download

    try:
        return Path(snapshot_download(name, allow_patterns=patterns, etag_timeout=_ANSWER_SECONDS))
    # The hub's errors have no common base: some are those of its HTTP client.
    except Exception as error:
        raise InputError(
            f"the model {name} is not a folder, and could not be downloaded from Hugging Face "
            f"({type(error).__name__}). Check its name, or give a folder that holds it"
        ) from error
