"""Settling `auto` in the settings, for the machine that will compute."""

from typing import Any

from hotpool.devices import choose_device
from hotpool.errors import InputError
from hotpool.settings import Settings, loading
from hotpool.settings.loading import TypedSettings
from hotpool.tasks import TASKS
from hotpool.tasks.base import Task


def resolve_device(settings: Settings, on_cluster: bool = False) -> str:
    """The device that will compute, `cpu` or `cuda`.

    On a cluster the settings decide and each job checks its own node, since a login node says
    nothing about the nodes that will compute.
    """
    if not on_cluster:
        return choose_device(settings.device)
    wanted = "cuda" if settings.cluster.gpu_partition else "cpu"
    return wanted if settings.device == "auto" else settings.device


def unresolved_settings(typed: TypedSettings, preset: str | None) -> Settings:
    """Settings that are enough to read the input, before the device is known.

    The presets that a device chooses between all read the input alike.
    """
    preset = typed_word(typed, "preset") or preset or _preset_of_task(typed) or "laptop"
    return _on_preset(typed, preset)


def settings_for(device: str, typed: TypedSettings, preset: str | None) -> tuple[Settings, str]:
    """The settings on the preset that this device takes, and that preset's name."""
    preset = _choose_preset(typed_word(typed, "preset"), preset or _preset_of_task(typed), device)
    return _on_preset(typed, preset), preset


def resolve_settings(
    typed: TypedSettings,
    on_cluster: bool = False,
    preset: str | None = None,
    precision: str | None = None,
    earlier_hub: dict[str, Any] | None = None,
) -> tuple[Settings, str, str | None]:
    """Settings with no `auto` device or precision, their preset, and what `auto` precision is.

    `preset`, `precision` and the `hub` section are those that the run folder remembers.
    """
    device = resolve_device(unresolved_settings(typed, preset), on_cluster)
    settings, preset = settings_for(device, typed, preset)
    resolved = {
        "device": device,
        "hub.precision": settings.hub.resolved_precision(device, earlier_hub),
        "hub.resample": settings.hub.resolved_resample(earlier_hub),
    }
    if resolved["hub.precision"] == "auto":
        resolved["hub.precision"] = _auto_precision(device, on_cluster, of_hub=True)
    if (resolved["hub.precision"], device) == ("int8", "cuda"):
        raise InputError(
            "hub.precision int8, which a run folder keeps, is for CPUs: set device=cpu, or choose "
            "float16, which computes those features again"
        )
    if (settings.i3d.precision, device) == ("int8", "cuda"):
        raise InputError("i3d.precision int8 is for CPUs: set device=cpu, or choose float16")
    if settings.i3d.precision == "auto":
        precision = precision or _auto_precision(device, on_cluster)
        resolved["i3d.precision"] = precision
    return loading.changed(settings, resolved, "resolved settings"), preset, precision


def _choose_preset(typed: str | None, remembered: str | None, device: str) -> str:
    """With a GPU, NAME means NAME-gpu if there is one. A run folder keeps the one it began with."""
    if typed is None:
        return remembered or ("gpu" if device == "cuda" else "laptop")
    for_gpu = f"{typed}-gpu"
    if remembered in (typed, for_gpu):
        return remembered
    return for_gpu if device == "cuda" and for_gpu in loading.preset_names() else typed


def typed_word(typed: TypedSettings, key: str) -> str | None:
    """What the user gave for a setting, as it will be once it is validated."""
    value = typed[key].value if key in typed else None
    return str(value).strip().lower() if value else None


def _preset_of_task(typed: TypedSettings) -> str | None:
    return TASKS.get(typed_word(typed, "task") or "", Task).preset


def _on_preset(typed: TypedSettings, preset: str) -> Settings:
    given = loading.from_preset(preset)
    task = TASKS.get(typed_word(given | typed, "task") or "", Task)
    return loading.validate(given | loading.from_mapping(task.defaults, "the task") | typed)


def _auto_precision(device: str, on_cluster: bool, of_hub: bool = False) -> str:
    if on_cluster:
        return "float16" if device == "cuda" else "float32"
    from hotpool.backbones.precision import auto_hub_precision, auto_precision

    return auto_hub_precision(device) if of_hub else auto_precision(device)
