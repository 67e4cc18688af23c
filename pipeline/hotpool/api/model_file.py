"""A model as one safetensors file: numbers as tensors, and all else as JSON in its metadata."""

import json
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save
from xxhash import xxh3_64_hexdigest

from hotpool.api.model import Model, steps_for
from hotpool.datasets.folder import VIDEO_SUFFIXES
from hotpool.errors import InputError
from hotpool.plugins import check_packages
from hotpool.settings import loading
from hotpool.steps.base import UnstoredFit
from hotpool.steps.graph import CLASSIFY
from hotpool.store.files import STAMP, check_format, replacing
from hotpool.store.hashing import digest
from hotpool.store.result import Result

# These settings change no result, and a file that is passed on should not name its maker's account.
# A plug-in's steps are left out too: no prediction needs them, so they need not be installed.
LEFT_OUT: dict[str, Any] = {"cluster": True, "jobs": True, "failures": True, "plugins": {"steps"}}


def write_model(model: Model, path: Path) -> None:
    if any(isinstance(fit, UnstoredFit) for fit in model.fits.values()):
        raise InputError(
            f"{path}: not written. What the head {model.settings.head.solver} learns is not plain"
            " arrays, and hotpool pickles nothing. Give `hotpool predict` the run folder, from"
            " whose descriptors it is fitted again, or train with another head.solver"
        )
    arrays = {
        f"{fit}/{name}": a for fit, of_fit in model.fits.items() for name, a in of_fit.items()
    }
    texts = {name: array.tolist() for name, array in arrays.items() if array.dtype.kind == "U"}
    tensors = {name: np.array(a, order="C") for name, a in arrays.items() if name not in texts}
    described = {
        "classes": model.classes,
        "settings": model.settings.model_dump(mode="json", exclude=LEFT_OUT),
        "steps": {step.name: step.version for step in steps_for(model.settings, CLASSIFY)},
        "weights": model.weights,
        "plugins": model.plugins,
        "feature_size": model.feature_size,
        "had_boxes": model.had_boxes,
        "had_fps": model.had_fps,
        "from_version_1": model.is_version_1,
        "warnings": model.warnings,
        "texts": texts,
        "checksum": _checksum(tensors),
    }
    metadata = {name: str(value) for name, value in STAMP.items()}
    metadata |= {name: json.dumps(value) for name, value in described.items()}
    with replacing(path) as scratch:
        scratch.write_bytes(save(tensors, metadata))


def is_model_file(path: Path) -> bool:
    """Whether the file has hotpool's stamp, which a backbone's safetensors weights lack.

    A file that is too damaged to open counts if its name ends in `.safetensors`.
    """
    try:
        with safe_open(path, "numpy") as file:
            return STAMP.keys() <= (file.metadata() or {}).keys()
    except SafetensorError:
        return path.suffix.lower() == ".safetensors"


def read_model(path: Path) -> Model:
    try:
        with safe_open(path, "numpy") as file:
            metadata = file.metadata() or {}
            check_format(path, metadata)
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        described = {name: json.loads(text) for name, text in metadata.items() if name not in STAMP}
        if "checksum" in described and described["checksum"] != _checksum(arrays):
            raise InputError(f"{path}: damaged: its numbers are not as written. Copy it again")
        model = _assembled(path, arrays, described)
        is_version_1 = described.get("from_version_1", metadata["format_version"] == "1")
        return replace(model, is_version_1=is_version_1)
    except (SafetensorError, KeyError, ValueError) as error:
        hint = ". The model comes before the videos" * (path.suffix.lower() in VIDEO_SUFFIXES)
        raise InputError(
            f"{path}: not a whole model file as `hotpool export --model` writes it ({error}){hint}"
        ) from error


def _checksum(tensors: dict[str, np.ndarray]) -> str:
    return digest({name: xxh3_64_hexdigest(array.tobytes()) for name, array in tensors.items()})


def _assembled(path: Path, arrays: dict[str, np.ndarray], described: dict[str, Any]) -> Model:
    settings = loading.validate(loading.from_mapping(described["settings"], str(path)))
    steps = steps_for(settings, CLASSIFY)
    plugins = described.get("plugins", {})
    for step in steps:
        check_packages(step.plugins(), plugins, path)
        if (version := described["steps"].get(step.name)) != step.version:
            raise InputError(
                f"{path}: trained with version {version} of the {step.name} step, and this"
                f" hotpool has version {step.version}. Train it again, or use the hotpool that"
                " made it"
            )
    by_fit: dict[str, dict[str, np.ndarray]] = defaultdict(dict)
    for key, array in (arrays | described["texts"]).items():
        fit, _, name = key.partition("/")
        by_fit[fit][name] = np.asarray(array)
    stored = dict(by_fit)
    fits = {step.name: Result(stored[step.name]) for step in steps if not step.per_video}
    return Model(
        settings,
        fits,
        described["weights"],
        described["feature_size"],
        described["had_boxes"],
        plugins=plugins,
        warnings=described.get("warnings", []),
        had_fps=described.get("had_fps", False),
    )
