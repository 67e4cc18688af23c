"""Hugging Face models on disk: configuration and safetensors only, never code or pickles."""

import json
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from hotpool.errors import InputError

_PATTERNS = ["config.json", "*preprocessor_config.json", "model*.safetensors*"]
_ANSWER_SECONDS = 10


def locate(name: str, download: bool) -> Path:
    """The local folder of a model, given as a folder or by its name on the hub.

    A model that is in the Hugging Face cache is used as it is, so that a new revision on the hub
    never changes a run.
    """
    if find_spec("transformers") is None:
        raise InputError(f"the model {name} needs the hub extra: pip install 'hotpool[hub]'")
    folder = Path(name).expanduser().absolute()
    if not folder.is_dir():
        folder = _snapshot(name, download)
    if lacking := _lacking(folder):
        raise InputError(f"the model {name} has no {lacking} (in {folder})")
    return folder


def model_files(folder: Path) -> list[Path]:
    """The files that decide what the model computes."""
    return sorted({path for pattern in _PATTERNS for path in folder.glob(pattern)})


def frames_per_input(folder: Path) -> int | None:
    """How many frames a video model takes at once. None for an image model."""
    config = read_config(folder / "config.json")
    return config.get("num_frames") or config.get("frames_per_clip")


def read_config(path: Path) -> dict[str, Any]:
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise InputError(f"{path}: is not JSON ({error})") from error


def _lacking(folder: Path) -> str | None:
    if not (folder / "config.json").is_file():
        return "config.json"
    if not any(folder.glob("model*.safetensors")):
        return "model.safetensors; other formats are not loaded, because they can run code"
    return None


def _snapshot(name: str, download: bool) -> Path:
    from huggingface_hub import snapshot_download
    from huggingface_hub.errors import HFValidationError

    try:
        cached = Path(snapshot_download(name, allow_patterns=_PATTERNS, local_files_only=True))
        if not _lacking(cached):
            return cached
    except HFValidationError as error:
        raise InputError(f"the model {name} is neither a folder nor a name on the hub") from error
    except OSError:
        pass  # Not in the cache.
    if not download:
        raise InputError(
            f"the model {name} is neither a folder nor in the Hugging Face cache. "
            "Run `hotpool weights` with the same settings on a machine that is online"
        )
    try:
        return Path(snapshot_download(name, allow_patterns=_PATTERNS, etag_timeout=_ANSWER_SECONDS))
    # The hub's errors have no common base: some are those of its HTTP client.
    except Exception as error:
        raise InputError(
            f"the model {name} is not a folder, and could not be downloaded from Hugging Face "
            f"({type(error).__name__}). Check its name, or give a folder that holds it"
        ) from error
