"""The settings that a run folder's last run had, and that this one has lost for want of a flag."""

import json
from collections.abc import Collection, Iterator
from functools import reduce

from hotpool.settings import Settings, loading

# These follow the machine or the input, or change no result.
_UNTOLD = ("device", "source", "i3d.precision", "hub.precision", "cluster.", "jobs.", "failures.")


def forgotten_settings(typed: Collection[str], now: Settings, earlier: Settings) -> Iterator[str]:
    """At most one sentence. Both runs have one preset."""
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
