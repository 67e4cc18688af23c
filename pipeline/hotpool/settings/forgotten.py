"""What a run has lost from its folder's last one, or kept, though its user may not expect it."""

import json
from collections.abc import Collection, Iterator
from functools import reduce

from hotpool.settings import Settings, loading

# A change in these settings is not reported: they follow the machine or the input, or change no
# result.
_UNTOLD = ("device", "source", "i3d.precision", "hub.precision", "cluster.", "jobs.", "failures.")


def forgotten_settings(typed: Collection[str], now: Settings, earlier: Settings) -> Iterator[str]:
    """A sentence that names the untyped settings which differ from the last run's, if any do.

    Both runs must have the same preset.
    """
    # A task has defaults of its own.
    if "task" in typed and now.task != earlier.task:
        return
    dumps = [settings.model_dump(mode="json") for settings in (earlier, now)]
    changes = []
    for key in loading.fields():
        old, new = (json.dumps(reduce(dict.__getitem__, key.split("."), dump)) for dump in dumps)
        if old != new and key not in typed and not key.startswith(_UNTOLD):
            changes.append(f"{key} is {new}, and was {old}")
    if changes:
        yield f"Unlike the last run here: {'; '.join(changes)}. A run remembers no --set."


def kept_settings(
    typed: Collection[str], now: Settings, earlier: Settings, preset: str
) -> Iterator[str]:
    """Notices of the preset and precisions that the folder keeps from another device.

    It keeps them so that its results stay valid.
    """
    if now.source != "videos":
        return
    for_gpu = "gpu" if preset == "laptop" else f"{preset}-gpu"
    if (earlier.device, now.device) == ("cpu", "cuda") and for_gpu in loading.preset_names():
        yield (
            f"This folder keeps the preset {preset} on a GPU too. Its form for one is "
            f"--preset {for_gpu}, which may compute the features again."
        )
    for name, runs in ("i3d", now.i3d.streams), ("hub", now.hub.models):
        key = f"{name}.precision"
        is_kept = runs and key not in typed
        if is_kept and now.device == "cpu" and getattr(now, name).precision == "float16":
            yield (
                f"This folder keeps {key}=float16, which is many times slower on a CPU. If much is "
                "left to do, set it to float32, which computes those features again."
            )
