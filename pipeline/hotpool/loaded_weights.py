"""How transformers may load a model, and the refusal of one that lacks some of its weights."""

from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Any

from hotpool.errors import InputError

# For transformers' `from_pretrained`: no download, and none of a model's own code.
SAFELY: dict[str, Any] = {"local_files_only": True, "trust_remote_code": False}


def check_loading(
    folder: Path, model: Any, loading: Mapping[str, Any], optional: Collection[str] = ()
) -> None:
    """`loading` is from `output_loading_info`. Weights that are `optional` may be missing."""
    for key, saved, wanted in sorted(loading["mismatched_keys"]):
        raise InputError(
            f"{folder}: {key} has the shape {tuple(saved)}, and config.json asks for "
            f"{tuple(wanted)}. If you replaced a layer, set num_labels or the like to match it"
        )
    if random := sorted(set(loading["missing_keys"]).difference(optional)):
        raise InputError(f"{folder}: has no weights for {random[0]}, which would stay random")
    if skipped := _inside_layers(model, loading["unexpected_keys"]):
        raise InputError(
            f"{folder}: has the weights {skipped[0]} inside a layer, where {type(model).__name__} "
            "would skip them. Merge them into the layer's own, or load the model in a plug-in"
        )


def _inside_layers(model: Any, unused: Iterable[str]) -> list[str]:
    """The unused weights that lie inside one of the model's layers, as an adapter's do.

    Other unused weights are allowed: a head, a decoder or last layers may be left out on purpose.
    """
    base = model.base_model.named_modules()
    layers = tuple(f"{name}." for name, _ in base if name.rpartition(".")[2].isdecimal())
    return sorted(
        key
        for key in unused
        if key.endswith(".weight")
        and key.removeprefix(f"{model.base_model_prefix}.").startswith(layers)
    )
