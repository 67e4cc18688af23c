"""Fetching pretrained models ahead of a run."""

import sys

from hotpool.backbones import weights
from hotpool.console import console
from hotpool.devices import has_driver
from hotpool.errors import InputError
from hotpool.runs.resolving import resolve_device, settings_for, unresolved_settings
from hotpool.settings import loading
from hotpool.settings.loading import TypedSettings
from hotpool.steps.graph import all_steps


def fetch_models(typed: TypedSettings) -> None:
    """Tries every model before it reports those that failed. I3D's weights are also checked."""
    settings, _ = settings_for(_expected_device(typed), typed, None)
    values = {"source": "videos", "i3d.precision": "float32"}
    settings = loading.changed(settings, values, "resolved settings")
    problems = []
    for name, step in all_steps(settings, fitted=False).items():
        try:
            for path in step.model_files(download=True):
                if is_i3d := name.startswith("i3d_"):
                    weights.load(path, name.removeprefix("i3d_"))
                console.print(f"{name}: {path}")
                if is_i3d and not weights.is_published(path):
                    print(f"Warning: {path} ({weights.NOT_PUBLISHED})", file=sys.stderr)
        except InputError as error:
            problems.append(str(error))
    if problems:
        raise InputError("\n".join(problems))
    if settings.i3d.streams and weights.class_names(download=True) is None:
        console.print("The Kinetics class names could not be fetched; numbers will stand for them.")


def _expected_device(typed: TypedSettings) -> str:
    """The device to fetch models for. No card is tried, since another machine may compute.

    With no preset named it is `cuda`, whose default preset needs the most models.
    """
    if "preset" not in typed:
        return "cuda"
    settings = unresolved_settings(typed, None)
    if settings.device == "auto" and has_driver():
        return "cuda"
    return resolve_device(settings, on_cluster=True)
